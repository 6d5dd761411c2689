"""The record mode, and the spans that it makes: decision spans for the exporter, and twins for the application."""
