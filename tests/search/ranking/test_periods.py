from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from byheart.text.dates import find_date, find_day

TODAY = date(2026, 5, 6)  # a Wednesday


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("what broke on 2025-03-09?", "2025-03-09", "2025-03-09"),
        ("on 9 March, 2025", "2025-03-09", "2025-03-09"),
        ("March 9th 2025", "2025-03-09", "2025-03-09"),
        ("am 9. März 2025", "2025-03-09", "2025-03-09"),
        ("el 9 de marzo de 2025", "2025-03-09", "2025-03-09"),
        ("9 марта 2025", "2025-03-09", "2025-03-09"),
        ("2025年3月9日发生了什么", "2025-03-09", "2025-03-09"),
        ("the outage of February 2024", "2024-02-01", "2024-02-29"),
        ("what did we decide in May", "2026-05-01", "2026-05-31"),
        ("trips in 2023", "2023-01-01", "2023-12-31"),
        ("Yesterday's fix", "2026-05-05", "2026-05-05"),
        ("昨天的会议", "2026-05-05", "2026-05-05"),
        ("last week", "2026-04-27", "2026-05-03"),
        ("this month", "2026-05-01", "2026-05-06"),
        ("last year", "2025-01-01", "2025-12-31"),
        ("the past week", "2026-04-29", "2026-05-06"),
        ("last Wednesday", "2026-04-29", "2026-04-29"),
        ("3 days ago", "2026-05-03", "2026-05-03"),
        ("two weeks ago", "2026-04-19", "2026-04-25"),
    ],
)
def test_a_period_is_read(text, first, last):
    period = find_date(text, TODAY)
    assert (period.first.isoformat(), period.last.isoformat()) == (first, last)


@pytest.mark.parametrize(
    "text",
    [
        "may I force-push",
        "this may fail",
        "march the rows through",
        "port 2024 is closed",
        "CVE-2024-12-99999",
        "2025-13-45",
        "the player joins",
        "do we deploy on Fridays",
    ],
)
def test_other_text_names_no_period(text):
    assert find_date(text, TODAY) is None


def test_a_day_needs_its_year():
    assert find_day("[1:56 pm on 8 May, 2023]") == date(2023, 5, 8)
    assert find_day("[8 May]") is None
    assert find_day("[May 2023]") is None


PIECES = ["in", "last", "of", "May", "feb", "İn", "29", "0", "999", "2024", "-", "years", "ago"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=6))
def test_any_text_gives_a_period_in_order_or_none(pieces):
    period = find_date(" ".join(pieces), TODAY)
    assert period is None or period.first <= period.last
