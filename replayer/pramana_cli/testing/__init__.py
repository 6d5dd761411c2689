"""Tests that are marked `pramana`: what the pytest plugin does around the process of one, and inside it."""
