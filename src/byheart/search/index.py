"""The index of each space, and the reads that need no ranking."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from byheart.domain.records import Memory
from byheart.embedding import Model
from byheart.search.arrays import Array, Floats, Mask, Rows, top
from byheart.search.collection import Corpus
from byheart.search.encodings import Scheme
from byheart.search.entries import facet_hash, key_of, successor_hash
from byheart.search.local.replica import Replica
from byheart.search.local.segments import Segment
from byheart.search.local.table import Table
from byheart.search.queries import Filter, allowed_heads, allowed_rows, count_allowed
from byheart.search.terms import forget_cached_words
from byheart.stores.base import RecordSource


@dataclass(frozen=True, slots=True)
class IndexStats:
    """An item for each memory, in no order."""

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


def figures_of(table: Table, filter: Filter) -> IndexStats:
    columns: dict[str, list[Array]] = {
        name: [np.zeros(0)] for name in ("created", "updated", "importance", "size")
    }
    ids = [np.zeros(0, np.bytes_)]
    for segment, chosen in _chosen_heads(table, filter):
        rows = chosen.nonzero()[0]
        ids.append(segment.ids[rows])
        for name, pieces in columns.items():
            pieces.append(segment.rows[name][rows])
    joined = {name: np.concatenate(pieces) for name, pieces in columns.items()}
    return IndexStats(np.concatenate(ids), **joined)


def tags_of(
    table: Table, source: RecordSource, filter: Filter, known: dict[int, str]
) -> dict[str, int]:
    """`known` has the names of the tags found before, by hash, and gains the others."""
    tagged = [
        (segment, segment.tags.compress(chosen[segment.tags[:, 0]], axis=0))
        for segment, chosen in _chosen_heads(table, filter)
    ]
    hashes = np.concatenate([np.zeros(0, np.uint64), *(pairs[:, 1] for _, pairs in tagged)])
    tags, counts = np.unique(hashes, return_counts=True)
    count_of = dict(zip(tags.tolist(), counts.tolist(), strict=True))
    if any(is_new := [tag not in known for tag in count_of]):
        holders = np.concatenate([segment.ids[pairs[:, 0]] for segment, pairs in tagged])
        firsts = np.unique(hashes, return_index=True)[1]
        ids = {id.decode() for id in holders[firsts[is_new]].tolist()}
        known |= {facet_hash(f"tag:{name}"): name for name in named_tags(source, count_of, ids)}
    return {known[tag]: count for tag, count in count_of.items() if tag in known}


def named_tags(source: RecordSource, count_of: dict[int, int], holders: set[str]) -> dict[str, int]:
    """An index holds only a hash of each tag, so one memory that has it is read for its name."""
    records = source.get(holders)
    names = {tag for one in records.values() if not one.erased for tag in one.read(Memory).tags}
    return {name: count for name in names if (count := count_of.get(facet_hash(f"tag:{name}")))}


def _chosen_heads(table: Table, filter: Filter) -> Iterator[tuple[Segment, Mask]]:
    heads = allowed_rows(table, filter) & table.column("is_head")
    for base, part in table.parts:
        if (chosen := heads[base : base + len(part)]).any():
            yield part if isinstance(part, Segment) else part.frozen(), chosen


_SAMPLE_STEP = 32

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
    """Within `catching_up_once`, whatever has asked the store."""
    return _caught_up.get()


class Index:
    """One space. Every read first catches up with the store. Threads may share it."""

    is_in_memory = True

    def __init__(self, source: RecordSource, folder: Path | None, model: Model, space: str) -> None:
        self.source = source
        self.space = space
        self._folder = folder
        self._model = model
        self._lock = threading.RLock()
        self._opened: Replica | None = None
        self._tag_names: dict[int, str] = {}

    @contextmanager
    def reading(self) -> Iterator[Table]:
        """The table, level with the store, which stays as it is until the block ends."""
        with self._lock:
            replica, level = self._replica(), _caught_up.get()
            if not level or replica not in level:
                try:
                    replica.catch_up()
                except BaseException:
                    self._opened = None  # an interrupt may have left the table half changed
                    raise
                if level is not None:
                    level.add(replica)
            yield replica.table

    @property
    def version(self) -> str:
        """Changes whenever anything in the index does. Each process has its own values."""
        with self.reading():
            return self._replica().version

    def select(
        self,
        filter: Filter,
        *,
        newest_first: bool = True,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[tuple[str, float]]:
        """Ids, with `created_at` in Unix seconds. Of equal dates, the later inserted is newer."""
        with self.reading() as table:
            end = None if limit is None else offset + limit
            rows = _by_date(table, allowed_heads(table, filter), newest_first, end, offset)
            return list(zip(table.ids(rows), table.column("created")[rows].tolist(), strict=True))

    def count(self, filter: Filter) -> int:
        with self.reading() as table:
            return count_allowed(table, filter)

    def held(self, facets: Sequence[str], *, catch_up: bool = True) -> set[str]:
        """Those of the facets that some memory has, or had at the last read."""
        with self.reading() if catch_up else self._lock:
            table = self._replica().table
            return {facets[place] for place in table.labelled(list(map(facet_hash, facets)))}

    def superseded(self, ids: list[str]) -> list[str]:
        """Those of the ids that a memory or tombstone supersedes."""
        with self.reading() as table:
            return [id for id in ids if table.is_superseded(key_of(id))]

    def characters(self, filter: Filter) -> int:
        """The length of the text of all that pass."""
        with self.reading() as table:
            is_last = np.append(table.column("is_head")[1:], True)[: len(table)]
            return int(table.column("end")[allowed_rows(table, filter) & is_last].sum())

    def figures(self, filter: Filter) -> IndexStats:
        with self.reading() as table:
            return figures_of(table, filter)

    def tags(self, filter: Filter) -> dict[str, int]:
        """How many of the memories that pass have each tag."""
        with self.reading() as table:
            return tags_of(table, self.source, filter, self._tag_names)

    def successors(self, id: str) -> list[str]:
        """The memories and tombstones that supersede this one, oldest first."""
        with self.reading() as table:
            rows = table.labelled([successor_hash(id)]).get(0)
            if rows is None:
                return []
            return table.ids(_by_date(table, rows[table.column("is_head")[rows]], False, None))

    def unembedded(self, limit: int) -> list[str]:
        """Memories without a current encoding by this model, newest first."""
        with self.reading() as table:
            return table.ids(_by_date(table, _unembedded(table).nonzero()[0], True, limit))

    def unembedded_count(self) -> int:
        with self.reading() as table:
            return table.derived(_count_unembedded)

    def nearest(self, vector: Floats, filter: Filter, k: int) -> list[tuple[str, float]]:
        """The memories whose overall vectors are closest to a unit vector, with their cosines."""
        with self.reading() as table:
            cosines, is_head = table.dots(vector), table.column("is_head")
            if len(later := (~is_head).nonzero()[0]):
                np.add.at(cosines, later - table.column("part")[later], cosines[later])
                cosines *= table.column("whole_scale")
            cosines[~(allowed_rows(table, filter) & table.column("embedded") & is_head)] = -np.inf
            rows = top(cosines, k)
            return list(zip(table.ids(rows), cosines[rows].clip(-1, 1).tolist(), strict=True))

    def passing(self, ids: Sequence[str], filter: Filter) -> list[str]:
        """Those of these memories that are in this space and pass the filter."""
        with self.reading() as table:
            rows = _rows_of(table, ids)
            return table.ids(
                rows[allowed_rows(table, filter)[rows] & table.column("is_head")[rows]]
            )

    def vectors(
        self, filter: Filter, among: Sequence[str] | None = None
    ) -> tuple[list[str], Floats]:
        """The overall unit vector of each embedded memory. With none, the shape is (0, 0)."""
        with self.reading() as table:
            collection = Corpus([(table, self.source)], filter)
            wanted = collection.allowed & table.column("embedded")
            rows = np.arange(len(table)) if among is None else _rows_of(table, among)
            rows = rows[wanted[rows]]
            if not len(rows):
                return [], np.zeros((0, 0), np.float32)
            firsts = table.column("is_head")[rows].nonzero()[0]
            sums = np.add.reduceat(collection.unit_vectors(rows), firsts)
            sums *= table.column("whole_scale")[rows[firsts], None]
            return table.ids(rows[firsts]), sums

    def build(self, seconds: float) -> bool:
        """Get ready for searches. False if that needs longer, and goes on behind."""
        with self.reading():
            return True

    def purge(self) -> None:
        """Remove what is left of erased memories from this space's files, for every model."""
        with self._lock:
            self._tag_names.clear()
            self._replica().purge()
        forget_cached_words()

    def rebuild(self) -> None:
        with self._lock:
            self._replica().rebuild()

    def close(self) -> None:
        with self._lock:
            if self._opened:
                self._opened.close()
            self._opened = None

    def _replica(self) -> Replica:
        scheme = (self._opened.scheme if self._opened else None) or Scheme.if_known(self._model)
        if self._opened is None or scheme is not self._opened.scheme:
            self._opened = Replica(self.source, self._folder, self.space, scheme)
        return self._opened


