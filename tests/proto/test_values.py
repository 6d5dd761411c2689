import collections
import dataclasses
import datetime as dt
import decimal
import enum
import fractions
import io
import ipaddress
import json
import pathlib
import subprocess
import sys
import threading
import types
import typing
import uuid
import zoneinfo

import numpy as np
import orjson
import pandas as pd
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pramana_proto.errors import DamagedError, UnrecordableError
from pramana_proto.limits import MAX_NESTING
from pramana_proto.values import Encoder, Inert, from_tree, plain, restore, to_tree


def through(value):
    return from_tree(orjson.loads(orjson.dumps(to_tree(value))))


class Colour(enum.Enum):
    RED = "red"


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2


class Point(typing.NamedTuple):
    x: int
    y: decimal.Decimal


@dataclasses.dataclass(frozen=True, slots=True)
class Line:
    price: decimal.Decimal
    tags: frozenset


class Order(pydantic.BaseModel, extra="allow"):
    id: uuid.UUID
    lines: list[Line]
    placed: dt.datetime
    note: str = "none"
    _seen: int = 0
    hooks: typing.ClassVar[list] = []

    def model_post_init(self, _):
        self.hooks.append(1)


class Basket(dict):
    pass


class Plain:
    def __init__(self, size):
        self.size = size


class Refused(Exception):
    def __init__(self, order, *, code):
        super().__init__(f"{order} refused")
        self.code = code


scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.integers(min_value=1 << 63, max_value=1 << 300),
    st.floats(),
    st.complex_numbers(),
    st.text(st.characters(exclude_categories=())),
    st.sampled_from(["$", "v", "\ud83d\ude00", Colour.RED, Access.READ | Access.WRITE]),
    st.binary(),
    st.decimals(allow_nan=False),
    st.fractions(),
    st.uuids(),
    st.dates(),
    st.times(),
    st.timedeltas(),
    st.datetimes(timezones=st.sampled_from([None, dt.UTC, zoneinfo.ZoneInfo("Europe/Paris")])),
    st.ip_addresses(),
)
values = st.recursive(
    scalars,
    lambda inner: st.one_of(
        st.lists(inner, max_size=4),
        st.lists(inner, max_size=4).map(tuple),
        st.dictionaries(scalars, inner, max_size=4),
        st.dictionaries(st.text(), inner, max_size=4),
    ),
    max_leaves=12,
)


@given(values)
def test_values_round_trip(value):
    assert repr(through(value)) == repr(value)
    json.dumps(plain(to_tree(value)))


@given(st.sets(st.integers() | st.text()))
def test_sets_round_trip(value):
    assert (through(value), type(through(frozenset(value)))) == (value, frozenset)


@pytest.mark.parametrize(
    "value",
    [
        Point(1, decimal.Decimal("2.50")),
        Line(decimal.Decimal("1.10"), frozenset("a")),
        Basket(a=1),
        collections.OrderedDict(b=1, a=2),
        collections.defaultdict(list, a=[1]),
        collections.Counter("aab"),
        collections.deque([1], 3),
        types.SimpleNamespace(a=1),
        pathlib.Path("a/é b"),
        fractions.Fraction(1, 3),
        ipaddress.ip_network("10.0.0.0/8"),
        bytearray(b"\xff"),
        range(1, 9, 2),
        dt.datetime(2027, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=2), "EET")),
        pydantic.HttpUrl("https://example.com/a"),
        np.float32(1.5),
        np.int64(3),
        np.arange(6, dtype="uint8").reshape(2, 3),
        np.array(["2027-01-01"], dtype="datetime64[D]"),
        pd.Timestamp("2027-01-01 10:00", tz="Europe/Paris"),
        pd.Timestamp("2027-01-01 10:00", tz="UTC"),
        pd.Timestamp("2027-01-01 10:00+02:00"),
        np.str_("a"),
        np.array(["a"], dtype=np.dtypes.StringDType()),
    ],
    ids=lambda value: type(value).__name__,
)
def test_type_and_value_are_kept(value):
    assert (type(through(value)), repr(through(value))) == (type(value), repr(value))


