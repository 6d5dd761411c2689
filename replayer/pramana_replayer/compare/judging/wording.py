"""Parts a value into what it decides and how it is worded."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pramana_proto.errors import UsageError
from pramana_replayer.compare.judging.data import Exact, key_of, shown

_WORDS = Exact("words", "…")


@dataclass(frozen=True, slots=True)
class Parted:
    decided: Any
    words: dict[str, Any]  # what was taken out of it, by path
    key: str  # of what it decides

    def reworded(self, new: "Parted") -> Iterator[tuple[str, str, str]]:
        for path in self.words | new.words:
            before, after = (_text(side.words.get(path, "")) for side in (self, new))
            if before != after:
                yield path, before, after


class Ignored:
    """The rules of `--ignore`: TOOL.ARG, where ARG may go on into the value, and `*` stands for any one name."""

    def __init__(self, rules: Sequence[str] = ()) -> None:
        self._rules = [re.sub(r"\[[\d*]*\]", "", rule) for rule in rules]

    def part(self, subject: str, data: Any, is_prose: Callable[[str], bool] | None = None) -> Parted:
        """Take out what is ignored, and the strings that are prose."""
        prefixes = (f"{subject}.", f"{short_name(subject)}.", "*.")
        rules = [rule.removeprefix(p).split(".") for rule in self._rules for p in prefixes if rule.startswith(p)]
        words: dict[str, Any] = {}

        decided = _without_words(data, "", rules, is_prose, words) if rules or is_prose else data
        return Parted(decided, words, key_of(decided))


def _without_words(
    item: Any, path: str, rules: list[list[str]], is_prose: Callable[[str], bool] | None, words: dict[str, Any]
) -> Any:
    if isinstance(item, str) and is_prose and is_prose(item):
        words[path] = item
        return _WORDS
    if isinstance(item, list):
        return [_without_words(inner, f"{path}[{at}]", rules, is_prose, words) for at, inner in enumerate(item)]
    if not isinstance(item, dict):
        return item
    kept = {}
    for name, inner in item.items():
        deeper = [rule[1:] for rule in rules if rule[0] in (name, "*")]
        if [] in deeper:
            words[f"{path}.{name}"] = inner
        else:
            kept[name] = _without_words(inner, f"{path}.{name}", deeper, is_prose, words)
    return kept


def ignore_rule(text: str) -> str:
    if not re.fullmatch(r"[^.]+(\.[^.]+)+", text.strip()):
        raise UsageError(f"--ignore takes TOOL.ARG, such as notify.text, and not {text!r}")
    return text.strip()


def short_name(tool: str) -> str:
    """The name that a model knows a method by."""
    return tool.rpartition(".")[2].lstrip("_")


def _text(data: Any) -> str:
    return data if isinstance(data, str) else json.dumps(shown(data), sort_keys=True)
