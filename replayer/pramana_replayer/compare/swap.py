"""`--model`: which models are swapped, and a request with another one in it."""

import json
from collections.abc import Collection, Mapping, Sequence
from urllib.parse import quote

from msgspec.structs import replace

from pramana_proto.errors import UsageError
from pramana_proto.foreign_json import parsed
from pramana_proto.http import MODEL_IN_PATH, Request
from pramana_proto.neutral import wire

ANY = ""


def swaps(given: Sequence[str], generating: Collection[str], others: Collection[str]) -> dict[str, str]:
    """From each `[OLD=]NEW`, and the models that the corpus used."""
    models: dict[str, str] = {}
    for text in given:
        old, equals, new = (part.strip() for part in text.rpartition("="))
        if not new or (equals and not old):
            raise UsageError(f"--model takes NEW or OLD=NEW, and not {text!r}")
        if not old and len(generating) > 1:
            raise UsageError(
                f"these traces use several models ({', '.join(sorted(generating))}): "
                f"say which one to swap, as in --model {min(generating)}={new}"
            )
        if old and old not in generating and old not in others:
            used = ", ".join(sorted({*generating, *others})) or "none"
            raise UsageError(f"no selected trace uses the model {old}: they use {used}")
        if not (old or generating):
            raise UsageError("no selected trace calls a model that generates, so --model has nothing to swap")
        if models.setdefault(old, new) != new:
            raise UsageError(f"--model gives two new names for {old or 'the model'}: {models[old]} and {new}")
    return models


def new_name(models: Mapping[str, str], model: str, *, generates: bool) -> str:
    """Empty if the model is not to be swapped."""
    return models.get(model or ANY) or (models.get(ANY, "") if generates else "")


def with_model(request: Request, old: str, new: str) -> Request | None:
    """None if the request names its model in a way that is not known."""
    url, named = MODEL_IN_PATH.subn(lambda found: found[0].removesuffix(found[1]) + quote(new, ":@"), request.url, 1)
    body, field = wire.mapping(parsed(request.body)), b'name="model"\r\n\r\n%s\r\n'
    if "model" in body:
        return replace(request, url=url, body=json.dumps(body | {"model": new}, separators=(",", ":")).encode())
    if field % old.encode() in request.body:
        return replace(request, url=url, body=request.body.replace(field % old.encode(), field % new.encode(), 1))
    return replace(request, url=url) if named else None
