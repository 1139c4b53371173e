"""Fetches from the database the few hundred passages that a query could return."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from byheart.domain.records import attached_id
from byheart.search import encodings
from byheart.search.arrays import Array, Mask, Rows, top
from byheart.search.corpus import Postings, TableCorpus, within_budget
from byheart.search.encodings import Scheme, read_vectors
from byheart.search.entries import ROW
from byheart.search.local.segments import COUNT_BITS, Segment, starts_of
from byheart.search.local.table import Table
from byheart.search.postgres.tables import (
    BITS,
    POSTING,
    Condition,
    Database,
    Outdated,
    Tables,
    are_few,
    hash_array,
    numbered,
    unsigned,
)
from byheart.search.queries import Filter, allowed_rows
from byheart.search.ranking.candidates import AFTER, BEFORE, KEYWORD_SHARE, UNEMBEDDED_BOOST
from byheart.stores.base import RecordSource
from byheart.stores.postgres import TimedConnection

_WIDEST_BEAM = 1000
_MOST_VISITED = 100_000
_PAIR = np.dtype([("number", ">i4"), ("distance", ">i4")])


@dataclass(frozen=True, slots=True)
class Compared:
    """Passages, with their similarity to the query as their sketches estimate it."""

    numbers: Array
    cosines: Array
    """Estimates, from the model's centre. NaN without a sketch on either side."""


def distance(schema: str, sketch: str) -> str:
    return f"(sketch OPERATOR({schema}.<~>) {sketch})"


def closest(
    tables: Tables, distance: str, condition: Condition, share: float, count: int
) -> Compared:
    """The `count` nearest passages that pass. `share` is roughly the fraction that pass."""
    chosen = _comparison_sql(distance, condition.also("sketch IS NOT NULL"))
    if tables.state.has_graph and not are_few(tables, share):
        tables.run(f"""SET LOCAL hnsw.ef_search = {min(int(count / share), _WIDEST_BEAM)};
            SET LOCAL hnsw.iterative_scan = relaxed_order;
            SET LOCAL hnsw.max_scan_tuples = {_MOST_VISITED}; SET LOCAL enable_sort = off""")
        found = _run_comparison(tables, f"{chosen} ORDER BY apart LIMIT {count}")
        tables.run("SET LOCAL enable_sort = on")
        if len(found.numbers) == count:
            return found
    # `OFFSET` hides the order from the graph.
    return _run_comparison(
        tables, f"SELECT * FROM ({chosen} OFFSET 0) AS one ORDER BY 2 LIMIT {count}"
    )


def compare(tables: Tables, distance: str | None, condition: Condition) -> Compared:
    """Compare every passage that passes with the query."""
    return _run_comparison(tables, _comparison_sql(distance, condition))


def _comparison_sql(distance: str | None, condition: Condition) -> str:
    apart = distance or "NULL::real"
    return f"SELECT number, {apart} AS apart FROM @passages AS passage WHERE {condition}"


def _run_comparison(tables: Tables, statement: str) -> Compared:
    [packed] = tables.column(
        f"""SELECT string_agg(int4send(number) || int4send(coalesce(apart, -1)::integer), '')
        FROM ({statement}) AS compared"""
    )
    pairs = np.frombuffer(packed or b"", _PAIR)
    cosines = np.where(pairs["distance"] < 0, np.nan, np.cos(pairs["distance"] * (np.pi / BITS)))
    return Compared(pairs["number"].astype(np.int32), cosines)


CLOSEST_PER_CANDIDATE = 2
HOLDERS_PER_CANDIDATE = 6
"""For each passage that is fetched, so many are compared by sketch: by meaning, and by words."""

REPLIES_BEFORE, REPLIES_AFTER = 1, 2
"""The ranking goes on to ask what surrounds so many neighbours of a turn."""
_FETCHED_BEFORE, _FETCHED_AFTER = BEFORE + REPLIES_BEFORE, AFTER + REPLIES_AFTER

