"""Dates and periods as people type them, read in the caller's time zone.

`parse_period` reads an argument that is a date, and `find_date` finds one in a sentence. Both use
the same words and rules. Only an argument that these do not cover goes to dateparser, which is slow
to import.
"""

import calendar
import functools
import io
import re
import struct
import zoneinfo
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from pathlib import Path
from typing import Any

from byheart.errors import InvalidInput

Period = tuple[datetime, datetime]
"""Its first instant, and the one just after its last."""

_LONGEST_TEXT = 100
_TICK = timedelta(microseconds=1)
_FORMS = "Write it as 2024-05-08, `May 2024`, `yesterday` or `last 7 days`."

# Trying all of dateparser's 200 languages takes seconds.
_LANGUAGES = "en es fr de pt it nl sv ru uk pl tr ja zh ko vi id hi ar"

_SPELLINGS = {
    "second": "s sec secs",
    "minute": "min mins",
    "hour": "h hr hrs",
    "day": "d",
    "week": "w wk wks",
    "month": "mo",
    "year": "y yr yrs",
}
_UNITS = {
    word: unit for unit, short in _SPELLINGS.items() for word in (unit, f"{unit}s", *short.split())
}
_SYNONYMS = {
    **dict.fromkeys(("today", "hoy", "heute", "сегодня", "今天", "今日"), "this day"),
    **dict.fromkeys(("yesterday", "ayer", "gestern", "вчера", "昨天", "昨日"), "last day"),
}
_TIMES_OF_DAY = {"this morning": "today", "last night": "yesterday"}
"""In a sentence these point to their day. As an argument they would be too wide a filter."""
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_STEPS = {"this": 0, "last": -1, "previous": -1, "next": 1}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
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
_MONTH_NUMBERS = {
    name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()
}
_COUNTS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "a few": 3}
_HALF_IN_DAYS = {"day": 0, "week": 3, "month": 15, "year": 182}

_YEAR = r"(?:19|20)\d\d"
_MONTH = "|".join(sorted(_MONTH_NUMBERS, key=len, reverse=True))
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
    rf"(?<![a-zа-я])(?:{'|'.join([*_SYNONYMS, *_TIMES_OF_DAY])}"
    r"|(?:last|this|past) (?:week|month|year)"
    rf"|(?:last|on) (?P<weekday>{'|'.join(_WEEKDAYS)})"
    rf"|(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)}) (?P<unit>day|week|month|year)s? ago)(?![a-zа-я])"
)


def parse_period(text: str, now: datetime) -> Period:
    """The period, in UTC, that the whole of `text` names in the time zone of `now`."""
    words = " ".join(text[: _LONGEST_TEXT + 1].split())
    try:
        period = None
        if words and len(text) <= _LONGEST_TEXT:
            period = _numeric(words, now) or _relative(words.lower(), now) or _freeform(words, now)
        if period:
            return period[0].astimezone(UTC), period[1].astimezone(UTC)
    except InvalidInput:
        raise
    except (ValueError, OverflowError) as error:
        raise InvalidInput(f"Cannot read {words!r} as a date: {error}. {_FORMS}") from None
    raise InvalidInput(f"Cannot read {words!r} as a date. {_FORMS}")


def parse_moment(text: str, now: datetime) -> datetime:
    """The instant that `text` names, or the first one of a day or longer period."""
    return parse_period(text, now)[0]


@dataclass(frozen=True, slots=True)
class DateMention:
    """The days that a part of a sentence names."""

    first: date
    last: date
    span: tuple[int, int]
    """Where it is in the text."""
    any_year: bool = False
    """No year was given, so `first` and `last` are in the present one."""


def find_date(text: str, today: date) -> DateMention | None:
    """The day, month or year that the text mentions, outright or relative to today."""
    if mention := _find_calendar_date(text, today.year):
        return mention
    if found := _WHOLE_YEAR.search(text):
        return DateMention(date(int(found[1]), 1, 1), date(int(found[1]), 12, 31), found.span(1))
    if not (found := _RELATIVE.search(text.lower())):
        return None
    noon = datetime.combine(today, time(12), UTC)
    if unit := found["unit"]:  # in a sentence, "two weeks ago" is only roughly meant
        day = _shift(noon, unit, -int(_COUNTS.get(found["count"], found["count"]))).date()
        half = timedelta(_HALF_IN_DAYS[unit])
        return DateMention(day - half, day + half, found.span())
    # Nobody says "on Monday" of today.
    phrase = f"last {found['weekday']}" if found["weekday"] else found[0]
    period = _relative(_TIMES_OF_DAY.get(phrase, phrase), noon)
    assert period  # the pattern finds only phrases that `_relative` knows
    return DateMention(period[0].date(), min((period[1] - _TICK).date(), today), found.span())


