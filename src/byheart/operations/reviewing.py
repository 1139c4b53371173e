"""The queue of notes that want a look."""

from collections import Counter
from dataclasses import replace
from typing import Annotated, get_args

from pydantic import Field

from byheart.memory import review
from byheart.memory.context import Context
from byheart.memory.likeness import CURRENT_NOTES
from byheart.memory.recalling import Found, count_of, newest
from byheart.memory.review import Concern, Kind
from byheart.memory.shared import PROPOSAL_TAG
from byheart.memory.stored import Stored
from byheart.memory.vetting import stale_marks
from byheart.operations.parts import Part
from byheart.operations.registry import Result, operation
from byheart.operations.views import Hit
from byheart.records import project_of

KINDS: tuple[Kind, ...] = get_args(Kind)
CHECKED_FOR_EACH_PAIRED = 5
"""Checking a note against the code costs less than pairing it."""


class ReviewItem(Part):
    kind: Kind
    reason: str
    memories: list[Hit]
    """Of two, the newer comes first."""

    def text(self) -> str:
        return "\n".join([f"{self.kind}: {self.reason}", *(f"  {h.text()}" for h in self.memories)])


class ReviewQueue(Result):
    items: list[ReviewItem]
    total: int
    offset: int
    counts: dict[Kind, int]
    notes: int
    compared: int
    """How many of the notes were searched for pairs."""
    has_checkout: bool
    """Without one, no note is found stale."""

    def text(self) -> str:
        hidden = max(self.total - self.offset - len(self.items), 0)
        lines = [item.text() for item in self.items] + [f"And {hidden:,} more."] * bool(hidden)
        return "\n".join(lines) or "Nothing to review."


@operation("manage", read_only=True, slow=True)
def review_queue(
    context: Context,
    kinds: Annotated[list[Kind] | None, Field(description="Default: all")] = None,
    unused_days: Annotated[int, Field(ge=1, le=36500)] = 180,
    limit: Annotated[int, Field(ge=1, le=1000)] = 20,
    offset: Annotated[int, Field(ge=0)] = 0,
    window: Annotated[int | None, Field(ge=2, description="Pair only the newest so many")] = None,
) -> ReviewQueue:
    """List notes that are proposed for the team, stale, disagreeing, alike or long unused.

    Settle each with confirm, edit, merge, supersede, archive or forget.
    """
    wanted, concerns, spaces, compared = kinds or KINDS, list[Concern](), context.spaces(), 0
    for space in spaces:
        if "proposed" in wanted and project_of(space):
            proposed = _notes_with(context, space, f"tag:{PROPOSAL_TAG}")
            concerns += (Concern("proposed", (one,), _proposal(one)) for one in proposed)
        if "stale" in wanted and context.checkout:
            concerns += review.stale(context, _anchored(context, space, window))
        if "conflict" in wanted or "duplicate" in wanted:
            compared += len(notes := newest(context, [space], CURRENT_NOTES, window))
            concerns += (one for one in review.alike(context, space, notes) if one.kind in wanted)
    concerns.sort(key=lambda concern: KINDS.index(concern.kind))
    # Of these there may be very many, so only the page's are read.
    idle = _idle_days(context, spaces, unused_days) if "unused" in wanted else {}
    first, end = (max(place - len(concerns), 0) for place in (offset, offset + limit))
    page = concerns[offset : offset + limit] + [
        Concern("unused", (note,), f"not used for {int(idle[id]):,} days")
        for id, note in context.load(list(idle)[first:end]).items()
    ]
    stale = stale_marks(context, [n for one in page if one.kind != "stale" for n in one.notes])
    items = [
        ReviewItem(
            kind=concern.kind,
            reason=concern.reason,
            memories=[
                Hit.found(context, Found(note, None, stale.get(note.id, [])))
                for note in concern.notes
            ],
        )
        for concern in page
    ]
    counts = Counter(concern.kind for concern in concerns)
    counts["unused"] = len(idle)
    return ReviewQueue(
        items=items,
        total=counts.total(),
        offset=offset,
        counts={kind: counts[kind] for kind in KINDS if kind in wanted},
        notes=count_of(context, spaces, CURRENT_NOTES),
        compared=compared,
        has_checkout=context.checkout is not None,
    )


def _anchored(context: Context, space: str, window: int | None) -> list[Stored]:
    most = window and window * CHECKED_FOR_EACH_PAIRED
    notes = _notes_with(context, space, "anchored", most and most + 1)
    if most and len(notes) > most:
        context.notice(f"Only the newest {most:,} notes that cite code were checked against it.")
    return notes[:most]


def _notes_with(context: Context, space: str, facet: str, most: int | None = None) -> list[Stored]:
    filter = replace(CURRENT_NOTES, all_of=(*CURRENT_NOTES.all_of, facet))
    return newest(context, [space], filter, most)


def _proposal(note: Stored) -> str:
    """All that the user agrees to, beside its text."""
    memory = note.memory
    named = [one for one in memory.triggers if not one.derived]
    effects = [f"{'guards' if one.guard else 'on'} {one.spelling}" for one in named]
    effects += ["pinned"] * memory.pinned + [f"titled {memory.title}"] * bool(memory.title)
    return "; ".join(["to share with the team", *effects])


def _idle_days(context: Context, spaces: list[str], least: int) -> dict[str, float]:
    from byheart.lifecycle.population import population

    unpinned = replace(CURRENT_NOTES, none_of=(*CURRENT_NOTES.none_of, "pinned"))
    notes = population(context, spaces, unpinned)
    days = notes.idle_days(context.now)
    return notes.named(days > least, days)
