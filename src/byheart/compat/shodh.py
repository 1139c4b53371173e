"""shodh-memory's tools: recall for a message, by tag and by date, and reports on the store."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import islice
from typing import Annotated, Self

from pydantic import Field

from byheart.consolidation.relevance import LIVE, ids_in
from byheart.domain.importance import entities
from byheart.domain.records import MemoryType
from byheart.embedding.calibration import calibrate_cosine
from byheart.errors import InvalidInput
from byheart.memory import erase, search
from byheart.memory.context import Context, Reach
from byheart.memory.read import annotate, resolve_and_annotate
from byheart.memory.search import SearchHit
from byheart.memory.usage import (
    Links,
    Tier,
    freshness,
    importance,
    links_of,
    note_use,
    read_all,
    strength,
    tier,
    usage_of,
)
from byheart.operations.arguments import Unlisted
from byheart.operations.erasure import Forgotten
from byheart.operations.notes import Recalled
from byheart.operations.registry import Result, operation
from byheart.operations.selection import Selection, period_of
from byheart.operations.views import Hit, ResultFigures, ResultPart
from byheart.search import Filter, Match
from byheart.search.arrays import Array, Mask
from byheart.search.index import catching_up_once
from byheart.stats.counts import population
from byheart.stores.merge import every_record


@dataclass(frozen=True, slots=True)
class Surfaced:
    found: SearchHit
    score: float
    entities: list[str]


def sure_enough(
    context: Context, matches: Sequence[SearchHit], threshold: float
) -> list[SearchHit]:
    """Those that are this similar, or likely enough to be the answer although worded apart.

    Confidence alone would not do: of two notes that fit, the better takes nearly all of it.
    """

    def clears(match: Match) -> bool:
        if match.confidence >= threshold**3:
            return True
        cosine = match.similarity
        return cosine is not None and calibrate_cosine(cosine, context.engine.model) >= threshold

    return [one for one in matches if one.match and clears(one.match)]


def weigh(
    context: Context,
    message: str,
    matches: Sequence[SearchHit],
    entity_weight: float,
    recency_weight: float,
) -> list[Surfaced]:
    """Shared entities and recent use multiply a match's confidence, and never replace it."""
    named, surfaced = set(entities(message)), []
    usage = usage_of(context, [one.stored.id for one in matches])
    for one in matches:
        memory = one.stored.memory
        shared = [entity for entity in entities(memory.text) if entity in named]
        lift = entity_weight * len(shared) / (len(named) or 1)
        lift += recency_weight * freshness(memory, usage[one.stored.id], context.now)
        confidence = one.match.confidence if one.match else 0
        score = confidence * (1 + lift) / (1 + entity_weight * bool(named) + recency_weight)
        surfaced.append(Surfaced(one, score, shared))
    return surfaced


NOTICEABLE_DECAY = 0.005

Pair = tuple[str, str]


@dataclass
class PeriodChanges:
    """Each memory or link with its strength at the end of the period."""

    strengthened: dict[str, float] = field(default_factory=dict)
    decayed: dict[str, float] = field(default_factory=dict)
    replayed: dict[str, float] = field(default_factory=dict)
    formed: dict[Pair, float] = field(default_factory=dict)
    reused: dict[Pair, float] = field(default_factory=dict)
    pruned: dict[Pair, float] = field(default_factory=dict)


def happenings(
    context: Context, spaces: Sequence[str], start: datetime, end: datetime
) -> PeriodChanges:
    def within(moment: datetime | None) -> bool:
        return moment is not None and start <= moment <= end

    def each_within(seconds: Array) -> Mask:
        return (start.timestamp() <= seconds) & (seconds <= end.timestamp())

    memories = population(context, spaces)
    held, used = memories.strength(end), each_within(memories.used)
    faded = memories.strength(start) - held >= NOTICEABLE_DECAY
    found = PeriodChanges(
        strengthened=memories.named(used, held),
        decayed=memories.named(faded & ~used & (memories.touched <= end.timestamp()), held),
        replayed=memories.named(each_within(memories.replayed), held),
    )
    live = set(memories.ids.tolist())
    for id, links in read_all(context.engine, Links, spaces).items():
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


