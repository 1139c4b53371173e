"""The queue of notes that want a look."""

from datetime import timedelta
from typing import Annotated, get_args

from pydantic import BaseModel, ConfigDict, Field

from byheart.memory import review
from byheart.memory.context import Context
from byheart.memory.likeness import CURRENT_NOTES
from byheart.memory.recalling import Found, newest
from byheart.memory.review import Concern, Kind
from byheart.memory.shared import PROPOSAL_TAG
from byheart.memory.stored import Stored
from byheart.operations.registry import Result, operation
from byheart.operations.views import Hit
from byheart.records import project_of

KINDS: tuple[Kind, ...] = get_args(Kind)


class ReviewItem(BaseModel):
    model_config = ConfigDict(defer_build=True)

    kind: Kind
    reason: str
    memories: list[Hit]
    """Of two, the newer comes first."""

    def text(self) -> str:
        return "\n".join([f"{self.kind}: {self.reason}", *(f"  {h.text()}" for h in self.memories)])


class ReviewQueue(Result):
    items: list[ReviewItem]
    total: int

    def text(self) -> str:
        hidden = self.total - len(self.items)
        lines = [item.text() for item in self.items] + [f"And {hidden:,} more."] * bool(hidden)
        return "\n".join(lines) or "Nothing to review."


@operation("manage", read_only=True, slow=True)
def review_queue(
    context: Context,
    kinds: Annotated[list[Kind] | None, Field(description="Default: all")] = None,
    unused_days: Annotated[int, Field(ge=1, le=36500)] = 180,
    limit: Annotated[int, Field(ge=1, le=1000)] = 20,
) -> ReviewQueue:
    """List notes that are proposed for the team, stale, disagreeing, alike or long unused.

    Settle each with confirm, edit, merge, supersede, archive or forget.
    """
    wanted, concerns = kinds or KINDS, list[Concern]()
    for space in context.spaces():
        notes = newest(context, [space], CURRENT_NOTES, None)
        if "proposed" in wanted and project_of(space):
            proposed = (one for one in notes if PROPOSAL_TAG in one.memory.tags)
            concerns += (Concern("proposed", (one,), _proposal(one)) for one in proposed)
        if "stale" in wanted:
            concerns += review.stale(context, notes)
        if "conflict" in wanted or "duplicate" in wanted:
            concerns += (one for one in review.alike(context, space, notes) if one.kind in wanted)
        if "unused" in wanted:
            concerns += _unused(context, notes[::-1], timedelta(days=unused_days))
    concerns.sort(key=lambda concern: KINDS.index(concern.kind))
    items = [
        ReviewItem(
            kind=concern.kind,
            reason=concern.reason,
            memories=[Hit.found(context, Found(note)) for note in concern.notes],
        )
        for concern in concerns[:limit]
    ]
    return ReviewQueue(items=items, total=len(concerns))


def _proposal(note: Stored) -> str:
    """All that the user agrees to, beside its text."""
    memory = note.memory
    named = [one for one in memory.triggers if not one.derived]
    effects = [f"{'guards' if one.guard else 'on'} {one.on}:{one.pattern}" for one in named]
    effects += ["pinned"] * memory.pinned + [f"titled {memory.title}"] * bool(memory.title)
    return "; ".join(["to share with the team", *effects])


def _unused(context: Context, notes: list[Stored], longest: timedelta) -> list[Concern]:
    from byheart.lifecycle.strength import last_touched
    from byheart.lifecycle.usage import usage_of

    old = [one for one in notes if context.now - one.memory.updated_at > longest]
    usage = usage_of(context.engine, [one.id for one in old])
    idle = ((one, context.now - last_touched(one.memory, usage[one.id])) for one in old)
    return [
        Concern("unused", (note,), f"not used for {span.days:,} days")
        for note, span in idle
        if span > longest and not note.memory.pinned
    ]
