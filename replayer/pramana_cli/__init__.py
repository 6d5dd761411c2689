"""The `pramana` command, its reports and views, and the pytest plugin."""