def find_day(text: str) -> date | None:
    """The day that the text gives in full, with its year."""
    found = _find_calendar_date(text, date.min.year)
    return found.first if found and found.first == found.last and not found.any_year else None


def _find_calendar_date(text: str, this_year: int) -> DateMention | None:
    if found := _NUMERIC.search(text):
        return _mention(found, int(found["month"]), found["day"], this_year)
    if _MONTH_NUMBERS.keys().isdisjoint(_WORD.findall(text.lower())):
        return None
    for found in _SPELT.finditer(text):
        day, month = found["day"] or found["day_after"], _MONTH_NUMBERS.get(found["month"].lower())
        if month and (day or found["year"] or found["lead"]):  # "may" alone is a verb
            return _mention(found, month, day, this_year)
    return None


def _mention(
    found: re.Match[str], month: int, day: str | None, this_year: int
) -> DateMention | None:
    year = int(found["year"] or this_year)
    try:
        first = date(year, month, int(day or 1))
    except ValueError:  # numbers that only look like a date
        return None
    last = first if day else first.replace(day=calendar.monthrange(year, month)[1])
    return DateMention(first, last, found.span(), not found["year"])


def _numeric(text: str, now: datetime) -> Period | None:
    if parts := re.fullmatch(r"(\d{4})(?:[-/.](\d\d?)(?:[-/.](\d\d?))?)?", text):
        year, month, day = parts.groups()
        unit = "day" if day else "month" if month else "year"
        return _whole(unit, date(int(year), int(month or 1), int(day or 1)), now)
    if re.fullmatch(r"\d{8}|\d{4}-W\d\d(?:-\d)?", text):
        return _whole("week" if text[-3] == "W" else "day", date.fromisoformat(text), now)
    if re.fullmatch(r"\d{10}(?:\.\d+)?|\d{13}", text):
        seconds = float(text) / (1000 if len(text) == 13 and text.isdecimal() else 1)
        return _instant(datetime.fromtimestamp(seconds, UTC), now)
    if re.fullmatch(r"\d{4}-?\d\d-?\d\d[T ]\d\d[\d:.,]*(?:Z|[+-][\d:]+)?", text, re.I):
        return _instant(datetime.fromisoformat(text.upper()), now)
    return None


def _relative(text: str, now: datetime) -> Period | None:
    """The commonest relative phrases, and those such as `last 7 days` that dateparser misreads."""
    if text == "now":
        return _instant(now, now)
    if text == "tomorrow":
        text = "next day"
    # `in May` and `in the last week` lose nothing with their `in`, but `in 3 days` is to come.
    text = re.sub(r"^in (?!\d|an? )", "", _SYNONYMS.get(text, text)).removeprefix("the ")
    which, _, word = text.rpartition(" ")
    today = now.date()
    if which in _STEPS and word in ("day", "week", *_MONTHS_IN):
        return _whole(word, _shift(now, word, _STEPS[which]).date(), now)
    if which in ("", "last", "on") and word in _WEEKDAYS:
        back = (today.weekday() - _WEEKDAYS.index(word)) % 7 or 7 * (which == "last")
        return _whole("day", today - timedelta(back), now)
    if which in ("", "last") and word in _MONTH_NUMBERS:
        month = _MONTH_NUMBERS[word]
        year = today.year - (month + (which == "last") > today.month)
        return _whole("month", date(year, month, 1), now)
    parts = re.fullmatch(r"(last |past )?(?:(\d+) ?|(an? ))?([a-z]+)( ago)?", text)
    if not parts or parts[4] not in _UNITS or not any(parts.groups()[:3]):
        return None
    unit = _UNITS[parts[4]]
    then = _shift(now, unit, -int(parts[2] or 1))
    if not parts[5]:  # without `ago`, it runs up to now
        return then, _instant(now, now)[1]
    if unit in ("second", "minute", "hour"):
        return then, _shift(then, unit, 1)
    return _whole(unit, then.date(), now)


def _freeform(text: str, now: datetime) -> Period | None:
    """Any other form or language, by dateparser."""
    order = _field_order(text)
    if re.fullmatch(r"[\W\d]\d*|\W+|[A-Za-z]{1,2}|\d+ ?m(?: ago)?", text):
        return None  # too little to go on: `5m` may be minutes or months
    found = _dateparser(text, now, order)
    if found.date_obj is None:
        return None
    if found.period == "time" or found.date_obj.time() not in (time(), now.time()):
        return _instant(found.date_obj, now)
    day, today = found.date_obj.date(), now.date()
    if found.period == "day" and day == today - timedelta(7):
        # To dateparser, the name of today's weekday is a week ago. Seen from tomorrow, it is today.
        again = _dateparser(text, now + timedelta(1), order).date_obj
        day = today if again and again.date() == today else day
    return _whole(found.period, day, now)


