"""Operations that change notes, and show or undo their changes."""

from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import Field

from byheart.errors import InvalidInput
from byheart.memory import archiving, editing
from byheart.memory.anchoring import given_anchors
from byheart.memory.context import Context
from byheart.memory.drafts import masked
from byheart.memory.history import Event, timeline
from byheart.memory.places import subtree_named
from byheart.memory.stored import Stored
from byheart.memory.succession import report_carried_over, superseded_among
from byheart.memory.triggers import replaced
from byheart.memory.updates import changed_fields
from byheart.operations.registry import Result, operation
from byheart.operations.schemas import Seen, Unsplit
from byheart.operations.views import MemoryView
from byheart.records import Memory, MemoryType

Ids = Annotated[list[str], Field(min_length=1)]
Spellings = Annotated[list[str] | None, Unsplit]


class Changed(MemoryView, Result):
    change: str

    def text(self) -> str:
        return f"{self.change} {self.id}"


class Undone(MemoryView, Result):
    undone: str
    """The change that was reversed."""

    def text(self) -> str:
        return f"undid: {self.undone}\n{self.line(self.content[:200])}"


class History(Result):
    events: list[Event]

    def text(self) -> str:
        return "\n".join(
            f"{event.at:%Y-%m-%d %H:%M} {event.id} {event.change}"
            + (f": {event.content}" if event.content else "")
            for event in self.events
        )


class Moved(Result):
    change: str
    ids: list[str]
    not_found: list[str]

    @classmethod
    def of(cls, context: Context, change: str, asked: list[str], moved: list[Stored]) -> Self:
        known = context.load(asked)
        missing = [id for id in asked if id not in known]
        return cls(change=change, ids=[stored.id for stored in moved], not_found=missing)

    def text(self) -> str:
        missing = f"\nNot found: {', '.join(self.not_found)}" if self.not_found else ""
        return f"{self.change} {len(self.ids)}{missing}"


@operation("manage", idempotent=True)
def pin(context: Context, id: str, pinned: bool = True) -> Changed:
    """Pin a note, so that every briefing shows it and no cleanup archives it, or unpin it."""
    change = "pinned" if pinned else "unpinned"
    return Changed.of(context, editing.edit(context, id, change, pinned=pinned), change=change)


@operation("manage", idempotent=True)
def edit(
    context: Context,
    id: str,
    content: str | None = None,
    title: Annotated[str | None, Field(description="Empty removes it")] = None,
    tags: Annotated[list[str] | None, Field(description="In place of its tags")] = None,
    type: MemoryType | None = None,
    anchors: Annotated[list[str] | None, Unsplit, Field(description="As for remember")] = None,
    triggers: Annotated[Spellings, Field(description="In place of those that do not guard")] = None,
    guards: Annotated[Spellings, Field(description="In place of those that do")] = None,
    subtree: Annotated[str | None, Field(description="Empty removes it")] = None,
    seen: Seen = None,
) -> Changed:
    """Correct a note in place. The earlier version stays in its history."""
    named = {"content": content, "title": title, "tags": tags, "type": type, "subtree": subtree}
    named |= {"anchors": anchors, "triggers": triggers, "guards": guards}
    given = {name: value for name, value in named.items() if value is not None}
    if not given:
        raise InvalidInput("Nothing to change. Give content, title, tags or another field.")
    fields = changed_fields(given, seen)
    anchors, triggers, guards = (fields.pop(one, None) for one in ("anchors", "triggers", "guards"))
    if fields.get("title") == "":
        fields["title"] = None
    if "subtree" in fields:
        fields["subtree"] = subtree_named(context, fields["subtree"])
    cited = None if anchors is None else given_anchors(context, anchors, context.require(id).space)

    def derive(memory: Memory) -> dict[str, Any]:
        derived: dict[str, Any] = {}
        if cited is not None:
            derived["anchors"] = cited + tuple(one for one in memory.anchors if not one.given)
        if triggers is not None or guards is not None:
            derived["triggers"] = masked(context, replaced(memory.triggers, triggers, guards))
        return derived

    edited = editing.edit(context, id, seen=seen, derive=derive, **fields)
    return Changed.of(context, edited, change="edited")


@operation("manage", idempotent=True)
def confirm(
    context: Context,
    id: str,
    beside: Annotated[list[str] | None, Field(description="Like notes that hold too")] = None,
) -> Changed:
    """Say that a note still holds, which clears its stale mark and its place in the review."""
    return Changed.of(context, editing.confirm(context, id, beside or ()), change="confirmed")


@operation("manage", idempotent=True, aliases={"id": "ids"})
def supersede(context: Context, ids: Ids, by: str) -> Changed:
    """Retire notes in favour of one that is saved already. They stay as dated history."""
    kept = editing.supersede(context, ids, by)
    report_carried_over(context, ids, kept)
    return Changed.of(context, kept, change=f"superseded {', '.join(ids)} by")


@operation("manage")
def merge(
    context: Context,
    ids: Ids,
    content: Annotated[str | None, Field(description="Default: their texts, joined")] = None,
    seen: Seen = None,
) -> Changed:
    """Put one new note in place of several. They stay as dated history."""
    merged = editing.merge(context, ids, content, seen).stored
    report_carried_over(context, ids, merged)
    return Changed.of(context, merged, change="merged into")


@operation("manage")
def undo(context: Context, id: str) -> Undone:
    """Reverse the latest change to a note: an edit, a supersession, a merge or archiving."""
    note, undone = editing.undo(context, id)
    return Undone.of(context, note, undone=undone)


@operation("manage", read_only=True)
def history(context: Context, id: str) -> History:
    """Show how a note changed, with the notes that it replaced or was replaced by."""
    events = timeline(context, context.require(id))
    zone = context.caller.zone
    return History(events=[replace(event, at=event.at.astimezone(zone)) for event in events])


@operation("manage", idempotent=True, aliases={"id": "ids"})
def archive(context: Context, ids: Ids) -> Moved:
    """Put notes aside. Recall finds them only when nothing else fits, and restore undoes it."""
    return Moved.of(context, "archived", ids, archiving.archive(context, ids))


@operation("manage", idempotent=True, aliases={"id": "ids"})
def restore(context: Context, ids: Ids) -> Moved:
    """Take notes out of the archive."""
    restored = archiving.restore(context, ids)
    if retired := superseded_among(context, context.load(ids).values()):
        context.notice(f"Still superseded, until an undo: {', '.join(sorted(retired))}")
    return Moved.of(context, "restored", ids, restored)
