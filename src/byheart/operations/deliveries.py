"""Operations on what hooks deliver: reading the journal, and dismissing a delivery."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from byheart.memory.context import Context
from byheart.memory.read import stale_marks
from byheart.operations.earlier_work import read_work
from byheart.operations.registry import Command, Result, operation
from byheart.operations.views import ResultPart
from byheart.team.access import open_sources_for_ids
from byheart.text.strings import clip

if TYPE_CHECKING:
    from byheart.hooks.journal import Delivery

OPENING_CHARACTERS = 200


class Delivered(ResultPart, from_attributes=True):
    number: int
    at: datetime
    id: str
    reason: str
    confidence: float | None
    client: str
    conversation: str
    told: str | None
    """The line that the agent got. None once anything that it quotes has been erased."""
    triggers: str | None
    """Those that matched, one on each line."""
    dismissed: bool
    text: str | None = None
    """How the note begins today. None for one that is erased, and for what is not a note."""
    stale: bool = False
    edited: bool = False
    """Whether the note's text has changed since."""
    is_work: bool = False
    """Whether it is a turn or a commit."""

    def line(self) -> str:
        why = self.reason if self.confidence is None else f"{self.reason} {self.confidence:.0%}"
        return f"{self.at:%Y-%m-%d %H:%M:%S} {self.id} {why:11} {self.client} {self.conversation}"


class Deliveries(Result):
    deliveries: list[Delivered]
    total: int
    offset: int
    clients: list[str] = []
    """All that got anything in this project."""

    def text(self) -> str:
        lines = map(Delivered.line, self.deliveries)
        return "\n".join(lines) or "Nothing has been delivered here yet."


class Dismissal(Result):
    dismissed: bool


@operation(
    "manage",
    read_only=True,
    commands=[
        Command(
            "deliveries",
            "id",
            "List what hooks delivered and why, or when they delivered the note ID.",
            omit="whole_briefings",
        )
    ],
)
def deliveries(
    context: Context,
    id: str | None = None,
    limit: Annotated[int, Field(ge=1, le=1000)] = 20,
    offset: Annotated[int, Field(ge=0)] = 0,
    client: Annotated[str | None, Field(description="Only to this agent client")] = None,
    session: Annotated[str | None, Field(description="Only to this conversation")] = None,
    reason: Annotated[str | None, Field(description="Only for this reason")] = None,
    dismissed: Annotated[bool, Field(description="Only those marked not relevant")] = False,
    whole_briefings: Annotated[
        bool, Field(description="Count a briefing as one in `limit`, `offset` and `total`")
    ] = False,
) -> Deliveries:
    """List what hooks gave to agents in this project, and why, newest first."""
    from byheart.hooks.journal import DeliveryFilter, journal_keys

    if not (keys := journal_keys(context)):
        context.notice("Deliveries stay on the machine whose hooks made them. Look there.")
        return Deliveries(deliveries=[], total=0, offset=offset)
    journal = context.services.journal
    filter = DeliveryFilter(keys, id, client, session, reason, dismissed)
    page, total = journal.recent(filter, limit, offset, whole_briefings=whole_briefings)
    listed = describe_deliveries(context, page)
    return Deliveries(deliveries=listed, total=total, offset=offset, clients=journal.clients(keys))


@operation(None, idempotent=True)
def dismiss_delivery(
    context: Context,
    number: Annotated[int, Field(ge=1, lt=2**63, description="From `deliveries`")],
    undo: bool = False,
) -> Dismissal:
    """Keep a delivery's item from arriving in this project for the same reason again."""
    from byheart.hooks.journal import journal_keys

    context.require_operator("Dismissing a delivery")
    context.services.journal.set_dismissed(journal_keys(context), number, not undo)
    return Dismissal(dismissed=not undo)


def describe_deliveries(context: Context, page: "list[Delivery]") -> list[Delivered]:
    """The deliveries, each with what has become of its item since."""
    ids = {delivery.id for delivery in page}
    notes = open_sources_for_ids(context, ids).load(ids)
    listed = list(map(Delivered.model_validate, page))
    stale = stale_marks(context, list(notes.values()))
    works = {work.id: work.title for work in read_work(context, [*ids], wait=False)}
    for delivery in listed:
        delivery.text, delivery.is_work = works.get(delivery.id), delivery.id in works
        delivery.at = delivery.at.astimezone(context.caller.zone)
        if note := notes.get(delivery.id):
            delivery.text = clip(note.memory.text, OPENING_CHARACTERS)
            delivery.stale = delivery.id in stale
            delivery.edited = any(
                version.until > delivery.at and {"content", "title"} & version.fields.keys()
                for version in note.memory.history
            )
    return listed
