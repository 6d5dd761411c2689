"""A process that makes itself a daemon closes every descriptor, whoever has opened it."""

import os
from collections.abc import Callable

from pramana.patching import function_object


def before_closing(let_go: Callable[[range], None]) -> None:
    close_one, close_many, replace_one = os.close, os.closerange, os.dup2

    def close(fd: int) -> None:
        let_go(range(fd, fd + 1) if type(fd) is int else range(0))
        close_one(fd)

    def closerange(low: int, high: int, /) -> None:
        let_go(range(low, high))
        close_many(low, high)

    def dup2(fd: int, fd2: int, inheritable: bool = True) -> int:
        let_go(range(fd2, fd2 + 1) if type(fd2) is int else range(0))
        return replace_one(fd, fd2, inheritable)

    for original, replacement in ((close_one, close), (close_many, closerange), (replace_one, dup2)):
        setattr(os, original.__name__, function_object(original, replacement, "os"))
