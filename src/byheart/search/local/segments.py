"""Rows as flat arrays: immutable segments, in memory or mapped, and the tail that still grows."""

import json
import mmap
import os
import sys
import weakref
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from byheart.search.arrays import Array, Mask, bit_bytes, with_room
from byheart.search.entries import ROW, Entry, Row

CAN_DELETE_MAPPED_FILES = sys.platform != "win32"


class LoadedFile:
    """A segment's file, read whole and closed, so that any process can delete it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.content = path.read_bytes()

    def was_overwritten(self) -> bool:
        return False

    def read(self, offset: int, size: int) -> bytes:
        return self.content[offset : offset + size]


class MappedFile:
    """A segment's file, mapped into memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self._state = self._current_state()
        self.content = mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_READ)

    def was_overwritten(self) -> bool:
        """If so, do not read `content`: a read past the file's end kills the process."""
        return self._current_state() != self._state

    def read(self, offset: int, size: int) -> bytes:
        """Slower than `content`, but keeps nothing in memory."""
        if sys.platform == "win32":
            raise NotImplementedError("Windows loads its files.")
        return os.pread(self._descriptor, size, offset)

    def _current_state(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns


SegmentFile = LoadedFile | MappedFile


def open_segment(path: Path) -> "Segment":
    """An erasure must be able to delete the file while other processes use the segment."""
    return read_segment(MappedFile(path) if CAN_DELETE_MAPPED_FILES else LoadedFile(path))


COUNT_BITS = 8
"""A posting is a row, followed by this many bits that count the term in it."""
LARGEST_COUNT = (1 << COUNT_BITS) - 1

_POSTINGS_IN_A_NOTE = 32
_ALIGNMENT = 64
_FOOTER_SIZE_BYTES = 4
_ROWS_AT_ONCE = 2048
_MOST_MAPPED_BITS_BYTES = 12_000_000
"""Token bits are most of a file, and scattered look-ups would soon make them all resident."""


@dataclass(eq=False)
class Segment:
    """Rows that no longer change, with their vectors and postings."""

    rows: Array
    ids: Array
    vectors: Array
    """int8, a row for each row. No columns if nothing here is embedded."""
    bits: Array
    bit_starts: Array
    hashes: Array
    """Sorted. The postings of `hashes[i]` run from `starts[i]` to `starts[i + 1]`, by row."""
    starts: Array
    postings: Array
    links: Array
    """Pairs of a row and the key of a memory that it supersedes."""
    tags: Array
    """Pairs of a memory's first row and the hash of one of its tags."""
    file: SegmentFile | None = None
    bits_offset: int = 0
    """In the file."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def weight(self) -> int:
        return weight(len(self.rows), len(self.postings))

    @cached_property
    def is_memory(self) -> Mask:
        """False for tombstones."""
        return ~self.rows["erased"]

    def find(self, hashes: Array) -> list[tuple[int, Array]]:
        """The place in `hashes`, and the postings, of each hash that occurs here."""
        firsts = self.starts[self.hashes.searchsorted(hashes)].tolist()
        ends = self.starts[self.hashes.searchsorted(hashes, "right")].tolist()
        return [
            (place, self.postings[first:end])
            for place, (first, end) in enumerate(zip(firsts, ends, strict=True))
            if end > first
        ]

    def rows_under(self, hashes: Array) -> Array:
        """The rows that any of the hashes leads to. For thousands, it is quicker than `find`."""
        firsts = self.starts[self.hashes.searchsorted(hashes)].astype(np.intp)
        sizes = self.starts[self.hashes.searchsorted(hashes, "right")] - firsts
        places = (firsts - starts_of(sizes)[:-1]).repeat(sizes) + np.arange(sizes.sum())
        rows: Array = self.postings[places] >> COUNT_BITS
        return rows

    def id_of(self, row: int) -> str:
        id: str = self.ids[row].decode()
        return id

    def bits_of(self, row: int) -> Array:
        start, end = self.bit_starts.item(row), self.bit_starts.item(row + 1)
        if self.file is None or self.bits.nbytes < _MOST_MAPPED_BITS_BYTES:
            return self.bits[start:end]
        size = self.bits.shape[1]
        content = self.file.read(self.bits_offset + start * size, (end - start) * size)
        return np.ndarray((end - start, size), np.uint8, content)


def weight(rows: int, postings: int) -> int:
    """The work of indexing or merging, in short notes."""
    return max(rows, postings // _POSTINGS_IN_A_NOTE)


def starts_of(sizes: Array) -> Array:
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def read_segment(source: bytes | SegmentFile) -> Segment:
    file, content = (None, source) if isinstance(source, bytes) else (source, source.content)
    footer_end = len(content) - _FOOTER_SIZE_BYTES
    layout = json.loads(content[footer_end - int.from_bytes(content[footer_end:]) : footer_end])
    arrays = {
        key: np.ndarray(shape, ROW if key == "rows" else dtype, content, offset)
        for key, (dtype, shape, offset) in layout.items()
    }
    return Segment(**arrays, file=file, bits_offset=layout["bits"][2])


def write_merged(sources: Sequence[tuple[Segment, Mask]], write: Callable[[bytes], Any]) -> None:
    """Write one segment with the rows that the masks keep. Vectors pass through in pieces."""
    layout = {}
    offset = 0
    for key, pieces in _merged_arrays(sources):
        start, count = offset, 0
        for piece in pieces:
            write(piece.tobytes())
            offset += piece.nbytes
            count += len(piece)
        layout[key] = (piece.dtype.str, (count, *piece.shape[1:]), start)
        write(bytes(-offset % _ALIGNMENT))
        offset += -offset % _ALIGNMENT
    footer = json.dumps(layout).encode()
    write(footer + len(footer).to_bytes(_FOOTER_SIZE_BYTES))


def _merged_arrays(
    sources: Sequence[tuple[Segment, Mask]],
) -> Iterator[tuple[str, Iterable[Array]]]:
    rows = np.concatenate([segment.rows[kept] for segment, kept in sources], dtype=ROW)
    width = max(segment.vectors.shape[1] for segment, _ in sources)
    yield "rows", [rows]
    yield "ids", [np.concatenate([segment.ids[kept] for segment, kept in sources])]
    yield "vectors", _vectors(sources, width)
    yield "bits", _bits(sources, width)
    yield "bit_starts", [starts_of(rows["tokens"])]

    hashes, postings, links, tags = [], [], [], []
    base = 0
    for segment, kept in sources:
        renumbered = (kept.cumsum() + (base - 1)).astype(np.uint32)
        base += int(kept.sum())
        old = segment.postings >> COUNT_BITS
        stay = kept[old]
        hashes.append(segment.hashes.repeat(np.diff(segment.starts))[stay])
        postings.append((renumbered[old] << COUNT_BITS | segment.postings & LARGEST_COUNT)[stay])
        links.append(_kept_pairs(segment.links, kept, renumbered))
        tags.append(_kept_pairs(segment.tags, kept, renumbered))
    every_hash = np.concatenate(hashes)
    hashes.clear()
    order = every_hash.argsort(kind="stable")
    every_hash.sort(kind="stable")
    is_first = np.ones(len(order) + 1, bool)
    is_first[1:-1] = every_hash[1:] != every_hash[:-1]
    starts = is_first.nonzero()[0]
    yield "hashes", [every_hash[starts[:-1]]]
    yield "starts", [starts.astype(np.uint32)]
    yield "postings", [np.concatenate(postings)[order]]
    yield "links", links
    yield "tags", tags


def _kept_pairs(pairs: Array, kept: Mask, renumbered: Array) -> Array:
    pairs = pairs[kept[pairs[:, 0]]]
    pairs[:, 0] = renumbered[pairs[:, 0]]
    return pairs


def _pieces(sources: Sequence[tuple[Segment, Mask]]) -> Iterator[tuple[Segment, slice, Mask]]:
    for segment, kept in sources:
        for first in range(0, len(segment), _ROWS_AT_ONCE):
            rows = slice(first, min(first + _ROWS_AT_ONCE, len(segment)))
            yield segment, rows, kept[rows]


def _vectors(sources: Sequence[tuple[Segment, Mask]], width: int) -> Iterator[Array]:
    for segment, rows, kept in _pieces(sources):
        vectors = segment.vectors[rows][kept]
        yield vectors if vectors.shape[1] else np.zeros((len(vectors), width), np.int8)


def _bits(sources: Sequence[tuple[Segment, Mask]], width: int) -> Iterator[Array]:
    yield np.zeros((0, bit_bytes(width)), np.uint8)
    for segment, rows, kept in _pieces(sources):
        bits = segment.bits[segment.bit_starts[rows.start] : segment.bit_starts[rows.stop]]
        if len(bits):
            yield (
                bits if kept.all() else bits.compress(kept.repeat(segment.rows["tokens"][rows]), 0)
            )


class Tail:
    """The newest rows, until there are enough of them for a segment."""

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
