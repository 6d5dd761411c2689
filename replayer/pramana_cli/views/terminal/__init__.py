"""The views as lines of text."""