@dataclass
class IndexCheck:
    stored: int = 0
    orphans: list[str] = field(default_factory=list)
    """Stored, but missing from the index or without a vector."""
    out_of_sync: list[str] = field(default_factory=list)
    """The spaces whose index lists other memories than the store."""


def take_census(context: Context, spaces: Sequence[str]) -> IndexCheck:
    census = IndexCheck()
    for space in spaces:
        index = context.engine.indexes[space]
        records = every_record(context.engine.store, space=space, kinds=["memory"])
        stored = {record.id for record in records if not record.erased}
        indexed = set(ids_in(context, space, Filter()))
        census.stored += len(stored)
        census.orphans += sorted(stored - (indexed - set(index.unembedded(len(indexed)))))
        # One that is written or erased meanwhile is in neither's way.
        if stored - indexed or len(context.load(indexed - stored)) < len(indexed - stored):
            census.out_of_sync.append(space)
    return census


def repair(context: Context, spaces: Sequence[str], census: IndexCheck, until: float) -> None:
    engine = context.engine
    for space in census.out_of_sync:
        engine.indexes[space].rebuild()
    if any(engine.indexes[space].unembedded_count() for space in spaces):
        engine.model.load()
        engine.embed_queue.drain(spaces, until)
        engine.embed_queue.wake(spaces)


Share = Annotated[float, Field(ge=0, le=1)]
Limit = Annotated[int, Field(ge=1, le=1000)]


class Relevant(Hit):
    relevance_score: float
    relevance_reason: str
    matched_entities: list[str]
    semantic_similarity: float | None


class Proactive(Result):
    memories: list[Relevant]
    ingested: str | None = None
    """The id of the episode that the message was kept as."""

    def text(self) -> str:
        return "\n".join(hit.text() for hit in self.memories) or "No memories apply."


class ContextSummary(Result):
    context: list[Hit]
    decisions: list[Hit]
    learnings: list[Hit]
    patterns: list[Hit]
    errors: list[Hit]

    def text(self) -> str:
        groups = {name: hits for name, hits in self if name != "notices" and hits}
        parts = ("\n".join([f"{name.title()}:", *map(Hit.text, groups[name])]) for name in groups)
        return "\n\n".join(parts) or "No context, decisions, learnings, patterns or errors yet."


@operation("cognition", idempotent=True)
def proactive_context(
    call: Context,
    context: Annotated[str, Field(description="The user's message")],
    max_results: Annotated[int, Field(ge=1, le=100)] = 5,
    semantic_threshold: Annotated[Share, Field(description="Higher surfaces fewer")] = 0.65,
    entity_match_weight: Share = 0.4,
    recency_weight: Share = 0.2,
    memory_types: list[MemoryType] | None = None,
    auto_ingest: Annotated[bool, Field(description="Keep the message as an episode")] = True,
) -> Proactive:
    """Surface the memories that bear on a user's message. Call it first, with each message."""

    if not context.strip():
        raise InvalidInput("context: is empty. Give the user's message.")
    types = tuple(f"type:{name}" for name in memory_types or ())
    spaces = call.spaces(episodes="type:Conversation" in types)
    filter = replace(LIVE, any_of=(types,) if types else ())
    matches = search.recall(call, context, spaces, filter, 2 * max_results)
    sure = sure_enough(call, matches, semantic_threshold)
    weights = (entity_match_weight, recency_weight)
    ranked = sorted(weigh(call, context, sure, *weights), key=lambda one: -one.score)
    shown = resolve_and_annotate(call, [one.found for one in ranked], max_results)
    memories = [
        Relevant(
            **dict(hit := Hit.found(call, one.found, context)),
            relevance_score=round(one.score, 4),
            relevance_reason="combined" if one.entities else "semantic_similarity",
            matched_entities=one.entities,
            semantic_similarity=hit.similarity,
        )
        for one in weigh(call, context, shown, *weights)  # again: some may have been replaced
    ]
    note_use(call, [found.stored for found in shown], link=True)
    return Proactive(memories=memories, ingested=_ingest(call, context) if auto_ingest else None)


