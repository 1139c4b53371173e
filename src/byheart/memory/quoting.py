"""Which other memories hold a memory's text, and so must be erased with it."""

from collections.abc import Collection, Iterable, Iterator

from byheart.memory.context import Context
from byheart.memory.stored import Stored
from byheart.records import project_of
from byheart.search import Filter, Query, search

SHORTEST_QUOTATION = 12
"""A shorter text stands in many episodes by chance."""
_FACETS_AT_ONCE = 500
_SEARCHED = 100


def with_copies(context: Context, named: dict[str, Stored]) -> dict[str, Stored]:
    """These memories, what was made from them, and what they were made from."""
    doomed, sources = dict(named), list(named.values())
    while sources := [one for one in _sources(context, sources) if one.id not in doomed]:
        doomed |= {one.id: one for one in sources}
    doomed |= {one.id: one for one in _episodes_quoting(context, list(doomed.values()))}
    # Another note taken from the same episode holds other words, and stays.
    derived = [one for one in doomed.values() if one.id in named or one.memory.form != "episode"]
    episodes = [
        one for one in doomed.values() if one.id not in named and one.memory.form == "episode"
    ]
    doomed |= {one.id: one for one in _citing(context, episodes, ("form:summary",))}
    while derived := [one for one in _citing(context, derived) if one.id not in doomed]:
        doomed |= {one.id: one for one in derived}
    return doomed


def _sources(context: Context, notes: Iterable[Stored]) -> Iterator[Stored]:
    """The episodes that these notes were taken from, and the notes merged into them."""
    for note in notes:
        if note.memory.form == "note" and note.memory.cites:
            project = project_of(note.space)
            for cited in context.load(note.memory.cites).values():
                if project not in (None, project_of(cited.space)):
                    continue  # its writer may have had no right to erase there
                if cited.memory.form == "episode" or cited.id in note.memory.supersedes:
                    yield cited


def _citing(
    context: Context, cited: Collection[Stored], required: tuple[str, ...] = ()
) -> Iterable[Stored]:
    facets, ids = [f"cites:{one.id}" for one in cited], list[str]()
    projects = {project_of(one.space) for one in cited}
    for space in context.every_space() if cited else ():
        if project_of(space) in (None, *projects):
            for start in range(0, len(facets), _FACETS_AT_ONCE):
                citing = Filter(required, (tuple(facets[start : start + _FACETS_AT_ONCE]),))
                ids += [id for id, _ in context.engine.indexes[space].select(citing)]
    return context.load(ids).values()


def _episodes_quoting(context: Context, doomed: Collection[Stored]) -> Iterator[Stored]:
    """An agent's note does not name the turn that asked for it, or the one that repeated it."""
    notes = [one for one in doomed if one.memory.form == "note"]
    spaces = [one for one in context.every_space() if one.startswith("episodes:")] if notes else []
    for space in spaces:
        theirs = [one for one in notes if project_of(one.space) in (None, project_of(space))]
        if not theirs or not (index := context.engine.indexes[space]).count(Filter()):
            continue
        for wording in {wording for one in theirs for wording in _wordings(one)}:
            query, count = Query(wording[:1000], None, context.now), _SEARCHED
            while True:
                found = context.load(
                    [match.id for match in search([index], query, Filter(), count)]
                )
                quoting = [one for one in found.values() if wording in _plain(one.memory.text)]
                if len(quoting) < count // 2 or len(found) < count:
                    break
                count *= 4
            yield from quoting


def _wordings(note: Stored) -> set[str]:
    earlier = (str(version.fields.get("content", "")) for version in note.memory.history)
    plain = {_plain(text).rstrip(".!") for text in (note.memory.content, *earlier)}
    return {text for text in plain if len(text) >= SHORTEST_QUOTATION}


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
