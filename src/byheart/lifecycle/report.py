"""What use and time did in a period, read from the dates that usage and links keep."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from byheart.lifecycle import attached
from byheart.lifecycle.links import Links
from byheart.lifecycle.population import population
from byheart.memory.context import Context
from byheart.search.arrays import Array, Mask

NOTICEABLE_DECAY = 0.005

Pair = tuple[str, str]


@dataclass
class Happenings:
    """Each memory or link with its strength at the end of the period."""

    strengthened: dict[str, float] = field(default_factory=dict)
    decayed: dict[str, float] = field(default_factory=dict)
    replayed: dict[str, float] = field(default_factory=dict)
    formed: dict[Pair, float] = field(default_factory=dict)
    reused: dict[Pair, float] = field(default_factory=dict)
    pruned: dict[Pair, float] = field(default_factory=dict)


def happenings(
    context: Context, spaces: Sequence[str], start: datetime, end: datetime
) -> Happenings:
    def within(moment: datetime | None) -> bool:
        return moment is not None and start <= moment <= end

    def each_within(seconds: Array) -> Mask:
        return (start.timestamp() <= seconds) & (seconds <= end.timestamp())

    memories = population(context, spaces)
    held, used = memories.strength(end), each_within(memories.used)
    faded = memories.strength(start) - held >= NOTICEABLE_DECAY
    found = Happenings(
        strengthened=memories.named(used, held),
        decayed=memories.named(faded & ~used & (memories.touched <= end.timestamp()), held),
        replayed=memories.named(each_within(memories.replayed), held),
    )
    live = set(memories.ids.tolist())
    for id, links in attached.read_all(context.engine, Links, spaces).items():
        if id.encode() not in live:
            continue
        for other, link in links.to.items():
            if within(link.formed_at):
                found.formed[_pair(id, other)] = link.strength(end)
            if within(link.touched_at) and (link.uses > 1 or link.touched_at > link.formed_at):
                found.reused[_pair(id, other)] = link.strength(end)
        found.pruned |= {_pair(id, other): 0 for other, at in links.pruned.items() if within(at)}
    return found


def _pair(one: str, other: str) -> Pair:
    return min(one, other), max(one, other)
