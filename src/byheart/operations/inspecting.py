"""Operations that show how strong memories are, what changed them, and whether all can be found."""

import time
from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import islice
from typing import Annotated, Self

from pydantic import Field

from byheart.errors import InvalidInput
from byheart.lifecycle.strength import Tier, importance, strength, tier
from byheart.lifecycle.usage import links_of, usage_of
from byheart.memory import recalling
from byheart.memory.context import Context
from byheart.memory.vetting import vetted
from byheart.operations.parts import Figures, Part
from byheart.operations.registry import Result, operation
from byheart.operations.selection import period_of
from byheart.operations.views import Hit
from byheart.search import Filter

LISTED = 50
REPAIR_SECONDS = 45


class MemoryStats(Figures):
    healthy: bool
    total_memories: int
    """Without the archive and summaries."""
    working_memory_count: int
    session_memory_count: int
    long_term_memory_count: int
    archived_count: int
    vector_index_count: int
    total_retrievals: int
    average_importance: float


class Verified(Figures):
    total_storage: int
    total_indexed: int
    orphaned_count: int
    orphaned_ids: list[str]
    """The first 50."""
    is_healthy: bool


class Repaired(Figures):
    success: bool
    total_storage: int
    total_indexed: int
    repaired: int
    failed: int
    is_healthy: bool


class Period(Part):
    start: datetime
    end: datetime


class MemoryChange(Part):
    memory_id: str
    strength: float

    @classmethod
    def first(cls, strengths: Mapping[str, float]) -> list[Self]:
        listed = islice(strengths.items(), LISTED)
        return [cls(memory_id=id, strength=round(held, 3)) for id, held in listed]


class LinkChange(Part):
    from_memory_id: str
    to_memory_id: str
    strength: float

    @classmethod
    def first(cls, strengths: Mapping[tuple[str, str], float]) -> list[Self]:
        return [
            cls(from_memory_id=one, to_memory_id=other, strength=round(held, 3))
            for (one, other), held in islice(strengths.items(), LISTED)
        ]


class Report(Result):
    period: Period
    strengthened_memories: list[MemoryChange]
    decayed_memories: list[MemoryChange]
    formed_associations: list[LinkChange]
    strengthened_associations: list[LinkChange]
    pruned_associations: list[LinkChange]
    replayed_memories: list[MemoryChange]
    totals: dict[str, int]
    """For each of the lists, which hold their first 50."""

    def text(self) -> str:
        start, end = (moment.isoformat(" ", "minutes") for _, moment in self.period)
        counts = (f"{name.replace('_', ' ')}: {count:,}" for name, count in self.totals.items())
        return "\n".join([f"From {start} to {end}", *counts])


class Related(Hit):
    link_strength: float
    reasons: list[str]


class Strength(Result):
    id: str
    tier: Tier
    importance: float
    strength: float
    relevance: float
    uses: int
    used_at: datetime | None
    entities: list[str]
    links: list[Related]

    def text(self) -> str:
        head = (
            f"{self.id} {self.tier}: importance {self.importance:.2f}, strength "
            f"{self.strength:.2f}, relevance {self.relevance:.2f}, uses {self.uses}"
        )
        links = (
            f"{link.link_strength:.2f} {link.text()}\n    {'; '.join(link.reasons)}"
            for link in self.links
        )
        return "\n".join([head, *links])


@operation("cognition", read_only=True, slow=True)
def memory_stats(context: Context) -> MemoryStats:
    """Count the memories by tier, and say whether the store is healthy."""
    from byheart.lifecycle.population import population

    engine, spaces = context.engine, context.spaces(episodes=True)
    memories = population(context, spaces)
    tiers, total = memories.tiers(context.now), len(memories.ids)
    problems = engine.store.health().problems
    unembedded = sum(engine.indexes[space].unembedded_count() for space in spaces)
    return MemoryStats(
        healthy=not problems,
        total_memories=total,
        working_memory_count=tiers["working"],
        session_memory_count=tiers["session"],
        long_term_memory_count=tiers["long_term"],
        archived_count=recalling.count_of(context, spaces, Filter(all_of=("archived",))),
        vector_index_count=recalling.count_of(context, spaces, Filter()) - unembedded,
        total_retrievals=int(memories.uses.sum()),
        average_importance=round(float(memories.importance.sum()) / (total or 1), 3),
        notices=context.told(problems),
    )


