"""Dates and durations as people type them."""

import time
from datetime import UTC, date, datetime, timedelta

import pytest

from pramana_cli.moments import parse_duration, parse_moment
from pramana_proto.errors import UsageError

DAY = 86_400


@pytest.fixture(autouse=True)
def two_hours_east(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EET-2")
        time.tzset()
        yield
    time.tzset()


def utc(typed, **options):
    return datetime.fromtimestamp(parse_moment(typed, **options) / 1e9, UTC).replace(tzinfo=None).isoformat(" ")


MEANT = {
    "2027-01-30 22:00:00": [
        *("2027-01-31", " 2027-1-31 ", "20270131", "2027/01/31", "2027.01.31", "31 Jan 2027", "31-JAN-2027"),
        *("January 31st, 2027", "Sunday, 31 january 2027", "31/01/2027", "1/31/2027", "31.01.2027"),
    ],
    "2027-01-31 00:00:00": ["2027-01-31 UTC", "2027-01-31Z", "2027-01-31 +00:00"],
    "2027-01-31 12:30:00": [
        *("2027-01-31 14:30", "2027-01-31T14:30:00", "2027-01-31 2:30pm", "Jan 31, 2027 at 2:30 PM"),
        *("2027-01-31t12:30z", "2027-01-31 12:30 UTC", "2027-01-31 13:30:00 +0100", "2027-01-31T07:30-05:00"),
        *("Sun, 31 Jan 2027 12:30:00 GMT", "Sun Jan 31 12:30:00 UTC 2027", "1801398600", "1801398600000"),
    ],
    "2027-01-31 12:00:00.250000": ["2027-01-31 14:00:00,250", "2027-01-31T12:00:00.250000000Z"],
    "2026-09-03 12:00:00": ["Sept 3 2026 2 pm", "3 September 2026 14:00"],
    "2027-02-01 22:00:00": ["02/02/2027"],
}


@pytest.mark.parametrize(("typed", "meant"), [(typed, meant) for meant in MEANT for typed in MEANT[meant]])
def test_dates(typed, meant):
    assert utc(typed) == meant


def test_the_end_of_a_range_includes_a_bare_day_and_no_more():
    for typed in ("2027-01-31", "31 Jan 2027", "2027-01-31+02:00"):
        assert utc(typed, end=True) == "2027-01-31 22:00:00"
    for typed in ("2027-01-31 14:00", "2027-01-31 2pm", "2027-01-31T14", "2027-01-31 12pm UTC"):
        assert utc(typed, end=True) == "2027-01-31 12:00:00"


def test_days_by_name():
    assert parse_moment("Yesterday", end=True) == parse_moment("today") == parse_moment(str(date.today()))
    assert parse_moment("yesterday at 9:15") == parse_moment(f"{date.today() - timedelta(days=1)} 09:15")
    assert parse_moment("14:00") == parse_moment("2 pm") == parse_moment(f"{date.today()} 14:00")
    for day in (date.today() - timedelta(days=days) for days in range(7)):
        assert parse_moment(f"{day:%A}") == parse_moment(str(day))
        assert parse_moment(f"{day:%a} 9am") == parse_moment(f"{day} 09:00")


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [
        *((typed, 5400) for typed in ("90m", "1h30m", "1H 30M", "1.5 hours", "1 hour and 30 minutes", "5400 s")),
        *((typed, 7 * DAY) for typed in ("7d", " 7 D ", "1w", "a week")),
        (".5h", 1800),
        ("6mo", 180 * DAY),
        ("1 year, 2 days", 367 * DAY),
    ],
)
def test_durations(typed, seconds):
    assert parse_duration(typed) == seconds
    for spelling in (typed, f"{typed} ago", f"-{typed}", f"now-{typed}", f"Last {typed.removeprefix('a ')}"):
        earliest, moment, latest = time.time(), parse_moment(spelling) / 1e9, time.time()
        assert earliest - 0.001 <= moment + seconds <= latest + 0.001


def test_far_times_are_the_ends_of_what_a_store_holds():
    assert parse_moment("0001-01-01") == parse_moment("999999999999y") == 0
    assert parse_moment("9999-12-31", end=True) == 2**63 - 1


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("01/02/2027", "day-month or month-day"),
        ("6M", "minutes or months"),
        *((typed, "not a date") for typed in ("", "7", "2027-02-30", "1,5h", "7 parsecs", "2027-01-31 14:00 CST")),
        pytest.param("9" * 400 + "y", "not a date", id="400 digits"),
    ],
)
def test_nothing_is_guessed(typed, cause):
    with pytest.raises(UsageError, match=cause):
        parse_moment(typed)
