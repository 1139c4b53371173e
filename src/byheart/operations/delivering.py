"""Operations that show what hooks deliver."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from byheart.clipping import clipped
from byheart.memory.context import Context
from byheart.memory.vetting import stale_marks
from byheart.operations.parts import Part
from byheart.operations.registry import Result, operation
from byheart.team.reading import open_for

OPENING_CHARACTERS = 200


class Briefed(Result):
    briefing: str
    ids: list[str]
    other_notes: int

    def text(self) -> str:
        return self.briefing or "Nothing has been saved here yet."


class Delivered(Part, from_attributes=True):
    at: datetime
    id: str
    reason: str
    confidence: float | None
    client: str
    conversation: str
    text: str | None = None
    """How the note begins today. None for one that is erased, and for what is not a note."""
    stale: bool = False


class Deliveries(Result):
    deliveries: list[Delivered]
    total: int
    offset: int

    def text(self) -> str:
        return "\n".join(map(_line, self.deliveries)) or "Nothing has been delivered here yet."


@operation("manage", read_only=True)
def briefing(
    context: Context, tokens: Annotated[int | None, Field(ge=200, le=100_000)] = None
) -> Briefed:
    """Show what to know before starting: pinned notes, rules, preferences, recent decisions."""
    from byheart.delivery.briefing import brief

    made = brief(context, tokens)
    ids = [item.id for item in made.items]
    return Briefed(briefing=made.text, ids=ids, other_notes=made.other_notes)


@operation("manage", read_only=True)
def deliveries(
    context: Context,
    id: str | None = None,
    limit: Annotated[int, Field(ge=1, le=1000)] = 20,
    offset: Annotated[int, Field(ge=0)] = 0,
) -> Deliveries:
    """List what hooks gave to agents in this project, and why, newest first."""
    from byheart.delivery.journal import Journal, journal_key

    if (key := journal_key(context)) is None:
        context.notice("Deliveries stay on the machine whose hooks made them. Look there.")
        return Deliveries(deliveries=[], total=0, offset=offset)
    page, total = context.engine.part(Journal).recent(key, id, limit, offset)
    open_for(context, ids := {one.id for one in page})
    listed, notes = list(map(Delivered.model_validate, page)), context.load(ids)
    stale = stale_marks(context, list(notes.values()))
    for one in listed:
        one.at = one.at.astimezone(context.caller.zone)
        if note := notes.get(one.id):
            one.text = clipped(note.memory.text, OPENING_CHARACTERS)
            one.stale = one.id in stale
    return Deliveries(deliveries=listed, total=total, offset=offset)


def _line(one: Delivered) -> str:
    why = one.reason if one.confidence is None else f"{one.reason} {one.confidence:.0%}"
    return f"{one.at:%Y-%m-%d %H:%M:%S} {one.id} {why:11} {one.client} {one.conversation}"
