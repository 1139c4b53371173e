"""Storing in a session, and what a session holds."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from byheart.errors import InvalidInput
from byheart.importance import base_importance
from byheart.lifecycle.strength import last_touched, strength
from byheart.lifecycle.usage import usage_of
from byheart.memory import recalling, writing
from byheart.memory.context import Context
from byheart.memory.drafts import Draft
from byheart.memory.stored import Stored
from byheart.sessions.finding import Open

Importance = Literal["low", "medium", "high"]
IMPORTANCE: dict[str, float] = {"low": 0.5, "medium": 0.7, "high": 0.9}

SUMMARY_CHARACTERS = 160
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
_WORD = re.compile(r"\w{4,}")


@dataclass(frozen=True, slots=True)
class Weighed:
    stored: Stored
    relevance: float
    used_at: datetime

    @property
    def size(self) -> int:
        return len(self.stored.memory.content.encode())


def store(opened: Open, tape: Draft, *, silent: bool) -> Stored:
    """Always a new tape, whatever it repeats. A silent one is embedded behind."""
    context = opened.context
    tape = Draft(tape.space, tape.memory.model_copy(update={"session": opened.session.id}))
    held = context.engine.indexes[tape.space].characters(opened.own())
    if held + len(tape.memory.content) > (most := context.engine.settings.max_session_size):
        raise InvalidInput(
            f"content: would take the session past `max_session_size` ({most:,}). "
            "Make room with cleanup_session, or start another session."
        )
    if silent:
        return writing.remember_silently(context, [tape])[0].stored
    return writing.remember(context, tape).stored


def held_in(opened: Open, *facets: str) -> list[Weighed]:
    """The session's own memories, oldest first."""
    memories = recalling.newest(opened.context, [opened.project.id], opened.own(*facets), None)
    return weighed(opened.context, memories[::-1])


def weighed(context: Context, memories: list[Stored]) -> list[Weighed]:
    usage = usage_of(context.engine, [one.id for one in memories])
    return [
        Weighed(
            one,
            round(strength(one.memory, usage[one.id], context.now), 3),
            last_touched(one.memory, usage[one.id]),
        )
        for one in memories
    ]


def average_relevance(chunks: list[Weighed]) -> float:
    return round(sum(one.relevance for one in chunks) / len(chunks), 3) if chunks else 0.0


def importance_of(stored: Stored) -> Importance:
    weight = base_importance(stored.memory)
    levels: tuple[Importance, ...] = get_args(Importance)
    return min(levels, key=lambda level: abs(IMPORTANCE[level] - weight))


def summary_of(text: str) -> str:
    """The sentence whose words the text repeats most, and of equals the first."""
    if len(text) > SUMMARY_CHARACTERS:
        counts = Counter(_WORD.findall(text.lower()))

        def centrality(sentence: str) -> int:
            words = set(_WORD.findall(sentence[:SUMMARY_CHARACTERS].lower()))
            return sum(min(counts[word], 3) - 1 for word in words)

        text = max(filter(str.strip, _SENTENCE_END.split(text)), key=centrality, default="")
    text = " ".join(text.split())
    return text if len(text) <= SUMMARY_CHARACTERS else f"{text[: SUMMARY_CHARACTERS - 1]}…"
