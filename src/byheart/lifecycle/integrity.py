"""Compares what the store holds with what search can find."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from byheart.lifecycle.survey import ids_in
from byheart.memory.context import Context
from byheart.merge import every_record
from byheart.search import Filter


@dataclass
class Census:
    stored: int = 0
    orphans: list[str] = field(default_factory=list)
    """Stored, but missing from the index or without a vector."""
    astray: list[str] = field(default_factory=list)
    """The spaces whose index lists other memories than the store."""


def take_census(context: Context, spaces: Sequence[str]) -> Census:
    census = Census()
    for space in spaces:
        index = context.engine.indexes[space]
        records = every_record(context.engine.store, space=space, kinds=["memory"])
        stored = {record.id for record in records if not record.erased}
        indexed = set(ids_in(context, space, Filter()))
        census.stored += len(stored)
        census.orphans += sorted(stored - (indexed - set(index.unembedded(len(indexed)))))
        # One that is written or erased meanwhile is in neither's way.
        if stored - indexed or len(context.load(indexed - stored)) < len(indexed - stored):
            census.astray.append(space)
    return census


def repair(context: Context, spaces: Sequence[str], census: Census, until: float) -> None:
    engine = context.engine
    for space in census.astray:
        engine.indexes[space].rebuild()
    if any(engine.indexes[space].unembedded_count() for space in spaces):
        engine.model.load()
        engine.backlog.drain(spaces, until)
        engine.backlog.wake(spaces)
