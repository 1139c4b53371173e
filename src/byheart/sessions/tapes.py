"""Where the tapes of a session are, and where the newest are."""

from collections.abc import Mapping

from byheart.memory.context import Context
from byheart.search import Filter
from byheart.sessions.finding import all_called, labels, live, unknown

Shelves = Mapping[str, Filter]
"""What to read in each project."""


def of_session(context: Context, id: str) -> Shelves:
    """A session's id may be used in several projects, or only on notes."""
    found = all_called(context, id)
    context.session_key = found[0].key if found else None
    shelves = {space: live(labels([id])) for space in context.spaces("project")}
    shelves |= {one.project.id: one.own() for one in found}
    if not found and not count(context, shelves):
        raise unknown(id)
    return shelves


def recent(context: Context) -> Shelves:
    """The project that was named, or else the current one and those that have no folder."""
    spaces = context.spaces("project")
    if not context.caller.project:
        spaces += [one.id for one in context.engine.projects.all() if not one.checkouts]
    return dict.fromkeys(filter(context.may_see, spaces), live())


def count(context: Context, shelves: Shelves) -> int:
    return sum(context.engine.indexes[space].count(one) for space, one in shelves.items())
