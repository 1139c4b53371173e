"""Tapedeck's tools, which read memories as tapes. Their fields are in camel case, as there."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field

from byheart.compat.aimem import chunks
from byheart.compat.aimem.sessions import Limit, Offset
from byheart.compat.aimem.views import key_sentence
from byheart.domain import facets
from byheart.errors import InvalidInput
from byheart.memory import erase
from byheart.memory.context import Context
from byheart.memory.read import ReadRequest
from byheart.memory.search import SearchHit, by_date
from byheart.memory.stored import StoredMemory, is_team_space
from byheart.operations.arguments import Unlisted
from byheart.operations.registry import Result, operation
from byheart.operations.views import ResultPart
from byheart.search import CURRENT, Filter
from byheart.search.index import catching_up_once
from byheart.sessions.lookup import find_all, unknown_session

Filters = Mapping[str, Filter]
"""What to read in each project."""


def of_session(context: Context, id: str) -> Filters:
    """The filters for a session, whose id may be used in several projects, or only on notes."""
    found = find_all(context, id)
    context.session_key = found[0].key if found else None
    # With no project open, `spaces` would say that none was read.
    here = context.spaces("project") if context.project or not found else []
    filters = {space: CURRENT.having(facets.session(id)) for space in here}
    filters |= {handle.project.id: handle.own() for handle in found}
    if not found and not count_tapes(context, filters):
        raise unknown_session(id)
    return filters


def recent(context: Context) -> Filters:
    """The filters for the named project, or else the current one and those with no folder."""
    others = [] if context.caller.project else context.engine.projects.all()
    folderless = (project.id for project in others if not project.checkouts)
    named = list(filter(context.access.may_see, folderless))
    here = context.spaces("project") if context.project or not named else []
    return dict.fromkeys([*filter(context.access.may_see, here), *named], CURRENT)


def count_tapes(context: Context, filters: Filters) -> int:
    return sum(context.engine.indexes[space].count(wanted) for space, wanted in filters.items())


FOUND = 10
MESSAGES = 20
PAGE_CHARACTERS = 60_000
"""A page ends early at this much text, though never within a tape."""

_SESSION_ID = {"session_id": "sessionId"}


class Tape(ResultPart):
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
    def of(cls, context: Context, found: list[SearchHit], **more: int | None) -> Self:
        zone, projects = context.caller.zone, context.engine.projects
        spaces = {hit.stored.space for hit in found}
        names = {space: project.name for space in spaces if (project := projects.get(space))}
        if context.project:  # team notes are in no project of the store
            names |= dict.fromkeys(filter(is_team_space, spaces), context.project.name)
        elif context.checkout:
            names |= dict.fromkeys(filter(is_team_space, spaces), context.checkout.root.name)
        views = [
            Tape(
                id=hit.stored.id,
                text=hit.stored.memory.text,
                tags=hit.stored.memory.tags,
                project=names[hit.stored.space],
                sessionId=hit.stored.memory.session,
                createdAt=hit.stored.memory.created_at.astimezone(zone),
                updatedAt=hit.stored.memory.updated_at.astimezone(zone),
                marks=hit.marks,
            )
            for hit in found
        ]
        return cls.model_validate({"tapes": views, "count": len(views), **more})


class TapePage(Tapes):
    total: int
    nextOffset: int | None
    """Where the next page starts. None on the last."""

    @classmethod
    def at(cls, context: Context, page: list[StoredMemory], offset: int, total: int) -> Self:
        end = offset + len(page)
        found = [SearchHit(stored) for stored in page]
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
        raise InvalidInput("No project is open. Give the one to search as `project`.")
    wanted = CURRENT.having_any(facets.tag(tag.strip()) for tag in tags or ())
    request = ReadRequest(searchQuery, wanted, FOUND)
    found = chunks.search(chunks.project_sources(context), "searchQuery", request)
    if order == "recent":
        found.sort(key=lambda hit: hit.stored.memory.updated_at, reverse=True)
    return Tapes.of(context, found)


@operation("tapes", read_only=True, aliases=_SESSION_ID)
def get_session_summary(context: Context, sessionId: str) -> TapeSummary:
    """Give a light overview of a session: how many tapes, their gist, tags and dates."""
    held = by_date(context, of_session(context, sessionId), None, 0, newest_first=False)
    memories, zone = [stored.memory for stored in held], context.caller.zone
    return TapeSummary(
        sessionId=sessionId,
        tapeCount=len(memories),
        messages=[key_sentence(memory.text[:2000]) for memory in memories[-MESSAGES:]],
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
    filters = of_session(context, sessionId)
    page, size = by_date(context, filters, limit, offset, newest_first=False), 0
    for number, stored in enumerate(page):
        if (size := size + len(stored.memory.text)) > PAGE_CHARACTERS and number:
            del page[number:]
    return TapePage.at(context, page, offset, count_tapes(context, filters))


@operation("tapes", destructive=True, idempotent=True, aliases={"id": "tapeId"})
def delete_tape(context: Context, tapeId: str) -> DeletedTape:
    """Erase a tape for good, from the store's files too."""
    erasure = erase.forget(context, [tapeId])
    if erasure.not_found:
        context.notice("There is no such tape. Find its id with `search_context`.")
    return DeletedTape(id=tapeId, deleted=not erasure.not_found, copies=erasure.copies)


@operation("tapes", read_only=True)
@catching_up_once()
def unwind(
    context: Context, count: Annotated[int, Field(ge=1, le=1000)] = 10, offset: Offset = 0
) -> TapePage:
    """Read the newest tapes in full, for export. `byheart unwind DIR` writes them as Markdown."""
    filters = recent(context)
    page = by_date(context, filters, count, offset, newest_first=True)
    return TapePage.at(context, page, offset, count_tapes(context, filters))
