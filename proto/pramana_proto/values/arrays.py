"""The values of numpy and pandas, keyed like the other known types."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

from pramana_proto.limits import MAX_PAYLOAD
from pramana_proto.values.recipes import Columns, Known, exactly, library, row_columns

_MAX_ARRAY = 8 * MAX_PAYLOAD


def _describe_array(array: Any) -> Any:
    items = array.astype("int64") if array.dtype.kind in "mM" else array
    return [_describe_numpy_dtype(array.dtype), list(array.shape), items.ravel().tolist()]


def _array_columns(array: Any) -> Columns:
    return [(name, array[name].ravel().tolist()) for name in array.dtype.names or ()]


def _describe_numpy_dtype(dtype: Any) -> Any:
    return "T" if dtype.kind == "T" else library("numpy").lib.format.dtype_to_descr(dtype)  # which would warn


def _array(described: Any) -> Any:
    numpy, (dtype, shape, items) = library("numpy"), described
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
    moment = library("pandas").Timestamp(text).as_unit(unit)
    return moment.tz_convert(zone) if zone else moment


def _period(described: Any) -> Any:
    ordinal, freq = described
    return library("pandas").Period(ordinal=ordinal, freq=freq)


def _describe_index(index: Any) -> Any:
    pandas = library("pandas")
    if isinstance(index, pandas.MultiIndex):
        return {"levels": [_describe_items(index.get_level_values(level)) for level in range(index.nlevels)]}
    return _describe_labels(index) if isinstance(index, pandas.RangeIndex) else _describe_items(index)


def _index_columns(index: Any) -> Columns:
    return ((name, index.get_level_values(level)) for level, name in enumerate(index.names) if type(name) is str)


def _describe_items(index: Any) -> Any:
    freq = getattr(index, "freqstr", None) if index.dtype.kind in "mM" else None
    return {"column": _describe_column(index), "name": index.name, "freq": freq}


def _index(described: Any) -> Any:
    pandas = library("pandas")
    if isinstance(described, pandas.Index):
        return described
    if type(described) is list:
        return _labels(described)
    if "levels" in described:
        return pandas.MultiIndex.from_arrays([*map(_items, described["levels"])])
    return _items(described)


def _items(described: Any) -> Any:
    column = _column(described["column"])
    index = library("pandas").Index(column, dtype=column.dtype, name=described["name"], tupleize_cols=False)
    if described["freq"]:
        with suppress(ValueError):  # one with settings that its name leaves out
            index.freq = described["freq"]
    return index


def _describe_labels(index: Any) -> Any:
    """An index without its frequency, categories and the types of its levels."""
    if type(index).__name__ == "RangeIndex":
        return [range(index.start, index.stop, index.step), None, list(index.names)]
    return [index.tolist(), str(index.dtype), list(index.names)]


def _labels(described: Any) -> Any:
    pandas, (items, dtype, names) = library("pandas"), described
    if len(exactly(list, names)) > 1:
        return pandas.MultiIndex.from_tuples([exactly(tuple, item) for item in items], names=names)
    return pandas.Index(exactly(range, items) if dtype is None else _typed(items, dtype), dtype=dtype, name=names[0])


def _typed(items: Any, dtype: str) -> Any:
    if re.search(r"\d{7}", exactly(str, dtype)):
        raise ValueError("a column's items are past the size limit")
    return exactly(list, items) if dtype == "object" else _cells(exactly(list, items))


def _describe_column(column: Any) -> Any:
    return [column.tolist(), _describe_dtype(column.dtype)]


def _describe_dtype(dtype: Any) -> Any:
    return [dtype.categories.tolist(), dtype.ordered] if dtype == "category" else str(dtype)


def _dtype(described: Any) -> Any:
    return _column([[], described]).dtype


def _column(described: Any) -> Any:
    pandas, (items, dtype) = library("pandas"), described
    if isinstance(dtype, str):
        return pandas.Series(_typed(items, dtype), dtype=dtype)
    categories, ordered = dtype
    distinct = list(dict.fromkeys(_cells(categories)))  # masking and redaction can make two equal
    return pandas.Series(_cells(items), dtype=pandas.CategoricalDtype(distinct, ordered))


def _describe_series(series: Any, axis: Callable[[Any], Any] = lambda index: index) -> Any:
    return [_describe_column(series), axis(series.index), series.name]


def _series_columns(series: Any) -> Columns:
    """It is a table's column or its row."""
    return chain([(series.name, series)], row_columns(series.index, series) if series.dtype.kind == "O" else ())


def _describe_frame(frame: Any, axis: Callable[[Any], Any] = lambda index: index) -> Any:
    data = [_describe_column(column) for _, column in frame.items()]
    return {"columns": axis(frame.columns), "index": axis(frame.index), "data": data}


def _frame(described: Any) -> Any:
    index = _index(described["index"])
    columns = dict(enumerate(map(_column, described["data"])))
    if any(len(column) != len(index) for column in columns.values()):
        raise ValueError("a column is not as long as its table")
    frame = library("pandas").DataFrame(columns, index=range(len(index)))
    return frame.set_axis(index).set_axis(_index(described["columns"]), axis=1)


KNOWN = {
    "numpy:ndarray": Known("ndarray", _describe_array, _array, columns=_array_columns),
    "numpy:generic": Known(
        "numpy", lambda scalar: _describe_array(library("numpy").asarray(scalar)), lambda parts: _array(parts)[()]
    ),
    "pandas:NaTType": Known("NaT", lambda _: None, lambda _: library("pandas").NaT),
    "pandas:NAType": Known("NA", lambda _: None, lambda _: library("pandas").NA),
    "pandas:Timestamp": Known(
        "timestamp",
        lambda t: [t.isoformat(), getattr(t.tz, "key", None), t.unit],
        _timestamp,
    ),
    "pandas:Timedelta": Known(
        "duration", lambda t: [t.value, t.unit], lambda parts: library("pandas").Timedelta(parts[0]).as_unit(parts[1])
    ),
    "pandas:Series": Known(
        "series",
        _describe_series,
        lambda parts: _column(parts[0]).set_axis(_index(parts[1])).rename(parts[2]),
        revision=2,
        older=partial(_describe_series, axis=_describe_labels),
        columns=_series_columns,
    ),
    "pandas:DataFrame": Known(
        "frame",
        _describe_frame,
        _frame,
        revision=2,
        older=partial(_describe_frame, axis=_describe_labels),
        columns=lambda frame: frame.items(),
    ),
    "pandas:Index": Known("index", _describe_index, _index, revision=2, columns=_index_columns),
    "pandas:ExtensionArray": Known("column", _describe_column, lambda parts: _column(parts).array, revision=2),
    "pandas:Period": Known("period", lambda period: [period.ordinal, period.freqstr], _period, revision=2),
    "pandas:Interval": Known(
        "interval", lambda i: [i.left, i.right, i.closed], lambda parts: library("pandas").Interval(*parts), revision=2
    ),
    "pandas:ExtensionDtype": Known("pandas_dtype", _describe_dtype, _dtype, revision=2),
    "numpy:dtype": Known(
        "dtype", _describe_numpy_dtype, lambda descr: library("numpy").lib.format.descr_to_dtype(descr), revision=2
    ),
}
WITH_SUBCLASSES = ("numpy:generic", "numpy:dtype", "pandas:Index", "pandas:ExtensionArray", "pandas:ExtensionDtype")
