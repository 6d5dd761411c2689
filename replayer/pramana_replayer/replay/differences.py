"""Where two values differ."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice, zip_longest
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

import orjson

from pramana_proto.errors import UnrecordableError
from pramana_proto.foreign_json import parsed
from pramana_proto.http import Request
from pramana_proto.values import plain, to_tree
from pramana_proto.words import Form, Kind
from pramana_replayer.replay.verdicts import Divergence

ABSENT = {"$": "absent", "v": "<absent>"}
_INCIDENTAL = ("order", "given", "bases", "fields")  # keys of a tagged value that are not part of it
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]{8,16}(?=>)")  # in a default `repr`, which differs in every process
_CONTEXT = 60


class Difference(NamedTuple):
    path: str
    old: Any  # trees; ABSENT where there is none
    new: Any


def differences(old: Any, new: Any, path: str = "", *, embedded: bool = False) -> Iterator[Difference]:
    """Types count: 1, 1.0 and True all differ. With `embedded`, JSON within strings is compared by value."""
    if type(old) is not type(new):
        yield Difference(path, old, new)
    elif isinstance(old, list):
        for index, pair in enumerate(zip_longest(old, new, fillvalue=ABSENT)):
            yield from differences(*pair, f"{path}[{index}]", embedded=embedded)
    elif isinstance(old, dict):
        yield from _in_dicts(old, new, path, embedded)
    elif old != new and not (isinstance(old, str) and _ADDRESS.sub("", old) == _ADDRESS.sub("", new)):
        is_json = embedded and isinstance(old, str) and old[:1] in ("{", "[") and (data := _tree_in(old)) is not None
        if not is_json or any(differences(data, _tree_in(new), embedded=True)):
            yield Difference(path, old, new)


def _in_dicts(old: dict[str, Any], new: dict[str, Any], path: str, embedded: bool) -> Iterator[Difference]:
    tag = old.get("$")
    if (tag, tag and old.get("type")) != (new.get("$"), tag and new.get("type")):
        yield Difference(path, old, new)
    elif tag == "int":
        if old != new:
            yield Difference(path, old, new)
    elif tag == "ordered" and _is_reordered(old.get("v"), new.get("v")):
        yield Difference(f"{path} (order)", list(old["v"]), list(new["v"]))
    elif tag == "error":
        if any(differences(old.get("text"), new.get("text"))):
            yield Difference(path, old, new)
    elif tag == "opaque" and (found := [*differences(old.get("v", ABSENT), new.get("v", ABSENT), path)]):
        yield from found  # what it shows may repeat its fields
    else:
        for key in old | new:
            if not (tag and key in _INCIDENTAL):
                inner = path if tag else f"{path}.{key}" if path else key
                yield from differences(old.get(key, ABSENT), new.get(key, ABSENT), inner, embedded=embedded)


def _is_reordered(old: Any, new: Any) -> bool:
    return isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys() and list(old) != list(new)


def _tree_in(text: str | bytes) -> Any:
    """None unless it is JSON."""
    with suppress(UnrecordableError):
        return to_tree(parsed(text))
    return None


def within_json(found: tuple[Difference, ...]) -> tuple[Difference, ...]:
    """Where both sides are JSON text, as a response's body is, the first few fields that differ in their place."""
    return tuple(inner for difference in found for inner in _fields(difference) or [difference])


def _fields(difference: Difference) -> list[Difference]:
    path, *texts = difference
    if all(isinstance(text, str) and text[:1] in ("{", "[") for text in texts):
        old, new = map(_tree_in, texts)
        return [] if old is None or new is None else list(islice(differences(old, new, path), 5))
    return []


def input_of(kind: str, form: str, model: str, payload: bytes) -> Any:
    """A step's input as a value. Where a model is hosted is configuration, which a replay may well lack."""
    if form != Form.HTTP:
        return orjson.loads(payload)
    request = Request.unpack(payload)
    if (body := _tree_in(request.body)) is None:
        body = request.body.decode(errors="backslashreplace")
    url = urlsplit(request.url)
    place = {"model": model} if kind == Kind.MODEL else {"path": url.path}
    rest = {"(query)": sorted(map(list, parse_qsl(url.query, keep_blank_values=True))), "(headers)": request.headers}
    return place | (body if isinstance(body, dict) and "$" not in body else {"body": body}) | rest


def unrecorded_in(subject: str, payload: bytes | None) -> dict[str, None]:
    """The parts of a payload of values of which only the type is known, as in "save.rows[].file (BufferedReader)".

    One for each type within each argument.
    """
    if not payload or payload.find(b'"opaque"') < 0:
        return {}
    found: dict[tuple[str, str], str] = {}
    for argument, tree in orjson.loads(payload).items():
        own = f"{subject}.{argument}" if (subject, argument) != ("result", "value") else subject
        for path, name in _opaque(tree, own):
            found.setdefault((argument, name), f"{path} ({name})")
    return dict.fromkeys(found.values())


def _opaque(tree: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(tree, list):
        for item in tree:
            yield from _opaque(item, f"{path}[]")
    elif isinstance(tree, dict) and tree.get("$") == "opaque" and "shows" not in tree:
        yield path, str(tree.get("type")).rpartition(":")[2]
    elif isinstance(tree, dict) and tree.get("$") != "error":  # of which only the text is compared
        for key, item in tree.items():
            yield from _opaque(item, path if "$" in tree else f"{path}.{key}")


def explained(divergence: Divergence, found: Iterable[Difference]) -> list[Divergence]:
    """One for each difference, or else the divergence as it is."""
    pairs = ((difference.path, *_shown(difference)) for difference in found)
    return [replace(divergence, path=path, old=old, new=new) for path, old, new in pairs] or [divergence]


def _shown(difference: Difference) -> tuple[Any, Any]:
    """Old and new for people: long texts are cut to where they part, and types are named if only they differ."""
    old, new = plain(difference.old), plain(difference.new)
    if isinstance(old, str) and isinstance(new, str) and old != new:
        same = next((at for at, pair in enumerate(zip_longest(old, new)) if pair[0] != pair[1]))
        start = max(same - _CONTEXT, 0)
        return _excerpt(old, start), _excerpt(new, start)
    if old == new and type(old) is type(new):
        return f"{old} ({_type(difference.old)})", f"{new} ({_type(difference.new)})"
    return old, new


def _excerpt(text: str, start: int) -> str:
    end = start + 3 * _CONTEXT
    return "…" * bool(start) + text[start:end] + "…" * (len(text) > end)


def _type(tree: Any) -> str:
    return str(tree.get("type") or tree.get("$") or "dict") if isinstance(tree, dict) else type(tree).__name__
