"""Drawn passages as a collection, which the ranking takes for the whole of their spaces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from byheart.records import attached_id
from byheart.search import encodings
from byheart.search.arrays import Array, Mask, Rows
from byheart.search.collection import Collection, Postings, within_budget
from byheart.search.encodings import Scheme, read_vectors
from byheart.search.entries import ROW
from byheart.search.filters import Filter, allowed_rows
from byheart.search.postgres.database import Outdated
from byheart.search.postgres.drawing import REPLIES_AFTER, REPLIES_BEFORE, Drawing, places_among
from byheart.search.segments import COUNT_BITS, Segment, starts_of
from byheart.search.table import Table
from byheart.stores.base import Source

_NO_TERM = 0


class NeighboursMissing(Exception):
    """The ranking asked what surrounds some passages. That is drawn now, so rank again."""


@dataclass(frozen=True, slots=True)
class Statistics:
    """Of the whole spaces."""

    passages: int
    length: int
    frequencies: Mapping[int, int]


@dataclass(eq=False)
class _Segment(Segment):
    fetched: dict[int, Array] = field(default_factory=dict)
    """Token bits are most of an encoding, so they stay in the store until they are compared."""

    def bits_of(self, row: int) -> Array:
        return self.fetched[row]


class Drawn:
    """What has been drawn from one space so far, as a table."""

    def __init__(self, drawing: Drawing, source: Source, scheme: Scheme | None) -> None:
        self._drawing, self._source, self._scheme = drawing, source, scheme
        in_order = map(drawing.passages.__getitem__, sorted(drawing.passages))
        numbers, parts, ids, fields, vectors, passes = zip(*in_order, strict=True)
        self._numbers, self._parts, self._ids = np.array(numbers, np.int32), parts, ids
        self.allowed: Mask = np.array(passes)
        rows = np.frombuffer(bytearray().join(fields), ROW)
        # The ranking finds a memory's first row by this, and passages between them are missing.
        heads = self._numbers.searchsorted(self._numbers - rows["part"])
        rows["part"] = np.arange(len(rows)) - heads
        blank = bytes(len(next(filter(None, vectors), b"")))
        joined = b"".join([vector or blank for vector in vectors])
        hashes = sorted(drawing.postings)
        postings = [self._among_drawn(*drawing.postings[term]) for term in hashes]
        self._segment = _Segment(
            rows=rows,
            ids=np.array([id.encode() for id in ids], np.bytes_),
            vectors=np.ndarray((len(rows), len(blank)), np.int8, joined),
            bits=np.zeros((0, 0), np.uint8),
            bit_starts=np.zeros(0, np.int64),
            hashes=np.array(hashes, np.uint64),
            starts=starts_of(np.array([len(one) for one in postings], np.int64)),
            postings=np.concatenate([np.zeros(0, np.uint32), *postings]),
            links=np.zeros((0, 2), np.uint64),
            tags=np.zeros((0, 2), np.uint64),
        )
        self.table = Table()
        self.table.install([(self._segment, np.ones(len(rows), bool))])

    def surround(self, heads: Rows) -> bool:
        """Returns whether any neighbours had to be drawn."""
        if lacking := set(self._numbers[heads].tolist()) - self._surrounded:
            self._drawing.surround(lacking)
        return bool(lacking)

    @cached_property
    def _surrounded(self) -> set[int]:
        if not self._drawing.surrounded:
            return set()
        rows = self._numbers.searchsorted(list(self._drawing.surrounded))
        windows = self.table.order().around(rows, REPLIES_BEFORE, REPLIES_AFTER)
        return set(self._numbers[windows[windows >= 0]].tolist())

    def fetch_bits(self, rows: Rows) -> None:
        lacking = [row for row in rows.tolist() if row not in self._segment.fetched]
        names = {self._ids[row]: attached_id(encodings.KIND, self._ids[row]) for row in lacking}
        records = self._source.get(names.values())
        read = {
            id: read_vectors(records[name], None, self._scheme)
            for id, name in names.items()
            if name in records and self._scheme
        }
        counts = self.table.column("tokens")
        for row in lacking:
            vectors, part = read.get(self._ids[row]), self._parts[row]
            if not vectors or vectors.token_counts[part : part + 1] != [counts.item(row)]:
                raise Outdated  # edited or erased a moment ago
            start = sum(vectors.token_counts[:part])
            self._segment.fetched[row] = vectors.bits[start : start + counts.item(row)]

    def _among_drawn(self, numbers: Array, counts: Array) -> Array:
        places, rows = places_among(numbers, self._numbers)
        packed: Array = (rows << COUNT_BITS | counts[places]).astype(np.uint32)
        return packed


class Sample(Collection):
    def __init__(
        self, spaces: Sequence[tuple[Drawn | Table, Source]], filter: Filter, whole: Statistics
    ) -> None:
        """A `Table` is a space that is held in memory, such as the team's notes."""
        self._spaces = [space for space, _ in spaces]
        self._whole = whole
        tables = [(one.table if isinstance(one, Drawn) else one, source) for one, source in spaces]
        super().__init__(tables, filter)

    def passing(self, filter: Filter) -> Mask:
        return np.concatenate(
            [
                space.allowed if isinstance(space, Drawn) else allowed_rows(space, filter)
                for space in self._spaces
            ]
        )

    @cached_property
    def passages(self) -> int:
        return self._whole.passages

    @cached_property
    def mean_length(self) -> float:
        return self._whole.length / max(self.passages, 1)

    def postings(self, hashes: Sequence[int], budget: int | None = None) -> Postings:
        frequencies = np.array([self._whole.frequencies.get(term, 0) for term in hashes], np.intp)
        kept = within_budget(frequencies, budget).tolist()
        read = [term if size else _NO_TERM for term, size in zip(hashes, kept, strict=True)]
        return replace(super().postings(read), frequencies=frequencies)

    def around(self, rows: Rows, before: int, after: int) -> Rows:
        if any([space.surround(heads) for space, heads in self._drawn(self.heads(rows))]):  # noqa: C419
            raise NeighboursMissing
        return super().around(rows, before, after)

    def token_distances(self, rows: Rows, probes: Array) -> Array:
        for space, own in self._drawn(rows):
            space.fetch_bits(own)
        return super().token_distances(rows, probes)

    def _drawn(self, rows: Rows) -> list[tuple[Drawn, Rows]]:
        return [
            (space, rows[inside] - base)
            for space, (base, _, inside) in zip(self._spaces, self._split(rows), strict=True)
            if isinstance(space, Drawn)
        ]
