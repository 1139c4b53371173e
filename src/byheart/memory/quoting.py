"""Which other memories hold a memory's text, and so must be erased with it."""

from collections.abc import Collection, Iterable, Iterator

from byheart.memory.context import Context
from byheart.memory.stored import Stored
from byheart.merge.erasures import (
    episodes_quoting,
    holds_text_of,
    is_episode,
    memories_in,
    parts_of,
)
from byheart.records import Record, episode_space, project_of, user_space
from byheart.search import Filter

_FACETS_AT_ONCE = 500


def with_copies(context: Context, named: dict[str, Stored]) -> dict[str, Stored]:
    """What forgetting these erases: they, what they were made of, and what quotes any of that."""
    doomed, parts = dict(named), list(named.values())
    while parts := [one for one in _parts(context, parts) if one.id not in doomed]:
        doomed |= {one.id: one for one in parts}
    records = [one.record for one in doomed.values()]
    episodes = {one.id: one for one in records if is_episode(one)}
    taken = {
        one.id: one
        for one in _citing(context, episodes.values())
        if not episodes.keys().isdisjoint(_first_cited(one))
    }
    # The other episodes that say what a taken note says were not named, and stay.
    derived = _made_from(context, [one.record for one in taken.values()])
    return doomed | taken | derived | quotations(context, records)


def quotations(context: Context, records: Collection[Record]) -> dict[str, Stored]:
    """The episodes, summaries and merged notes that hold the text of these memories.

    What these were made of is not among them. Of a tombstone, only what cites it can be found.
    """
    notes = [one for one in records if not one.erased and not is_episode(one)]
    episodes = memories_in(context.engine.store, _episode_spaces(context, notes))
    found = list(episodes_quoting(notes, episodes))
    quoting = {one.id: Stored.read(one) for one in found} | _made_from(context, [*records, *found])
    for record in records:
        quoting.pop(record.id, None)
    return quoting


def _made_from(context: Context, records: Iterable[Record]) -> dict[str, Stored]:
    found: dict[str, Stored] = {}
    cited = {record.id: record for record in records}
    while citing := {
        one.id: one
        for one in _citing(context, cited.values())
        if one.id not in found
        if any(id in cited and holds_text_of(one.record, cited[id]) for id in one.memory.cites)
    }:
        found |= citing
        cited = {id: one.record for id, one in citing.items()}
    return found


def _parts(context: Context, notes: Iterable[Stored]) -> Iterator[Stored]:
    """The notes that were merged into these."""
    for note in notes:
        ids = parts_of(note.memory)
        for part in context.load(ids).values() if ids else ():
            # In another project, its writer may have had no right to erase.
            if project_of(note.space) in (None, project_of(part.space)):
                yield part


def _first_cited(note: Stored) -> Collection[str]:
    """What it was taken from, without the episodes that only said it again."""
    for version in sorted(note.memory.history, key=lambda version: version.until):
        if version.change == "repeated" and isinstance(cites := version.fields.get("cites"), list):
            return cites
    return note.memory.cites


def _citing(context: Context, cited: Collection[Record]) -> Iterable[Stored]:
    if not cited:
        return ()
    facets, ids = [f"cites:{one.id}" for one in cited], list[str]()
    owner, projects = context.caller.owner, _projects(context, cited)
    spaces = [user_space(owner), *projects, *(episode_space(owner, id) for id in projects)]
    for space in filter(context.may_see, spaces):
        for start in range(0, len(facets), _FACETS_AT_ONCE):
            citing = Filter(any_of=(tuple(facets[start : start + _FACETS_AT_ONCE]),))
            ids += [id for id, _ in context.engine.indexes[space].select(citing)]
    return context.load(ids).values()


def _episode_spaces(context: Context, notes: Collection[Record]) -> list[str]:
    spaces = [episode_space(context.caller.owner, id) for id in _projects(context, notes)]
    if any(project_of(note.space) is None for note in notes):
        spaces += [space for space in context.every_space() if space.startswith("episodes:")]
    return list(filter(context.may_see, dict.fromkeys(spaces)))


def _projects(context: Context, records: Iterable[Record]) -> list[str]:
    """With those merged into them, whose records may not have moved yet."""
    ids = {id for record in records if (id := project_of(record.space))}
    known = filter(None, map(context.engine.projects.get, ids))
    return sorted(ids.union(*((project.id, *project.former_ids) for project in known)))