def _dateparser(text: str, now: datetime, order: str | None) -> Any:
    from dateparser.date import DateDataParser

    settings = {
        "RELATIVE_BASE": now.replace(tzinfo=None),
        "TIMEZONE": "UTC",  # keeps this process's own zone out of it
        "PREFER_DATES_FROM": "past",
        "RETURN_TIME_AS_PERIOD": True,
    } | ({"DATE_ORDER": order} if order else {})
    return DateDataParser(languages=_LANGUAGES.split(), settings=settings).get_date_data(text)


def _field_order(text: str) -> str | None:
    """The order of a date in figures. It must follow from the figures, never from a locale."""
    parts = re.search(r"(?<![\d:.+-])\b(\d{1,4})([-/.]) ?(\d\d?)(?:\2 ?(\d{1,4}))?(?![\w:])", text)
    if not parts:
        return None
    if len(parts[1]) == 4:
        return "YMD"
    first, second, year = int(parts[1]), int(parts[3]), parts[4]
    if (first != second and max(first, second) <= 12) or (year and len(year) < 4):
        raise InvalidInput(
            f"The date {text!r} can be read in more than one way. "
            "Write it as year-month-day, such as 2024-05-08, or name the month."
        )
    return "DMY" if first > 12 else "MDY"


def _instant(moment: datetime, now: datetime) -> Period:
    start = moment.replace(tzinfo=moment.tzinfo or now.tzinfo).astimezone(UTC)
    return start, start + _TICK


def _whole(unit: str, day: date, now: datetime) -> Period:
    """The user's day, week (from Monday), month, quarter or year around `day`."""
    first = {
        "day": day,
        "week": day - timedelta(day.weekday()),
        "month": day.replace(day=1),
        "quarter": day.replace(month=day.month - (day.month - 1) % 3, day=1),
        "year": day.replace(month=1, day=1),
    }.get(unit)
    if first is None:
        raise ValueError(f"a {unit} is not a period that can be searched")
    start = datetime.combine(first, time(), now.tzinfo)
    return start, _shift(start, unit, 1)


def _shift(moment: datetime, unit: str, count: int) -> datetime:
    """Days and longer units keep the time on the clock. Shorter ones are time that passed."""
    if unit in ("second", "minute", "hour"):
        return moment.astimezone(UTC) + timedelta(**{f"{unit}s": count})
    if unit in ("day", "week"):
        return moment + timedelta(**{f"{unit}s": count})
    year, month = divmod(moment.year * 12 + moment.month - 1 + count * _MONTHS_IN[unit], 12)
    day = min(moment.day, calendar.monthrange(year, month + 1)[1])
    return moment.replace(year=year, month=month + 1, day=day)


def time_zone(name: str | None) -> tzinfo:
    """The zone for a value of `TZ`, or the machine's own for None."""
    try:
        return _machine_zone() if name is None else _named_zone(name.removeprefix(":"))
    except (ValueError, OSError, LookupError, RecursionError):  # the last for many slashes
        which = "this machine's time zone" if name is None else f"the time zone {name[:100]!r}"
        raise InvalidInput(f"Cannot read {which}. Set TZ to a name like Europe/Paris.") from None


def _machine_zone() -> tzinfo:
    # The file comes first because this process's own TZ says nothing about a caller.
    if Path("/etc/localtime").is_file():
        return _named_zone("/etc/localtime")
    import tzlocal

    return tzlocal.get_localzone()


def _named_zone(name: str) -> tzinfo:
    if not name:
        return UTC
    if name.startswith("/") and Path(name).is_file():
        with Path(name).open("rb") as file:
            return zoneinfo.ZoneInfo.from_file(file)
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, OSError):  # on Windows, no file's name holds a `<`
        return _posix_zone(name)


@functools.lru_cache(maxsize=64)
def _posix_zone(rule: str) -> tzinfo:
    """`zoneinfo` reads a POSIX rule only as the footer of a zone file, so this makes one."""
    if not re.fullmatch(r"(?:[A-Za-z]{3,}|<[\w+-]+>)[+-]?\d[ -~]*", rule):
        raise ValueError(rule)
    no_transitions = struct.pack(">5s15x6l6x4s", b"TZif2", 0, 0, 0, 0, 1, 4, b"UTC")
    return zoneinfo.ZoneInfo.from_file(io.BytesIO(no_transitions * 2 + f"\n{rule}\n".encode()))
