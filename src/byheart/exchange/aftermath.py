"""What merged records ask of this machine beyond being stored."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from byheart.errors import IndexBehind
from byheart.exchange import joining
from byheart.memory.context import Context
from byheart.memory.copies import known_copies
from byheart.memory.forgetting import forget
from byheart.merge import late_quotes
from byheart.projects import Project
from byheart.records import Record
from byheart.work.numbering import renumber


def erase_first(context: Context, arriving: Sequence[Record]) -> int:
    """Forget what these tombstones name, which reaches vectors, indexes and what quotes it."""
    ids = [record.id for record in arriving if record.erased and record.kind == "memory"]
    doomed = list(context.load(ids))
    if doomed:
        name_copies(context, forget(context, doomed).copies)
    return len(doomed)


def name_copies(context: Context, copies: Sequence[str]) -> None:
    """After an erasure, with the places that the store named."""
    if places := context.copies_told([*copies, *known_copies(context.engine.settings.home)]):
        context.notice(f"What was erased may remain in: {'; '.join(places)}.")


def erase_late_quotes(context: Context, arrived: Sequence[Record]) -> None:
    """A summary may arrive after the erasure of a note that it quotes."""
    if doomed := [record.id for record in late_quotes(context.engine.store, arrived)]:
        forget(context, doomed)


def settle(
    context: Context, projects_before: Mapping[str, Project], changed: Collection[str]
) -> None:
    """All of it can be done again, so an interrupted merge is finished by the next."""
    engine = context.engine
    joining.join_twins(context, projects_before)
    joining.empty_retired_projects(context, projects_before, changed)
    for project in engine.projects.all():
        renumber(engine, project.id)
    spaces = [space for space in context.every_space() if space in changed]
    for space in spaces:
        with suppress(IndexBehind):  # it goes on behind
            engine.indexes[space].unembedded_count()  # indexed now, and not during the next recall
    engine.backlog.wake(spaces)
