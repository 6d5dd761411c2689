"""Dates and durations as people type them."""

import re
from datetime import datetime, timedelta

from pramana_proto.errors import UsageError

_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86_400),
    **dict.fromkeys(("w", "wk", "wks", "week", "weeks"), 7 * 86_400),
    **dict.fromkeys(("mo", "month", "months"), 30 * 86_400),
    **dict.fromkeys(("y", "yr", "yrs", "year", "years"), 365 * 86_400),
}
_AMOUNT = r"(\d+(?:\.\d+)?)\s*([a-z]+)[\s,]*"
_DATES = ("%Y/%m/%d", "%Y-%m-%d", "%Y.%m.%d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%d-%b-%Y")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I%p")
_DAYS_AGO = {"today": 0, "yesterday": 1}


def parse_duration(text: str) -> float | None:
    """Seconds, from `90s`, `1h30m` or `2 weeks`."""
    text = text.strip().lower()
    amounts = re.findall(_AMOUNT, text)
    if re.fullmatch(f"(?:{_AMOUNT})+", text) and all(unit in _UNITS for _, unit in amounts):
        return sum(float(number) * _UNITS[unit] for number, unit in amounts)
    return None


def parse_moment(text: str, *, end: bool = False) -> int:
    """Nanoseconds since the epoch. Times are local unless they name a zone. With `end`, a bare day includes itself."""
    typed, now = " ".join(text.replace(",", " ").split()), datetime.now().astimezone()
    word = typed.lower()
    if word == "now":
        return _nanoseconds(now.timestamp())
    if (seconds := parse_duration(word.removesuffix("ago").removeprefix("-"))) is not None:
        return _nanoseconds(now.timestamp() - seconds)
    if word in _DAYS_AGO:
        typed = (now - timedelta(days=_DAYS_AGO[word])).date().isoformat()
    moment = _date_and_time(re.sub(r" ?(UTC|GMT|Z)$", "+00:00", typed.upper()))
    if moment is None:
        ambiguous = re.match(r"\d\d?[/.-]\d\d?[/.-]\d\d", typed)
        cause = "could be day-month or month-day" if ambiguous else "is not a date or a duration"
        raise UsageError(f"{text!r} {cause}: write it like 2027-01-31, 2027-01-31 14:00 or 7d")
    if end and not re.search(r":|\dT\d|[AP]M$", typed.upper()):
        moment += timedelta(days=1)
    return _nanoseconds(moment.timestamp())


def _date_and_time(text: str) -> datetime | None:
    for pattern in (None, *(date + time + zone for date in _DATES for time in _TIMES for zone in ("", "%z", " %z"))):
        try:
            return datetime.strptime(text, pattern) if pattern else datetime.fromisoformat(text)
        except ValueError:
            continue
    return None


def _nanoseconds(seconds: float) -> int:
    return min(max(int(seconds * 1e9), 0), (1 << 63) - 1)
