"""Relevance, the decay model that decides what consolidation archives.

It is MCP Memory Service's: a memory decays from its creation, at a rate that its tags set (the
`retention_*` settings). Strength, in `memory.usage`, is a separate model.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from byheart.domain.records import Memory
from byheart.memory.context import Context
from byheart.memory.stored import StoredMemory
from byheart.memory.usage import (
    Links,
    Usage,
    batches,
    days_between,
    last_touched,
    read,
)
from byheart.search import UNARCHIVED, Filter
from byheart.settings import Settings

STEP = 50

_PAGE = 10_000


@dataclass(frozen=True, slots=True)
class MemoryWithUsage:
    stored: StoredMemory
    usage: Usage
    links: Links


def ids_in(context: Context, space: str, filter: Filter) -> list[str]:
    """The ids that match, oldest first, read in pages so that a recall can run between them."""
    index, ids = context.engine.indexes[space], list[str]()
    while True:
        page = index.select(filter, newest_first=False, limit=_PAGE, offset=len(ids))
        ids += [id for id, _ in page]
        if len(page) < _PAGE:
            return list(dict.fromkeys(ids))
        context.engine.gate.wait_until_idle()


def load_with_usage(context: Context, ids: Sequence[str]) -> list[MemoryWithUsage]:
    usage = read(context.engine, Usage, ids)
    links = read(context.engine, Links, ids)
    return [
        MemoryWithUsage(stored, usage[id], links[id]) for id, stored in context.load(ids).items()
    ]


def iterate_with_usage(
    context: Context, spaces: Sequence[str], filter: Filter = UNARCHIVED
) -> Iterator[MemoryWithUsage]:
    context.services.usage.write()
    for space in spaces:
        for ids in batches(ids_in(context, space, filter), STEP):
            context.engine.gate.wait_until_idle()
            yield from load_with_usage(context, ids)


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
    """Whether only its user may archive it."""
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


def is_expired(
    memory: Memory, usage: Usage, score: float, now: datetime, settings: Settings
) -> bool:
    """Whether it is both of low relevance and long idle, which full forgetting archives."""
    return (
        score < settings.forgetting_relevance_threshold
        and days_between(last_touched(memory, usage), now) >= settings.forgetting_access_threshold
        and not is_protected(memory)
    )


def transient_reason(memory: Memory, *, superseded: bool) -> str | None:
    """Why a memory was never meant to last, if so. Only those are archived by default."""
    reasons = {
        "superseded": superseded,
        "episode": memory.form == "episode",
        "temporary": "temporary" in _tags(memory),
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def _tags(memory: Memory) -> set[str]:
    return {tag.casefold() for tag in memory.tags}


def _retention_days(tags: set[str], settings: Settings) -> float:
    if "critical" in tags:
        return settings.retention_critical
    if "reference" in tags:
        return settings.retention_reference
    return settings.retention_temporary if "temporary" in tags else settings.retention_standard
