"""Types of the standard library and of data libraries that have a plain description.

Each is keyed by `module:name`, so that no library is imported for its sake.
"""

import collections
import datetime as dt
import re
import sys
import types
from collections.abc import Callable, Iterable
from contextlib import closing
from importlib import import_module
from typing import Any, NamedTuple

from pramana_proto.limits import MAX_PAYLOAD
from pramana_proto.values import responses
from pramana_proto.values.shapes import names_of

_MAX_ARRAY = 8 * MAX_PAYLOAD


class Known(NamedTuple):
    tag: str
    describe: Callable[[Any], Any]  # to a simpler value, which is encoded in turn; NotImplemented if it cannot be
    rebuild: Callable[[Any], Any]
    credentials: Callable[[Any], Iterable[str]] | None = None  # that the value holds and its description leaves out
    revision: int = 0  # before which it was opaque


def exactly(cls: type, part: Any) -> Any:
    """Above all, no range in the place of a list: a few bytes of a trace would unfold into gigabytes."""
    if type(part) is not cls:
        raise TypeError(f"a {type(part).__name__} is in the place of a {cls.__name__}")
    return part


def _as_text(tag: str, module: str, name: str) -> Known:
    return Known(tag, str, lambda text: getattr(import_module(module), name)(text))


def _describe_moment(moment: dt.datetime | dt.time) -> Any:
    zone = moment.tzinfo
    if not moment.fold and (zone is None or (type(zone) is dt.timezone and len(zone.__getinitargs__()) == 1)):  # type: ignore[attr-defined]
        return moment.isoformat()
    return [moment.isoformat(), getattr(zone, "key", None), moment.tzname(), moment.fold]


def _moment(cls: type[dt.datetime] | type[dt.time]) -> Callable[[Any], Any]:
    def rebuild(described: Any) -> Any:
        if isinstance(described, str):
            return cls.fromisoformat(described)
        text, key, name, fold = described
        moment = cls.fromisoformat(text).replace(fold=fold)
        if key:
            return moment.replace(tzinfo=import_module("zoneinfo").ZoneInfo(key))
        offset = moment.utcoffset()
        if offset is None or name in (None, moment.tzname()):
            return moment
        return moment.replace(tzinfo=dt.timezone(offset, name))

    return rebuild


def _library(name: str) -> Any:
    if name not in sys.modules:
        raise LookupError(f"{name} is not imported")
    return sys.modules[name]


def _describe_array(array: Any) -> Any:
    numpy = _library("numpy")
    items = array.astype("int64") if array.dtype.kind in "mM" else array
    dtype = "T" if array.dtype.kind == "T" else numpy.lib.format.dtype_to_descr(array.dtype)  # which would warn
    return [dtype, list(array.shape), items.ravel().tolist()]


def _array(described: Any) -> Any:
    numpy, (dtype, shape, items) = _library("numpy"), described
    dtype = numpy.lib.format.descr_to_dtype(dtype)
    if len(exactly(list, items)) * dtype.itemsize > _MAX_ARRAY:
        raise ValueError("an array is past the size limit")
    array = numpy.empty(len(items), dtype)
    if array.dtype.hasobject:
        for index, item in enumerate(items):
            array[index] = item
    else:
        array[:] = _cells(items)
    return array.reshape(exactly(list, shape))


def _cells(items: Any) -> Any:
    """The items of a typed array, in which numpy would unfold a range."""
    if type(items) is range:
        raise TypeError("a range is in the place of an array's item")
    for item in items:
        if isinstance(item, list | tuple | range):
            _cells(item)
    return items


def _timestamp(described: Any) -> Any:
    text, zone, unit = described
    moment = _library("pandas").Timestamp(text).as_unit(unit)
    return moment.tz_convert(zone) if zone else moment


def _describe_index(index: Any) -> Any:
    if type(index).__name__ == "RangeIndex":
        return [range(index.start, index.stop, index.step), None, list(index.names)]
    return [index.tolist(), str(index.dtype), list(index.names)]


def _index(described: Any) -> Any:
    pandas, (items, dtype, names) = _library("pandas"), described
    if len(exactly(list, names)) > 1:
        return pandas.MultiIndex.from_tuples([exactly(tuple, item) for item in items], names=names)
    return pandas.Index(exactly(range, items) if dtype is None else _typed(items, dtype), dtype=dtype, name=names[0])


