"""The search of a session for a task, in pages that fit a budget of tokens."""

import time
from typing import Annotated

from pydantic import Field

from byheart.errors import InvalidInput
from byheart.lifecycle.usage import note_use
from byheart.memory.context import Context
from byheart.operations.chunks import milliseconds_since
from byheart.operations.parts import Part
from byheart.operations.registry import Result, operation
from byheart.operations.session_views import Chunk
from byheart.sessions import finding, keeping, retrieving

CHARACTERS_A_TOKEN = 4
_FRAME_CHARACTERS = 900
"""Room for all but the chunks: the other fields, and notices."""
_RELATIONSHIP_CHARACTERS = 90


class Relationship(Part):
    source: str
    target: str
    strength: float
    hops: int


class Paging(Part):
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
    task_type: retrieving.TaskType,
    auto_expand: Annotated[bool, Field(description="Add linked chunks")] = False,
    max_chunks: Annotated[int, Field(ge=1, le=50)] = 10,
    context_depth: Annotated[int, Field(ge=1, le=5, description="Links to follow")] = 2,
    max_response_tokens: Annotated[int, Field(ge=1000, le=24_000)] = 20_000,
    page: Annotated[int, Field(ge=1)] = 1,
    enable_pagination: bool = True,
) -> TaskContext:
    """Search a session for what a task needs, favouring what suits its type, within a budget."""
    started = time.perf_counter()
    opened = keeping.touched(finding.require(context, session_id))
    context, count = opened.context, retrieving.allowed_count(context, max_chunks)
    page, hops = page if enable_pagination else 1, context_depth if auto_expand else 0
    plan = retrieving.plan_for(opened, current_task, task_type, count, hops, fresh=page == 1)
    found = retrieving.readable(context, plan)
    room = max_response_tokens * CHARACTERS_A_TOKEN - _FRAME_CHARACTERS
    pages = _pages(Chunk.each(context, list(found.values())), room)
    if page > len(pages):
        raise InvalidInput(f"page: there are only {len(pages)}. Ask for an earlier one.")
    shown, links = pages[page - 1], {one.id: one for one in plan.related}
    note_use(context, [found[chunk.id].stored for chunk in shown])
    left_out = len(pages) > 1 and not enable_pagination
    total_pages = len(pages) if enable_pagination else 1
    result = TaskContext(
        primary_chunks=[chunk for chunk in shown if chunk.id not in links],
        related_chunks=[chunk for chunk in shown if chunk.id in links],
        relationships=[
            Relationship(source=it.via, target=it.id, strength=round(it.weight, 3), hops=it.hops)
            for chunk in shown
            if (it := links.get(chunk.id))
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
    """Only a chunk that is too long for a page of its own is cut."""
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
