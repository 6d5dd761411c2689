"""Keeps the fuzzer's targets working, and what it has found fixed."""

from unittest import mock

import pytest

from fuzz import targets
from pramana_proto.errors import DamagedError
from pramana_proto.values import decode, from_tree
from support.evidence import check


def tagged(tag, content, **more):
    return {"$": tag, "v": content, **more}


def error(name, arguments):
    return tagged("error", arguments, type=f"builtins:{name}", bases=[], text="", state={})


BILLION = tagged("range", [0, 10**9, 1])
ROWS = [tagged("range", [0, 1, 1]), None, [None]]
FOUND = [
    {"$": "opaque", "type": 1},
    tagged("model", {}, type="a:B", given=["a", None]),
    error("KeyError", BILLION),
    error("ExceptionGroup", ["several", BILLION]),
    *(tagged(tag, BILLION) for tag in ("counter", "complex", "range", "timedelta", "struct_time")),
    tagged("ordered", [BILLION]),
    tagged("defaultdict", [[BILLION], None]),
    tagged("ndarray", ["<i8", [1], BILLION]),
    tagged("ndarray", ["<i8", [1], [BILLION]]),
    tagged("ndarray", ["<U500000000", [1], ["a"]]),
    tagged("series", [[BILLION, "int64"], ROWS, None]),
    tagged("series", [[[1], "int64"], [BILLION, "float64", [None]], None]),
    tagged("frame", {"columns": ROWS, "index": [BILLION, None, [None]], "data": [[[1], "int64"]]}),
]


def test_the_seeds_reach_past_the_signature_and_every_target_takes_its_own():
    assert sum(check(seed).valid for seed in targets.file_seeds()) == 7  # all but the unsigned decision record
    for target, seeds in targets.TARGETS.values():
        for seed in seeds():
            target(seed)
            target(seed[: len(seed) // 2])


@pytest.mark.parametrize("tree", FOUND, ids=lambda tree: tree["$"])
def test_a_small_tree_cannot_unfold_into_gigabytes_or_a_value_that_breaks_the_encoder(tree):
    import pandas  # noqa: F401

    with pytest.raises(DamagedError) as caught:
        from_tree(tree)
    assert not isinstance(caught.value.__cause__, MemoryError | LookupError)


def test_a_class_that_is_not_imported_is_searched_for_once_in_a_tree():
    class Point:
        pass

    tree = tagged("object", {}, type=f"elsewhere:{Point.__qualname__}")
    with mock.patch.object(decode, "class_name", wraps=decode.class_name) as looked_at:
        assert len(from_tree([tree] * 50)) == 50
    assert looked_at.call_count == 1