@operation("cognition", read_only=True, slow=True)
def consolidation_report(
    context: Context,
    since: Annotated[str | datetime | None, Field(description="Default: 24 hours before")] = None,
    until: Annotated[str | datetime | None, Field(description="Default: now")] = None,
) -> Report:
    """Show which memories and links grew stronger or weaker in a period."""
    from byheart.lifecycle.report import happenings

    end = min(period_of(context, "until", until)[1], context.now) if until else context.now
    start = period_of(context, "since", since)[0] if since else end - timedelta(days=1)
    if start > end:
        raise InvalidInput("since: is after `until`, or after now. Give an earlier time.")
    found = happenings(context, context.spaces(episodes=True), start, end)
    memories = {
        "strengthened_memories": found.strengthened,
        "decayed_memories": found.decayed,
        "replayed_memories": found.replayed,
    }
    links = {
        "formed_associations": found.formed,
        "strengthened_associations": found.reused,
        "pruned_associations": found.pruned,
    }
    return Report.model_validate(
        {name: MemoryChange.first(changes) for name, changes in memories.items()}
        | {name: LinkChange.first(changes) for name, changes in links.items()}
        | {
            "period": Period(start=start.astimezone(context.caller.zone), end=end),
            "totals": {name: len(changes) for name, changes in (memories | links).items()},
        }
    )


@operation("cognition", read_only=True, slow=True)
def verify_index(context: Context) -> Verified:
    """Find memories that are stored but that search, or search by meaning, cannot find."""
    from byheart.lifecycle.integrity import take_census

    census = take_census(context, context.spaces(episodes=True))
    return Verified(
        total_storage=census.stored,
        total_indexed=census.stored - len(census.orphans),
        orphaned_count=len(census.orphans),
        orphaned_ids=census.orphans[:LISTED],
        is_healthy=not (census.orphans or census.astray),
    )


@operation("cognition", idempotent=True, slow=True)
def repair_index(context: Context) -> Repaired:
    """Index and embed the memories that verify_index finds."""
    from byheart.lifecycle.integrity import repair, take_census

    spaces = context.spaces(episodes=True)
    before = take_census(context, spaces)
    repair(context, spaces, before, until=time.monotonic() + REPAIR_SECONDS)
    after = take_census(context, spaces)
    if after.orphans:
        context.notice("The rest is embedded in the background. `byheart embed` waits for it.")
    is_healthy = not (after.orphans or after.astray)
    return Repaired(
        success=is_healthy,
        total_storage=after.stored,
        total_indexed=after.stored - len(after.orphans),
        repaired=len(set(before.orphans) - set(after.orphans)),
        failed=len(after.orphans),
        is_healthy=is_healthy,
    )


@operation("manage", read_only=True)
def memory_strength(context: Context, id: str) -> Strength:
    """Show one memory's tier, strength and uses, and the notes that it is linked to, with why."""
    from byheart.importance import entities
    from byheart.lifecycle.concepts import Vocabulary, reasons
    from byheart.lifecycle.relevance import relevance

    engine, memory, now = context.engine, context.require(id).memory, context.now
    usage, links = usage_of(engine, [id])[id], links_of(engine, [id])[id]
    strengths, related = links.strengths(now), []
    for found in vetted(context, context.load(strengths).values()):
        if link := links.to.get(found.stored.id):
            why = [f"recalled together: {link.uses}"] if link.uses else []
            why += reasons(memory, found.stored.memory, Vocabulary())
            hit = dict(Hit.found(context, found))
            related.append(Related(**hit, link_strength=round(link.strength(now), 3), reasons=why))
    return Strength(
        id=id,
        tier=tier(memory, usage, now),
        importance=importance(memory, usage),
        strength=strength(memory, usage, now),
        relevance=relevance(memory, usage, len(strengths), now, engine.settings),
        uses=usage.uses,
        used_at=usage.used_at and usage.used_at.astimezone(context.caller.zone),
        entities=entities(memory.text),
        links=related,
    )
