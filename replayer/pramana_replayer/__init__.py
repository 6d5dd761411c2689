"""Replay and comparison: the serving table, the runner, the sandbox and the classifier. Prints nothing."""
