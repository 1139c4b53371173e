"""Reads many memories with their usage and links, in steps small enough to hold nobody up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from byheart.lifecycle import attached
from byheart.lifecycle.links import Links
from byheart.lifecycle.strength import Usage
from byheart.lifecycle.usage import Tally
from byheart.memory.context import Context
from byheart.memory.stored import Stored
from byheart.search import Filter

LIVE = Filter(none_of=("archived", "form:summary"))
STEP = 50

_PAGE = 10_000


@dataclass(frozen=True, slots=True)
class Seen:
    stored: Stored
    usage: Usage
    links: Links


def ids_in(context: Context, space: str, filter: Filter) -> list[str]:
    """Oldest first. A recall can take the index between two pages."""
    index, ids = context.engine.indexes[space], list[str]()
    while True:
        page = index.select(filter, newest_first=False, limit=_PAGE, offset=len(ids))
        ids += [id for id, _ in page]
        if len(page) < _PAGE:
            return list(dict.fromkeys(ids))
        context.engine.backlog.give_way()


def look_at(context: Context, ids: Sequence[str]) -> list[Seen]:
    usage = attached.read(context.engine, Usage, ids)
    links = attached.read(context.engine, Links, ids)
    return [Seen(stored, usage[id], links[id]) for id, stored in context.load(ids).items()]


def survey(context: Context, spaces: Sequence[str], filter: Filter = LIVE) -> Iterator[Seen]:
    context.engine.part(Tally).write()
    for space in spaces:
        for ids in attached.batches(ids_in(context, space, filter), STEP):
            context.engine.backlog.give_way()
            yield from look_at(context, ids)
