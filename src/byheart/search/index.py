"""The `Index` protocol, and what its two implementations, `local` and `postgres`, share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Protocol

from byheart.domain.records import Memory
from byheart.search.arrays import Array, Floats
from byheart.search.entries import facet_hash
from byheart.search.queries import Filter
from byheart.stores.base import RecordSource


@dataclass(frozen=True, slots=True)
class IndexStats:
    """Parallel arrays with an item for each memory, in no order."""

    ids: Array
    """As bytes."""
    created: Array
    updated: Array
    """Both in Unix seconds."""
    importance: Array
    """Before any use."""
    size: Array
    """Of the text, in bytes."""

    def __len__(self) -> int:
        return len(self.ids)


class Index(Protocol):
    """The index of one space. Every read first catches up with the store. Threads may share it."""

    source: RecordSource
    space: str

    @property
    def version(self) -> str:
        """Changes whenever anything in the index does. Each process may have its own values."""

    def select(
        self,
        filter: Filter,
        *,
        newest_first: bool = True,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[tuple[str, float]]:
        """Ids, with `created_at` in Unix seconds. Of equal dates, the later inserted is newer."""

    def count(self, filter: Filter) -> int: ...

    def passing(self, ids: Sequence[str], filter: Filter) -> list[str]:
        """The ids among these that are in this space and pass the filter."""

    def existing_facets(self, facets: Sequence[str]) -> set[str]:
        """The facets among these that some memory has."""

    def superseded(self, ids: list[str]) -> list[str]:
        """The ids among these that a memory or tombstone supersedes."""

    def successors(self, id: str) -> list[str]:
        """The memories and tombstones that supersede this one, oldest first."""

    def characters(self, filter: Filter) -> int:
        """The total length of the memories that pass."""

    def stats(self, filter: Filter) -> IndexStats: ...

    def tags(self, filter: Filter) -> dict[str, int]:
        """How many of the memories that pass have each tag."""

    def unembedded(self, limit: int) -> list[str]:
        """Memories without a current encoding by this model, newest first."""

    def unembedded_count(self) -> int: ...

    def nearest(self, vector: Floats, filter: Filter, k: int) -> list[tuple[str, float]]:
        """The memories whose overall vectors are closest to a unit vector, with their cosines."""

    def vectors(
        self, filter: Filter, among: Sequence[str] | None = None
    ) -> tuple[list[str], Floats]:
        """The overall unit vector of each embedded memory. With none, the shape is (0, 0)."""

    def build(self, seconds: float) -> bool:
        """Get ready for searches. False if that takes longer, and continues in the background."""

    def purge(self) -> None:
        """Remove what is left of erased memories from this space's index, for every model."""

    def rebuild(self) -> None: ...

    def close(self) -> None: ...


def named_tags(source: RecordSource, count_of: dict[int, int], holders: set[str]) -> dict[str, int]:
    """An index holds only a hash of each tag, so one memory that has it is read for its name."""
    live = (record for record in source.get(holders).values() if not record.erased)
    names = {tag for record in live for tag in record.read(Memory).tags}
    return {name: count for name in names if (count := count_of.get(facet_hash(f"tag:{name}")))}


_caught_up: ContextVar[set[object] | None] = ContextVar("caught_up", default=None)


@contextmanager
def catching_up_once() -> Iterator[None]:
    """For several reads with no write between them: only the first of each index asks the store."""
    token = _caught_up.set(set())
    try:
        yield
    finally:
        _caught_up.reset(token)


def caught_up_so_far() -> set[object] | None:
    """Within `catching_up_once`, the indexes that have already caught up."""
    return _caught_up.get()
