"""What use and time did in a period, read from the dates that usage and links keep."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from byheart.lifecycle.strength import last_touched, strength
from byheart.lifecycle.survey import Seen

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


def happenings(memories: Iterable[Seen], start: datetime, end: datetime) -> Happenings:
    def within(moment: datetime | None) -> bool:
        return moment is not None and start <= moment <= end

    found = Happenings()
    for seen in memories:
        id, memory, usage = seen.stored.id, seen.stored.memory, seen.usage
        held = strength(memory, usage, end)
        if within(usage.used_at):
            found.strengthened[id] = held
        elif last_touched(memory, usage) <= end and (
            strength(memory, usage, start) - held >= NOTICEABLE_DECAY
        ):
            found.decayed[id] = held
        if within(usage.replayed_at):
            found.replayed[id] = held
        for other, link in seen.links.to.items():
            if within(link.formed_at):
                found.formed[_pair(id, other)] = link.strength(end)
            if within(link.touched_at) and (link.uses > 1 or link.touched_at > link.formed_at):
                found.reused[_pair(id, other)] = link.strength(end)
        found.pruned |= {
            _pair(id, other): 0 for other, at in seen.links.pruned.items() if within(at)
        }
    return found


def _pair(one: str, other: str) -> Pair:
    return min(one, other), max(one, other)
