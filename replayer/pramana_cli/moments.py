"""Dates and durations as people type them."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from string import ascii_uppercase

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
_AMOUNT = r"(\d{1,12}(?:\.\d+)?|\.\d+)\s*([a-z]+)[\s,]*"
_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%d-%b-%Y")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I%p", " %I:%M%p", " %I:%M:%S%p")
_WEEK = ("MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY", "SUNDAY")
# Applied in order, to text in capitals.
_RESPELLINGS = (
    (r"(?<=:\d\d),(?=\d)", "."),
    (r"[\s,]+(AT )?", " "),
    (r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]* ", ""),
    (r"(?<=\d)(ST|ND|RD|TH)\b|(?<=\d) (?=[AP]M\b)", ""),
    (r"\bSEPT\b", "SEP"),
    (r"^(\w+ \d\d?) ([\d:]+(?: UTC| GMT)?) (\d{4})$", r"\1 \3 \2"),  # as `date` prints it
    (r" ?(UTC|GMT|Z)$", "+00:00"),
)


def parse_duration(text: str) -> float | None:
    """Seconds, from `90s`, `1h30m` or `2 weeks`."""
    # Grafana and Elasticsearch mean months by it, and `prune` must not take those for minutes.
    if re.search(r"\d\s*M\b", text) and not re.search(r"\d\s*H", text, re.IGNORECASE):
        raise UsageError(f"the M in {text!r} could be minutes or months: write min or mo")
    text = re.sub(r"^an? ", "1 ", text.strip().lower()).replace(" and ", " ")
    amounts = re.findall(_AMOUNT, text)
    if re.fullmatch(f"(?:{_AMOUNT})+", text) and all(unit in _UNITS for _, unit in amounts):
        return sum(float(number) * _UNITS[unit] for number, unit in amounts)
    return None


def parse_moment(text: str, *, end: bool = False) -> int:
    """Nanoseconds since the epoch. Times are local unless they name a zone. With `end`, a bare day includes itself."""
    typed, now = text.strip().upper(), datetime.now()
    if typed == "NOW":
        return _nanoseconds(now.timestamp())
    if re.fullmatch(r"1\d{9}(\d{3}){0,3}", typed):  # Unix time, in any unit from seconds to nanoseconds
        return int(typed.ljust(19, "0"))
    ago = re.sub(r"(?i)^\s*(last|past)\s+(?=[a-z])", "1 ", text)
    if (seconds := parse_duration(re.sub(r"(?i)^\s*((now\s*)?-|last|past)|ago\s*$", "", ago))) is not None:
        return _nanoseconds(now.timestamp() - seconds)
    typed = _with_date(typed, now.date())
    for pattern, plain in _RESPELLINGS:
        typed = re.sub(pattern, plain, typed)
    readings = {moment for spelling in _year_first(typed) if (moment := _date_and_time(spelling))}
    if len(readings) != 1:
        cause = "could be day-month or month-day" if readings else "is not a date or a duration"
        raise UsageError(f"{text!r} {cause}: write it like 2027-01-31, 2027-01-31 14:00 or 7d")
    moment = readings.pop()
    moment = moment.replace(year=min(max(moment.year, 1968), 2264))  # leap years, just outside what a store holds
    if end and not re.search(r":|\dT\d|\d[AP]M", re.sub(r"[+-]\d\d:\d\d$", "", typed)):
        moment += timedelta(days=1)
    return _nanoseconds(moment.timestamp())


def _with_date(typed: str, today: date) -> str:
    """The date in place of a day's name, and before a time that has none. A weekday is the latest such."""
    rest = typed.lstrip(ascii_uppercase)
    word = typed.removesuffix(rest)
    days_ago = {"TODAY": 0, "YESTERDAY": 1}
    if not re.search(r"\d{4}", rest):
        days_ago |= {name[:size]: (today.weekday() - at) % 7 for at, name in enumerate(_WEEK) for size in (3, None)}
    if word in days_ago:
        return f"{today - timedelta(days=days_ago[word])}{rest}"
    return f"{today} {typed}" if re.match(r"\d\d?(:| ?[AP]M)", typed) else typed


def _year_first(text: str) -> list[str]:
    """Both readings of a date such as 01/02/2027."""
    found = re.fullmatch(r"(\d\d?)[/.-](\d\d?)[/.-](\d{4})(.*)", text)
    return [found.expand(order) for order in (r"\3-\2-\1\4", r"\3-\1-\2\4")] if found else [text]


def _date_and_time(text: str) -> datetime | None:
    patterns = (day + time + zone for day in _DATES for time in _TIMES for zone in ("", "%z", " %z"))
    # `fromisoformat` would take the zone of a bare day for its time.
    for pattern in ("%Y-%m-%d%z", None, *patterns):
        with suppress(ValueError):
            return datetime.strptime(text, pattern) if pattern else datetime.fromisoformat(text)
    return None


def _nanoseconds(seconds: float) -> int:
    return min(max(round(seconds * 1e6) * 1000, 0), (1 << 63) - 1)
