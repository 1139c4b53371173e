"""What `strength.py` says of one memory, for all of them at once, from the index and their uses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import get_args

import numpy as np

from byheart.lifecycle import attached, strength
from byheart.lifecycle.attached import Attached
from byheart.lifecycle.strength import Tier, Usage
from byheart.lifecycle.survey import LIVE
from byheart.lifecycle.usage import Tally
from byheart.memory.context import Context
from byheart.records import MemoryType
from byheart.search import Filter
from byheart.search.arrays import Array, Mask

TYPES: tuple[MemoryType, ...] = get_args(MemoryType)

_DAY_SECONDS = strength.DAY.total_seconds()


@dataclass(frozen=True, slots=True)
class Population:
    """An item for each memory. Times are Unix seconds, and -inf for never."""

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
        held: Array = np.maximum(self.importance * freshness, strength.FLOOR)
        return held

    def tiers(self, now: datetime) -> dict[Tier, int]:
        age, left = now.timestamp() - self.created, np.ones(len(self.ids), bool)
        counts: dict[Tier, int] = {}
        for name, least, after in strength.PROMOTIONS:
            earned = left & (self.importance >= least) & (age >= after.total_seconds())
            counts[name] = int(earned.sum())
            left &= ~earned
        return counts | {"working": int(left.sum())}

    def with_attached(
        self, context: Context, spaces: Sequence[str], model: type[Attached]
    ) -> Iterator[tuple[str, Attached]]:
        """The usage or links of those of these memories that have any."""
        bodies = attached.read_all(context.engine, model, spaces)
        _, places = _meeting(self.ids, list(bodies))
        items = list(bodies.items())
        return (items[place] for place in sorted(places.tolist()))


def population(context: Context, spaces: Sequence[str], filter: Filter = LIVE) -> Population:
    engine = context.engine
    engine.part(Tally).write()
    groups = [
        (engine.indexes[space].figures(replace(filter, all_of=(*filter.all_of, facet))), days)
        for space in spaces
        for facet, days in ((f"type:{name}", strength.half_life_days(name)) for name in TYPES)
    ]
    ids = np.concatenate([np.zeros(0, np.bytes_), *(figures.ids for figures, _ in groups)])
    created, updated, base = (
        np.concatenate([np.zeros(0), *(getattr(figures, name) for figures, _ in groups)])
        for name in ("created", "updated", "importance")
    )
    uses, replays, used, replayed = _usage(ids, attached.read_all(engine, Usage, spaces))
    return Population(
        ids=ids,
        created=created,
        touched=np.maximum(updated, used),
        used=used,
        replayed=replayed,
        uses=uses,
        importance=np.minimum((base + strength.GAIN * (uses + replays)).round(3), 1),
        half_life=np.repeat([days for _, days in groups], [len(one) for one, _ in groups]),
    )


def _usage(ids: Array, usage: dict[str, Usage]) -> Array:
    """Four rows: uses, replays, and the last time of each."""
    known = [
        (one.uses, one.replays, _seconds(one.used_at), _seconds(one.replayed_at))
        for one in usage.values()
    ]
    columns = np.repeat([[0], [0], [-np.inf], [-np.inf]], len(ids), axis=1)
    rows, places = _meeting(ids, list(usage))
    columns[:, rows] = np.array(known).reshape(-1, 4)[places].T
    return columns


def _meeting(ids: Array, others: list[str]) -> tuple[Array, Array]:
    """The places in each of the ids that are in both."""
    place_of = {id.encode(): place for place, id in enumerate(others)}
    places = np.array([place_of.get(id, -1) for id in ids.tolist()] if others else [], np.intp)
    rows = (places >= 0).nonzero()[0]
    return rows, places[rows]


def _seconds(moment: datetime | None) -> float:
    return moment.timestamp() if moment else -np.inf
