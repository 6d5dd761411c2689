"""Rewrites the text of a stream of events or JSON lines, in which a secret or a name may be split over many deltas."""

import re
from collections.abc import Callable
from typing import Any

from pramana_proto.foreign_json import parsed, written

_DATA_LINE = re.compile(rb"^(?!event:|data: ?\[DONE\])(data: ?|)([^\r\n]+)", re.MULTILINE)
_PIECES = {"delta", "content", "text", "arguments", "partial_json", "thinking", "refusal", "reasoning", "transcript"}
_PIECES |= {"reasoning_content", "response"}
_OLLAMA = {("message", "content"), ("message", "thinking"), ("response",), ("thinking",)}
_INDEXES = ("index", "output_index", "content_index", "summary_index")

Slot = tuple[dict[str, Any], str]


def rewrite_stream(body: bytes, joined: Callable[[str], str], whole: Callable[[Any], Any]) -> bytes:
    """Apply `joined` to each text that the deltas add up to, and then `whole` to each event without its deltas.

    A text that changes is put whole into its first delta. An event that does not change keeps its bytes.
    """
    events: dict[int, Any] = {}
    texts: dict[tuple[Any, ...], list[Slot]] = {}
    for line in _DATA_LINE.finditer(body):
        if isinstance(event := parsed(line[2]), dict):
            events[line.start()] = event
            _find_pieces(event, (), texts)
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
            return line[1] + joined(line[2].decode(errors="surrogateescape")).encode(errors="surrogateescape")
        event = _with_pieces(blank[at], events[at]) if at in changed else events[at]
        return line[0] if event == parsed(line[2]) else line[1] + written(event)

    return _DATA_LINE.sub(rewritten, body)


def _find_pieces(data: Any, path: tuple[Any, ...], texts: dict[tuple[Any, ...], list[Slot]]) -> None:
    if isinstance(data, list):
        for item in data:
            _find_pieces(item, path, texts)
    elif isinstance(data, dict):
        path += tuple(str(data[key]) for key in _INDEXES if key in data)
        for key, item in data.items():
            if key in _PIECES and isinstance(item, str) and _has_pieces((*path, key)):
                texts.setdefault((*path, key, str(data.get("type"))), []).append((data, key))
            else:
                _find_pieces(item, (*path, key), texts)


def _has_pieces(path: tuple[Any, ...]) -> bool:
    return "delta" in path or path[0] in ("choices", "candidates") or path in _OLLAMA


def is_stream(content_type: str) -> bool:
    return "event-stream" in content_type or "ndjson" in content_type


def _with_pieces(rewritten: Any, filled: Any) -> Any:
    """Fill the strings that were blanked for `whole` and that it left blank."""
    if isinstance(rewritten, dict) and isinstance(filled, dict):
        return {key: _with_pieces(item, filled.get(key)) for key, item in rewritten.items()}
    if isinstance(rewritten, list) and isinstance(filled, list) and len(rewritten) == len(filled):
        return list(map(_with_pieces, rewritten, filled))
    return filled if rewritten == "" and isinstance(filled, str) else rewritten
