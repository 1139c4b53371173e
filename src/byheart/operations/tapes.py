"""Operations that read memories as tapes. Their names are in camel case, as Tapedeck has them."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field

from byheart.errors import InvalidInput
from byheart.lifecycle.usage import note_use
from byheart.memory import forgetting
from byheart.memory.context import Context
from byheart.memory.recalling import Found, by_date
from byheart.memory.stored import Stored
from byheart.memory.vetting import vetted
from byheart.operations.parts import Part
from byheart.operations.registry import Result, operation
from byheart.operations.schemas import Unlisted
from byheart.operations.sessions import Limit, Offset
from byheart.search.index import catching_up_once
from byheart.sessions import finding, retrieving, tapes
from byheart.sessions.chunks import summary_of

FOUND = 10
MESSAGES = 20
PAGE_CHARACTERS = 60_000
"""A page ends early at this much text, though never within a tape."""

_SESSION_ID = {"session_id": "sessionId"}


class Tape(Part):
    id: str
    text: str
    tags: tuple[str, ...]
    project: str
    sessionId: str | None
    createdAt: datetime
    updatedAt: datetime
    marks: list[str]


class Tapes(Result):
    tapes: list[Tape]
    count: int

    @classmethod
    def of(cls, context: Context, found: list[Found], **more: int | None) -> Self:
        zone, projects = context.caller.zone, context.engine.projects
        spaces = {one.stored.space for one in found}
        names = {space: project.name for space in spaces if (project := projects.get(space))}
        views = [
            Tape(
                id=one.stored.id,
                text=one.stored.memory.text,
                tags=one.stored.memory.tags,
                project=names[one.stored.space],
                sessionId=one.stored.memory.session,
                createdAt=one.stored.memory.created_at.astimezone(zone),
                updatedAt=one.stored.memory.updated_at.astimezone(zone),
                marks=one.marks,
            )
            for one in found
        ]
        return cls.model_validate({"tapes": views, "count": len(views), **more})


class TapePage(Tapes):
    total: int
    nextOffset: int | None
    """Where the next page starts. None on the last."""

    @classmethod
    def at(cls, context: Context, page: list[Stored], offset: int, total: int) -> Self:
        end = offset + len(page)
        found = [Found(stored) for stored in page]
        return cls.of(context, found, total=total, nextOffset=end if end < total else None)


class TapeSummary(Result):
    sessionId: str
    tapeCount: int
    messages: list[str]
    """One sentence of each of the last tapes, oldest first."""
    tags: list[str]
    createdAt: datetime | None
    updatedAt: datetime | None


class DeletedTape(Result):
    id: str
    deleted: bool
    copies: list[str]
    """Places beyond reach that may still hold the text."""


@operation("tapes", read_only=True, slow=True, aliases={"query": "searchQuery"})
def search_context(
    context: Context,
    searchQuery: str,
    tags: list[str] | None = None,
    order: Annotated[Literal["relevance", "recent"], Unlisted] = "relevance",
) -> Tapes:
    """Search a project's tapes by meaning and keyword: up to 10, the best first."""
    if not (context.caller.project or context.workspace):
        raise InvalidInput("project: none is open. Pass the one to search, a name or a folder.")
    wanted = finding.live(tuple(f"tag:{tag.strip()}" for tag in tags or ()))
    found = vetted(context, retrieving.search(context, "searchQuery", searchQuery, wanted, FOUND))
    note_use(context, [one.stored for one in found], link=True)
    if order == "recent":
        found.sort(key=lambda one: one.stored.memory.updated_at, reverse=True)
    return Tapes.of(context, found)


@operation("tapes", read_only=True, aliases=_SESSION_ID)
def get_session_summary(context: Context, sessionId: str) -> TapeSummary:
    """Give a light overview of a session: how many tapes, their gist, tags and dates."""
    held = by_date(context, tapes.of_session(context, sessionId), None, 0, newest_first=False)
    memories, zone = [stored.memory for stored in held], context.caller.zone
    return TapeSummary(
        sessionId=sessionId,
        tapeCount=len(memories),
        messages=[summary_of(memory.text[:2000]) for memory in memories[-MESSAGES:]],
        tags=sorted({tag for memory in memories for tag in memory.tags}),
        createdAt=memories[0].created_at.astimezone(zone) if memories else None,
        updatedAt=max((memory.updated_at.astimezone(zone) for memory in memories), default=None),
    )


@operation("tapes", read_only=True, aliases=_SESSION_ID)
@catching_up_once()
def continue_session(
    context: Context, sessionId: str, offset: Offset = 0, limit: Limit = 100
) -> TapePage:
    """Read every tape of a session in full, oldest first. Pass `nextOffset` to read on."""
    shelves = tapes.of_session(context, sessionId)
    page, size = by_date(context, shelves, limit, offset, newest_first=False), 0
    for number, stored in enumerate(page):
        if (size := size + len(stored.memory.text)) > PAGE_CHARACTERS and number:
            del page[number:]
    return TapePage.at(context, page, offset, tapes.count(context, shelves))


@operation("tapes", destructive=True, idempotent=True, aliases={"id": "tapeId"})
def delete_tape(context: Context, tapeId: str) -> DeletedTape:
    """Erase a tape for good, from the store's files too."""
    erasure = forgetting.forget(context, [tapeId])
    if erasure.not_found:
        context.notice("There is no such tape. Find its id with search_context.")
    return DeletedTape(id=tapeId, deleted=not erasure.not_found, copies=erasure.copies)


@operation("tapes", read_only=True)
@catching_up_once()
def unwind(
    context: Context, count: Annotated[int, Field(ge=1, le=1000)] = 10, offset: Offset = 0
) -> TapePage:
    """Read the newest tapes in full, for export. `byheart unwind DIR` writes them as Markdown."""
    shelves = tapes.recent(context)
    page = by_date(context, shelves, count, offset, newest_first=True)
    return TapePage.at(context, page, offset, tapes.count(context, shelves))