def _typed(items: Any, dtype: str) -> Any:
    if re.search(r"\d{7}", exactly(str, dtype)):
        raise ValueError("a column's items are past the size limit")
    return exactly(list, items) if dtype == "object" else _cells(exactly(list, items))


def _describe_column(column: Any) -> Any:
    dtype = column.dtype
    return [column.tolist(), [dtype.categories.tolist(), dtype.ordered] if dtype == "category" else str(dtype)]


def _column(described: Any) -> Any:
    pandas, (items, dtype) = _library("pandas"), described
    if isinstance(dtype, str):
        return pandas.Series(_typed(items, dtype), dtype=dtype)
    categories, ordered = dtype
    return pandas.Series(_cells(items), dtype=pandas.CategoricalDtype(_cells(categories), ordered))


def _frame(described: Any) -> Any:
    index = _index(described["index"])
    columns = dict(enumerate(map(_column, described["data"])))
    if any(len(column) != len(index) for column in columns.values()):
        raise ValueError("a column is not as long as its table")
    frame = _library("pandas").DataFrame(columns, index=range(len(index)))
    return frame.set_axis(index).set_axis(_index(described["columns"]), axis=1)


def _row(described: Any) -> Any:
    sqlite3, (names, values) = _library("sqlite3"), described
    columns = ", ".join('NULL AS "{}"'.format(name.replace('"', '""')) for name in names)
    with closing(sqlite3.connect(":memory:")) as connection:
        return sqlite3.Row(connection.execute(f"SELECT {columns}"), tuple(values))


def _validation_error(described: Any) -> Any:
    core = _library("pydantic_core")

    def line(error: Any) -> Any:
        return (
            error if error.pop("url", None) else error | {"type": core.PydanticCustomError(error["type"], error["msg"])}
        )

    lines = [line(error) for error in described["errors"]]
    return core.ValidationError.from_exception_data(described["title"], lines, hide_input=described["hidden"])


def _describe_validation_error(error: Any) -> Any:
    hidden = "input_value=" not in str(error)  # `hide_input_in_errors`, which is for secrets
    errors = [line | {"input": None} if hidden else line for line in error.errors()]
    return {"title": error.title, "errors": errors, "hidden": hidden}


_REQUEST = Known("request", responses.describe_request, responses.rebuild_request, responses.credentials_in)
_RESPONSE = Known("response", responses.describe_response, responses.rebuild_response, responses.credentials_in)
_FACTORIES = {factory.__name__: factory for factory in (list, dict, set, int, float, str, tuple, bool)}

