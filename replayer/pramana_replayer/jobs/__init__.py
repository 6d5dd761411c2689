"""Starts the agent's processes, one for each trace, and collects what they report."""
