"""Rewrites the text of a server-sent event stream, in which a secret or a name may be split over many deltas."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import orjson

_DATA_LINE = re.compile(rb"^(data: ?)(\{.*\})(?=\r?$)", re.MULTILINE)
_PIECES = {"delta", "content", "text", "arguments", "partial_json", "thinking", "refusal", "reasoning", "transcript"}
_PIECES |= {"reasoning_content"}
_INDEXES = ("index", "output_index", "content_index", "summary_index")

Slot = tuple[dict[str, Any], str]


def rewrite_stream(body: bytes, joined: Callable[[str], str], whole: Callable[[Any], Any]) -> bytes:
    """Apply `joined` to each text that the deltas add up to, and then `whole` to each event without its deltas.

    A text that changes is put whole into its first delta. An event that does not change keeps its bytes.
    """
    events: dict[int, Any] = {}
    texts: dict[tuple[Any, ...], list[Slot]] = {}
    for line in _DATA_LINE.finditer(body):
        with suppress(orjson.JSONDecodeError):
            events[line.start()] = orjson.loads(line[2])
            _find_pieces(events[line.start()], (), texts)
    pieces: list[tuple[Slot, str]] = []
    for slots in texts.values():
        old = [holder[key] for holder, key in slots]
        new = joined("".join(old))
        pieces += zip(slots, old if new == "".join(old) else [new] + [""] * (len(old) - 1), strict=True)
        for holder, key in slots:
            holder[key] = ""
    blank = {at: whole(event) for at, event in events.items()}
    changed = {at for at in events if blank[at] != events[at]}
    for (holder, key), text in pieces:
        holder[key] = text

    def rewritten(line: re.Match[bytes]) -> bytes:
        if (at := line.start()) not in events:
            return line[0]
        event = _with_pieces(blank[at], events[at]) if at in changed else events[at]
        return line[0] if event == orjson.loads(line[2]) else line[1] + orjson.dumps(event)

    return _DATA_LINE.sub(rewritten, body)


def _find_pieces(data: Any, path: tuple[Any, ...], texts: dict[tuple[Any, ...], list[Slot]]) -> None:
    if isinstance(data, list):
        for item in data:
            _find_pieces(item, path, texts)
    elif isinstance(data, dict):
        path += tuple(str(data[key]) for key in _INDEXES if key in data)
        for key, item in data.items():
            if key in _PIECES and isinstance(item, str) and ("delta" in (key, *path) or path[:1] == ("choices",)):
                texts.setdefault((*path, key, str(data.get("type"))), []).append((data, key))
            else:
                _find_pieces(item, (*path, key), texts)


def _with_pieces(rewritten: Any, filled: Any) -> Any:
    """Fill the strings that were blanked for `whole` and that it left blank."""
    if isinstance(rewritten, dict) and isinstance(filled, dict):
        return {key: _with_pieces(item, filled.get(key)) for key, item in rewritten.items()}
    if isinstance(rewritten, list) and isinstance(filled, list) and len(rewritten) == len(filled):
        return list(map(_with_pieces, rewritten, filled))
    return filled if rewritten == "" and isinstance(filled, str) else rewritten
