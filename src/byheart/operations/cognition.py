"""Operations that surface memories: for a message, by tag, by date and by type."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated

from pydantic import Field

from byheart.errors import InvalidInput
from byheart.lifecycle.survey import LIVE
from byheart.lifecycle.usage import note_use
from byheart.memory import forgetting, recalling
from byheart.memory.context import Context, Reach
from byheart.memory.vetting import marked, vetted
from byheart.operations.forgetting import Forgotten
from byheart.operations.recalling import Recalled
from byheart.operations.registry import Result, operation
from byheart.operations.schemas import Unlisted
from byheart.operations.selection import Selection, period_of
from byheart.operations.views import Hit
from byheart.records import MemoryType
from byheart.search import Filter
from byheart.search.index import catching_up_once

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
    from byheart.lifecycle.proactive import sure_enough, weigh

    if not context.strip():
        raise InvalidInput("context: is empty. Give the user's message.")
    types = tuple(f"type:{name}" for name in memory_types or ())
    spaces = call.spaces(episodes="type:Conversation" in types)
    filter = replace(LIVE, any_of=(types,) if types else ())
    matches = recalling.recall(call, context, spaces, filter, 2 * max_results)
    sure = sure_enough(call, matches, semantic_threshold)
    weights = (entity_match_weight, recency_weight)
    ranked = sorted(weigh(call, context, sure, *weights), key=lambda one: -one.score)
    shown = vetted(call, [one.found for one in ranked], max_results)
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
    return Forgotten.of(context, forgetting.forget(context, ids))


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
    from byheart.delivery.capture import capture_turn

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
    found = marked(context, recalling.newest(context, spaces, filter, limit))
    return Recalled(memories=[Hit.found(context, one) for one in found])


def _bounds(
    context: Context, start: str | datetime, end: str | datetime
) -> tuple[datetime, datetime]:
    since, until = period_of(context, "start", start)[0], period_of(context, "end", end)[1]
    if since >= until:
        raise InvalidInput("start and end leave no time between them. Swap them.")
    return since, until
