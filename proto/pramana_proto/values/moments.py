"""Dates and times, with their zones. A zone's class shows in a `repr`, and decides what adding a day does."""

import datetime as dt
import re
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

from pramana_proto.origin import package_of
from pramana_proto.values.recipes import Known, exactly, library

_KEY = r"[\w+-]+(?:/[\w+-]+)*"
_KEY_IN_FILE = re.compile(rf"zoneinfo/({_KEY})'\)$")


def _describe_offset(moment: dt.datetime | dt.time) -> Any:
    zone = moment.tzinfo
    if not moment.fold and (zone is None or (type(zone) is dt.timezone and len(zone.__getinitargs__()) == 1)):  # type: ignore[attr-defined]
        return moment.isoformat()
    return [moment.isoformat(), getattr(zone, "key", None), moment.tzname(), moment.fold]


def _describe(moment: dt.datetime) -> Any:
    described, zone = _describe_offset(moment), moment.tzinfo
    if type(described) is list and (package := package_of(type(zone).__module__)) in ("dateutil", "pytz"):
        if package == "pytz":
            described.append([package, getattr(zone, "zone", None)])
        else:
            described.append([type(zone).__name__, key[1] if (key := _KEY_IN_FILE.search(repr(zone))) else None])
    return described


def _in_zones(moment: dt.datetime, name: str | None, kind: str, key: str | None) -> list[dt.datetime]:
    """What the moment may have been."""
    if key is not None and not re.fullmatch(_KEY, key):
        raise ValueError("that is no time zone's name")
    if kind == "pytz":
        pytz = library("pytz")
        zone = pytz.timezone(key) if key else pytz.FixedOffset(exactly(dt.timedelta, moment.utcoffset()) // _MINUTE)
        local = [zone.localize(moment.replace(tzinfo=None), is_dst) for is_dst in (False, True)]
        return [*local, moment.replace(tzinfo=zone)]
    tz = library("dateutil.tz")
    makers = {"tzutc": tz.tzutc, "tzlocal": tz.tzlocal, "tzoffset": lambda: tz.tzoffset(name, moment.utcoffset())}
    return [moment.replace(tzinfo=tz.gettz(key) if key else makers[kind]())]


def _moment(cls: Any) -> Callable[[Any], Any]:
    def rebuild(described: Any) -> Any:
        if isinstance(described, str):
            return cls.fromisoformat(described)
        text, key, name, fold, *zone = described
        moment = cls.fromisoformat(text).replace(fold=fold)
        offset = moment.utcoffset()
        with suppress(LookupError):  # then, as where the zone's rules have changed, the offset stands
            for zoned in _in_zones(moment, name, *zone[0]) if zone else ():
                if zoned.utcoffset() == offset:
                    return zoned
        if key:
            return moment.replace(tzinfo=import_module("zoneinfo").ZoneInfo(key))
        if offset is None or name in (None, moment.tzname()):
            return moment
        return moment.replace(tzinfo=dt.timezone(offset, name))

    return rebuild


def _plain(moment: dt.datetime) -> dt.datetime:
    return dt.datetime.combine(dt.datetime.date(moment), dt.datetime.timetz(moment))


_MINUTE = dt.timedelta(minutes=1)
_DATETIME = Known("datetime", _describe, _moment(dt.datetime), revision=3, older=_describe_offset)
_DATE = Known("date", dt.date.isoformat, dt.date.fromisoformat)
KNOWN = {
    "datetime:datetime": _DATETIME,
    "datetime:time": Known("time", _describe_offset, _moment(dt.time)),
    "datetime:date": _DATE,
    "datetime:timedelta": Known("timedelta", lambda t: [t.days, t.seconds, t.microseconds], lambda p: dt.timedelta(*p)),
    "time:struct_time": Known(
        "struct_time", lambda t: [*t, t.tm_zone, t.tm_gmtoff], lambda parts: import_module("time").struct_time(parts)
    ),
    "freezegun:FakeDatetime": _DATETIME._replace(older=None),
    "freezegun:FakeDate": _DATE._replace(revision=3),
    "pendulum:DateTime": Known("pendulum", _plain, lambda at: library("pendulum").instance(at, None), revision=3),
    "pendulum:Date": Known(
        "pendulum_date",
        lambda day: [day.year, day.month, day.day],
        lambda parts: library("pendulum").Date(*exactly(list, parts)),
        revision=3,
    ),
    "arrow:Arrow": Known("arrow", lambda a: a.datetime, lambda at: library("arrow").Arrow.fromdatetime(at), revision=3),
}