_COLUMNS = "number, part, id, fields, vector"
_BESIDE = """(
    SELECT {columns} FROM @passages AS passage
    WHERE part = 0 AND session = own.session
        AND (sequence, number) {side} (own.sequence, own.number)
    ORDER BY sequence {order}, number {order} LIMIT {count}
)"""


@dataclass(frozen=True, slots=True)
class QueryTerms:
    """One part of a query, as the database can match it."""

    shares: dict[int, float]
    """Of the query's worth, for each term whose postings the ranking reads."""
    distance: str | None
    """From a passage's sketch to the query's, in SQL."""
    period: tuple[float, float] | None


@dataclass(frozen=True, slots=True)
class _Search:
    """One part of the query in progress: its keyword matches, and its search of the graph."""

    holders: Array
    shares: Array
    found: Compared
    by_meaning_later: Future[Compared] | None


class CandidateQuery:
    """Fetches the candidates of one space, and keeps what it has fetched."""

    def __init__(self, database: Database, tables: Tables, condition: Condition) -> None:
        self._database = database
        self.tables = tables
        self._condition = condition
        self._columns = f"{_COLUMNS}, {condition} AS passes"
        self.passages: dict[int, tuple[Any, ...]] = {}
        """By number: `_COLUMNS`, and whether it passes. A memory's first is always among them."""
        self.surrounded: set[int] = set()
        """The memories whose neighbours in their session are fetched too."""
        self.postings: dict[int, tuple[Array, Array]] = {}
        """By term: the numbers of the passages that hold it, in order, and how often they do."""
        self.is_exhausted = True
        """Whether the last fetch took every passage that could match."""

    def frequencies(self, terms: Collection[int]) -> dict[int, int]:
        statement = f"SELECT term, passages FROM @terms WHERE term = ANY({hash_array(terms)})"
        return {unsigned(term): count for term, count in self.tables.rows(statement)}

    def read_postings(self, terms: Iterable[int]) -> None:
        if not (unread := set(terms) - self.postings.keys()):
            return
        for term, packed in self.tables.rows(
            f"""SELECT term, (
                SELECT string_agg(packed, '' ORDER BY block) FROM @postings WHERE term = wanted.term
            ) FROM unnest({hash_array(unread)}) AS wanted (term)"""
        ):
            postings = np.frombuffer(packed or b"", POSTING)
            self.postings[unsigned(term)] = postings["number"].copy(), postings["count"]

    def fetch(self, parts: Collection[QueryTerms], count: int) -> None:
        """Fetch about `count` passages for each part, and as many in the period that it names."""
        self.is_exhausted = True
        if self.tables.state.passages <= count:
            self._take(f"SELECT {self._columns} FROM @passages AS passage")
            self.surrounded.update(self.passages)
            self.read_postings(term for part in parts for term in part.shares)
            return
        searches = [(part, self._condition) for part in parts]
        for part in parts:
            if part.period:
                within = "dated >= {!r} AND dated < {!r}".format(*part.period)
                searches.append((part, self._condition.also(within)))
        with ThreadPoolExecutor(1) as executor:  # the graph is searched on a second connection
            begun = [self._begin(executor, *search, count) for search in searches]
            numbers = [self._choose_best(search, count) for search in begun]
        self._take_numbered(set().union(*numbers))

    def fetch_neighbours(self, numbers: Collection[int]) -> None:
        before = _BESIDE.format(
            columns=self._columns, side="<", order="DESC", count=_FETCHED_BEFORE
        )
        after = _BESIDE.format(columns=self._columns, side=">", order="ASC", count=_FETCHED_AFTER)
        self._take(
            f"""SELECT near.* FROM @passages AS own, LATERAL ({before} UNION ALL {after}) AS near
            WHERE own.{numbered(numbers)}"""
        )
        self.surrounded.update(numbers)

    def _take(self, statement: str) -> None:
        rows = self.tables.rows(statement)
        self.passages.update({row[0]: row for row in rows})
        self._take_numbered({row[0] - row[1] for row in rows if row[1]})

    def _take_numbered(self, numbers: set[int]) -> None:
        if lacking := sorted(numbers - self.passages.keys()):
            self._take(
                f"""SELECT {self._columns} FROM @passages AS passage
                WHERE {numbered(lacking)}"""
            )

    def _begin(
        self, executor: Executor, part: QueryTerms, condition: Condition, count: int
    ) -> _Search:
        tables, share = self.tables, condition.share(self.tables)
        if are_few(tables, share) and (part.distance or share < 1):
            return _Search(*self._holders(part), compare(tables, part.distance, condition), None)

        def by_meaning(connection: TimedConnection) -> Compared:
            own, widened = Tables(connection, tables.state), count * CLOSEST_PER_CANDIDATE
            return closest(own, str(part.distance), condition, share, widened)

        by_meaning_later = (
            executor.submit(self._database.read, by_meaning) if part.distance else None
        )
        holders, shares = self._holders(part)
        by_share = holders[(-shares).argsort(kind="stable")]
        by_words = self._first_passing(by_share, part, condition, count)
        return _Search(holders, shares, by_words, by_meaning_later)

    def _choose_best(self, search: _Search, count: int) -> list[int]:
        """Choose as the ranking's first pass would, with sketches in the place of vectors."""
        found = [
            search.found,
            *([search.by_meaning_later.result()] if search.by_meaning_later else []),
        ]
        numbers, firsts = np.unique(np.concatenate([compared.numbers for compared in found]), True)
        cosines = np.concatenate([compared.cosines for compared in found])[firsts]
        gains = np.zeros(len(numbers))
        places, rows = places_among(search.holders, numbers)
        gains[rows] = search.shares[places] * KEYWORD_SHARE
        lacking = np.isnan(cosines)
        rough = np.where(lacking, gains * UNEMBEDDED_BOOST, cosines + gains)
        rough[lacking & (gains == 0)] = -np.inf
        best = top(rough, count), top(np.where(lacking, -np.inf, cosines), count // 2)
        self.is_exhausted &= len(best[0]) < count
        return list(numbers[np.concatenate(best)].tolist())

    def _first_passing(
        self, numbers: Array, part: QueryTerms, condition: Condition, count: int
    ) -> Compared:
        taken = enough = count * HOLDERS_PER_CANDIDATE if part.distance else 2 * count
        while len(numbers):
            among = condition.also(numbered(np.sort(numbers[:taken])))
            found = compare(self.tables, part.distance, among)
            if taken >= len(numbers) or len(found.numbers) >= max(count, enough // 4):
                return found
            taken *= min(enough // (2 * len(found.numbers) + 1) + 1, 32)
        return Compared(numbers, np.zeros(0))

    def _holders(self, part: QueryTerms) -> tuple[Array, Array]:
        """The passages that hold any of the terms, in order, and their shares of the query."""
        terms = list(part.shares)
        self.read_postings(terms)
        held = [self.postings[term][0] for term in terms]
        numbers = np.concatenate([np.zeros(0, np.int32), *held])
        gains = np.repeat(
            [part.shares[term] for term in terms], [len(holders) for holders in held] or 0
        )
        if len(terms) < 2 or not len(numbers):
            return numbers, gains
        order = numbers.argsort(kind="stable")  # which only merges the sorted runs
        numbers = numbers[order]
        (firsts,) = np.append(True, numbers[1:] != numbers[:-1]).nonzero()
        return numbers[firsts], np.add.reduceat(gains[order], firsts)


def places_among(ordered: Array, numbers: Array) -> tuple[Array, Array]:
    """Of the numbers that both hold: their places in the first, and in the second."""
    places = ordered.searchsorted(numbers)
    (inside,) = (places < len(ordered)).nonzero()
    inside = inside[ordered[places[inside]] == numbers[inside]]
    return places[inside], inside


_NO_TERM = 0


class NeighboursMissing(Exception):
    """The ranking needed the turns around some passages. They are fetched, so rank again."""


@dataclass(frozen=True, slots=True)
class CorpusStats:
    """Term statistics of the whole spaces, and not only of the candidates."""

    passages: int
    length: int
    frequencies: Mapping[int, int]


@dataclass(eq=False)
class _Segment(Segment):
    fetched: dict[int, Array] = field(default_factory=dict)
    """Token bits are most of an encoding, so they stay in the store until they are compared."""

    def bits_of(self, row: int) -> Array:
        return self.fetched[row]


class CandidateRows:
    """What has been fetched from one space so far, as a table."""

    def __init__(self, query: CandidateQuery, source: RecordSource, scheme: Scheme | None) -> None:
        self._query, self._source, self._scheme = query, source, scheme
        in_order = map(query.passages.__getitem__, sorted(query.passages))
        numbers, parts, ids, fields, vectors, passes = zip(*in_order, strict=True)
        self._numbers, self._parts, self._ids = np.array(numbers, np.int32), parts, ids
        self.allowed: Mask = np.array(passes)
        rows = np.frombuffer(bytearray().join(fields), ROW)
        # The ranking finds a memory's first row by this, and passages between them are missing.
        heads = self._numbers.searchsorted(self._numbers - rows["part"])
        rows["part"] = np.arange(len(rows)) - heads
        blank = bytes(len(next(filter(None, vectors), b"")))
        joined = b"".join([vector or blank for vector in vectors])
        hashes = sorted(query.postings)
        postings = [self._postings_among_rows(*query.postings[term]) for term in hashes]
        self._segment = _Segment(
            rows=rows,
            ids=np.array([id.encode() for id in ids], np.bytes_),
            vectors=np.ndarray((len(rows), len(blank)), np.int8, joined),
            bits=np.zeros((0, 0), np.uint8),
            bit_starts=np.zeros(0, np.int64),
            hashes=np.array(hashes, np.uint64),
            starts=starts_of(np.array([len(packed) for packed in postings], np.int64)),
            postings=np.concatenate([np.zeros(0, np.uint32), *postings]),
            links=np.zeros((0, 2), np.uint64),
            tags=np.zeros((0, 2), np.uint64),
        )
        self.table = Table()
        self.table.install([(self._segment, np.ones(len(rows), bool))])

    def fetch_neighbours(self, heads: Rows) -> bool:
        """Returns whether any neighbours had to be fetched."""
        if lacking := set(self._numbers[heads].tolist()) - self._surrounded:
            self._query.fetch_neighbours(lacking)
        return bool(lacking)

    @cached_property
    def _surrounded(self) -> set[int]:
        if not self._query.surrounded:
            return set()
        rows = self._numbers.searchsorted(list(self._query.surrounded))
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

    def _postings_among_rows(self, numbers: Array, counts: Array) -> Array:
        places, rows = places_among(numbers, self._numbers)
        packed: Array = (rows << COUNT_BITS | counts[places]).astype(np.uint32)
        return packed


class CandidateCorpus(TableCorpus):
    """The fetched candidates, with term statistics of the whole spaces, so that scores agree."""

    def __init__(
        self,
        spaces: Sequence[tuple[CandidateRows | Table, RecordSource]],
        filter: Filter,
        whole: CorpusStats,
    ) -> None:
        """A `Table` is a space that is held in memory, such as the team's notes."""
        self._spaces = [space for space, _ in spaces]
        self._whole = whole
        tables = [
            (space.table if isinstance(space, CandidateRows) else space, source)
            for space, source in spaces
        ]
        super().__init__(tables, filter)

    def passing(self, filter: Filter) -> Mask:
        return np.concatenate(
            [
                space.allowed if isinstance(space, CandidateRows) else allowed_rows(space, filter)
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
        spaces = self._fetched_spaces(self.heads(rows))
        fetched = [space.fetch_neighbours(heads) for space, heads in spaces]
        if any(fetched):
            raise NeighboursMissing
        return super().around(rows, before, after)

    def token_distances(self, rows: Rows, probes: Array) -> Array:
        for space, own in self._fetched_spaces(rows):
            space.fetch_bits(own)
        return super().token_distances(rows, probes)

    def _fetched_spaces(self, rows: Rows) -> list[tuple[CandidateRows, Rows]]:
        return [
            (space, rows[inside] - base)
            for space, (base, _, inside) in zip(self._spaces, self._split(rows), strict=True)
            if isinstance(space, CandidateRows)
        ]
