"""The tail: the rows added since the last segment was made, which answer as a segment does."""

from array import array
from collections import defaultdict
from functools import partial

import numpy as np

from byheart.search.arrays import Array, with_room
from byheart.search.entries import ROW, Entry, Row
from byheart.search.quantised import bit_bytes
from byheart.search.segments import COUNT_BITS, LARGEST_COUNT, Segment, starts_of, weight


class Tail:
    def __init__(self) -> None:
        self._rows: list[Row] = []
        self._ids: list[str] = []
        self._vectors = np.zeros((0, 0), np.int8)
        self._bits: dict[int, Array] = {}
        self._postings: defaultdict[int, array[int]] = defaultdict(partial(array, "I"))
        self._posting_count = 0
        self._links: list[tuple[int, int]] = []
        self._tags: list[tuple[int, int]] = []

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def weight(self) -> int:
        return weight(len(self._rows), self._posting_count)

    @property
    def vectors(self) -> Array:
        """May end before the last rows, if those are not embedded."""
        return self._vectors[: len(self._rows)]

    def add(self, entry: Entry) -> None:
        first = len(self._rows)
        self._rows += entry.rows
        self._ids += [entry.id] * len(entry.rows)
        self._links += [(first, key) for key in entry.supersedes]
        self._tags += [(first, tag) for tag in entry.tags]
        postings = self._postings
        for row, terms in enumerate(entry.terms, first):
            place = row << COUNT_BITS
            for label in entry.labels:
                postings[label].append(place)
            for term, count in terms.items():
                postings[term].append(place | (count if count < LARGEST_COUNT else LARGEST_COUNT))
            self._posting_count += len(entry.labels) + len(terms)
        if vectors := entry.vectors:
            if not self._vectors.size:
                self._vectors = np.zeros((0, vectors.passages.shape[1]), np.int8)
            self._vectors = with_room(self._vectors, len(self._vectors), len(self._rows))
            self._vectors[first : len(self._rows)] = vectors.passages
            start = 0
            for row, count in enumerate(vectors.token_counts, first):
                self._bits[row] = vectors.bits[start : start + count]
                start += count

    def find(self, hashes: Array) -> list[tuple[int, Array]]:
        found = enumerate(map(self._postings.get, hashes.tolist()))
        return [(place, np.array(postings, np.uint32)) for place, postings in found if postings]

    def id_of(self, row: int) -> str:
        return self._ids[row]

    def bits_of(self, row: int) -> Array:
        return self._bits[row]

    def frozen(self) -> Segment:
        rows = np.array(self._rows, ROW)
        hashes = np.fromiter(self._postings, np.uint64, len(self._postings))
        hashes.sort()
        postings = [self._postings[hash] for hash in hashes.tolist()]
        no_bits = np.zeros((0, bit_bytes(self._vectors.shape[1])), np.uint8)
        return Segment(
            rows=rows,
            ids=np.array([id.encode() for id in self._ids], np.bytes_),
            vectors=with_room(self._vectors, len(self._vectors), len(rows))[: len(rows)],
            bits=np.concatenate([no_bits, *self._bits.values()]),
            bit_starts=starts_of(rows["tokens"]),
            hashes=hashes,
            starts=starts_of(np.fromiter(map(len, postings), np.int64, len(postings))),
            postings=np.frombuffer(b"".join(postings), np.uint32),
            links=np.array(self._links, np.uint64).reshape(-1, 2),
            tags=np.array(self._tags, np.uint64).reshape(-1, 2),
        )
