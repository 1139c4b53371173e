"""Consolidation's score of a memory, and which memories it may archive."""

import math
from datetime import datetime

from byheart.lifecycle.strength import Usage, days_between, last_touched
from byheart.records import Memory
from byheart.settings import Settings

PROTECTING_TAGS = frozenset({"critical", "important", "reference", "permanent"})
PROTECTED_RELEVANCE = 0.5

_TAG_WEIGHTS = {
    "critical": 2.0,
    "important": 1.5,
    "urgent": 1.4,
    "reference": 1.3,
    "project": 1.2,
    "personal": 1.1,
}
_FOR_A_LINK = 0.1
_FOR_USE_WITHIN_DAYS = ((1, 1.5), (7, 1.2), (30, 1.1))


def is_protected(memory: Memory) -> bool:
    """Nothing but its user's word archives it."""
    return memory.pinned or bool(memory.triggers) or bool(PROTECTING_TAGS & _tags(memory))


def relevance(memory: Memory, usage: Usage, links: int, now: datetime, settings: Settings) -> float:
    tags = _tags(memory)
    if memory.importance is not None:
        base = 2 * memory.importance
    else:
        base = max((_TAG_WEIGHTS.get(tag, 1) for tag in tags), default=1)
    idle = days_between(usage.used_at, now) if usage.used_at else math.inf
    access = next((factor for days, factor in _FOR_USE_WITHIN_DAYS if idle <= days), 1)
    decay = math.exp(-days_between(memory.created_at, now) / _retention_days(tags, settings))
    score = base * decay * (1 + _FOR_A_LINK * links) * access
    return max(score, PROTECTED_RELEVANCE) if is_protected(memory) else score


def is_spent(memory: Memory, usage: Usage, score: float, now: datetime, settings: Settings) -> bool:
    """The full forgetting rule: low relevance and long idleness, both."""
    return (
        score < settings.forgetting_relevance_threshold
        and days_between(last_touched(memory, usage), now) >= settings.forgetting_access_threshold
        and not is_protected(memory)
    )


def passing_nature(memory: Memory, *, superseded: bool) -> str | None:
    """Why a memory was never meant to last, if so. Only those are archived by default."""
    natures = {
        "superseded": superseded,
        "episode": memory.form == "episode",
        "temporary": "temporary" in _tags(memory),
    }
    return next((nature for nature, holds in natures.items() if holds), None)


def _tags(memory: Memory) -> set[str]:
    return {tag.casefold() for tag in memory.tags}


def _retention_days(tags: set[str], settings: Settings) -> float:
    if "critical" in tags:
        return settings.retention_critical
    if "reference" in tags:
        return settings.retention_reference
    return settings.retention_temporary if "temporary" in tags else settings.retention_standard
