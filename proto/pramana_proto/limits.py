"""Stated limits. What is past one becomes a gap when recording, and is refused when reading."""

MIB = 1 << 20
MAX_PAYLOAD = 64 * MIB
MAX_ENTRY = MAX_PAYLOAD + 8 * MIB  # a payload with its record
MAX_NESTING = 80
MAX_STEPS = 10_000_000
