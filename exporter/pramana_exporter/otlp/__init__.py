"""Sending the spool over OTLP, and the form of a decision span on the wire."""
