"""The first pass: rough scores by keyword, vector and date, and the best passages by them."""

import math
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

import numpy as np

from byheart.search.arrays import Array, Floats, Mask, Rows, top
from byheart.search.corpus import Corpus
from byheart.search.entries import DAY_SECONDS, EPOCH, Mark
from byheart.search.queries import Query
from byheart.search.ranking.query import QueryPart, QueryVectors
from byheart.text.dates import DateMention

POSTINGS_BUDGET = 40_000
_MOST_TERMS = 64
_UNSEEN_PASSAGES = 20
"""Counted beside a store's own, so that a word is not common for being in its only note."""
_K1, _B = 1.2, 0.6


def worth_of_terms(part: QueryPart, frequencies: Array, passages: int) -> Floats:
    """Each term's weight: its inverse document frequency, times its emphasis in the query."""
    rarity = np.log((passages + _UNSEEN_PASSAGES + 1) / (frequencies + 0.5))
    worth: Floats = (rarity * part.emphasis).astype(np.float32)
    return worth


def first_pass_shares(part: QueryPart, shares: Floats) -> Floats:
    """In the first pass, a product counts as much as the words for its kind."""
    lifted = shares.copy()
    for kind in part.kinds:
        lifted[kind.products] = np.maximum(lifted[kind.products], shares[kind.words].sum())
    return lifted


class Keywords:
    """The query's terms in the corpus: their weights, and how often each passage has them."""

    def __init__(self, corpus: Corpus, part: QueryPart) -> None:
        self._corpus, self._kinds = corpus, part.kinds
        postings = corpus.postings(part.terms, POSTINGS_BUDGET)
        found, sizes = postings.frequencies, postings.sizes
        self.worth = worth_of_terms(part, found, corpus.passages)
        """Of each term of the query."""
        shares = self.worth / (self.worth.sum() or 1)
        self.unknown = float(shares @ (found == 0))
        """The share of the query that is in no passage."""
        self.rows = postings.rows
        self.row_shares: Floats = first_pass_shares(part, shares).repeat(sizes)
        """What each of `rows` gains. A row is listed once for each term that it holds."""

        rows, counts = postings.rows, postings.counts
        kept = sizes.nonzero()[0]
        if len(kept) > _MOST_TERMS:
            kept = np.sort(kept[(-shares[kept]).argsort(kind="stable")[:_MOST_TERMS]])
            stays = np.isin(np.arange(len(sizes)), kept).repeat(sizes)
            rows, counts = rows[stays], counts[stays]
        self._shares, self._kept = shares[kept], kept
        # One row more than there are passages, for row -1 to read as empty.
        self._counts = np.zeros((len(corpus) + 1, len(kept)), np.uint8)
        self._counts[rows, np.arange(len(kept)).repeat(sizes[kept])] = counts

    def counts(self, rows: Rows) -> Array:
        """How often each row holds each term, along a new last axis."""
        return self._counts.take(rows, axis=0)

    def coverage(self, counts: Array) -> Floats:
        """The share of the query's worth that is present."""
        return (counts > 0).astype(np.float32) @ self._shares

    def coverage_of(self, counts: Array, terms: list[int]) -> Floats:
        """The part of `coverage` that is due to the terms at these places."""
        chosen = np.zeros(len(self.worth), bool)
        chosen[terms] = True
        return self.coverage(counts * chosen[self._kept])

    def implied(self, rows: Rows) -> Mask:
        """For each row and each term of the query, whether the row names a product of that kind."""
        held = np.zeros((len(rows), len(self.worth)), bool)
        held[:, self._kept] = self.counts(rows) > 0
        implied = np.zeros_like(held)
        for kind in self._kinds:
            implied[:, kind.words] |= held[:, kind.products].any(axis=1, keepdims=True)
        return implied

    def implied_coverage(self, rows: Rows) -> Floats:
        """The share of the query's worth that each row has only by naming a product."""
        implied = self.implied(rows)
        implied[:, self._kept] &= self.counts(rows) == 0
        return implied.astype(np.float32) @ self.worth / (self.worth.sum() or 1)

    def bm25(self, counts: Array, lengths: Array) -> Array:
        """Scaled so that one of each term, in a passage of usual length, gives 1."""
        damping = lengths * (_K1 * _B / (self._corpus.mean_length or 1)) + _K1 * (1 - _B)
        scores: Array = counts / (counts + damping[:, None]) @ self._shares * (_K1 + 1)
        return scores


_YEAR_DAYS = 365.25
# People tell of things after they happen more often than before.
_DAYS_BEFORE, _DAYS_AFTER = 3, 10


def is_near(dated: Array, period: DateMention, now: datetime) -> Mask:
    """Whether each date is in the period or just after it. Quicker than `nearness`."""
    start, end = near_span(period, now)
    return (dated >= start) & (dated < end)


def near_span(period: DateMention, now: datetime) -> tuple[float, float]:
    """A period without a year is taken as the latest one."""
    start, end = _bounds(period, now)
    if period.any_year and period.first > now.date():
        start, end = (moment - _YEAR_DAYS * DAY_SECONDS for moment in (start, end))
    return start, end + _DAYS_BEFORE * DAY_SECONDS


