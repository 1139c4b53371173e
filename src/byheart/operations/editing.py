"""Operations that change notes, and show or undo their changes."""

from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import Field

from byheart.errors import InvalidInput
from byheart.memory import archiving, editing
from byheart.memory.anchoring import given_anchors
from byheart.memory.context import Context
from byheart.memory.history import Event, timeline
from byheart.memory.places import subtree_named
from byheart.memory.stored import Stored
from byheart.memory.succession import superseded_among
from byheart.memory.triggers import replaced
from byheart.operations.registry import Result, operation
from byheart.operations.schemas import Unsplit
from byheart.operations.views import MemoryView
from byheart.records import MemoryType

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
) -> Changed:
    """Correct a note in place. The earlier version stays in its history."""
    given = {"content": content, "title": title, "tags": tags, "type": type}
    fields: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if title == "":
        fields["title"] = None
    if anchors is not None:
        note = context.require(id)
        found = tuple(anchor for anchor in note.memory.anchors if not anchor.given)
        fields["anchors"] = given_anchors(context, anchors, note.space) + found
    if triggers is not None or guards is not None:
        fields["triggers"] = replaced(context.require(id).memory.triggers, triggers, guards)
    if subtree is not None:
        fields["subtree"] = subtree_named(context, subtree)
    if not fields:
        raise InvalidInput("Nothing to change. Give content, title, tags or another field.")
    return Changed.of(context, editing.edit(context, id, **fields), change="edited")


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
    change = f"superseded {', '.join(ids)} by"
    return Changed.of(context, editing.supersede(context, ids, by), change=change)


@operation("manage")
def merge(
    context: Context,
    ids: Ids,
    content: Annotated[str | None, Field(description="Default: their texts, joined")] = None,
) -> Changed:
    """Put one new note in place of several. They stay as dated history."""
    return Changed.of(context, editing.merge(context, ids, content).stored, change="merged into")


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