def test_a_row_keeps_its_fields_whatever_classes_of_that_name_there_are():
    rows = [collections.namedtuple("Row", fields)(1, 2) for fields in ("id total", "total id")]
    copies = through(rows)
    assert ([row.total for row in copies], repr(copies), to_tree(copies)) == ([2, 1], repr(rows), to_tree(rows))


def test_data_frames_round_trip():
    frame = pd.DataFrame(
        {"n": [1, 2], "x": [0.5, None], "s": ["a", None], "t": pd.to_datetime(["2027-01-01", None])},
        index=pd.Index(["p", "q"], name="key"),
    ).assign(c=lambda f: f.s.astype("category"))
    frame["utc"] = frame.t.dt.tz_localize("UTC")
    pd.testing.assert_frame_equal(through(frame), frame)
    pd.testing.assert_series_equal(through(frame.n), frame.n)


DAYS = pd.DataFrame({"day": pd.date_range("2027-01-01", periods=70), "sold": np.arange(70), "shop": ["x", "y"] * 35})
DAYS["size"] = pd.Categorical(["S", "L"] * 35, categories=["S", "M", "L"], ordered=True)


@pytest.mark.parametrize(
    "value",
    [
        DAYS.set_index("day").sold.resample("ME").sum(),
        DAYS.groupby(DAYS.day.dt.to_period("W")).sold.sum(),
        DAYS.groupby(["shop", "size"], observed=False).sold.mean(),
        DAYS.set_index(["shop", "sold"]).head(0),
        DAYS.set_index("shop", append=True).head(3),
        DAYS["size"].value_counts(),
        pd.cut(DAYS.sold, 3).value_counts(),
        DAYS.dtypes,
        DAYS.columns,
        DAYS.index,
        DAYS.shop.unique(),
        DAYS["size"].unique(),
        pd.Index([(1, 2), (3, 4)], tupleize_cols=False),
        pd.timedelta_range("1D", periods=2),
        pd.period_range("2027", periods=2, freq="Q"),
        {"a": [1]}.keys(),
        {"a": [1]}.values(),
        {"a": [1]}.items(),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_results_of_an_analysis_read_the_same(value):
    copy = through(value)
    assert (type(copy), repr(copy), to_tree(copy)) == (type(value), repr(value), to_tree(value))
    assert repr(getattr(copy, "axes", None)) == repr(getattr(value, "axes", None))


def test_a_buffer_or_holder_is_served_as_a_result():
    (text := io.StringIO()).write("a\r\nb")
    data, text, fields, items = through(
        [io.BytesIO(b"\xff"), text, collections.UserDict(a=1), collections.UserList("a")]
    )
    assert (data.read(), text.tell(), text.getvalue()) == (b"\xff", 4, "a\r\nb")
    assert (type(fields), fields, type(items), items) == (collections.UserDict, {"a": 1}, collections.UserList, ["a"])


def test_a_table_is_described_as_the_trace_s_release_did():
    older, series = Encoder(), pd.Series([7], index=["a"], dtype="int64", name="sold")
    older.revision, series.index = 1, series.index.astype(object)
    tree = older.encode([series, series.index])
    assert tree[0] == {"$": "series", "v": [[[7], "int64"], [["a"], "object", [None]], "sold"]}
    assert tree[1] == {"$": "opaque", "type": older.opaque}
    pd.testing.assert_series_equal(from_tree(tree[0]), series)


def test_a_model_is_rebuilt_without_running_its_hooks():
    order = Order(id=uuid.uuid4(), lines=[Line(decimal.Decimal(1), frozenset())], placed=dt.datetime.now(), gift=True)
    order._seen, hooks = 3, len(Order.hooks)
    copy = through(order)
    assert (copy, copy._seen, copy.gift, len(Order.hooks)) == (order, 3, True, hooks)
    assert copy.model_dump(exclude_unset=True) == order.model_dump(exclude_unset=True)


def validation_error():
    try:
        Order(id="x")
    except pydantic.ValidationError as error:
        return error


@pytest.mark.parametrize(
    "error",
    [
        Refused("A-1", code=7),
        KeyError("k"),
        FileNotFoundError(2, "No such file", "a.txt"),
        UnicodeDecodeError("utf-8", b"\xff", 0, 1, "bad"),
        json.JSONDecodeError("bad", "{", 1),
        ExceptionGroup("both", [ValueError(1), KeyError(2)]),
        subprocess.CalledProcessError(3, ["ls"], b"out"),
        SystemExit(4),
    ],
    ids=lambda error: type(error).__name__,
)
def test_exceptions_round_trip(error):
    copy = through(error)
    assert (type(copy), str(copy), repr(copy), vars(copy)) == (type(error), str(error), repr(error), vars(error))


def test_a_validation_error_is_caught_and_read_as_the_original():
    error = validation_error()
    copy = through(error)
    assert isinstance(copy, pydantic.ValidationError)
    assert (str(copy), copy.error_count()) == (str(error), error.error_count())


def test_a_class_that_is_not_imported_is_not_imported_for_a_trace():
    tree = to_tree(Refused("A-1", code=7)) | {"type": "this:Refused", "bases": ["builtins:LookupError"]}
    error, thing = from_tree(tree), from_tree({"$": "object", "type": "this:Thing", "v": {"size": 1}})
    assert "this" not in sys.modules
    assert (isinstance(error, LookupError), type(error).__name__, str(error), error.code) == (
        True,
        "Refused",
        "A-1 refused",
        7,
    )
    assert (thing.size, to_tree(thing)["type"]) == (1, "this:Thing")


def test_a_trace_cannot_choose_a_library_class_with_a_finaliser():
    assert not isinstance(from_tree({"$": "object", "type": "subprocess:Popen", "v": {}}), subprocess.Popen)


def test_handles_and_cycles_are_unrecordable():
    cycle = []
    cycle.append(cycle)
    for value in (threading.Lock(), iter([1]), cycle, Plain(threading.Event())):
        with pytest.raises(UnrecordableError):
            to_tree(value)
    assert isinstance(from_tree(Encoder().encode(Plain(threading.Lock()))).size, Inert)


def test_both_sides_of_the_nesting_limit():
    value = 1
    for _ in range(MAX_NESTING):
        value = {1: value}
    assert through({"value": value[1]}) == {"value": value[1]}
    with pytest.raises(UnrecordableError, match="nested more than"):
        to_tree([value])


def test_a_malformed_tree_is_a_clear_error():
    with pytest.raises(DamagedError):
        from_tree({"$": "decimal", "v": "x"})


def test_restore_changes_in_place_and_keeps_what_was_not_recorded():
    lock, line = threading.Lock(), {"n": 1}
    live = Plain({"lines": [line], "lock": lock})
    restore(live, from_tree(Encoder().encode(Plain({"lines": [{"n": 1}, {"n": 2}], "lock": threading.Lock()}))))
    assert live.size == {"lines": [{"n": 1}, {"n": 2}], "lock": lock}
    assert live.size["lines"][0] is line


@pytest.mark.parametrize("usual", [0.5, 7])
@pytest.mark.parametrize("odd", [1.5, 1, True, None, "1", 1e308, float("nan"), -float("inf"), 1 << 63, -(1 << 70)])
def test_a_long_list_of_numbers_keeps_its_odd_ones(usual, odd):
    for items in ([*[usual] * 20, odd, odd], [odd, *[usual] * 20], [odd] * 20):
        assert repr(through(items)) == repr(items)
