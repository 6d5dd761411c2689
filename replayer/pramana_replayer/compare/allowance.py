"""`--max-calls`, counted across all the processes of a comparison."""

import os
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Allowance:
    file: str  # it grows by a byte for each call that is asked for
    limit: int | None

    def take(self) -> bool:
        if self.limit is None:
            return True
        with open(self.file, "ab", buffering=0) as tally:
            tally.write(b".")
            return tally.tell() <= self.limit

    @property
    def used_up(self) -> bool:
        return self.limit is not None and os.path.exists(self.file) and os.path.getsize(self.file) >= self.limit

    @property
    def reason(self) -> str:
        return f"--max-calls {self.limit} was reached"