@operation("cognition", read_only=True)
def recall_by_tags(context: Context, tags: list[str], limit: Limit = 20) -> Recalled:
    """List the memories that have any of these tags, newest first."""
    return _newest(context, _tagged(tags), limit)


@operation("cognition", read_only=True)
def recall_by_date(
    context: Context,
    start: Annotated[str | datetime, Field(description="ISO 8601")],
    end: Annotated[str | datetime, Field(description="ISO 8601, inclusive")],
    limit: Limit = 20,
) -> Recalled:
    """List the memories that were created in a range of dates, newest first."""
    since, until = _bounds(context, start, end)
    filter = replace(LIVE, since=since, until=until, superseded=False)
    return _hits(context, context.spaces(), filter, limit)


@operation("cognition", destructive=True, idempotent=True)
def forget_by_tags(
    context: Context, tags: list[str], scope: Annotated[Reach, Unlisted] = "all"
) -> Forgotten:
    """Erase for good every memory that has any of these tags, archived or superseded ones too."""
    filter = Filter(any_of=_tagged(tags).filter(context, any_tag=True).any_of)
    indexes = (context.engine.indexes[space] for space in context.spaces(scope))
    ids = [id for index in indexes for id, _ in index.select(filter)]
    return Forgotten.of(context, erase.forget(context, ids))


@operation("cognition", read_only=True)
def context_summary(
    context: Context,
    include_decisions: bool = True,
    include_learnings: Annotated[bool, Field(description="With patterns and errors")] = True,
    include_context: bool = True,
    max_items: Annotated[int, Field(ge=1, le=100, description="In each group")] = 5,
) -> ContextSummary:
    """Show the most recent context, decisions, learnings, patterns and errors, grouped."""

    def recent(wanted: bool, *types: MemoryType) -> list[Hit]:
        facets = tuple(f"type:{name}" for name in types)
        filter = replace(LIVE, any_of=(facets,), superseded=False)
        return _hits(context, context.spaces(), filter, max_items).memories if wanted else []

    return ContextSummary(
        context=recent(include_context, "Context"),
        decisions=recent(include_decisions, "Decision"),
        learnings=recent(include_learnings, "Learning", "Discovery"),
        patterns=recent(include_learnings, "Pattern"),
        errors=recent(include_learnings, "Error"),
    )


def _ingest(context: Context, message: str) -> str | None:
    from byheart.hooks.capture import capture_turn

    session = context.caller.conversation or f"messages-{context.now.date()}"
    captured = capture_turn(context, message, "user", session)
    for note in captured.notes:
        context.notice(f"Saved a rule from the message as {note.id}. `forget` undoes that.")
    return next((episode.id for episode in captured.episodes), None)


def _tagged(tags: list[str]) -> Selection:
    if not (selection := Selection.model_validate({"tags": tags})).narrows:
        raise InvalidInput("tags: is empty. Give at least one tag.")
    return selection


def _newest(context: Context, selection: Selection, limit: int) -> Recalled:
    filter = selection.filter(context, any_tag=True)
    return _hits(context, selection.spaces(context), filter, limit)


@catching_up_once()
def _hits(context: Context, spaces: list[str], filter: Filter, limit: int) -> Recalled:
    found = annotate(context, search.newest(context, spaces, filter, limit))
    return Recalled(memories=[Hit.found(context, one) for one in found])


def _bounds(
    context: Context, start: str | datetime, end: str | datetime
) -> tuple[datetime, datetime]:
    since, until = period_of(context, "start", start)[0], period_of(context, "end", end)[1]
    if since >= until:
        raise InvalidInput("start and end leave no time between them. Swap them.")
    return since, until


