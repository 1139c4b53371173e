"""AIMem's tools that store in a session, search it and clean it up."""

import math
import re
import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Annotated, Literal, get_args

from pydantic import Field

from byheart.compat.aimem.views import (
    Chunk,
    WeighedChunk,
    average_relevance,
    held_in,
    importance_of,
)
from byheart.consolidation.relevance import is_protected
from byheart.domain.importance import IMPORTANCE, Importance
from byheart.domain.records import Memory, derived_id
from byheart.errors import InvalidInput, ModelUnavailable
from byheart.memory import read, write
from byheart.memory.associations import LinkedHit, follow_links
from byheart.memory.context import Context
from byheart.memory.drafts import Draft, draft
from byheart.memory.edit import archive
from byheart.memory.read import ReadRequest
from byheart.memory.search import SearchHit, Sources
from byheart.memory.stored import StoredMemory
from byheart.memory.usage import count_recall, count_use
from byheart.operations.registry import Result, operation
from byheart.operations.views import ResultPart
from byheart.search import Match
from byheart.sessions import lifecycle, lookup
from byheart.sessions.lookup import SessionHandle
from byheart.team.access import open_sources

Strategy = Literal["ttl", "lru", "relevance"]
Phase = Literal["analysis", "development", "testing", "deployment"]
MemoryStrategy = Literal["aggressive", "balanced", "conservative"]

_PERCENT_BY_PHASE: dict[MemoryStrategy, tuple[int, ...]] = {
    "aggressive": (30, 20, 40, 10),
    "balanced": (20, 10, 25, 5),
    "conservative": (10, 5, 15, 0),
}


@dataclass(frozen=True, slots=True)
class Cleanup:
    """The chunks that a cleanup archived, and those that it left."""

    archived: list[WeighedChunk]
    remaining: list[WeighedChunk]

    @property
    def freed(self) -> int:
        return sum(chunk.size for chunk in self.archived)


def clean_up(opened: SessionHandle, strategy: Strategy) -> Cleanup:
    context, held = opened.context, held_in(opened)
    if strategy == "ttl":
        written_by = context.now - context.engine.settings.ttl_default
        due = [chunk for chunk in held if chunk.stored.memory.updated_at <= written_by]
    elif strategy == "lru":
        due = sorted(held, key=lambda chunk: chunk.used_at)
    else:
        due = _least_valuable_first(held)
    return _archive(opened, held, due, 50, f"cleanup by {strategy}")


def manage(
    opened: SessionHandle, phase: Phase, strategy: MemoryStrategy, *, spare_important: bool
) -> Cleanup:
    held = held_in(opened)
    due = _least_valuable_first(held)
    if spare_important:
        due = [chunk for chunk in due if importance_of(chunk.stored) != "high"]
    if strategy == "conservative":
        yesterday = opened.context.now - timedelta(days=1)
        due = [chunk for chunk in due if importance_of(chunk.stored) == "low"]
        due = [chunk for chunk in due if chunk.stored.memory.created_at < yesterday]
    return _archive(opened, held, due, percent_for(phase, strategy), f"{strategy} cleanup")


def percent_for(phase: Phase, strategy: MemoryStrategy) -> int:
    return _PERCENT_BY_PHASE[strategy][get_args(Phase).index(phase)]


def _least_valuable_first(held: list[WeighedChunk]) -> list[WeighedChunk]:
    return sorted(held, key=lambda chunk: (chunk.relevance, chunk.used_at))


