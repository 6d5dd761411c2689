"""What the fuzzer runs. Each target takes any bytes, and may end only in a result or in a `PramanaError`."""

import io
import json
import tempfile
from contextlib import suppress
from pathlib import Path

import orjson

from pramana_exporter.evidence.checkpoints import make_checkpoint
from pramana_exporter.store import open_store
from pramana_proto import vdr
from pramana_proto.bundle import BLOCKS, BundleReader, items
from pramana_proto.errors import PramanaError
from pramana_proto.values import Encoder, from_tree, plain
from pramana_proto.verify import Trust
from pramana_proto.verify.report import in_json, in_words
from support import evidence
from support.evidence import KEY, TRUST, block, check, frame, signed

_NEXT_FRAME, _NEXT_ITEM = b"\xfe\xfe\xfe", b"\xfd\xfd\xfd"


def _reported(data, trust=TRUST):
    with suppress(PramanaError):
        found = check(data, trust)
        "".join(in_words("file", found))
        assert json.loads("".join(in_json("file", found)))["valid"] == found.valid


def files(data):
    """Any file, as someone without the key could make it."""
    _reported(data)
    _reported(data, Trust({}))


def frames(data):
    """Frames in the clear. They are compressed and signed here, or no change would get past the signature."""
    parts = [(chr(part[0]), part[1:]) for part in data.split(_NEXT_FRAME) if part]
    body = b"".join(frame(code, block(rest.split(_NEXT_ITEM)) if ord(code) in BLOCKS else rest) for code, rest in parts)
    artifact = "comparison" if b"comparison" in data[:60] else "run"
    _reported(signed(body, artifact))
    forged = evidence.with_seal_of(signed(b"", artifact), body)
    assert not body or not check(forged).valid


def values(data):
    """A tree from an untrusted trace. What it decodes to must also encode, as replay does with a tool's input."""
    try:
        tree = orjson.loads(data)
    except ValueError:
        return
    with suppress(PramanaError):
        plain(tree)
    with suppress(PramanaError):
        orjson.dumps(Encoder().encode(from_tree(tree)))


def file_seeds():
    with tempfile.TemporaryDirectory() as name, open_store(Path(name), create=True) as store:
        trace, out = evidence.conversation(2).add("gap", detail="lost").close(), Path(name) / "out"
        store.add(trace.entries)
        for _ in range(2):
            yield make_checkpoint(store, KEY, Path(name) / "checkpoint").path.read_bytes()
        for options in ({}, {"first": 2, "last": 3}, {"withhold": True}, {"form": "pramana-json", "last": 1}):
            yield evidence.export(store, out.with_stem(options.get("form", "bundle")), trace, **options).read_bytes()
    summary = {"id": "c", "change_id": "x", "counts": {"unchanged": 1}, "findings": 0, "uncompared": 1}
    documents = block([orjson.dumps(summary), b'{"detail":null}'])
    yield signed(frame("H", b'{"version":1,"artifact":"comparison"}') + frame("D", documents), "comparison")
    subject = {"agent_id": "a", "action_id": "x", "occurred_at_unix_ms": "0", "model": {"provider": "p", "name": "m"}}
    yield orjson.dumps(vdr.record(subject | {"input": {"messages": [1.5]}, "output": {"content": "é"}}, {}))


def frame_seeds():
    for data in file_seeds():
        with suppress(PramanaError):
            yield _NEXT_FRAME.join(
                bytes([one.part]) + (_NEXT_ITEM.join(items(one)) if one.part in BLOCKS else one.body)
                for one in BundleReader(io.BytesIO(data))
            )


def value_seeds():
    import collections
    import dataclasses
    import datetime as dt
    import decimal
    import fractions
    import http
    import ipaddress
    import time
    import types
    import uuid
    import zoneinfo

    import numpy
    import pandas
    import pydantic

    class Order(pydantic.BaseModel, extra="allow"):
        key: pydantic.SecretStr
        url: pydantic.AnyUrl

    error = OSError(2, "gone", "file")
    error.__cause__ = ExceptionGroup("several", [KeyError("k"), UnicodeDecodeError("utf-8", b"\xff", 0, 1, "bad")])
    moment = dt.datetime(2027, 1, 2, tzinfo=zoneinfo.ZoneInfo("Europe/Paris"))
    table = pandas.DataFrame({"a": [1, 2], "b": pandas.Categorical(["x", "y"])})
    seeds = [
        *(2**70, float("nan"), "a\ud800", b"text", b"\xff", (1, [2]), {1: 2}, {1, 2}, frozenset("a"), 1j, ...),
        *(
            range(3),
            bytearray(b"a"),
            collections.OrderedDict(a=1),
            collections.Counter("ab"),
            collections.deque([1], 2),
        ),
        *(collections.defaultdict(list), moment, moment.date(), moment.time(), dt.timedelta(1), time.gmtime(0)),
        *(types.SimpleNamespace(a=1), decimal.Decimal("1.5"), fractions.Fraction(1, 3), uuid.UUID(int=1), Path("a")),
        *(ipaddress.ip_network("10.0.0.0/8"), http.HTTPStatus.OK, collections.namedtuple("Pair", "a b")(1, 2), error),
        *(dataclasses.make_dataclass("Point", ["x"])(1), Order(key="k", url="https://example.com", more=1), iter([])),
        *(numpy.ones((2, 1)), numpy.array(["ab"]), numpy.int8(1), table, table["a"], pandas.Timestamp(moment)),
    ]
    return [orjson.dumps(Encoder().encode(seed)) for seed in seeds]


TARGETS = {"files": (files, file_seeds), "frames": (frames, frame_seeds), "values": (values, value_seeds)}
