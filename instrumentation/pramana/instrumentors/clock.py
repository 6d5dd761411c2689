"""Clocks, as application code reads them. The standard types and the event loop's own clock stay as they are."""

import datetime as dt
import sys
import time
import warnings
from collections.abc import Callable
from time import time_ns
from types import ModuleType
from typing import Any

from pramana.call_site import DATES, IDS
from pramana.instrumentors.base import Instrumentor
from pramana.patching import ClassMethod
from pramana.reading import reader, recorded
from pramana.seam import Source
from pramana_proto.words import Kind

_SECONDS = Source(Kind.CLOCK, lambda now, *_: now, plain=True)
_NANOSECONDS = Source(Kind.CLOCK, lambda now, *_: int(now * 1e9), plain=True)
_COUNTERS = ("time", "monotonic", "perf_counter", "process_time", "thread_time", "clock_gettime")
# These take the time as their last argument, and read the clock if it is left out.
_CALENDARS: dict[str, tuple[int, Callable[[float], Any]]] = {
    "localtime": (0, float),
    "gmtime": (0, float),
    "ctime": (0, float),
    "asctime": (0, time.localtime),
    "strftime": (1, time.localtime),
}


class TimeInstrumentor(Instrumentor):
    module = "time"

    def patch(self, module: ModuleType) -> None:
        for name in _COUNTERS:
            if hasattr(module, name):
                also = IDS if name == "perf_counter" else ()  # frameworks put durations in their messages
                self.wrap(module, name, recorded(_SECONDS, f"time.{name}", also))
                self.wrap(module, f"{name}_ns", recorded(_NANOSECONDS, f"time.{name}_ns", also))
        for name, (before, moment) in _CALENDARS.items():
            self.wrap(module, name, _calendar(f"time.{name}", before, moment))


def _calendar(name: str, before: int, moment: Callable[[float], Any]) -> Callable[[Any], Callable[..., Any]]:
    now = time.time

    def make(original: Any) -> Callable[..., Any]:
        def read(*args: Any) -> Any:
            if len(args) != before or (found := reader()) is None:
                return original(*args)
            return original(*args, moment(found[0].read(_SECONDS, name, found[1], found[2], now)))

        return read

    return make


class DatetimeInstrumentor(Instrumentor):
    """The instant is recorded, and the call's own class, zone and format are applied to it again."""

    module = "datetime"

    def patch(self, module: ModuleType) -> None:
        real_now, real_today = vars(dt.datetime)["now"], vars(dt.date)["today"]

        def instant(name: str) -> float | None:
            if (found := reader(2, DATES)) is None:
                return None
            return float(found[0].read(_NANOSECONDS, name, found[1], found[2], time_ns) // 1000 / 1e6)

        def now(cls: type[dt.datetime], tz: dt.tzinfo | None = None) -> Any:
            seconds = instant("datetime.now")
            return real_now(cls, tz) if seconds is None else cls.fromtimestamp(seconds, tz)

        def utcnow(cls: type[dt.datetime]) -> Any:
            seconds = instant("datetime.utcnow")
            if sys.version_info >= (3, 12):
                warnings.warn(_DEPRECATED, DeprecationWarning, stacklevel=2)  # at the caller, as the real one does
            return (real_now(cls, dt.UTC) if seconds is None else cls.fromtimestamp(seconds, dt.UTC)).replace(
                tzinfo=None
            )

        def today(cls: type[dt.date]) -> Any:
            seconds = instant("date.today")
            return real_today(cls) if seconds is None else cls.fromtimestamp(seconds)

        for owner, method in ((dt.datetime, now), (dt.datetime, utcnow), (dt.date, today)):
            self.set(owner, method.__name__, ClassMethod(method, vars(owner)[method.__name__]))


_DEPRECATED = (
    "datetime.datetime.utcnow() is deprecated and scheduled for removal in a future version. "
    "Use timezone-aware objects to represent datetimes in UTC: datetime.datetime.now(datetime.UTC)."
)
INSTRUMENTORS = [TimeInstrumentor, DatetimeInstrumentor]