def _archive(
    opened: SessionHandle,
    held: list[WeighedChunk],
    due: list[WeighedChunk],
    percent: int,
    reason: str,
) -> Cleanup:
    """Archive the first unprotected tapes of `due`, up to `percent` of what the session holds."""
    tapes = [chunk.stored for chunk in due if chunk.stored.memory.form == "tape"]
    ids = [tape.id for tape in tapes if not is_protected(tape.memory)][: len(held) * percent // 100]
    done = archive(opened.context, ids, reason, only_if=lambda tape: not is_protected(tape.memory))
    gone = {stored.id for stored in done}
    return Cleanup(
        [chunk for chunk in held if chunk.stored.id in gone],
        [chunk for chunk in held if chunk.stored.id not in gone],
    )


TaskType = Literal["analysis", "development", "debugging", "refactoring", "testing", "deployment"]

BIAS = 2
PLANS_KEPT = 64
AWAITED_MEMORIES = 100
AWAITED_SECONDS = 3

_FAVOURED: dict[TaskType, tuple[str, tuple[str, ...]]] = {
    "analysis": ("architect|design|overview|structure|requirement|decid|decision", ("Decision",)),
    "development": (r"implement|feature|endpoint|function|convention|api\b", ("Pattern",)),
    "debugging": (r"\w*error|\w*exception|bug|fix|fail|crash|traceback|debug", ("Error",)),
    "refactoring": ("refactor|duplicat|renam|extract|coupl|clean|simplif|debt", ("Pattern",)),
    "testing": (r"\w*test|coverage|assert|mock|fixture|flak", ()),
    "deployment": (r"deploy|releas|docker|kubernetes|production|staging|roll(?:out|back)", ()),
}


@dataclass(frozen=True, slots=True)
class RetrievalPlan:
    """The hits of one retrieval over all its pages. It holds no text."""

    primary: list[Match]
    related: list[LinkedHit]
    favoured: int


def project_sources(context: Context) -> Sources:
    return open_sources(context, "project", team="all")


def search(sources: Sources, field: str, request: ReadRequest) -> list[SearchHit]:
    """Search, after a short wait for recent chunks to be embedded. `field` names the query."""
    if not request.query.strip():
        raise InvalidInput(f"`{field}` is empty. Say what to look for.")
    engine, spaces = sources.context.engine, sources.spaces
    waiting = sum(engine.indexes[space].unembedded_count() for space in spaces)
    if 0 < waiting <= AWAITED_MEMORIES and engine.model.on_disk:
        with suppress(ModelUnavailable):  # the search meets the same failure, and explains it
            engine.model.load()
        engine.embed_queue.wake(spaces)
        engine.embed_queue.wait(AWAITED_SECONDS)
    with engine.gate.foreground():
        return read.search(sources, request)


def allowed_count(context: Context, wanted: int) -> int:
    if wanted > (most := context.engine.settings.max_chunks_per_query):
        context.notice(f"`max_chunks_per_query` limits the answer to {most}.")
    return min(wanted, most)


def plan_for(
    opened: SessionHandle,
    sources: Sources,
    task: str,
    type: TaskType,
    count: int,
    hops: int,
    *,
    fresh: bool,
) -> RetrievalPlan:
    """Later pages follow the plan of the first, so that a write in between shifts nothing."""
    context = opened.context
    plans: OrderedDict[str, RetrievalPlan] = context.services.retrieval_plans
    key = derived_id("plan", context.caller.owner, opened.key, type, f"{count} {hops}", task)
    plan = None if fresh else plans.get(key)
    if plan is None:
        plan = plans[key] = _plan(opened, sources, task, type, count, hops)
        if len(plans) > PLANS_KEPT:
            plans.popitem(last=False)
    return plan


def load_plan(sources: Sources, plan: RetrievalPlan) -> dict[str, SearchHit]:
    """The plan's memories that still exist, with their marks."""
    matches = {match.id: match for match in plan.primary}
    stored = sources.load([*matches, *(link.id for link in plan.related)])
    found = [SearchHit(chunk, matches.get(id)) for id, chunk in stored.items()]
    return {hit.stored.id: hit for hit in read.resolve(sources, found)}


def _plan(
    opened: SessionHandle, sources: Sources, task: str, type: TaskType, count: int, hops: int
) -> RetrievalPlan:
    context, visible = opened.context, opened.visible()
    weights: list[tuple[float, bool, Match]] = []
    confidence = 1.0
    request = ReadRequest(task, visible, 3 * count, count_use=False)  # only a page is used
    for hit in search(sources, "current_task", request):
        if hit.match:
            # By the odds of the scores: confidence falls with rank, even between equal hits.
            best = weights[0][2] if weights else hit.match
            odds = math.exp(min(hit.match.score - best.score, 0))
            confidence = min(confidence, best.confidence * odds)  # keeps the search's own order
            suits = _suits_task(hit.stored.memory, hit.match, type)
            weights.append((confidence * (BIAS if suits else 1), suits, hit.match))
    chosen = sorted(weights, key=lambda entry: -entry[0])[:count]
    primary = [replace(match, confidence=min(weight, 1)) for weight, _, match in chosen]
    seeds = {match.id: match.confidence for match in primary}
    related = follow_links(context, seeds, [opened.project.id], visible, hops)
    most = context.engine.settings.max_chunks_per_query
    return RetrievalPlan(primary, related[:most], sum(suits for _, suits, _ in chosen))


def _suits_task(memory: Memory, match: Match, type: TaskType) -> bool:
    words, types = _FAVOURED[type]
    text = " ".join([*memory.tags, memory.text[slice(*match.span)]])
    return memory.type in types or re.search(rf"\b(?:{words})", text, re.I) is not None


_RESTORABLE = "The chunks are in the archive, and `byheart restore` brings them back."


class StoredContext(Result):
    id: str
    stored: bool = True
    session_id: str


class StoredInFull(StoredContext):
    size: int
    importance: Importance


class Retrieved(Result):
    chunks: list[Chunk]
    total_score: float
    query_time_ms: float


class CleanedUp(Result):
    success: bool = True
    strategy: Strategy
    chunks_removed: int
    bytes_freed: int
    remaining_chunks: int
    archived_ids: list[str]


class Managed(Result):
    chunks_cleaned: int
    memory_freed: int
    chunks_remaining: int
    average_relevance: float
    description: str
    archived_ids: list[str]


def _store(opened: SessionHandle, tape: Draft, *, silent: bool) -> StoredMemory:
    """Store a new tape, even if it repeats one. A silent one is embedded in the background."""
    context = opened.context
    tape = Draft(tape.space, tape.memory.model_copy(update={"session": opened.session.id}))
    held = context.engine.indexes[tape.space].characters(opened.own())
    if held + len(tape.memory.content) > (most := context.engine.settings.max_session_size):
        raise InvalidInput(
            f"`content` would take the session past `max_session_size` ({most:,}). "
            "Make room with `cleanup_session`, or start another session."
        )
    if silent:
        return write.remember_silently(context, [tape])[0].stored
    return write.remember(context, tape).stored


@operation("sessions", also="tapes", aliases={"text": "content", "sessionId": "session_id"})
def store_context(
    context: Context,
    content: Annotated[str, Field(description="Also called `text`")],
    session_id: Annotated[
        str | None, Field(description="Also called `sessionId`. Default: the main session")
    ] = None,
    importance: Importance = "medium",
    tags: list[str] | None = None,
    silent: bool = True,
) -> StoredContext:
    """Store text in a session, whole. An unknown session id starts that session."""
    context = lifecycle.home_of(context, session_id)
    tape = draft(context, content, form="tape", tags=tags, importance=IMPORTANCE[importance])
    opened = lifecycle.named_or_main(context, session_id)
    stored = _store(opened, tape, silent=silent)
    if silent:
        return StoredContext(id=stored.id, session_id=opened.session.id)
    size = len(stored.memory.content.encode())
    return StoredInFull(
        id=stored.id, session_id=opened.session.id, size=size, importance=importance
    )


@operation("sessions", read_only=True, slow=True)
def retrieve_context(
    context: Context,
    session_id: str,
    query: str,
    max_chunks: Annotated[int, Field(ge=1, le=20)] = 5,
) -> Retrieved:
    """Search a session, its parents and the project's notes, by meaning and keyword."""
    started = time.perf_counter()
    opened = lifecycle.touch_session(lookup.require(context, session_id))
    context, count = opened.context, allowed_count(context, max_chunks)
    sources = open_sources(context, "project", team="all", episodes=opened.is_conversation)
    found = search(sources, "query", ReadRequest(query, opened.visible(), count, count_use=False))
    views = Chunk.each(context, found)
    count_recall(context, found)  # afterwards, or each chunk's relevance would include this use
    total = round(sum(chunk.score or 0 for chunk in views), 3)
    return Retrieved(chunks=views, total_score=total, query_time_ms=milliseconds_since(started))


@operation("sessions")
def cleanup_session(context: Context, session_id: str, strategy: Strategy) -> CleanedUp:
    """Archive a session's expired, least recently used or least relevant chunks: at most half."""
    cleanup = clean_up(lookup.require(context, session_id), strategy)
    return CleanedUp(
        strategy=strategy,
        chunks_removed=len(cleanup.archived),
        bytes_freed=cleanup.freed,
        remaining_chunks=len(cleanup.remaining),
        archived_ids=_report_archived(context, cleanup),
    )


@operation("sessions")
def smart_memory_manager(
    context: Context,
    session_id: str,
    session_phase: Phase,
    memory_strategy: MemoryStrategy,
    preserve_important: bool = True,
) -> Managed:
    """Archive a session's least valuable chunks, up to a share that suits the phase of work."""
    opened = lookup.require(context, session_id)
    cleanup = manage(opened, session_phase, memory_strategy, spare_important=preserve_important)
    percent, count = percent_for(session_phase, memory_strategy), len(cleanup.archived)
    return Managed(
        chunks_cleaned=count,
        memory_freed=cleanup.freed,
        chunks_remaining=len(cleanup.remaining),
        average_relevance=average_relevance(cleanup.remaining),
        description=f"Archived {count} of {count + len(cleanup.remaining)} chunks. "
        f"The {memory_strategy} strategy takes at most {percent}% during {session_phase}.",
        archived_ids=_report_archived(context, cleanup),
    )


def milliseconds_since(started: float) -> float:
    return round(1000 * (time.perf_counter() - started), 2)


def _report_archived(context: Context, cleanup: Cleanup) -> list[str]:
    if cleanup.archived:
        context.notice(_RESTORABLE)
    return [chunk.stored.id for chunk in cleanup.archived]


CHARACTERS_A_TOKEN = 4
_FRAME_CHARACTERS = 900
"""Room for all but the chunks: the other fields, and notices."""
_RELATIONSHIP_CHARACTERS = 90


class Relationship(ResultPart):
    source: str
    target: str
    strength: float
    hops: int


class Paging(ResultPart):
    current_page: int
    total_pages: int
    total_items: int
    has_more: bool


class TaskContext(Result):
    primary_chunks: list[Chunk]
    related_chunks: list[Chunk]
    relationships: list[Relationship]
    retrieval_reason: str
    total_relevance: float
    processing_time_ms: float
    paging: Paging
    estimated_tokens: int = 0
    truncated_content: bool


@operation("sessions", read_only=True, slow=True)
def context_aware_retrieve(
    context: Context,
    session_id: str,
    current_task: str,
    task_type: TaskType,
    auto_expand: Annotated[bool, Field(description="Add linked chunks")] = False,
    max_chunks: Annotated[int, Field(ge=1, le=50)] = 10,
    context_depth: Annotated[int, Field(ge=1, le=5, description="Links to follow")] = 2,
    max_response_tokens: Annotated[int, Field(ge=1000, le=24_000)] = 20_000,
    page: Annotated[int, Field(ge=1)] = 1,
    enable_pagination: bool = True,
) -> TaskContext:
    """Search a session for what a task needs, favouring what suits its type, within a budget."""
    started = time.perf_counter()
    opened = lifecycle.touch_session(lookup.require(context, session_id))
    context, count = opened.context, allowed_count(context, max_chunks)
    page, hops = page if enable_pagination else 1, context_depth if auto_expand else 0
    sources = project_sources(context)
    plan = plan_for(opened, sources, current_task, task_type, count, hops, fresh=page == 1)
    found = load_plan(sources, plan)
    room = max_response_tokens * CHARACTERS_A_TOKEN - _FRAME_CHARACTERS
    pages = _pages(Chunk.each(context, list(found.values())), room)
    if page > len(pages):
        raise InvalidInput(f"There are only {len(pages)} pages. Give an earlier `page`.")
    shown, links = pages[page - 1], {link.id: link for link in plan.related}
    count_use(context, [found[chunk.id].stored for chunk in shown])
    left_out = len(pages) > 1 and not enable_pagination
    total_pages = len(pages) if enable_pagination else 1
    result = TaskContext(
        primary_chunks=[chunk for chunk in shown if chunk.id not in links],
        related_chunks=[chunk for chunk in shown if chunk.id in links],
        relationships=[
            Relationship(
                source=link.via, target=link.id, strength=round(link.weight, 3), hops=link.hops
            )
            for chunk in shown
            if (link := links.get(chunk.id))
        ],
        retrieval_reason=f"{len(plan.primary)} match the task, of which {plan.favoured} were "
        f"favoured for {task_type}. Links led to {len(links)} more.",
        total_relevance=round(sum(chunk.relevance for chunk in shown), 3),
        processing_time_ms=milliseconds_since(started),
        paging=Paging(
            current_page=page,
            total_pages=total_pages,
            total_items=len(found),
            has_more=page < total_pages,
        ),
        truncated_content=left_out or any(chunk.truncated for chunk in shown),
    )
    result.estimated_tokens = len(result.model_dump_json()) // CHARACTERS_A_TOKEN + 1
    return result


def _pages(chunks: list[Chunk], room: int) -> list[list[Chunk]]:
    """Split the chunks into pages. Only one that is too long for a page of its own is cut."""
    pages: list[list[Chunk]] = [[]]
    left = room
    for chunk in chunks:
        while (size := _size(chunk)) > room and chunk.content:
            kept = chunk.content[: len(chunk.content) * room // size * 9 // 10]
            chunk = chunk.model_copy(update={"content": kept, "truncated": True})
        if size > left and pages[-1]:
            pages.append([])
            left = room
        pages[-1].append(chunk)
        left -= size
    return pages


def _size(chunk: Chunk) -> int:
    """Relevance moves with each use, and must not move a chunk to another page."""
    return len(chunk.model_dump_json(exclude={"relevance"})) + 20 + _RELATIONSHIP_CHARACTERS
