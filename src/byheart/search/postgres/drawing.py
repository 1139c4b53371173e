"""Draws from one space the few hundred passages that a query could return."""

from collections.abc import Collection, Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from byheart.search.arrays import Array, top
from byheart.search.postgres.closest import Compared, closest, compare
from byheart.search.postgres.conditions import Condition, are_few
from byheart.search.postgres.database import Database
from byheart.search.postgres.tables import POSTING, Tables, hash_array, numbered, unsigned
from byheart.search.ranking.seeds import KEYWORD_SHARE, UNEMBEDDED_BOOST
from byheart.search.ranking.talk import AFTER, BEFORE
from byheart.stores.postgres_pool import Connection

CLOSEST_PER_DRAWN = 2
HOLDERS_PER_DRAWN = 6
"""For each passage that is drawn, so many are compared by sketch: by meaning, and by words."""

REPLIES_BEFORE, REPLIES_AFTER = 1, 2
"""The ranking goes on to ask what surrounds so many neighbours of a turn."""
_DRAWN_BEFORE, _DRAWN_AFTER = BEFORE + REPLIES_BEFORE, AFTER + REPLIES_AFTER

_COLUMNS = "number, part, id, fields, vector"
_BESIDE = """(
    SELECT {columns} FROM @passages AS passage
    WHERE part = 0 AND session = own.session
        AND (sequence, number) {side} (own.sequence, own.number)
    ORDER BY sequence {order}, number {order} LIMIT {count}
)"""


@dataclass(frozen=True, slots=True)
class Wanted:
    """One part of a query, as the database can match it."""

    shares: dict[int, float]
    """Of the query's worth, for each term whose postings the ranking reads."""
    distance: str | None
    """From a passage's sketch to the query's, in SQL."""
    period: tuple[float, float] | None


@dataclass(frozen=True, slots=True)
class _Search:
    holders: Array
    shares: Array
    found: Compared
    coming: Future[Compared] | None


class Drawing:
    def __init__(self, database: Database, tables: Tables, condition: Condition) -> None:
        self._database = database
        self.tables = tables
        self._condition = condition
        self._columns = f"{_COLUMNS}, {condition} AS passes"
        self.passages: dict[int, tuple[Any, ...]] = {}
        """By number: `_COLUMNS`, and whether it passes. A memory's first is always among them."""
        self.surrounded: set[int] = set()
        """The memories whose neighbours in their session are drawn too."""
        self.postings: dict[int, tuple[Array, Array]] = {}
        """By term: the numbers of the passages that hold it, in order, and how often they do."""
        self.is_exhausted = True
        """Whether the last draw took every passage that could match."""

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

    def draw(self, parts: Collection[Wanted], count: int) -> None:
        """For each part about `count` passages, and as many again in the period that it names."""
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
        with ThreadPoolExecutor(1) as beside:  # the graph is searched on a second connection
            begun = [self._begin(beside, *search, count) for search in searches]
            numbers = [self._promising(search, count) for search in begun]
        self._take_numbered(set().union(*numbers))

    def surround(self, numbers: Collection[int]) -> None:
        before = _BESIDE.format(columns=self._columns, side="<", order="DESC", count=_DRAWN_BEFORE)
        after = _BESIDE.format(columns=self._columns, side=">", order="ASC", count=_DRAWN_AFTER)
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

    def _begin(self, beside: Executor, part: Wanted, condition: Condition, count: int) -> _Search:
        tables, share = self.tables, condition.share(self.tables)
        if are_few(tables, share) and (part.distance or share < 1):
            return _Search(*self._holders(part), compare(tables, part.distance, condition), None)

        def by_meaning(connection: Connection) -> Compared:
            own, widened = Tables(connection, tables.state), count * CLOSEST_PER_DRAWN
            return closest(own, str(part.distance), condition, share, widened)

        coming = beside.submit(self._database.read, by_meaning) if part.distance else None
        holders, shares = self._holders(part)
        by_share = holders[(-shares).argsort(kind="stable")]
        by_words = self._first_passing(by_share, part, condition, count)
        return _Search(holders, shares, by_words, coming)

    def _promising(self, search: _Search, count: int) -> list[int]:
        """As the ranking's first pass would choose, with sketches in the place of vectors."""
        found = [search.found, *([search.coming.result()] if search.coming else [])]
        numbers, firsts = np.unique(np.concatenate([one.numbers for one in found]), True)
        cosines = np.concatenate([one.cosines for one in found])[firsts]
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
        self, numbers: Array, part: Wanted, condition: Condition, count: int
    ) -> Compared:
        taken = enough = count * HOLDERS_PER_DRAWN if part.distance else 2 * count
        while len(numbers):
            among = condition.also(numbered(np.sort(numbers[:taken])))
            found = compare(self.tables, part.distance, among)
            if taken >= len(numbers) or len(found.numbers) >= max(count, enough // 4):
                return found
            taken *= min(enough // (2 * len(found.numbers) + 1) + 1, 32)
        return Compared(numbers, np.zeros(0))

    def _holders(self, part: Wanted) -> tuple[Array, Array]:
        """The passages that hold any of the terms, in order, and their shares of the query."""
        terms = list(part.shares)
        self.read_postings(terms)
        held = [self.postings[term][0] for term in terms]
        numbers = np.concatenate([np.zeros(0, np.int32), *held])
        gains = np.repeat([part.shares[term] for term in terms], [len(one) for one in held] or 0)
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
