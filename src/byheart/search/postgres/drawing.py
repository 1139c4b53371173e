"""Draws from one space the few hundred passages that a query could return."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from byheart.search.arrays import Array, Floats
from byheart.search.postgres.closest import closest
from byheart.search.postgres.conditions import Condition
from byheart.search.postgres.sketches import BITS
from byheart.search.postgres.tables import POSTING, Tables, array_of, hash_array
from byheart.search.ranking.seeds import KEYWORD_SHARE, UNEMBEDDED_BOOST
from byheart.search.ranking.talk import AFTER, BEFORE

_COMPARED_PER_DRAWN = 10
"""Holders of the query's words whose sketches are compared, for each one that is drawn."""
_UNSIGNED = 2**64 - 1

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


class Drawing:
    def __init__(self, tables: Tables, condition: Condition) -> None:
        self.tables = tables
        self._condition = condition
        self._columns = f"{_COLUMNS}, {condition} AS passes"
        self.passages: dict[int, tuple[Any, ...]] = {}
        """By number: `_COLUMNS`, and whether it passes. A memory's first is always among them."""
        self.surrounded: set[int] = set()
        """The memories whose neighbours in their session are drawn too."""
        self.postings: dict[int, Array] = {}
        self.is_exhausted = True
        """Whether the last draw took every passage that could match."""

    def frequencies(self, terms: Collection[int]) -> dict[int, int]:
        statement = f"SELECT term, passages FROM @terms WHERE term = ANY({hash_array(terms)})"
        return {term & _UNSIGNED: count for term, count in self.tables.rows(statement)}

    def read_postings(self, terms: Collection[int]) -> None:
        blocks = self.tables.rows(
            f"""SELECT term, (
                SELECT string_agg(packed, '' ORDER BY block) FROM @postings WHERE term = wanted.term
            ) FROM unnest({hash_array(terms)}) AS wanted (term)"""
        )
        for term, packed in blocks:
            if packed:
                self.postings[term & _UNSIGNED] = np.frombuffer(packed, POSTING)

    def draw(self, parts: Iterable[Wanted], count: int) -> None:
        """For each part, `count` by meaning and as many by words, and so again in its period."""
        self.is_exhausted = True
        if self.tables.state.passages <= count:
            self._take(self.tables.rows(f"SELECT {self._columns} FROM @passages AS passage"))
            self.surrounded.update(self.passages)
            return
        for part in parts:
            conditions = [self._condition]
            if part.period:
                start, end = part.period
                conditions.append(self._condition.also(f"dated >= {start!r} AND dated < {end!r}"))
            for condition in conditions:
                if part.distance:
                    found = closest(self.tables, self._columns, part.distance, condition, count)
                    self._take(found, count)
                self._take(self._by_words(part, condition, count), count)

    def surround(self, numbers: Collection[int]) -> None:
        before = _BESIDE.format(columns=self._columns, side="<", order="DESC", count=BEFORE)
        after = _BESIDE.format(columns=self._columns, side=">", order="ASC", count=AFTER)
        self._take(
            self.tables.rows(
                f"""SELECT near.*
                FROM @passages AS own, LATERAL ({before} UNION ALL {after}) AS near
                WHERE own.number = ANY({array_of(numbers)})"""
            )
        )
        self.surrounded.update(numbers)

    def _take(self, rows: list[tuple[Any, ...]], asked: int | None = None) -> None:
        self.is_exhausted &= asked is None or len(rows) < asked
        self.passages.update((row[0], row) for row in rows)
        if heads := {row[0] - row[1] for row in rows if row[1]} - self.passages.keys():
            self._take(self.tables.rows(self._numbered(array_of(heads))))

    def _numbered(self, numbers: str) -> str:
        return f"SELECT {self._columns} FROM @passages AS passage WHERE number = ANY({numbers})"

    def _by_words(self, part: Wanted, condition: Condition, count: int) -> list[tuple[Any, ...]]:
        """Those that hold most of the query. Among many that hold as much, meaning decides."""
        numbers, shares = self._holders(part)
        score, enough = "share", count
        if part.distance:
            meaning = f"cos({part.distance} * pi() / {BITS}) + {KEYWORD_SHARE} * share"
            score = f"coalesce({meaning}, {KEYWORD_SHARE * UNEMBEDDED_BOOST} * share)"
            enough *= _COMPARED_PER_DRAWN
        taken = enough
        while len(numbers):
            # The order of `numbers` breaks ties, as the order of rows does in the ranking.
            [(passing, best)] = self.tables.rows(
                f"""SELECT count(*), (array_agg(number ORDER BY {score} DESC, number))[:{count}]
                FROM unnest({array_of(numbers[:taken])}, {array_of(_ticks(shares[:taken]))})
                    AS held (number, ticks)
                JOIN @passages AS passage USING (number),
                    LATERAL (SELECT ticks / 1e6::real) AS scaled (share)
                WHERE {condition}"""
            )
            if taken >= len(numbers) or passing >= max(count, enough // 2):
                return self.tables.rows(self._numbered(array_of(best))) if best else []
            taken *= min(enough // (passing + 1) + 1, 32)
        return []

    def _holders(self, part: Wanted) -> tuple[Array, Array]:
        """The passages that hold any of the terms, and their shares of the query, most first."""
        terms = [term for term in part.shares if term in self.postings]
        if not terms:
            return np.zeros(0, np.intp), np.zeros(0)
        held = [self.postings[term]["number"] for term in terms]
        numbers, places = np.unique(np.concatenate(held), return_inverse=True)
        gains = np.repeat([part.shares[term] for term in terms], [len(one) for one in held])
        shares = np.bincount(places, gains)
        order = (-shares).argsort(kind="stable")
        return numbers[order], shares[order]


def _ticks(shares: Floats) -> Array:
    """Whole numbers are many times quicker to spell and to read."""
    return (shares * 1e6).astype(np.intp)
