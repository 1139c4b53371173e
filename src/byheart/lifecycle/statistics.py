"""Counts for charts, all from the index."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time
from typing import Literal, Self, get_args

import numpy as np
from dateutil.relativedelta import relativedelta

from byheart.lifecycle.population import TYPES
from byheart.memory.context import Context
from byheart.memory.recalling import count_of
from byheart.records import Form
from byheart.search import Filter
from byheart.search.arrays import Array

CURRENT = Filter(none_of=("archived", "form:summary"), superseded=False)
"""What a list of memories shows."""

_STATES = {
    "current": CURRENT,
    "superseded": replace(CURRENT, superseded=True),
    "archived": Filter(all_of=("archived",), none_of=("form:summary",)),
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

    def tally(self, seconds: Array | Sequence[float]) -> list[int]:
        """How many fall in each. The last also takes what is dated ahead."""
        places = np.searchsorted([start.timestamp() for start in self.starts], seconds, "right")
        counts: list[int] = np.bincount(places, minlength=len(self.starts) + 1)[1:].tolist()
        return counts


def by_type(context: Context, spaces: Sequence[str], filter: Filter = CURRENT) -> Counter[str]:
    return _by_facet(context, spaces, filter, "type", TYPES)


def by_form(context: Context, spaces: Sequence[str]) -> Counter[str]:
    filter = replace(CURRENT, none_of=("archived",))
    return _by_facet(context, spaces, filter, "form", get_args(Form))


def by_state(context: Context, spaces: Sequence[str]) -> dict[str, int]:
    return {name: count_of(context, spaces, filter) for name, filter in _STATES.items()}


def saved_in(context: Context, spaces: Sequence[str], calendar: Calendar) -> list[int]:
    """Whatever became of them since."""
    filter = Filter(none_of=("form:summary",), since=calendar.starts[0])
    dates = (context.engine.indexes[space].figures(filter).created for space in spaces)
    return calendar.tally(np.concatenate([np.zeros(0), *dates]))


def _by_facet(
    context: Context, spaces: Sequence[str], filter: Filter, facet: str, values: Sequence[str]
) -> Counter[str]:
    narrowed = {one: replace(filter, all_of=(*filter.all_of, f"{facet}:{one}")) for one in values}
    return +Counter({value: count_of(context, spaces, one) for value, one in narrowed.items()})
