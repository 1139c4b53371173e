"""`PostgresIndex`, whose reads are SQL queries. A process keeps only the counts of a space."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from byheart.embedding import Model
from byheart.search.arrays import Array, Floats, top
from byheart.search.corpus import Corpus, TableCorpus, within_budget
from byheart.search.encodings import Scheme
from byheart.search.entries import FIGURES, ROW, facet_hash, key_of
from byheart.search.index import Index, IndexStats, caught_up_so_far, named_tags
from byheart.search.local.table import Table
from byheart.search.postgres.candidates import (
    CandidateCorpus,
    CandidateQuery,
    CandidateRows,
    CorpusStats,
    NeighboursMissing,
    QueryTerms,
    closest,
    distance,
)
from byheart.search.postgres.follower import IndexFollower
from byheart.search.postgres.tables import (
    UNUSED,
    Condition,
    Database,
    IndexState,
    Outdated,
    Tables,
    are_few,
    hash_array,
    numbered,
    signed,
    sketch_literal,
    unsigned,
)
from byheart.search.queries import Filter
from byheart.search.ranking.candidates import (
    POSTINGS_BUDGET,
    first_pass_shares,
    near_span,
    worth_of_terms,
)
from byheart.search.ranking.query import ParsedQuery, QueryPart
from byheart.search.terms import forget_cached_words
from byheart.stores.base import RecordSource

T = TypeVar("T")

_ATTEMPTS = 5
_PAGE = 10_000
_LEAST_COMPARED = 100

CANDIDATES = 160
"""Passages fetched from each space: about three for each seed of the ranking."""
_CANDIDATES_PER_HIT = 4


class PostgresIndex(Index):
    """Lives in the tables of the store's own database, and is shared by all its clients."""

    def __init__(self, database: Database, model: Model, space: str) -> None:
        self.source: RecordSource = database.store
        self.space = space
        self._model = model
        self.database = database
        self._follower = IndexFollower(database, model, space)

    @property
    def scheme(self) -> Scheme | None:
        return self._follower.scheme

    def state(self, *, afresh: bool = False) -> IndexState:
        """The state once the index has caught up. `afresh` overrides `catching_up_once`."""
        caught_up, state = caught_up_so_far(), self._follower.synced_state
        if afresh or not (state and caught_up and self in caught_up):
            state = self._follower.catch_up()
            if caught_up is not None:
                caught_up.add(self)
        return state

    @property
    def version(self) -> str:
        return self.state().version

    def select(
        self,
        filter: Filter,
        *,
        newest_first: bool = True,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[tuple[str, float]]:
        condition, order = Condition.of(filter), "DESC" if newest_first else "ASC"

        def step(tables: Tables) -> list[Any]:
            # Where few pass, a walk through all by date would meet them last.
            is_sorted = limit is None or (
                condition.required and are_few(tables, condition.share(tables))
            )
            return tables.rows(
                f"""SELECT id, created {_memories(condition)}
                ORDER BY created {"+ 0" if is_sorted else ""} {order}, sequence {order}, number
                LIMIT {"ALL" if limit is None else int(limit)} OFFSET {int(offset)}"""
            )

        return self._read(step, [], long=limit is None or offset > _PAGE)

    def count(self, filter: Filter) -> int:
        condition = Condition.of(filter)
        if not (condition.required or condition.excluded):
            return self.state().memories

        def step(tables: Tables) -> int:
            if condition.required:
                return int(tables.column(f"SELECT count(*) {_memories(condition)}")[0])
            failing = " UNION ".join(
                f"SELECT key {_memories(excluded)}" for excluded in condition.excluded
            )
            [count] = tables.column(
                f"""SELECT memories - (SELECT count(*) FROM ({failing}) AS failing)
                FROM byheart_indexes WHERE id = {tables.state.id}"""
            )
            return int(count)

        return self._read(step, 0, long=True)

    def existing_facets(self, facets: Sequence[str]) -> set[str]:
        by_hash = {signed(facet_hash(facet)): facet for facet in facets}
        wanted = hash_array(map(facet_hash, facets))
        statement = f"""SELECT facet FROM unnest({wanted}) AS facet,
            LATERAL (SELECT FROM @passages WHERE facets && ARRAY[facet] LIMIT 1) AS holder"""
        return {by_hash[hash] for hash in self._column(statement)}

    def superseded(self, ids: list[str]) -> list[str]:
        statement = f"SELECT old FROM @successions WHERE old = ANY({hash_array(map(key_of, ids))})"
        old = set(self._column(statement))
        return [id for id in ids if signed(key_of(id)) in old]

    def successors(self, id: str) -> list[str]:
        statement = f"""SELECT id FROM @successions WHERE old = {signed(key_of(id))}
            ORDER BY created, sequence"""
        return self._column(statement)

    def characters(self, filter: Filter) -> int:
        def step(tables: Tables) -> int:
            total = 0
            for _, rows, _ in _pages(tables, str(Condition.of(filter))):
                total += int(rows["end"][np.append(rows["part"][1:] == 0, True)].sum())
            return total

        return self._read(step, 0, long=True)

    def stats(self, filter: Filter) -> IndexStats:
        def step(tables: Tables) -> list[list[Array]]:
            pages = _pages(tables, f"part = 0 AND {Condition.of(filter)}")
            return [
                [np.array([id.encode() for id in ids]), *(rows[name].copy() for name in names)]
                for ids, rows, _ in pages
            ]

        names = ("created", *FIGURES)
        nothing = [np.zeros(0, np.bytes_), *(np.zeros(0) for _ in names)]
        pages: list[list[Array]] = self._read(step, [], long=True)
        columns = zip(nothing, *pages, strict=True)
        return IndexStats(**dict(zip(("ids", *names), map(np.concatenate, columns), strict=True)))

    def tags(self, filter: Filter) -> dict[str, int]:
        statement = f"""SELECT tag, count(*), min(id COLLATE "C") FROM (
            SELECT unnest(tags) AS tag, id {_memories(Condition.of(filter))}
        ) AS tagged GROUP BY tag"""
        found: list[Any] = self._read(lambda tables: tables.rows(statement), [], long=True)
        counts = {unsigned(tag): count for tag, count, _ in found}
        return named_tags(self.source, counts, {id for _, _, id in found})

    def unembedded(self, limit: int) -> list[str]:
        statement = f"""SELECT id {_memories("sketch IS NULL")}
            ORDER BY created DESC, sequence DESC LIMIT {int(limit)}"""
        return self._read(lambda tables: tables.column(statement), [], long=limit > _PAGE)

    def unembedded_count(self) -> int:
        return self.state().unembedded

    def nearest(self, vector: Floats, filter: Filter, k: int) -> list[tuple[str, float]]:
        def step(tables: Tables) -> tuple[list[str], Floats]:
            apart = distance(self.database.extension_schema, sketch_literal(self._model, vector))
            share, count = condition.share(tables), max(_LEAST_COMPARED, 4 * k)
            while True:  # until long memories no longer crowd out the others
                found = closest(tables, apart, condition, share, count).numbers
                keys = f"SELECT key FROM @passages WHERE {numbered(found)}"
                ids, vectors = _vectors(tables, f"key = ANY(ARRAY({keys}))")
                if len(ids) >= k or len(found) < count:
                    return ids, vectors
                count *= 4

        condition = Condition.of(filter)
        ids, vectors = self._read(step, _no_vectors())
        cosines = (vectors @ vector).clip(-1, 1) if ids else np.zeros(0)
        return [(ids[place], cosines.item(place)) for place in top(cosines, k)]

    def passing(self, ids: Sequence[str], filter: Filter) -> list[str]:
        statement = f"SELECT id {_memories(_among(filter, ids))} ORDER BY number"
        return self._read(lambda tables: tables.column(statement), []) if ids else []

    def vectors(
        self, filter: Filter, among: Sequence[str] | None = None
    ) -> tuple[list[str], Floats]:
        condition = Condition.of(filter) if among is None else _among(filter, among)
        return self._read(lambda tables: _vectors(tables, str(condition)), _no_vectors(), long=True)

    def build(self, seconds: float) -> bool:
        return self._follower.build(time.monotonic() + seconds)

    def purge(self) -> None:
        self._follower.drop_outdated()
        self.state(afresh=True)
        forget_cached_words()

    def rebuild(self) -> None:
        self._follower.drop()
        self.state(afresh=True)

    def close(self) -> None:
        self._follower.close()

    def _read(self, step: Callable[[Tables], T], if_empty: T, *, long: bool = False) -> T:
        if not (state := self.state()).passages:
            return if_empty
        return self._read_tables(step, if_empty, state, long=long)

    def _column(self, statement: str) -> list[Any]:
        """One column of a query. It runs even with no passages: tombstones may be left."""
        return self._read_tables(lambda tables: tables.column(statement), [], None)

    def _read_tables(
        self,
        step: Callable[[Tables], T],
        if_none: T,
        known: IndexState | None,
        *,
        long: bool = False,
    ) -> T:
        def read(tables: Sequence[Tables]) -> T:
            return if_none if tables[0].state is UNUSED else step(tables[0])

        return read_together([self], read, known=known, long=long)


def read_together(
    indexes: Sequence[PostgresIndex],
    step: Callable[[Sequence[Tables]], T],
    *,
    known: IndexState | None = None,
    long: bool = False,
) -> T:
    """Catch up, unless the one index's state is `known`, and read all at one moment."""
    database = indexes[0].database
    states = [known] if known else [index.state() for index in indexes]
    for _ in range(_ATTEMPTS):
        try:
            return database.read(
                lambda connection: step([Tables(connection, state) for state in states]),  # noqa: B023
                long=long,
            )
        except Outdated:
            states = [index.state(afresh=True) for index in indexes]
    raise database.failure("it keeps changing while it is read", "Try again")


def _memories(condition: Condition | str) -> str:
    return f"FROM @passages AS passage WHERE part = 0 AND {condition}"


def _among(filter: Filter, ids: Sequence[str]) -> Condition:
    return Condition.of(filter).also(f"key = ANY({hash_array(map(key_of, ids))})")


def _pages(
    tables: Tables, condition: str, extra: str = "NULL"
) -> Iterator[tuple[Sequence[str], Array, Sequence[Any]]]:
    """Ids, rows and one more column, in order. No memory is split between two pages."""
    tables.run(f"""DECLARE pages NO SCROLL CURSOR FOR SELECT id, fields, {extra}
        FROM @passages AS passage WHERE {condition} ORDER BY number + 0""")
    waiting: list[tuple[Any, ...]] = []
    while page := waiting + (fetched := tables.rows(f"FETCH {_PAGE} FROM pages")):
        waiting = []
        while len(fetched) == _PAGE and page and (not waiting or page[-1][0] == waiting[0][0]):
            waiting.insert(0, page.pop())
        if page:
            ids, fields, extras = zip(*page, strict=True)
            yield ids, np.frombuffer(b"".join(fields), ROW), extras
    tables.run("CLOSE pages")


def _vectors(tables: Tables, condition: str) -> tuple[list[str], Floats]:
    found, sums = list[str](), []
    for ids, rows, packed in _pages(tables, f"{condition} AND vector IS NOT NULL", "vector"):
        vectors = np.frombuffer(b"".join(packed), np.int8).reshape(len(ids), -1)
        (heads,) = (rows["part"] == 0).nonzero()
        found += [ids[head] for head in heads.tolist()]
        units = vectors * rows["scale"][:, None]
        sums.append(np.add.reduceat(units, heads) * rows["whole_scale"][heads, None])
    return (found, np.concatenate(sums)) if found else _no_vectors()


def _no_vectors() -> tuple[list[str], Floats]:
    return [], np.zeros((0, 0), np.float32)


def read_candidates(
    indexes: Sequence[Index],
    in_memory: Mapping[Index, Table],
    parsed: ParsedQuery,
    filter: Filter,
    k: int,
    read: Callable[[Corpus], list[T]],
) -> list[T]:
    """`search.read_corpus` where some of the indexes are in the database."""
    remote = [index for index in indexes if isinstance(index, PostgresIndex)]
    condition = Condition.of(filter)

    def search(tables: Sequence[Tables]) -> list[T]:
        queries: dict[Index, CandidateQuery] = {
            index: CandidateQuery(index.database, own, condition)
            for index, own in zip(remote, tables, strict=True)
            if own.state.passages
        }
        local = [(table, index.source) for index, table in in_memory.items() if len(table)]
        whole = _statistics(parsed, list(queries.values()), local)
        parts = [_query_terms(remote[0], parsed, whole, part) for part in parsed.parts]

        def read_fetched() -> list[T]:
            while True:
                rows: dict[Index, CandidateRows | Table] = dict(in_memory)
                for index in remote:
                    if index in queries and queries[index].passages:
                        rows[index] = CandidateRows(queries[index], index.source, index.scheme)
                spaces = [(rows[index], index.source) for index in indexes if rows.get(index)]
                with suppress(NeighboursMissing):  # they have been fetched, so read again
                    return read(CandidateCorpus(spaces, filter, whole)) if spaces else []

        count = max(CANDIDATES, _CANDIDATES_PER_HIT * k)
        while True:  # until long memories no longer crowd out the others
            for query in queries.values():
                query.fetch(parts, count)
            found = read_fetched()
            if len(found) >= k or all(query.is_exhausted for query in queries.values()):
                return found
            count *= 4

    return read_together(remote, search)


def _statistics(
    parsed: ParsedQuery,
    queries: Sequence[CandidateQuery],
    local: Sequence[tuple[Table, RecordSource]],
) -> CorpusStats:
    states = [query.tables.state for query in queries]
    passages, length = (
        sum(state.passages for state in states),
        sum(state.length for state in states),
    )
    asked = () if parsed.query.signals == "meaning" else (part.terms for part in parsed.parts)
    terms, frequencies = list(set(chain.from_iterable(asked))), Counter[int]()
    for query in queries if terms else ():
        frequencies.update(query.frequencies(terms))
    if local:
        held = TableCorpus(local, Filter())
        passages += held.passages
        length += sum(table.total_length for table, _ in local)
        frequencies.update(dict(zip(terms, held.postings(terms).frequencies.tolist(), strict=True)))
    return CorpusStats(passages, length, frequencies)


def _query_terms(
    index: PostgresIndex, parsed: ParsedQuery, whole: CorpusStats, part: QueryPart
) -> QueryTerms:
    query = parsed.query
    frequencies = np.array([whole.frequencies.get(term, 0) for term in part.terms], np.intp)
    worth = worth_of_terms(part, frequencies, whole.passages)
    shares = first_pass_shares(part, worth / (worth.sum() or 1)).tolist()
    read = within_budget(frequencies, POSTINGS_BUDGET).nonzero()[0].tolist()
    sketch = query.model and part.meaning and sketch_literal(query.model, part.meaning.vector)
    return QueryTerms(
        {part.terms[place]: shares[place] for place in read},
        distance(index.database.extension_schema, sketch) if sketch else None,
        near_span(part.period, query.now) if part.period and query.signals != "meaning" else None,
    )