KNOWN = {
    "builtins:complex": Known("complex", lambda z: [z.real, z.imag], lambda parts: complex(*parts)),
    "builtins:range": Known("range", lambda r: [r.start, r.stop, r.step], lambda parts: range(*parts)),
    "builtins:bytearray": Known("bytearray", bytes, lambda data: bytearray(b"" + data)),
    "builtins:ellipsis": Known("ellipsis", lambda _: None, lambda _: ...),
    "collections:OrderedDict": Known("ordered", dict, lambda items: collections.OrderedDict(exactly(dict, items))),
    "collections:Counter": Known("counter", dict, collections.Counter),
    "collections:defaultdict": Known(
        "defaultdict",
        lambda d: [dict(d), getattr(d.default_factory, "__name__", None)],
        lambda parts: collections.defaultdict(_FACTORIES.get(parts[1]), exactly(dict, parts[0])),
    ),
    "collections:deque": Known(
        "deque", lambda d: [list(d), d.maxlen], lambda p: collections.deque(list.copy(p[0]), p[1])
    ),
    "datetime:datetime": Known("datetime", _describe_moment, _moment(dt.datetime)),
    "datetime:time": Known("time", _describe_moment, _moment(dt.time)),
    "datetime:date": Known("date", dt.date.isoformat, dt.date.fromisoformat),
    "datetime:timedelta": Known("timedelta", lambda t: [t.days, t.seconds, t.microseconds], lambda p: dt.timedelta(*p)),
    "time:struct_time": Known(
        "struct_time", lambda t: [*t, t.tm_zone, t.tm_gmtoff], lambda parts: import_module("time").struct_time(parts)
    ),
    "subprocess:CompletedProcess": Known(
        "process",
        lambda done: [done.args, done.returncode, done.stdout, done.stderr],
        lambda parts: _library("subprocess").CompletedProcess(*exactly(list, parts)),
        revision=1,
    ),
    "types:SimpleNamespace": Known("namespace", vars, lambda fields: types.SimpleNamespace(**fields)),
    "decimal:Decimal": _as_text("decimal", "decimal", "Decimal"),
    "fractions:Fraction": Known(
        "fraction",
        lambda f: [f.numerator, f.denominator],
        lambda p: import_module("fractions").Fraction(p[0], p[1] + 0),
    ),
    "uuid:UUID": _as_text("uuid", "uuid", "UUID"),
    "pathlib:PosixPath": _as_text("path", "pathlib", "Path"),
    "pathlib:WindowsPath": _as_text("path", "pathlib", "Path"),
    "pathlib:PurePosixPath": _as_text("posix_path", "pathlib", "PurePosixPath"),
    "pathlib:PureWindowsPath": _as_text("windows_path", "pathlib", "PureWindowsPath"),
    "ipaddress:IPv4Address": _as_text("ip_address", "ipaddress", "ip_address"),
    "ipaddress:IPv6Address": _as_text("ip_address", "ipaddress", "ip_address"),
    "ipaddress:IPv4Network": _as_text("ip_network", "ipaddress", "ip_network"),
    "ipaddress:IPv6Network": _as_text("ip_network", "ipaddress", "ip_network"),
    "pydantic:AnyUrl": Known(
        "url",
        lambda url: [str(url), type(url).__name__],
        lambda parts: _url_class(parts[1])(parts[0]),
    ),
    "pydantic_core:ValidationError": Known("invalid", _describe_validation_error, _validation_error),
    "builtins:mappingproxy": Known("mappingproxy", dict, types.MappingProxyType),
    "sqlite3:Row": Known("row", lambda row: [row.keys(), list(row)], _row),
    "uuid_utils:UUID": Known("uuid_utils", str, lambda text: _library("uuid_utils").UUID(text)),
    **dict.fromkeys(("httpx:Request", "httpx2:Request", "requests:PreparedRequest"), _REQUEST),
    **dict.fromkeys(("httpx:Response", "httpx2:Response", "requests:Response"), _RESPONSE),
    "numpy:ndarray": Known("ndarray", _describe_array, _array),
    "numpy:generic": Known(
        "numpy", lambda scalar: _describe_array(_library("numpy").asarray(scalar)), lambda parts: _array(parts)[()]
    ),
    "pandas:NaTType": Known("NaT", lambda _: None, lambda _: _library("pandas").NaT),
    "pandas:NAType": Known("NA", lambda _: None, lambda _: _library("pandas").NA),
    "pandas:Timestamp": Known(
        "timestamp",
        lambda t: [t.isoformat(), getattr(t.tz, "key", None), t.unit],
        _timestamp,
    ),
    "pandas:Timedelta": Known(
        "duration", lambda t: [t.value, t.unit], lambda parts: _library("pandas").Timedelta(parts[0]).as_unit(parts[1])
    ),
    "pandas:Series": Known(
        "series",
        lambda s: [_describe_column(s), _describe_index(s.index), s.name],
        lambda parts: _column(parts[0]).set_axis(_index(parts[1])).rename(parts[2]),
    ),
    "pandas:DataFrame": Known(
        "frame",
        lambda f: {
            "columns": _describe_index(f.columns),
            "index": _describe_index(f.index),
            "data": [_describe_column(column) for _, column in f.items()],
        },
        _frame,
    ),
}
BY_TAG = {known.tag: known for known in KNOWN.values()}
_WITH_SUBCLASSES = ("numpy:generic", "pydantic:AnyUrl")


def _url_class(name: str) -> Any:
    networks = _library("pydantic.networks")
    found = vars(networks).get(name)
    return found if isinstance(found, type) and issubclass(found, networks.AnyUrl) else networks.AnyUrl


def known_for(cls: type) -> Known | None:
    names = names_of(cls)
    return KNOWN.get(names[0]) or next((KNOWN[name] for name in names if name in _WITH_SUBCLASSES), None)
