"""The views as web pages: served by `pramana ui`, and written as reports."""
