"""The passages of the spaces that are searched together, which is all that the ranking reads."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Protocol

import numpy as np

from byheart.domain.records import Memory
from byheart.search.arrays import Array, Floats, Mask, Rows, differing_bits
from byheart.search.local.segments import COUNT_BITS, LARGEST_COUNT, Segment, Tail
from byheart.search.local.table import NONE, Table
from byheart.search.queries import Filter, allowed_rows
from byheart.stores.base import RecordSource

_CHEAP_TO_JOIN = 20_000


@dataclass(frozen=True, slots=True)
class Postings:
    """Where terms occur in visible rows, whatever the filter, grouped by term."""

    rows: Rows
    counts: Array
    """How often the term occurs in the row, up to 255."""
    sizes: Array
    """For each term, how many of these postings are its: `values.repeat(sizes)` lines up."""
    frequencies: Array
    """For each term, the rows that hold it. Equal to `sizes`, unless the term was left out."""


class Corpus(Protocol):
    """A row is a passage. Arrays cover every row, replaced ones too: mask them with `allowed`."""

    allowed: Mask
    """The rows that pass the search's filter."""

    def __len__(self) -> int: ...

    @property
    def passages(self) -> int:
        """How many the spaces hold, whatever the filter, and whether or not they are rows here."""

    @property
    def mean_length(self) -> float:
        """The mean number of terms in those passages."""

    def column(self, name: str) -> Array:
        """Read only: a field of `Row`, or `visible`, `is_head`, `embedded` or `superseded`."""

    def at(self, name: str, rows: Rows) -> Array:
        """`column(name)[rows]`, without joining the columns of a large space and a small one."""

    def heads(self, rows: Rows) -> Rows:
        """The first row of each row's memory."""

    def around(self, rows: Rows, before: int, after: int) -> Rows:
        """A column for each row: the first rows of the memories around it in its session, or -1."""

    def postings(self, hashes: Sequence[int], budget: int | None = None) -> Postings:
        """Past `budget` postings, the commonest terms are left out, but never the rarest."""

    def dots(self, vector: Floats) -> Floats:
        """A new array of each row's unit vector times `vector`. Zero where it is not embedded."""

    def projection(self, direction: Floats) -> Floats:
        """Read only: `dots` for a fixed vector, such as a model's mean, kept between searches."""

    def unit_vectors(self, rows: Rows) -> Floats:
        """The unit vectors of one or more embedded rows."""

    def token_distances(self, rows: Rows, probes: Array) -> Array:
        """For each token of the rows in turn and each probe, the bits in which they differ."""

    def ids(self, rows: Rows) -> list[str]: ...

    def spans(self, rows: Rows) -> list[tuple[int, int]]: ...

    def texts(self, rows: Rows) -> list[str]:
        """Each passage, read from the store. Empty if its memory was erased a moment ago."""


