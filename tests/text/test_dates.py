import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from byheart.errors import InvalidInput
from byheart.text.dates import find_date, parse_moment, parse_period, time_zone

ZONE = time_zone("<+13>-13")
NOW = datetime(2024, 5, 15, 0, 20, tzinfo=ZONE)  # a Wednesday, and still Tuesday in UTC
TICK = timedelta(microseconds=1)


def local(text):
    return datetime.fromisoformat(text).replace(tzinfo=ZONE)


@pytest.mark.parametrize(
    ("spellings", "start", "end"),
    [
        ("today| Today |heute|今天|wednesday|miércoles|15 May", "2024-05-15", "2024-05-16"),
        ("yesterday|gestern|昨日|hier|вчера|a day ago", "2024-05-14", "2024-05-15"),
        ("3 days ago|3d ago|hace 3 días|three days ago", "2024-05-12", "2024-05-13"),
        ("monday|last Monday|Mon|lunes", "2024-05-13", "2024-05-14"),
        ("2024-05-08|2024/5/8|20240508|8 May 2024|May 8, 2024", "2024-05-08", "2024-05-09"),
        ("8 mai 2024|2024年5月8日|last wednesday|vor 7 Tagen", "2024-05-08", "2024-05-09"),
        ("13/02/2024|02/13/2024|13.2.2024", "2024-02-13", "2024-02-14"),
        ("last week|la semaine dernière|2024-W19", "2024-05-06", "2024-05-13"),
        ("this week", "2024-05-13", "2024-05-20"),
        ("May|May 2024|2024-05|this month|mai 2024|05/2024", "2024-05-01", "2024-06-01"),
        ("December|5 months ago", "2023-12-01", "2024-01-01"),
        ("last May", "2023-05-01", "2023-06-01"),
        ("last quarter|Q1 2024", "2024-01-01", "2024-04-01"),
        ("2024|this year", "2024-01-01", "2025-01-01"),
    ],
)
def test_a_date_is_the_users_whole_day_or_longer(spellings, start, end):
    for text in spellings.split("|"):
        period = parse_period(text, NOW)
        assert period == (local(start), local(end)), text
        assert period[0].tzinfo is period[1].tzinfo is UTC


@pytest.mark.parametrize("text", ["last 7 days", "7d", "past week", "in the last 168 hours", "1w"])
def test_a_length_of_time_runs_up_to_now(text):
    assert parse_period(text, NOW) == (NOW - timedelta(7), NOW + TICK)


@pytest.mark.parametrize(
    "text",
    [
        "2024-05-08T10:00:00Z",
        "2024-05-08T12:00+02:00",
        "2024-05-08 23:00",
        "8 May 2024 11pm",
        "8 May 2024 12:00 +0200",
        "Wed, 08 May 2024 10:00:00 GMT",
        "1715162400",
        "1715162400000",
    ],
)
def test_a_timestamp_is_an_instant_and_the_users_unless_it_names_a_zone(text):
    moment = datetime(2024, 5, 8, 10, tzinfo=UTC)
    assert parse_moment(text, NOW) == moment
    assert parse_period(text, NOW) == (moment, moment + TICK)


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("Europe/Berlin", "2024-03-31", 23),
        ("Europe/Berlin", "2024-10-27", 25),
        ("CET-1CEST,M3.5.0,M10.5.0/3", "2024-03-31", 23),
        ("America/Santiago", "2024-09-08", 23),  # the day has no midnight
    ],
)
def test_a_day_on_which_the_clocks_change(zone, day, hours):
    start, end = parse_period(day, NOW.astimezone(time_zone(zone)))
    assert end - start == timedelta(hours=hours)
    assert start.astimezone(time_zone(zone)).date().isoformat() == day


@pytest.mark.parametrize(
    "text",
    ["someday", "", "5", "5m", "a", "2024-13-01", "31 Feb 2024", "9999-12-31", "99999999999d"],
)
def test_an_unreadable_date_is_named_with_a_fix(text):
    with pytest.raises(InvalidInput, match=f"{text!r}.*2024-05-08"):
        parse_period(text, NOW)


@pytest.mark.parametrize("text", ["01/02/2024", "1.2.2024 10:00", "13/02/24", "3/4"])
def test_an_ambiguous_date_is_not_guessed(text):
    with pytest.raises(InvalidInput, match="more than one way"):
        parse_moment(text, NOW)


def test_a_long_text_gets_a_short_refusal():
    with pytest.raises(InvalidInput) as refusal:
        parse_period("today" + " " * 200 + "x" * 100_000, NOW)
    assert len(str(refusal.value)) < 250


WORDS = ["last", "ago", "3", "0", "2024", "May", "week", "decade", "-", "/", ":", " ", "\0", "T"]


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.sampled_from(WORDS), max_size=5), st.sampled_from(["", " "]))
def test_any_text_is_a_period_or_a_refusal(words, between):
    try:
        start, end = parse_period(between.join(words), NOW)
    except InvalidInput as refusal:
        assert "2024-05-08" in str(refusal)
    else:
        assert start < end


@pytest.mark.parametrize(
    ("name", "hours"),
    [("<+13>-13", 13), ("NZDT-13", 13), (":Asia/Kolkata", 5.5), ("UTC+3", -3), ("", 0)],
)
def test_values_of_tz(name, hours):
    assert NOW.astimezone(time_zone(name)).utcoffset() == timedelta(hours=hours)


@pytest.mark.parametrize("name", ["Mars/Olympus", "Europe", "../x", "AAA-99x!", __file__])
def test_an_unknown_zone_is_refused(name):
    with pytest.raises(InvalidInput, match="Set TZ"):
        time_zone(name)


def test_the_machines_zone_ignores_this_processs_tz(monkeypatch):
    monkeypatch.setenv("TZ", "<+1337>-13:37")
    assert NOW.astimezone(time_zone(None)).utcoffset() != timedelta(hours=13, minutes=37)


def test_common_dates_do_not_load_dateparser():
    script = """
import datetime, sys
from byheart.text.dates import parse_period
for text in ("2024-05-08", "2024-05-08T10:00Z", "today", "last week", "7d", "May", "monday"):
    parse_period(text, datetime.datetime.now(datetime.UTC))
print("dateparser" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


@pytest.mark.parametrize(
    "text",
    ["yesterday", "gestern", "last week", "last month", "last Monday", "3 days ago", "9 März 2024"],
)
def test_an_argument_and_a_sentence_name_the_same_days(text):
    start, end = (moment.astimezone(ZONE) for moment in parse_period(text, NOW))
    found = find_date(f"what broke {text}?", NOW.date())
    assert (found.first, found.last) == (start.date(), (end - TICK).date())