def nearness(dated: Array, period: DateMention, now: datetime) -> Array:
    """1 within the period, and less the further from it."""
    start, end = _bounds(period, now)
    days = (dated - (start + end) / 2) / DAY_SECONDS
    if period.any_year:
        days = (days + _YEAR_DAYS / 2) % _YEAR_DAYS - _YEAR_DAYS / 2
    outside = np.maximum(np.abs(days) - (end - start) / DAY_SECONDS / 2, 0)
    near: Array = 1 / (1 + np.ceil(outside) / np.where(days < 0, _DAYS_BEFORE, _DAYS_AFTER))
    return near


def _bounds(period: DateMention, now: datetime) -> tuple[float, float]:
    offset = now.utcoffset()
    start = (period.first - EPOCH).days * DAY_SECONDS - (offset.total_seconds() if offset else 0)
    return start, start + ((period.last - period.first).days + 1) * DAY_SECONDS


BEFORE, AFTER = 5, 3
_COUNTED = (Mark.SPOKEN, Mark.ASKS, Mark.PERSONAL, Mark.SHORT)
_OWN = Mark.SPOKEN | Mark.IN_SESSION | Mark.DECLARED_TURN
# A byte for the memory and one for each counted mark, so that one sum counts them all.
_PACKED_COUNTS = np.array(
    [int.from_bytes([1, *(bool(marks & mark) for mark in _COUNTED), 0]) for marks in range(256)]
)


@dataclass(frozen=True, slots=True)
class Surroundings:
    """The memories before and after each of some rows, in their sessions."""

    windows: Rows
    """A column for each row, with the row itself at `BEFORE`, and -1 past its session's ends."""
    exists: Mask
    marks: Array
    """Of each of `windows`."""
    is_turn: Mask


def surroundings(corpus: Corpus, rows: Rows) -> Surroundings:
    windows = corpus.around(rows, BEFORE, AFTER)
    windows[BEFORE] = rows
    exists = windows >= 0
    marks = corpus.at("marks", windows) * exists
    forms = np.add.reduce(_PACKED_COUNTS.take(marks) * exists) + (marks[BEFORE] & _OWN)
    is_turn = np.fromiter(map(_is_turn, forms.tolist()), np.bool_, len(rows))
    return Surroundings(windows, exists, marks, is_turn)


@lru_cache(maxsize=4096)
def _is_turn(form: int) -> bool:
    """Whether a memory is a turn of a conversation, by its own and its neighbours' marks."""
    size, *counts, own = form.to_bytes(len(_COUNTED) + 2)
    spoken, asking, personal, short = (count / size for count in counts)
    in_session = bool(own & Mark.IN_SESSION)
    if own & Mark.DECLARED_TURN:
        return True
    if spoken > 0.5:
        return bool(own & Mark.SPOKEN) and size > 2 and (personal > 0 or (in_session and size > 5))
    # Without names: short, with some that ask, and others that tell in the first or second person.
    telling = personal - asking
    if in_session:
        return size > 3 and asking > 0 and telling >= 0.25 and short >= 0.4
    return size > 5 and asking > 0 and telling >= 0.5 and short >= 0.8


def has(marks: Array, mark: int) -> Mask:
    return (marks & mark).astype(np.bool_)


KEYWORD_SHARE = 0.4
_PERIOD_BONUS = 0.2
UNEMBEDDED_BOOST = 2.5
"""Without a vector, keywords stand in for the cosine too."""


@dataclass(frozen=True, slots=True)
class Seeds:
    """The best passages by rough score, from which the ranking starts."""

    rows: Rows
    """May hold a row twice."""
    cosines: Floats
    """For every row, roughly."""
    rough: Floats
    """For every row: its cosine plus keywords. Minus infinity if it may not be returned."""
    floor: float
    """The rough score that it takes to be a seed."""


def find_seeds(
    corpus: Corpus, query: Query, part: QueryPart, keywords: Keywords | None, count: int
) -> Seeds:
    gains = keywords.row_shares * np.float32(KEYWORD_SHARE) if keywords else np.zeros(0, np.float32)
    holders = keywords.rows if keywords else np.zeros(0, np.intp)
    if part.meaning:
        rough, eligible = _rough_cosines(corpus, part.meaning), corpus.column("embedded")
    else:
        rough, eligible = np.zeros(len(corpus), np.float32), np.zeros(len(corpus), bool)
    if not eligible[holders].all():
        lacking = ~eligible
        rough[lacking] = 0
        gains = np.where(lacking[holders], gains * np.float32(UNEMBEDDED_BOOST), gains)
        eligible = eligible.copy()
        eligible[holders] = True
    eligible = eligible & corpus.allowed
    if not eligible.all():
        np.copyto(rough, -np.inf, where=~eligible)

    rows = top(rough, count // 2) if part.meaning and len(holders) else np.zeros(0, np.intp)
    cosines, rough = rough, rough.copy()
    np.add.at(rough, holders, gains)
    ranked = rough
    if part.period and keywords:
        near = is_near(corpus.column("dated"), part.period, query.now)
        ranked = np.add(rough, _PERIOD_BONUS, out=rough.copy(), where=near)
    best = top(ranked, count)
    floor = float(rough[best[-1]]) if len(best) == count else 0
    return Seeds(np.concatenate([best, rows]), cosines, rough, floor)


def _rough_cosines(corpus: Corpus, meaning: QueryVectors) -> Floats:
    """Estimated cosines, as if every vector lay at the usual distance from the centre."""
    probe, centre = meaning.vector - meaning.centre, meaning.centre
    probe /= math.sqrt(max(float((probe @ probe) * (1 - centre @ centre)), 1e-8))
    cosines = corpus.dots(probe)
    cosines -= probe @ centre
    return cosines
