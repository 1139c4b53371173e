"""Operations that read notes."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from byheart.errors import InvalidInput
from byheart.lifecycle.associative import associate
from byheart.lifecycle.usage import note_recall
from byheart.memory import answering, recalling
from byheart.memory.context import Context
from byheart.memory.recalling import Found
from byheart.memory.vetting import marked
from byheart.merge import rivals_of
from byheart.operations.delivering import briefing
from byheart.operations.registry import Result, operation
from byheart.operations.schemas import Unlisted
from byheart.operations.selection import Selection, period_of
from byheart.operations.views import Hit, MemoryView, Rivalry
from byheart.search import NOTHING_FITS, Filter
from byheart.search.index import catching_up_once
from byheart.team.reading import open_for


class Recalled(Result):
    success: bool = True
    memories: list[Hit]

    def text(self) -> str:
        return "\n".join(hit.text() for hit in self.memories) or "No memories found."


class RecalledBriefing(Recalled):
    briefing: str

    def text(self) -> str:
        return self.briefing


class Listed(Recalled):
    total: int
    offset: int

    def text(self) -> str:
        shown = self.offset + len(self.memories)
        more = f"\n{self.total - shown:,} more, from offset {shown}." if shown < self.total else ""
        return super().text() + more


class Shown(MemoryView, Result):
    triggers: list[str]
    guards: list[str]
    quoted: list[str]
    """The triggers that follow from its text."""
    subtree: str | None
    conflict: Rivalry | None

    def text(self) -> str:
        fields = {
            "id": self.id,
            "title": self.title,
            "type": self.memory_type,
            "scope": self.scope,
            "tags": ", ".join(self.tags),
            "session": self.session,
            "anchors": ", ".join(self.anchors),
            "triggers": ", ".join(self.triggers),
            "guards": ", ".join(self.guards),
            "subtree": self.subtree,
            "marks": "; ".join(self.marks),
            "created": self.created_at.isoformat(" ", "seconds"),
            "updated": self.updated_at.isoformat(" ", "seconds"),
        }
        header = "".join(f"{name + ':':8} {value}\n" for name, value in fields.items() if value)
        return f"{header}\n{self.content}"


@operation("core", read_only=True, aliases={"limit": "top_k"})
def recall(
    context: Context,
    selection: Selection,
    query: str = "",
    top_k: Annotated[int, Field(ge=1, le=100)] = 5,
    mode: Literal["hybrid", "semantic", "associative", "briefing", "rules"] = "hybrid",
    ids: Annotated[list[str] | None, Field(description="Read these in full")] = None,
    effort: Literal["normal", "deep"] = "normal",
    as_of: Annotated[str | datetime | None, Field(description="What held on a date")] = None,
    explain: Annotated[bool, Unlisted, Field(description="Show each signal's share")] = False,
) -> Recalled:
    """Search saved notes by meaning and keyword.

    Use before a task, on an error, or before asking the user what they may have said already.
    Without hooks, use mode briefing first, and mode rules on a risky command or path.
    """
    when = period_of(context, "as_of", as_of)[1] if as_of else None
    if ids:
        return _in_full(context, ids, when)
    if mode in ("briefing", "rules"):
        return _as_hooks_would(context, mode, query)
    spaces, asks = selection.spaces_to_read(context), bool(query.strip())
    filter = selection.filter(context, any_tag=asks)

    def search(among: Filter, count: int) -> list[Found]:
        if not asks:
            return [Found(stored) for stored in recalling.newest(context, spaces, among, count)]
        matches = recalling.recall(
            context,
            query,
            spaces,
            among,
            count,
            signals="meaning" if mode == "semantic" else "all",
            deep=effort == "deep",
            explain=explain,
        )
        if mode == "associative":
            return associate(context, matches, spaces, among, count)
        return matches

    if when:
        found = answering.answer_on(context, search, spaces, filter, top_k, when=when, query=query)
    elif asks:
        found = answering.answer(context, search, spaces, filter, top_k)
        if not explain:  # looking into the ranking, as the dashboard does, is not a use
            note_recall(context, found)
    elif selection.narrows:
        found = marked(context, recalling.newest(context, spaces, filter, top_k))
    else:
        raise InvalidInput("query: is empty. Give a query, or tags, a date or ids.")
    if not explain:  # hints for an agent; with `explain`, each hit shows its confidence and marks
        if found and all(one.match and one.match.confidence < NOTHING_FITS for one in found):
            context.notice("Nothing fits well; these are only the closest.")
        _explain_stale(context, found)
        if not found and selection.scope != "user":
            _explain_folder(context)
    hits = [Hit.found(context, one, query, place=place) for place, one in enumerate(found)]
    return Recalled(memories=hits)


@operation("manage", read_only=True)
@catching_up_once()
def list_memories(
    context: Context,
    selection: Selection,
    limit: Annotated[int, Field(ge=1, le=1000)] = 20,
    offset: Annotated[int, Field(ge=0)] = 0,
) -> Listed:
    """List memories, newest first."""
    spaces, filter = selection.spaces_to_read(context), selection.filter(context)
    page = recalling.newest(context, spaces, filter, limit, offset)
    if not page and selection.scope != "user":
        _explain_folder(context)
    return Listed(
        memories=[Hit.found(context, one) for one in marked(context, page)],
        total=recalling.count_of(context, spaces, filter),
        offset=offset,
    )


@operation("manage", read_only=True)
def show(context: Context, id: str) -> Shown:
    """Show one memory in full."""
    open_for(context, [id])
    [found] = marked(context, [context.require(id)], seek_rivals=True)
    memory, record = found.stored.memory, found.stored.record
    named = [one for one in memory.triggers if not one.derived]
    return Shown.of(
        context,
        found.stored,
        found.marks,
        triggers=[one.spelling for one in named if not one.guard],
        guards=[one.spelling for one in named if one.guard],
        quoted=[one.spelling for one in memory.triggers if one.derived],
        subtree=memory.subtree,
        conflict=Rivalry.of(record) if rivals_of(record) else None,
    )


def _as_hooks_would(context: Context, mode: str, query: str) -> Recalled:
    from byheart.delivery.asked import covering

    if mode == "briefing":
        made = briefing(context)
        notes = _in_full(context, [id for id in made.ids if id[:2] in ("m_", "t_")]).memories
        return RecalledBriefing(memories=notes, briefing=made.text())
    if not query.strip():
        raise InvalidInput("query: is empty. Give the command, path or error.")
    return Recalled(
        memories=[Hit.found(context, one, whole=True) for one in covering(context, query)]
    )


def _in_full(context: Context, ids: list[str], when: datetime | None = None) -> Recalled:
    open_for(context, ids)
    stored = context.load(ids)
    if when:
        stored = {id: one.on(when) for id, one in stored.items() if one.memory.created_at < when}
    if missing := [id for id in ids if id not in stored]:
        context.notice(f"Not found: {', '.join(missing)}")
    notes = list(stored.values())
    found = list(map(Found, notes)) if when else marked(context, notes, seek_rivals=True)
    _explain_stale(context, found)
    return Recalled(memories=[Hit.found(context, one, whole=True) for one in found])


def _explain_folder(context: Context) -> None:
    """Asked from the wrong folder, a full store would look empty."""
    is_unknown = context.caller.folder and not (context.project or context.caller.project)
    if is_unknown and len(context.every_space()) > 1:
        context.notice(
            "Nothing has been saved from this folder, and other projects are not searched. "
            "`byheart project list` names them."
        )


def _explain_stale(context: Context, found: list[Found]) -> None:
    if any(mark.startswith("stale") for one in found for mark in one.marks):
        context.notice(
            "Check stale notes against the code. Then remember the correction with `supersedes`, "
            "or the same text again to confirm it."
        )
