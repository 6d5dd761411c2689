"""Finds the traces that a command is to work on: in the store, in a baseline file, and beside one another."""
