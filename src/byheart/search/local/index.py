"""The default index, which each process keeps in memory."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from byheart.embedding import Model
from byheart.search.arrays import Array, Floats, Mask, Rows, top
from byheart.search.corpus import TableCorpus
from byheart.search.encodings import Scheme
from byheart.search.entries import facet_hash, key_of, successor_hash
from byheart.search.index import Index, IndexStats, caught_up_so_far, named_tags
from byheart.search.local.replica import Replica
from byheart.search.local.segments import Segment
from byheart.search.local.table import Table
from byheart.search.queries import Filter, allowed_heads, allowed_rows, count_allowed
from byheart.search.terms import forget_cached_words
from byheart.stores.base import RecordSource

_SAMPLE_STEP = 32


class LocalIndex(Index):
    """Keeps snapshots under `folder`, if there is one, so that the next process starts quickly."""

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
        """The table, in sync with the store. It does not change until the block ends."""
        with self._lock:
            replica, caught_up = self._replica(), caught_up_so_far()
            if not caught_up or replica not in caught_up:
                try:
                    replica.catch_up()
                except BaseException:
                    self._opened = None  # an interrupt may have left the table half changed
                    raise
                if caught_up is not None:
                    caught_up.add(replica)
            yield replica.table

    @property
    def version(self) -> str:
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
        with self.reading() as table:
            end = None if limit is None else offset + limit
            rows = _by_date(table, allowed_heads(table, filter), newest_first, end, offset)
            return list(zip(table.ids(rows), table.column("created")[rows].tolist(), strict=True))

    def count(self, filter: Filter) -> int:
        with self.reading() as table:
            return count_allowed(table, filter)

    def existing_facets(self, facets: Sequence[str]) -> set[str]:
        with self.reading() as table:
            return {facets[place] for place in table.labelled(list(map(facet_hash, facets)))}

    def superseded(self, ids: list[str]) -> list[str]:
        with self.reading() as table:
            return [id for id in ids if table.is_superseded(key_of(id))]

    def characters(self, filter: Filter) -> int:
        with self.reading() as table:
            is_last = np.append(table.column("is_head")[1:], True)[: len(table)]
            return int(table.column("end")[allowed_rows(table, filter) & is_last].sum())

    def stats(self, filter: Filter) -> IndexStats:
        with self.reading() as table:
            return _stats(table, filter)

    def tags(self, filter: Filter) -> dict[str, int]:
        with self.reading() as table:
            return _tag_counts(table, self.source, filter, self._tag_names)

    def successors(self, id: str) -> list[str]:
        with self.reading() as table:
            rows = table.labelled([successor_hash(id)]).get(0)
            if rows is None:
                return []
            return table.ids(_by_date(table, rows[table.column("is_head")[rows]], False, None))

    def unembedded(self, limit: int) -> list[str]:
        with self.reading() as table:
            return table.ids(_by_date(table, _unembedded(table).nonzero()[0], True, limit))

    def unembedded_count(self) -> int:
        with self.reading() as table:
            return table.derived(_count_unembedded)

    def nearest(self, vector: Floats, filter: Filter, k: int) -> list[tuple[str, float]]:
        with self.reading() as table:
            cosines, is_head = table.dots(vector), table.column("is_head")
            if len(later := (~is_head).nonzero()[0]):
                np.add.at(cosines, later - table.column("part")[later], cosines[later])
                cosines *= table.column("whole_scale")
            cosines[~(allowed_rows(table, filter) & table.column("embedded") & is_head)] = -np.inf
            rows = top(cosines, k)
            return list(zip(table.ids(rows), cosines[rows].clip(-1, 1).tolist(), strict=True))

    def passing(self, ids: Sequence[str], filter: Filter) -> list[str]:
        with self.reading() as table:
            rows = _rows_of(table, ids)
            return table.ids(
                rows[allowed_rows(table, filter)[rows] & table.column("is_head")[rows]]
            )

    def vectors(
        self, filter: Filter, among: Sequence[str] | None = None
    ) -> tuple[list[str], Floats]:
        with self.reading() as table:
            corpus = TableCorpus([(table, self.source)], filter)
            wanted = corpus.allowed & table.column("embedded")
            rows = np.arange(len(table)) if among is None else _rows_of(table, among)
            rows = rows[wanted[rows]]
            if not len(rows):
                return [], np.zeros((0, 0), np.float32)
            firsts = table.column("is_head")[rows].nonzero()[0]
            sums = np.add.reduceat(corpus.unit_vectors(rows), firsts)
            sums *= table.column("whole_scale")[rows[firsts], None]
            return table.ids(rows[firsts]), sums

    def build(self, seconds: float) -> bool:
        with self.reading():
            return True

    def purge(self) -> None:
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


def _stats(table: Table, filter: Filter) -> IndexStats:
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


def _tag_counts(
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


def _chosen_heads(table: Table, filter: Filter) -> Iterator[tuple[Segment, Mask]]:
    heads = allowed_rows(table, filter) & table.column("is_head")
    for base, part in table.parts:
        if (chosen := heads[base : base + len(part)]).any():
            yield part if isinstance(part, Segment) else part.frozen(), chosen


def _rows_of(table: Table, ids: Sequence[str]) -> Rows:
    held = table.labelled([key_of(id) for id in ids])
    return np.unique(np.concatenate([np.zeros(0, np.intp), *held.values()]))


def _unembedded(table: Table) -> Mask:
    mask: Mask = table.column("visible") & table.column("is_head") & ~table.column("embedded")
    return mask


def _count_unembedded(table: Table) -> int:
    return int(np.count_nonzero(_unembedded(table)))


def _by_date(table: Table, rows: Rows, newest_first: bool, end: int | None, start: int = 0) -> Rows:
    """One page of the rows, by date. Only the dates that it spans are sorted."""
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
