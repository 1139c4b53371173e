"""What the form of a passage tells: who speaks, on what day, and whether it asks or reports."""

import re
from datetime import date
from functools import lru_cache
from typing import NamedTuple, get_args

from byheart.records import Memory, MemoryType
from byheart.search.periods import named_day
from byheart.search.terms import term_hashes

EPOCH = date(1970, 1, 1)
DAY_SECONDS = 86_400


class Mark:
    """Bits of `Cues.marks`."""

    SPOKEN = 1
    """It opens with a speaker's name."""
    ASKS = 2
    PERSONAL = 4
    """It asks, exclaims, or says "I" or "you"."""
    SHORT = 8
    IN_SESSION = 16
    DECLARED_TURN = 32
    ENDS_ASKING = 64
    TELLS_TIME = 128


class Cues(NamedTuple):
    speaker: int
    """The hash of the first word of the speaker's name, or zero."""
    dated: float
    """Noon of the date that the text opens with, or else when it was created: Unix seconds."""
    marks: int
    specifics: int
    """How many names, numbers and quotations it holds."""


_OPENING_CHARACTERS = 80
_SHORT_CHARACTERS = 300
_OPENING = re.compile(
    r"(?P<stamp>\[[^\]\n]{4,50}\]|\([^)\n]{4,50}\)|\d[\d/:.TZ+ -]{7,32})?[\s:-]*"
    r"(?:<(?P<nick>[^\s<>]{1,24})> "
    r"|\**(?P<name>[^\W\d][\w.'-]{0,23}(?: [\w.'-]{1,24}){0,2})\**(?::\**\s|：))?"
)
_HEADINGS = {kind.lower() for kind in get_args(MemoryType)} | {
    *("note", "todo", "fix", "bug", "warning", "rule", "tip", "gotcha", "important", "summary"),
    *("feat", "chore", "docs", "test", "refactor", "preference", "lesson", "issue", "title"),
}
_QUESTION = re.compile(r"\?(?![\w=.])|[？؟]")
_QUESTION_MARKS = ("?", "？", "؟")
_WORD = re.compile(r"[a-z]+|[!！]")
_PERSONAL = frozenset(("i", "my", "me", "you", "your", "!", "！"))
_TIME_WORDS = frozenset(
    """yesterday today tomorrow tonight ago last next recently since week weeks weekend month
    months year years monday tuesday wednesday thursday friday saturday sunday""".split()  # noqa: SIM905
)
_SPECIFIC = re.compile(r"[a-zа-я] [A-ZА-Я]|\d+|[\"“«「`]")
_stamped_day = lru_cache(maxsize=1)(named_day)  # the turns of a session share their stamp


def read_cues(memory: Memory, passages: list[str]) -> list[Cues]:
    """The cues of each passage. Speaker and day come from the start of the memory."""
    opening = _OPENING.match(passages[0], 0, _OPENING_CHARACTERS)
    assert opening  # every part of the pattern is optional
    name = opening["nick"] or opening["name"] or ""
    speaker = 0 if name.lower() in _HEADINGS else next(term_hashes(name), 0)
    day = _stamped_day(opening["stamp"]) if opening["stamp"] else None
    dated = ((day - EPOCH).days + 0.5) * DAY_SECONDS if day else memory.created_at.timestamp()
    shared = (
        Mark.SPOKEN * bool(speaker)
        | Mark.SHORT * (len(memory.content) <= _SHORT_CHARACTERS)
        | Mark.IN_SESSION * bool(memory.session)
        | Mark.DECLARED_TURN * (memory.form == "episode" or memory.type == "Conversation")
    )
    return [
        Cues(
            speaker,
            dated,
            shared | _marks(body),
            min(len(_SPECIFIC.findall(body)), 255),
        )
        for body in (passages[0][opening.end() :], *passages[1:])
    ]


def _marks(text: str) -> int:
    words = _WORD.findall(text.lower())
    asks = bool(_QUESTION.search(text))
    return (
        Mark.ASKS * asks
        | Mark.PERSONAL * (asks or not _PERSONAL.isdisjoint(words))
        | Mark.ENDS_ASKING * text.rstrip().endswith(_QUESTION_MARKS)
        | Mark.TELLS_TIME * (not _TIME_WORDS.isdisjoint(words))
    )
