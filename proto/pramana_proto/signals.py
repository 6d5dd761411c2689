"""Exceptions that the agent's signal handlers raise, such as a job's time limit, while Pramana's code is running."""

from itertools import pairwise
from traceback import walk_tb


def let_through(error: BaseException) -> None:
    """Raise it again if it is such a one. Call this wherever a fault of Pramana's own is kept from the agent."""
    for (interrupted, _), (frame, _) in pairwise(walk_tb(error.__traceback__)):
        # A handler is given a number and the frame that it interrupts.
        given = [item for value in frame.f_locals.values() for item in (value if type(value) is tuple else [value])]
        if any(type(number) is int and item is interrupted for number, item in pairwise(given)):
            raise error
