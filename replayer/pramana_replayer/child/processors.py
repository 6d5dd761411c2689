"""The recording's number of processors. Thread pools are sized by it, and a smaller one cannot keep the same order."""

import os
from collections.abc import Sequence
from functools import partial

from pramana.patching import function_object

_MOST = 1024  # a trace is untrusted, and a pool of processes may be sized by it too


def pretend(counts: Sequence[int]) -> None:
    for name, count in zip(("cpu_count", "process_cpu_count"), counts, strict=False):
        if (real := getattr(os, name, None)) and count and count != real():
            setattr(os, name, function_object(real, partial(min, count, _MOST), "os"))
