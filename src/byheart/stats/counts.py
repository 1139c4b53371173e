"""Counts and strengths of all memories at once, from the index, without reading them."""

import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time
from typing import Literal, Self, get_args

import numpy as np
from dateutil.relativedelta import relativedelta

from byheart.domain import facets
from byheart.domain.records import Form, MemoryType, attached_id
from byheart.errors import CursorLost
from byheart.memory import usage
from byheart.memory.context import Context
from byheart.memory.engine import Engine
from byheart.memory.search import count_of
from byheart.memory.usage import Tier, Usage
from byheart.search import CURRENT, UNARCHIVED, Filter
from byheart.search.arrays import Array, Mask

TYPES: tuple[MemoryType, ...] = get_args(MemoryType)

_DAY_SECONDS = usage.DAY.total_seconds()

_Use = tuple[int, int, float, float]


@dataclass(frozen=True, slots=True)
class MemoryColumns:
    """Arrays with an entry for each memory. Times are Unix seconds, and -inf for never."""

    ids: Array
    created: Array
    touched: Array
    used: Array
    replayed: Array
    uses: Array
    importance: Array
    half_life: Array

    def named(self, chosen: Mask, values: Array) -> dict[str, float]:
        """The values of the chosen memories by id, oldest first."""
        rows = chosen.nonzero()[0]
        rows = rows[self.created[rows].argsort(kind="stable")]
        ids = map(bytes.decode, self.ids[rows].tolist())
        return dict(zip(ids, values[rows].tolist(), strict=True))

    def idle_days(self, when: datetime) -> Array:
        days: Array = np.maximum(when.timestamp() - self.touched, 0) / _DAY_SECONDS
        return days

    def strength(self, when: datetime) -> Array:
        freshness = 0.5 ** (self.idle_days(when) / self.half_life)
        held: Array = np.maximum(self.importance * freshness, usage.FLOOR)
        return held

    def tiers(self, now: datetime) -> dict[Tier, int]:
        age, left = now.timestamp() - self.created, np.ones(len(self.ids), bool)
        counts: dict[Tier, int] = {}
        for name, least, after in usage.PROMOTIONS:
            earned = left & (self.importance >= least) & (age >= after.total_seconds())
            counts[name] = int(earned.sum())
            left &= ~earned
        return counts | {"working": int(left.sum())}


def memory_columns(
    context: Context, spaces: Sequence[str], filter: Filter = UNARCHIVED
) -> MemoryColumns:
    engine = context.engine
    context.services.usage.write()
    groups = [
        (engine.indexes[space].stats(filter.having(facet)), days)
        for space in spaces
        for facet, days in (
            (facets.memory_type(name), usage.half_life_days(name)) for name in TYPES
        )
    ]
    ids = np.concatenate([np.zeros(0, np.bytes_), *(figures.ids for figures, _ in groups)])
    created, updated, base = (
        np.concatenate([np.zeros(0), *(getattr(figures, name) for figures, _ in groups)])
        for name in ("created", "updated", "importance")
    )
    uses, replays, used, replayed = context.services.usage_totals.of(ids, spaces)
    return MemoryColumns(
        ids=ids,
        created=created,
        touched=np.maximum(updated, used),
        used=used,
        replayed=replayed,
        uses=uses,
        importance=np.minimum((base + usage.GAIN * (uses + replays)).round(3), 1),
        half_life=np.repeat([days for _, days in groups], [len(group) for group, _ in groups]),
    )


class UsageTotals:
    """The figures of each usage record, kept so that only those that changed are read again."""

    def __init__(self, engine: Engine) -> None:
        self._store = engine.store
        self._lock = threading.Lock()
        self._spaces: dict[str, tuple[str | None, dict[bytes, _Use]]] = {}

    def of(self, ids: Array, spaces: Sequence[str]) -> Array:
        """Four rows: uses, replays, and the last time of each."""
        known: dict[bytes, _Use] = {}
        with self._lock:
            for space in spaces:
                known |= self._catch_up(space)
        columns = np.repeat([[0], [0], [-np.inf], [-np.inf]], len(ids), axis=1)
        found = list(map(known.get, ids.tolist()))
        rows = np.fromiter(map(bool, found), bool, len(found))
        columns[:, rows] = np.array(list(filter(None, found))).reshape(-1, 4).T
        return columns

    def _catch_up(self, space: str) -> dict[bytes, _Use]:
        (cursor, known), more = self._spaces.get(space, (None, {})), True
        while more:
            try:
                changes = self._store.changes(space, ["usage"], cursor)
            except CursorLost:
                cursor, known = None, {}
                continue
            for record in changes.records:
                used, id = record.read(Usage), record.id.removeprefix(attached_id("usage", ""))
                times = (_seconds(used.used_at), _seconds(used.replayed_at))
                known[id.encode()] = (used.uses, used.replays, *times)
            cursor, more = changes.cursor, changes.more
        self._spaces[space] = (cursor, known)
        return known


def _seconds(moment: datetime | None) -> float:
    return moment.timestamp() if moment else -np.inf


_STATES = {
    "current": CURRENT,
    "superseded": replace(CURRENT, superseded=True),
    "archived": UNARCHIVED.having(facets.ARCHIVED),
}


@dataclass(frozen=True, slots=True)
class Calendar:
    """Days, weeks or months on the caller's clock. The last one holds now."""

    starts: list[datetime]

    @classmethod
    def until(cls, now: datetime, unit: Literal["day", "week", "month"], count: int) -> Self:
        today = datetime.combine(now.date(), time(), now.tzinfo)
        last, step = {
            "day": (today, relativedelta(days=1)),
            "week": (today - relativedelta(days=today.weekday()), relativedelta(weeks=1)),
            "month": (today.replace(day=1), relativedelta(months=1)),
        }[unit]
        return cls([last - step * back for back in reversed(range(count))])

    def count(self, seconds: Array | Sequence[float]) -> list[int]:
        """How many of these times fall in each period. The last also takes future ones."""
        places = np.searchsorted([start.timestamp() for start in self.starts], seconds, "right")
        counts: list[int] = np.bincount(places, minlength=len(self.starts) + 1)[1:].tolist()
        return counts


def by_type(context: Context, spaces: Sequence[str], filter: Filter = CURRENT) -> Counter[str]:
    return _count_each(
        context, spaces, {name: filter.having(facets.memory_type(name)) for name in TYPES}
    )


def by_form(context: Context, spaces: Sequence[str]) -> Counter[str]:
    forms = get_args(Form)
    return _count_each(context, spaces, {name: CURRENT.having(facets.form(name)) for name in forms})


def by_state(context: Context, spaces: Sequence[str]) -> dict[str, int]:
    return {name: count_of(context, spaces, filter) for name, filter in _STATES.items()}


def saved_in(context: Context, spaces: Sequence[str], calendar: Calendar) -> list[int]:
    """How many memories were saved in each period, including those since archived."""
    filter = replace(UNARCHIVED.allowing(facets.ARCHIVED), since=calendar.starts[0])
    dates = (context.engine.indexes[space].stats(filter).created for space in spaces)
    return calendar.count(np.concatenate([np.zeros(0), *dates]))


def _count_each(
    context: Context, spaces: Sequence[str], filters: dict[str, Filter]
) -> Counter[str]:
    return +Counter({name: count_of(context, spaces, filter) for name, filter in filters.items()})