class Indexes:
    """The index of each space of one source, with snapshots under `folder`."""

    def __init__(self, source: RecordSource, folder: Path, model: Model) -> None:
        self._new = partial(Index, source, folder, model)
        self._model = model
        self._indexes: dict[str, Index] = {}

    def __getitem__(self, space: str) -> Index:
        return self._indexes.get(space) or self._indexes.setdefault(space, self._make(space))

    def _make(self, space: str) -> Index:
        return self._new(space)

    def mount(self, space: str, source: RecordSource) -> None:
        """Index a space of another source, in memory only."""
        self._indexes[space] = Index(source, None, self._model, space)

    def unmount(self, space: str) -> None:
        del self._indexes[space]

    def close(self) -> None:
        """Save each tail that is long enough to slow the next start."""
        for index in list(self._indexes.values()):
            index.close()


def _rows_of(table: Table, ids: Sequence[str]) -> Rows:
    held = table.labelled([key_of(id) for id in ids])
    return np.unique(np.concatenate([np.zeros(0, np.intp), *held.values()]))


def _unembedded(table: Table) -> Mask:
    mask: Mask = table.column("visible") & table.column("is_head") & ~table.column("embedded")
    return mask


def _count_unembedded(table: Table) -> int:
    return int(np.count_nonzero(_unembedded(table)))


