"""Use strengthens a memory and disuse weakens it. Both follow from dates: nothing is rewritten."""

from datetime import datetime, timedelta
from typing import Literal, Self

from byheart.importance import base_importance
from byheart.records import Body, Memory

Tier = Literal["working", "session", "long_term"]

GAIN = 0.05
FLOOR = 0.05
DAY = timedelta(days=1)

_HALF_LIFE_DAYS = {
    "Decision": 365,
    "Error": 365,
    "Learning": 180,
    "Discovery": 180,
    "Pattern": 180,
    "Task": 60,
}
_SHORTEST_HALF_LIFE_DAYS = 30
PROMOTIONS: tuple[tuple[Tier, float, timedelta], ...] = (
    ("long_term", 0.5, timedelta(hours=24)),
    ("session", 0.35, timedelta(minutes=30)),
)


class Usage(Body):
    """The body of a record of kind `usage`."""

    uses: int = 0
    used_at: datetime | None = None
    replays: int = 0
    replayed_at: datetime | None = None

    def used(self, when: datetime) -> Self:
        latest = max(when, self.used_at or when)
        return self.model_copy(update={"uses": self.uses + 1, "used_at": latest})

    def replayed(self, when: datetime) -> Self:
        return self.model_copy(update={"replays": self.replays + 1, "replayed_at": when})


def days_between(start: datetime, end: datetime) -> float:
    """Never negative, since clocks differ and notes may be dated ahead."""
    return max((end - start) / DAY, 0)


def last_touched(memory: Memory, usage: Usage) -> datetime:
    """When it was last written or used. A replay is not a use."""
    return max(memory.updated_at, usage.used_at or memory.updated_at)


def importance(memory: Memory, usage: Usage) -> float:
    return min(round(base_importance(memory) + GAIN * (usage.uses + usage.replays), 3), 1)


def half_life_days(type: str) -> int:
    return _HALF_LIFE_DAYS.get(type, _SHORTEST_HALF_LIFE_DAYS)


def freshness(memory: Memory, usage: Usage, now: datetime) -> float:
    """1 when just touched, and halved by each half-life of its type since."""
    half_life = half_life_days(memory.type)
    return float(0.5 ** (days_between(last_touched(memory, usage), now) / half_life))


def strength(memory: Memory, usage: Usage, now: datetime) -> float:
    return max(importance(memory, usage) * freshness(memory, usage, now), FLOOR)


def tier(memory: Memory, usage: Usage, now: datetime) -> Tier:
    reached, age = importance(memory, usage), now - memory.created_at
    earned = (name for name, least, after in PROMOTIONS if reached >= least and age >= after)
    return next(earned, "working")
