"""Loaded by `opentelemetry-instrument` itself, just before it starts the program."""

import os
import sys

from pramana_exporter.settings import pin_hash_seed

if os.path.basename(sys.argv[0]).startswith("opentelemetry-instrument"):
    pin_hash_seed()