def _by_date(table: Table, rows: Rows, newest_first: bool, end: int | None, start: int = 0) -> Rows:
    """Only the dates that the page spans are sorted."""
    end = len(rows) if end is None else min(end, len(rows))
    if len(rows) <= 1 or start >= end:
        return rows[start:end]
    if len(sample := rows[::_SAMPLE_STEP]) > end:  # the page ends no later than the sample's
        [last] = _by_date(table, sample, newest_first, end, end - 1)
        rows = rows[_up_to(table, rows, last, newest_first)]
    sign = -1 if newest_first else 1
    created, before = table.column("created")[rows] * sign, 0
    if end < len(rows):
        kept = (created <= np.partition(created, end - 1)[end - 1]).nonzero()[0]
        rows, created = rows[kept], created[kept]
    if start:
        kept = (created >= np.partition(created, start)[start]).nonzero()[0]
        rows, created, before = rows[kept], created[kept], len(rows) - len(kept)
    order = np.lexsort((table.column("sequence")[rows] * sign, created))
    return rows[order[start - before : end - before]]


def _up_to(table: Table, rows: Rows, last: int, newest_first: bool) -> Mask:
    """Which rows come no later than `last`. An import may give them all one date."""
    precedes = np.greater if newest_first else np.less
    created, sequence = table.column("created"), table.column("sequence")
    dates = created.take(rows)
    tied = (dates == created[last]) & ~precedes(sequence[last], sequence.take(rows))
    mask: Mask = precedes(dates, created[last]) | tied
    return mask
