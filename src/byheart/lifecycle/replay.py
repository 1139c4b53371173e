"""Replay: once a day, the week's most important memories gain strength without being used."""

import heapq
from datetime import UTC, timedelta

from byheart.lifecycle import attached
from byheart.lifecycle.strength import Usage, importance
from byheart.lifecycle.survey import LIVE, Seen, survey
from byheart.memory.context import Context
from byheart.search import Filter

MOST_REPLAYED = 50
LEAST_IMPORTANCE = 0.3
RECENT = timedelta(days=7)
REST = timedelta(hours=20)
"""Less than a day, so that a daily run that starts a little early still replays."""


def replay(context: Context, space: str, *, dry_run: bool) -> int:
    now = context.now.astimezone(UTC)

    def weight(seen: Seen) -> float:
        return importance(seen.stored.memory, seen.usage)

    def replayed(id: str, usage: Usage) -> Usage:
        return usage.replayed(now) if is_rested(usage) else usage

    def is_rested(usage: Usage) -> bool:
        return usage.replayed_at is None or now - usage.replayed_at >= REST

    recent = Filter(none_of=LIVE.none_of, since=now - RECENT, until=now + REST, superseded=False)
    best = heapq.nlargest(MOST_REPLAYED, survey(context, [space], recent), key=weight)
    ids = [
        one.stored.id for one in best if weight(one) >= LEAST_IMPORTANCE and is_rested(one.usage)
    ]
    if not dry_run:
        attached.revise(context.engine, Usage, ids, replayed)
    return len(ids)
