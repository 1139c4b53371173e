"""Status and open work, as sections of the briefing."""

from byheart.clipping import clipped
from byheart.delivery.notes import Item
from byheart.memory.context import Context
from byheart.records import derived_id
from byheart.work import overview, status

LONGEST_LINE = 300


def status_items(context: Context) -> list[Item]:
    """This worktree's status. Another worktree's would send the agent after another's task."""
    own = status.read(context)[0] if context.project else None
    if own is None:
        return []
    day = own.updated_at.astimezone(context.caller.zone).date()
    lines = (clipped(line, LONGEST_LINE) for line in overview.status_lines(own))
    return [_item(f"{day} {line}") for line in lines]


def open_items(context: Context) -> list[Item]:
    return list(map(_item, overview.open_work(context))) if context.project else []


def _item(line: str) -> Item:
    """The id is a digest, so that the log of deliveries keeps none of the text."""
    return Item(derived_id("work", line), f"- {line}")
