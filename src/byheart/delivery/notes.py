"""Which notes may arrive unasked, and the line that each arrives as."""

from collections.abc import Iterable
from dataclasses import dataclass

from byheart.memory.context import Context, Reach
from byheart.memory.recalling import Found, newest
from byheart.memory.shared import is_team_id
from byheart.memory.vetting import vetted
from byheart.search import Filter
from byheart.team.reading import team_spaces

WHOLE_UP_TO = 2000
_MADE_HERE = ("rule_", "turn_", "fix_", "scan:")
"""How the sources begin that are not imports."""


@dataclass(frozen=True, slots=True)
class Item:
    id: str
    text: str
    version: str = ""
    """An item that changed is news again."""


def current(*all_of: str, any_of: Iterable[str] = (), superseded: bool | None = False) -> Filter:
    group = tuple(any_of)
    never = ("archived", "form:episode", "form:summary")
    return Filter(all_of, (group,) if group else (), never, superseded=superseded)


def deliverable(context: Context, found: list[Found], *, seek_rivals: bool = False) -> list[Found]:
    """Every note passes through here on its way to an agent."""
    checked = vetted(context, found, seek_rivals=seek_rivals)
    return [one for one in checked if not one.stored.memory.archived_at]


def spaces(context: Context, reach: Reach = "all") -> list[str]:
    """The user's own notes, and those of the team's that the user vouches for."""
    return context.spaces(reach) + team_spaces(context, reach, unasked=True)


def labelled(
    context: Context, filter: Filter, count: int | None, reach: Reach = "all"
) -> list[Found]:
    """The newest notes of the project and the user that pass the filter."""
    return [Found(stored) for stored in newest(context, spaces(context, reach), filter, count)]


def item_of(context: Context, found: Found, longest: int = WHOLE_UP_TO) -> Item:
    stored, memory = found.stored, found.stored.memory
    text = memory.text
    if len(text) > longest:
        start = found.match.span[0] if found.match else 0
        heading = text[:80].partition("\n")[0] + " … " if start else ""
        text = f"{heading}{text[start : start + longest].strip()} … (recall this id for the rest)"
    owner = stored.record.owner
    marks = [
        "all projects" if stored.scope == "user" else "project",
        memory.subtree and f"only in {memory.subtree}",
        owner != context.caller.owner and f"from {owner}",
        memory.source and not memory.source.startswith(_MADE_HERE) and "imported",
        *context.team_marks(stored.id),
        *found.marks,
    ]
    day = memory.created_at.astimezone(context.caller.zone).date()
    line = f"- {stored.id} {day} [{'; '.join(mark for mark in marks if mark)}] {text}"
    version = stored.record.revision if is_team_id(stored.id) else str(len(memory.history))
    return Item(stored.id, line, version)