LISTED = 50
REPAIR_SECONDS = 45


class MemoryStats(ResultFigures):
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


class Verified(ResultFigures):
    total_storage: int
    total_indexed: int
    orphaned_count: int
    orphaned_ids: list[str]
    """The first 50."""
    is_healthy: bool


class Repaired(ResultFigures):
    success: bool
    total_storage: int
    total_indexed: int
    repaired: int
    failed: int
    is_healthy: bool


class PeriodView(ResultPart):
    start: datetime
    end: datetime


class MemoryChange(ResultPart):
    memory_id: str
    strength: float

    @classmethod
    def first(cls, strengths: Mapping[str, float]) -> list[Self]:
        listed = islice(strengths.items(), LISTED)
        return [cls(memory_id=id, strength=round(held, 3)) for id, held in listed]


class LinkChange(ResultPart):
    from_memory_id: str
    to_memory_id: str
    strength: float

    @classmethod
    def first(cls, strengths: Mapping[tuple[str, str], float]) -> list[Self]:
        return [
            cls(from_memory_id=one, to_memory_id=other, strength=round(held, 3))
            for (one, other), held in islice(strengths.items(), LISTED)
        ]


class ConsolidationReport(Result):
    period: PeriodView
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
    from byheart.stats.counts import population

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
        archived_count=search.count_of(context, spaces, Filter(all_of=("archived",))),
        vector_index_count=search.count_of(context, spaces, Filter()) - unembedded,
        total_retrievals=int(memories.uses.sum()),
        average_importance=round(float(memories.importance.sum()) / (total or 1), 3),
        notices=context.told(problems),
    )


@operation("cognition", read_only=True, slow=True)
def consolidation_report(
    context: Context,
    since: Annotated[str | datetime | None, Field(description="Default: 24 hours before")] = None,
    until: Annotated[str | datetime | None, Field(description="Default: now")] = None,
) -> ConsolidationReport:
    """Show which memories and links grew stronger or weaker in a period."""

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
    return ConsolidationReport.model_validate(
        {name: MemoryChange.first(changes) for name, changes in memories.items()}
        | {name: LinkChange.first(changes) for name, changes in links.items()}
        | {
            "period": PeriodView(start=start.astimezone(context.caller.zone), end=end),
            "totals": {name: len(changes) for name, changes in (memories | links).items()},
        }
    )


@operation("cognition", read_only=True, slow=True)
def verify_index(context: Context) -> Verified:
    """Find memories that are stored but that search, or search by meaning, cannot find."""

    census = take_census(context, context.spaces(episodes=True))
    return Verified(
        total_storage=census.stored,
        total_indexed=census.stored - len(census.orphans),
        orphaned_count=len(census.orphans),
        orphaned_ids=census.orphans[:LISTED],
        is_healthy=not (census.orphans or census.out_of_sync),
    )


@operation("cognition", idempotent=True, slow=True)
def repair_index(context: Context) -> Repaired:
    """Index and embed the memories that verify_index finds."""

    spaces = context.spaces(episodes=True)
    before = take_census(context, spaces)
    repair(context, spaces, before, until=time.monotonic() + REPAIR_SECONDS)
    after = take_census(context, spaces)
    if after.orphans:
        context.notice("The rest is embedded in the background. `byheart embed` waits for it.")
    is_healthy = not (after.orphans or after.out_of_sync)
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
    from byheart.consolidation.relevance import relevance
    from byheart.consolidation.summaries import Vocabulary, reasons
    from byheart.domain.importance import entities

    engine, memory, now = context.engine, context.require(id).memory, context.now
    usage, links = usage_of(context, [id])[id], links_of(context, [id])[id]
    strengths, related = links.strengths(now), []
    for found in resolve_and_annotate(context, context.load(strengths).values()):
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
