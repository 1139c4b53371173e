"""Which segments to merge. No merge is large, so a write never waits on the whole store."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from byheart.search.arrays import Mask
from byheart.search.segments import Segment

Held = tuple[Segment, Mask]
"""A segment and its live rows."""

_FAN_IN = 4
_TIERS = (1500, 6000, 16_000)
"""Weights that end each tier. Heavier segments are full, and are not merged."""
_LEAST_LIVE_SHARE = 0.7


def compact(
    segments: Sequence[Held],
    merge: Callable[[list[Held]], Segment],
    must_rewrite: Callable[[Held], bool],
) -> list[Held]:
    """Merge segments of like weight, and rewrite those that are thinned out or must be."""

    def merged(sources: list[Held]) -> Held:
        segment = merge(sources)
        return segment, np.ones(len(segment), bool)

    held = [source for source in segments if source[1].any()]
    while group := _full_tier(held):
        chosen = [segment for segment, _ in group]
        held = [*(source for source in held if source[0] not in chosen), merged(group)]
    return [
        merged([source])
        if _live_share(source) < _LEAST_LIVE_SHARE or must_rewrite(source)
        else source
        for source in held
    ]


def holds_erased(segments: Sequence[Held]) -> Callable[[Held], bool]:
    """Tells the segments that still hold an earlier version of an erased memory."""
    erased = [segment.rows["key"][live & ~segment.is_memory] for segment, live in segments]
    keys = np.concatenate([np.zeros(0, np.uint64), *erased])
    return lambda source: bool(np.isin(source[0].rows["key"][~source[1]], keys).any())


def _live_share(source: Held) -> float:
    return np.count_nonzero(source[1]) / len(source[1])


def _full_tier(segments: list[Held]) -> list[Held] | None:
    tiers: defaultdict[int, list[Held]] = defaultdict(list)
    for source in segments:
        weight = source[0].weight * _live_share(source)
        tiers[sum(weight >= end for end in _TIERS)].append(source)
    for tier in range(len(_TIERS)):
        if len(tiers[tier]) >= _FAN_IN:
            return tiers[tier][:_FAN_IN]
    return None
