"""The OTLP receiver behind `pramana serve`."""