class TableCorpus(Corpus):
    """The tables of several spaces, with their rows numbered straight through."""

    def __init__(self, spaces: Sequence[tuple[Table, RecordSource]], filter: Filter) -> None:
        self._tables = [table for table, _ in spaces]
        self._sources = [source for _, source in spaces]
        *self._bases, self._size = accumulate(map(len, self._tables), initial=0)
        self._parts = [
            (first + base, part)
            for first, table in zip(self._bases, self._tables, strict=True)
            for base, part in table.parts
        ]
        self._part_bases = [base for base, _ in self._parts]
        self._columns: dict[str, Array] = {}
        self.allowed = self.passing(filter)

    def __len__(self) -> int:
        return self._size

    def column(self, name: str) -> Array:
        if name not in self._columns:
            self._columns[name] = _join([table.column(name) for table in self._tables])
        return self._columns[name]

    def at(self, name: str, rows: Rows) -> Array:
        if len(self._tables) == 1 or self._size < _CHEAP_TO_JOIN:
            return self.column(name).take(rows)
        values = self._tables[0].column(name).take(rows, mode="clip")
        for base, table in zip(self._bases[1:], self._tables[1:], strict=True):
            np.copyto(values, table.column(name).take(rows - base, mode="clip"), where=rows >= base)
        return values

    def passing(self, filter: Filter) -> Mask:
        return _join([allowed_rows(table, filter) for table in self._tables])

    @cached_property
    def passages(self) -> int:
        return sum(table.derived(_count_visible) for table in self._tables)

    @cached_property
    def mean_length(self) -> float:
        return sum(table.total_length for table in self._tables) / max(self.passages, 1)

    def heads(self, rows: Rows) -> Rows:
        heads: Rows = rows - self.at("part", rows)
        return heads

    def around(self, rows: Rows, before: int, after: int) -> Rows:
        heads = self.heads(rows)
        if len(self._tables) == 1:
            return self._tables[0].order().around(heads, before, after)
        windows = np.empty((before + 1 + after, len(rows)), np.intp)
        for base, table, inside in self._split(heads):
            found = table.order().around(heads[inside] - base, before, after)
            windows[:, inside] = np.where(found == NONE, NONE, found + base)
        return windows

    def postings(self, hashes: Sequence[int], budget: int | None = None) -> Postings:
        wanted = np.array(hashes, np.uint64)
        by_term: list[list[tuple[int, Array]]] = [[] for _ in hashes]
        totals = [0] * len(hashes)
        for base, part in self._parts:
            for place, postings in part.find(wanted):
                by_term[place].append((base, postings))
                totals[place] += len(postings)
        frequencies = np.array(totals, np.intp)
        sizes = within_budget(frequencies, budget)
        pieces = [piece for term in sizes.nonzero()[0].tolist() for piece in by_term[term]]
        packed = np.concatenate([np.zeros(0, np.uint32), *(postings for _, postings in pieces)])
        rows = np.array([base for base, _ in pieces], np.intp).repeat([len(p) for _, p in pieces])
        rows += packed >> COUNT_BITS
        packed &= LARGEST_COUNT
        if self.passages < self._size:  # some rows were replaced or erased, and must not count
            kept = self.column("visible")[rows]
            dropped = sizes.cumsum().searchsorted((~kept).nonzero()[0], "right")
            lost = np.bincount(dropped, minlength=len(sizes))
            sizes, frequencies = sizes - lost, np.minimum(frequencies - lost, self.passages)
            rows, packed = rows[kept], packed[kept]
        return Postings(rows, packed, sizes, frequencies)

    def dots(self, vector: Floats) -> Floats:
        return _join([table.dots(vector) for table in self._tables])

    def projection(self, direction: Floats) -> Floats:
        return _join([table.projection(direction) for table in self._tables])

    def unit_vectors(self, rows: Rows) -> Floats:
        vectors = np.array([part.vectors[row] for part, row in self._locate(rows)])
        units: Floats = vectors * self.at("scale", rows)[:, None]
        return units

    def token_distances(self, rows: Rows, probes: Array) -> Array:
        bits = np.concatenate([part.bits_of(row) for part, row in self._locate(rows)])
        return differing_bits(bits, probes)

    def ids(self, rows: Rows) -> list[str]:
        return [part.id_of(row) for part, row in self._locate(rows)]

    def spans(self, rows: Rows) -> list[tuple[int, int]]:
        starts, ends = self.at("start", rows), self.at("end", rows)
        return list(zip(starts.tolist(), ends.tolist(), strict=True))

    def texts(self, rows: Rows) -> list[str]:
        whole = {}
        for (_, _, inside), source in zip(self._split(rows), self._sources, strict=True):
            for id, record in source.get(set(self.ids(rows[inside]))).items():
                if not record.erased:
                    whole[id] = record.read(Memory).text
        pairs = zip(self.ids(rows), self.spans(rows), strict=True)
        return [whole.get(id, "")[start:end] for id, (start, end) in pairs]

    def _locate(self, rows: Rows) -> Iterator[tuple[Segment | Tail, int]]:
        for row in rows.tolist():
            base, part = self._parts[bisect_right(self._part_bases, row) - 1]
            yield part, row - base

    def _split(self, rows: Rows) -> list[tuple[int, Table, Mask | slice]]:
        if len(self._tables) == 1:
            return [(0, self._tables[0], slice(None))]
        return [
            (base, table, (rows >= base) & (rows < base + len(table)))
            for base, table in zip(self._bases, self._tables, strict=True)
        ]


def _count_visible(table: Table) -> int:
    return int(np.count_nonzero(table.column("visible")))


def within_budget(frequencies: Array, budget: int | None) -> Array:
    """The frequencies, with zero for each term whose postings are left out."""
    sizes = frequencies.copy()
    if budget is not None and sum(frequencies.tolist()) > budget:
        order = sizes.argsort(kind="stable")
        spent = sizes[order].cumsum()
        sizes[order[(spent > budget) & (spent > sizes[order])]] = 0
    return sizes


def _join(arrays: list[Array]) -> Array:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
