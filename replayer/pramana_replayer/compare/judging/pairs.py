"""What aligning two runs is made of: the recorded steps that still wait, and the pairs that were found."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from pramana_replayer.compare.judging.acts import CANCELLED, RESULT, Act
from pramana_replayer.compare.judging.wording import Parted
from pramana_replayer.compare.outcomes import Change, How, Outcome, Prose

T = TypeVar("T")


class Waiting(Generic[T]):
    """Items in their order, each filed under several keys."""

    def __init__(self, items: Iterable[T], keys: Callable[[T], Iterable[Hashable]]) -> None:
        self._keys = {item: list(keys(item)) for item in items}
        self._filed: dict[Hashable, OrderedDict[T, None]] = defaultdict(OrderedDict)
        for item, its_keys in self._keys.items():
            for key in its_keys:
                self._filed[key][item] = None

    def __contains__(self, item: T) -> bool:
        return item in self._keys

    def under(self, key: Hashable) -> Collection[T]:
        return self._filed.get(key, ())

    def remove(self, item: T) -> None:
        for key in self._keys.pop(item, ()):
            self._filed[key].pop(item, None)


@dataclass(slots=True, eq=False)
class Pair:
    """One step to be given an outcome. One side is None if only one run made it."""

    old: Act | None
    new: Act | None
    changes: list[Change] = field(default_factory=list)  # any makes it a root, or the consequence of one
    prose: list[Prose] = field(default_factory=list)
    mild: Outcome = Outcome.UNCHANGED  # its outcome if there is no change
    against: Act | None = None  # the recorded model step that it was held against, paired or not

    @property
    def act(self) -> Act:
        act = self.new or self.old
        assert act is not None
        return act

    @property
    def site(self) -> str:
        return "" if self.act.kind == RESULT else str(self.act.site)

    def reword(self, subject: str, old: str, new: str) -> None:
        if old != new:
            self.prose.append(Prose(subject, self.site, self.old.number if self.old else None, old, new))
            self.soften(Outcome.COSMETIC)

    def reword_parts(self, subject: str, old: Parted, new: Parted) -> None:
        for path, before, after in old.reworded(new):
            self.reword(subject + path, before, after)

    def soften(self, outcome: Outcome) -> None:
        if self.mild is not Outcome.REORDERED:
            self.mild = outcome


def error_changes(subject: str, old: Act | None, new: Act) -> list[Change]:
    # Where the recording stopped waiting, it does not say how the step would have ended.
    if old is not None and old.error_kind in (new.error_kind, CANCELLED):
        return []
    if old is None or not old.error:
        return [Change(How.FAILED, subject, new=new.error)] if new.error else []
    if new.error:
        return [Change(How.CHANGED, f"the error of {subject}", old=old.error, new=new.error)]
    return [Change(How.RECOVERED, subject, old=old.error)]
