"""Reports of replays and comparisons."""
