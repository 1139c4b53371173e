"""The rows of one space, numbered through its segments and its tail. Callers hold a lock."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import accumulate
from typing import Any, TypeVar, cast

import numpy as np

from byheart.search.arrays import Array, Floats, Mask, Rows, dots_into, to_int8, with_room
from byheart.search.entries import FIGURES, ROW, Entry
from byheart.search.local.segments import COUNT_BITS, Segment, Tail

NONE = -1


class Order:
    """A linked list of the memories of each session. Those without a session form one list."""

    def __init__(self, heads: Rows, sessions: Array, sequences: Array) -> None:
        heads = heads[sequences[heads].argsort(kind="stable")]
        heads = heads[sessions[heads].argsort(kind="stable")]
        session = sessions[heads]
        ends_chain = np.ones(len(heads), bool)
        ends_chain[:-1] = session[:-1] != session[1:]
        linked = (~ends_chain).nonzero()[0]
        # The last item is never a row's, so that NONE leads to NONE.
        self.previous = np.full(len(sessions) + 1, NONE, np.intp)
        self.next = np.full(len(sessions) + 1, NONE, np.intp)
        self.previous[heads[linked + 1]] = heads[linked]
        self.next[heads[linked]] = heads[linked + 1]
        self._size = len(sessions)
        lasts = zip(session[ends_chain].tolist(), heads[ends_chain].tolist(), strict=True)
        self._last: dict[int, int] = dict(lasts)

    def grow(self, size: int) -> None:
        if size >= len(self.next):
            self.previous = with_room(self.previous, self._size, size + 1)
            self.next = with_room(self.next, self._size, size + 1)
            self.previous[self._size :] = self.next[self._size :] = NONE
        self._size = size

    def around(self, heads: Rows, before: int, after: int) -> Rows:
        """A column for each head, from `before` memories earlier to `after` later, or NONE."""
        steps = [heads]
        for _ in range(before):
            steps.insert(0, self.previous[steps[0]])
        for _ in range(after):
            steps.append(self.next[steps[-1]])
        return np.array(steps)

    def append(self, row: int, session: int, sequences: Array) -> bool:
        """Returns False if the row does not belong at the end of its chain."""
        last = self._last.get(session, NONE)
        if last != NONE and sequences[last] > sequences[row]:
            return False
        self._join(last, row, session)
        self._last[session] = row
        return True

    def replace(self, old: int, new: int, session: int) -> None:
        self._join(int(self.previous[old]), new, session)
        self._join(new, int(self.next[old]), session)

    def remove(self, row: int, session: int) -> None:
        self._join(int(self.previous[row]), int(self.next[row]), session)

    def _join(self, before: int, after: int, session: int) -> None:
        if before != NONE:
            self.next[before] = after
        if after != NONE:
            self.previous[after] = before
        else:
            self._last[session] = before


_FLAGS = ("live", "visible", "is_head", "embedded", "superseded")
"""`live` rows are not replaced by later ones, and `visible` ones are not tombstones either."""
_COPIED = tuple(name for name in ROW.names or () if name not in ("key", "erased", *FIGURES))
_MOST_DERIVED = 16

T = TypeVar("T")


class Table:
    """All rows of one space, with their columns as arrays."""

    def __init__(self) -> None:
        self.segments: list[Segment] = []
        self.tail = Tail()
        self.parts: list[tuple[int, Segment | Tail]] = [(0, self.tail)]
        """Each with the number of its first row."""
        self._bases = [0]
        self._size = 0
        self.total_length = 0
        """The terms in all visible rows."""
        self._columns: dict[str, Array] = {name: np.zeros(0, ROW[name]) for name in _COPIED}
        self._columns |= {name: np.zeros(0, bool) for name in _FLAGS}
        self._order: Order | None = None
        self._successions = _Successions()
        self._projections: dict[bytes, tuple[Array, int]] = {}
        self._derived: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return self._size

    def column(self, name: str) -> Array:
        """A field of `Row`, or a flag, for every row."""
        return self._columns[name][: self._size]

    def derived(self, make: Callable[..., T], *arguments: Hashable) -> T:
        """Read only: `make(self, *arguments)`, kept until the table changes."""
        if (made := self._derived.get(key := (make, *arguments))) is None:
            if len(self._derived) >= _MOST_DERIVED:
                self._derived.clear()
            made = self._derived[key] = make(self, *arguments)
        return cast(T, made)

    def live_segments(self) -> list[tuple[Segment, Mask]]:
        """Every segment with its live rows, and the tail as one more."""
        live = self.column("live")
        segments = [*self.segments, self.tail.frozen()] if len(self.tail) else self.segments
        return [
            (segment, live[base : base + len(segment)].copy())
            for base, segment in zip(self._bases, segments, strict=False)
        ]

    def install(self, segments: Sequence[tuple[Segment, Mask]]) -> None:
        """Hold these segments and an empty tail. Those that stay in their place are not read."""
        self._derived.clear()
        staying = 0
        for held, (segment, _) in zip(self.segments, segments, strict=False):
            if held is not segment:
                break
            staying += 1
        self._size = self._bases[staying]
        for direction, (values, done) in self._projections.items():
            self._projections[direction] = values, min(done, self._size)
        self.segments, self.tail = [segment for segment, _ in segments], Tail()
        self._bases = [0, *accumulate(map(len, self.segments))]
        self.parts = list(zip(self._bases, [*self.segments, self.tail], strict=True))
        self._reserve(self._bases[-1])
        for segment in self.segments[staying:]:
            self._extend(segment.rows)
        for base, (segment, live) in zip(self._bases, segments, strict=False):
            rows = slice(base, base + len(segment))
            self._columns["live"][rows] = live
            self._columns["visible"][rows] = live & segment.is_memory
        self._order = None
        lengths = self.column("length")
        self.total_length = int(lengths.sum() - lengths[~self.column("live")].sum())
        self._read_successions()

    def add(self, entries: Sequence[tuple[Entry, Rows | None]]) -> None:
        """Add entries, each in place of the rows beside it."""
        self._derived.clear()
        head = self._size
        self._reserve(head + sum(len(entry.rows) for entry, _ in entries))
        self._extend(np.array([row for entry, _ in entries for row in entry.rows], ROW))
        if self._order:
            self._order.grow(self._size)
        affected: set[int] = set()
        for entry, old in entries:
            self.tail.add(entry)
            if self._order and not self._reorder(self._order, head, old):
                self._order = None
            self.total_length += sum(row.length for row in entry.rows)
            if old is not None:
                self._columns["live"][old] = self._columns["visible"][old] = False
                self.total_length -= int(self._columns["length"][old].sum())
                affected.update(self._successions.remove(int(old[0])))
            self._successions.add(head, entry.supersedes)
            affected.update(entry.supersedes)
            if (key := entry.rows[0].key) in self._successions:
                affected.add(key)
            head += len(entry.rows)
        if keys := list(affected):
            for place, rows in self.labelled(keys).items():
                self._columns["superseded"][rows] = keys[place] in self._successions

    def labelled(self, hashes: Sequence[int]) -> dict[int, Rows]:
        """The live rows under each hash that has any, by its place in `hashes`."""
        wanted, live = np.array(hashes, np.uint64), self._columns["live"]
        found: dict[int, Rows] = {}
        for base, part in self.parts:
            for place, postings in part.find(wanted):
                rows = (postings >> COUNT_BITS).astype(np.intp) + base
                if len(rows := rows[live[rows]]):
                    found[place] = np.concatenate([found[place], rows]) if place in found else rows
        return found

    def is_superseded(self, key: int) -> bool:
        return key in self._successions

    def _locate(self, row: int) -> tuple[Segment | Tail, int]:
        base, part = self.parts[bisect_right(self._bases, row) - 1]
        return part, row - base

    def ids(self, rows: Rows) -> list[str]:
        return [part.id_of(row) for part, row in map(self._locate, rows.tolist())]

    def order(self) -> Order:
        if self._order is None:
            heads = (self.column("visible") & self.column("is_head")).nonzero()[0]
            self._order = Order(heads, self.column("session"), self.column("sequence"))
        return self._order

    def dots(self, vector: Floats, first: int = 0) -> Floats:
        """The product of `vector` with each row's unit vector from `first` on. 0 without one."""
        dots, pieces = np.zeros(self._size - first, np.float32), []
        for base, part in self.parts:
            vectors = part.vectors[first - base :] if first > base else part.vectors
            if vectors.size:
                start = max(base - first, 0)
                pieces.append((dots[start : start + len(vectors)], vectors))
        dots_into(pieces, to_int8(vector))
        dots *= self.column("scale")[first:]
        dots *= float(np.abs(vector).max()) / 127
        return dots

    def projection(self, direction: Floats) -> Floats:
        """`dots` for a vector that is asked for again and again: only new rows are scanned."""
        key = direction.tobytes()
        values, done = self._projections.get(key) or (np.zeros(0, np.float32), 0)
        if done < self._size:
            values = with_room(values, done, self._size)
            values[done : self._size] = self.dots(direction, done)
            self._projections[key] = values, self._size
        return values[: self._size]

    def _reserve(self, size: int) -> None:
        if size > len(self._columns["live"]):
            for name, column in self._columns.items():
                self._columns[name] = with_room(column, self._size, size)

    def _extend(self, rows: Array) -> None:
        added, columns = slice(self._size, self._size + len(rows)), self._columns
        for name in _COPIED:
            columns[name][added] = rows[name]
        columns["live"][added] = True
        columns["superseded"][added] = False
        columns["visible"][added] = ~rows["erased"]
        columns["is_head"][added] = rows["part"] == 0
        columns["embedded"][added] = rows["scale"] > 0
        self._size = added.stop

    def _reorder(self, order: Order, head: int, old: Rows | None) -> bool:
        """Returns False if the order must be made afresh."""
        visible, sessions, sequences = (
            self._columns[n] for n in ("visible", "session", "sequence")
        )
        session = int(sessions[head])
        if old is not None and visible[before := int(old[0])]:
            if visible[head] and (sessions[before], sequences[before]) == (
                session,
                sequences[head],
            ):
                order.replace(before, head, session)
                return True
            order.remove(before, int(sessions[before]))
        return not visible[head] or order.append(head, session, sequences)

    def _read_successions(self) -> None:
        live, superseded = self.column("live"), self.column("superseded")
        self._successions = _Successions()
        for base, segment in zip(self._bases, self.segments, strict=False):
            for row, key in segment.links[live[base:][segment.links[:, 0]]].tolist():
                self._successions.add(base + row, [key])
        superseded[:] = False
        keys = np.fromiter(self._successions, np.uint64)
        for base, segment in zip(self._bases, self.segments, strict=False):
            superseded[base:][segment.rows_under(keys)] = True


class _Successions:
    """The keys of the memories that live rows supersede."""

    def __init__(self) -> None:
        self._by_row: dict[int, list[int]] = {}
        self._counts: Counter[int] = Counter()

    def __contains__(self, key: int) -> bool:
        return self._counts[key] > 0

    def __iter__(self) -> Iterator[int]:
        return self._counts.elements()

    def add(self, row: int, keys: list[int]) -> None:
        for key in keys:
            self._by_row.setdefault(row, []).append(key)
            self._counts[key] += 1

    def remove(self, row: int) -> list[int]:
        keys = self._by_row.pop(row, [])
        for key in keys:
            self._counts[key] -= 1
        return keys
