"""What `pramana doctor` looks at. No check leaves anything behind."""

from enum import StrEnum
from typing import NamedTuple

DISTRIBUTION = "pramana-otel"


class Level(StrEnum):
    OK = "ok"
    NOTE = "note"  # it works, with a limit that is worth knowing
    FAIL = "FAIL"


class Check(NamedTuple):
    level: Level
    topic: str
    text: str
