"""Aligns a live run with a recorded one, and gives each step its outcome. Pure: no I/O and no clock."""
