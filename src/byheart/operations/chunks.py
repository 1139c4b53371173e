"""Operations that store in a session, search it and tidy it."""

import time
from typing import Annotated

from pydantic import Field

from byheart.lifecycle.usage import note_use
from byheart.memory.context import Context
from byheart.memory.drafts import draft
from byheart.memory.vetting import vetted
from byheart.operations.registry import Result, operation
from byheart.operations.session_views import Chunk
from byheart.sessions import chunks, finding, keeping, retrieving, tidying
from byheart.sessions.chunks import IMPORTANCE, Importance

_RESTORABLE = "The chunks are in the archive, and `byheart restore` brings them back."


class StoredContext(Result):
    id: str
    stored: bool = True
    session_id: str


class StoredAloud(StoredContext):
    size: int
    importance: Importance


class Retrieved(Result):
    chunks: list[Chunk]
    total_score: float
    query_time_ms: float


class CleanedUp(Result):
    success: bool = True
    strategy: tidying.Strategy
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
    context = keeping.home_of(context, session_id)
    tape = draft(context, content, form="tape", tags=tags, importance=IMPORTANCE[importance])
    opened = keeping.named_or_main(context, session_id)
    stored = chunks.store(opened, tape, silent=silent)
    if silent:
        return StoredContext(id=stored.id, session_id=opened.session.id)
    size = len(stored.memory.content.encode())
    return StoredAloud(id=stored.id, session_id=opened.session.id, size=size, importance=importance)


@operation("sessions", read_only=True, slow=True)
def retrieve_context(
    context: Context,
    session_id: str,
    query: str,
    max_chunks: Annotated[int, Field(ge=1, le=20)] = 5,
) -> Retrieved:
    """Search a session, its parents and the project's notes, by meaning and keyword."""
    started = time.perf_counter()
    opened = keeping.touched(finding.require(context, session_id))
    context, count = opened.context, retrieving.allowed_count(context, max_chunks)
    found = vetted(context, retrieving.search(context, "query", query, opened.visible(), count))
    views = Chunk.each(context, found)
    note_use(context, [one.stored for one in found], link=True)
    total = round(sum(chunk.score or 0 for chunk in views), 3)
    return Retrieved(chunks=views, total_score=total, query_time_ms=milliseconds_since(started))


@operation("sessions")
def cleanup_session(context: Context, session_id: str, strategy: tidying.Strategy) -> CleanedUp:
    """Archive a session's expired, least recently used or least relevant chunks: at most half."""
    tidied = tidying.clean_up(finding.require(context, session_id), strategy)
    return CleanedUp(
        strategy=strategy,
        chunks_removed=len(tidied.archived),
        bytes_freed=tidied.freed,
        remaining_chunks=len(tidied.remaining),
        archived_ids=_archived(context, tidied),
    )


@operation("sessions")
def smart_memory_manager(
    context: Context,
    session_id: str,
    session_phase: tidying.Phase,
    memory_strategy: tidying.Manner,
    preserve_important: bool = True,
) -> Managed:
    """Archive a session's least valuable chunks, up to a share that suits the phase of work."""
    opened = finding.require(context, session_id)
    tidied = tidying.manage(
        opened, session_phase, memory_strategy, spare_important=preserve_important
    )
    percent, count = tidying.percent_for(session_phase, memory_strategy), len(tidied.archived)
    return Managed(
        chunks_cleaned=count,
        memory_freed=tidied.freed,
        chunks_remaining=len(tidied.remaining),
        average_relevance=chunks.average_relevance(tidied.remaining),
        description=f"Archived {count} of {count + len(tidied.remaining)} chunks. "
        f"The {memory_strategy} strategy takes at most {percent}% during {session_phase}.",
        archived_ids=_archived(context, tidied),
    )


def milliseconds_since(started: float) -> float:
    return round(1000 * (time.perf_counter() - started), 2)


def _archived(context: Context, tidied: tidying.Tidied) -> list[str]:
    if tidied.archived:
        context.notice(_RESTORABLE)
    return [one.stored.id for one in tidied.archived]
