"""Days that a text names. A general date parser takes longer than a whole search."""

import calendar
import re
from dataclasses import dataclass
from datetime import date, timedelta

_MONTH_NAMES = (
    "january jan enero januar janvier janeiro gennaio января январе",
    "february feb febrero februar février fevereiro febbraio февраля феврале",
    "march mar marzo märz mars março марта марте",
    "april apr abril avril aprile апреля апреле",
    "may mayo mai maio maggio мая мае",
    "june jun junio juni juin junho giugno июня июне",
    "july jul julio juli juillet julho luglio июля июле",
    "august aug agosto août августа августе",
    "september sep sept septiembre septembre setembro settembre сентября сентябре",
    "october oct octubre oktober octobre outubro ottobre октября октябре",
    "november nov noviembre novembre novembro ноября ноябре",
    "december dec diciembre dezember décembre dezembro dicembre декабря декабре",
)
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_COUNTS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "a few": 3}
_UNIT_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}
_DAYS_AGO = {
    **dict.fromkeys(("today", "this morning", "hoy", "heute", "сегодня", "今天", "今日"), 0),
    **dict.fromkeys(("yesterday", "last night", "ayer", "gestern", "вчера", "昨天", "昨日"), 1),
}

_YEAR = r"(?:19|20)\d\d"
_MONTH = "|".join(sorted(_MONTHS, key=len, reverse=True))
_ORDINAL = r"(?:st|nd|rd|th)?"
_WORD = re.compile(r"[^\W\d]+")
_NUMERIC = re.compile(
    rf"(?<!\d)(?P<year>{_YEAR})[-/年년] ?(?P<month>\d\d?)(?:[-/月월] ?(?P<day>\d\d?)|[月월])(?!\d)"
)
_SPELT = re.compile(
    rf"\b(?:(?P<lead>in|during|since|of|early|late|last|en|im|em|в) )?"
    rf"(?:(?P<day>\d\d?){_ORDINAL}\.? (?:of |de )?)?(?P<month>{_MONTH})\b\.?"
    rf"(?: (?P<day_after>\d\d?){_ORDINAL}\b)?(?:,? ?(?:of |de )?(?P<year>{_YEAR})\b)?",
    re.IGNORECASE,
)
_WHOLE_YEAR = re.compile(rf"\b(?:in|during|of|summer|winter|spring|fall|autumn) ({_YEAR})\b")
_RELATIVE = re.compile(
    rf"(?<![a-zа-я])(?:(?P<named>{'|'.join(_DAYS_AGO)})"
    rf"|(?P<which>last|this|past) (?P<unit>week|month|year)"
    rf"|(?:last|on) (?P<weekday>{'|'.join(_WEEKDAYS)})"
    rf"|(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)}) (?P<units>day|week|month|year)s? ago)(?![a-zа-я])"
)


@dataclass(frozen=True, slots=True)
class Period:
    first: date
    last: date
    span: tuple[int, int]
    """Where the text names it."""
    any_year: bool = False


def named_period(text: str, today: date) -> Period | None:
    """The day, month or year that the text names, outright or as seen from today."""
    if period := _dated(text, today.year):
        return period
    if found := _WHOLE_YEAR.search(text):
        return Period(date(int(found[1]), 1, 1), date(int(found[1]), 12, 31), found.span(1))
    if found := _RELATIVE.search(text.lower()):
        return Period(*_counted_back(found, today), found.span())
    return None


def named_day(text: str) -> date | None:
    """The day that the text names in full."""
    period = _dated(text, date.min.year)
    return period.first if period and period.first == period.last and not period.any_year else None


def _dated(text: str, this_year: int) -> Period | None:
    if found := _NUMERIC.search(text):
        return _period(found, int(found["month"]), found["day"], this_year)
    if _MONTHS.keys().isdisjoint(_WORD.findall(text.lower())):
        return None
    for found in _SPELT.finditer(text):
        day, month = found["day"] or found["day_after"], _MONTHS.get(found["month"].lower())
        if month and (day or found["year"] or found["lead"]):  # "may" alone is a verb
            return _period(found, month, day, this_year)
    return None


def _period(found: re.Match[str], month: int, day: str | None, this_year: int) -> Period | None:
    year = int(found["year"] or this_year)
    try:
        first = date(year, month, int(day or 1))
    except ValueError:  # numbers that only look like a date
        return None
    return Period(first, first if day else _month_end(first), found.span(), not found["year"])


def _month_end(day: date) -> date:
    return day.replace(day=calendar.monthrange(day.year, day.month)[1])


def _counted_back(found: re.Match[str], today: date) -> tuple[date, date]:
    if found["named"]:
        day = today - timedelta(_DAYS_AGO[found["named"]])
        return day, day
    if found["weekday"]:
        day = today - timedelta((today.weekday() - _WEEKDAYS.index(found["weekday"])) % 7 or 7)
        return day, day
    if found["count"]:
        unit = _UNIT_DAYS[found["units"]]
        day = today - timedelta(unit * (_COUNTS.get(found["count"]) or int(found["count"])))
        return day - timedelta(unit // 2), day + timedelta(unit // 2)
    if found["which"] == "past":
        return today - timedelta(_UNIT_DAYS[found["unit"]]), today
    start = _start_of(found["unit"], today)
    if found["which"] == "this":
        return start, today
    end = start - timedelta(1)
    return _start_of(found["unit"], end), end


def _start_of(unit: str, day: date) -> date:
    if unit == "week":
        return day - timedelta(day.weekday())
    return day.replace(day=1, month=1 if unit == "year" else day.month)
