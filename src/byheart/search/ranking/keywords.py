"""Which passages hold the terms of a query, and how much that says."""

import numpy as np

from byheart.search.arrays import Array, Floats, Rows
from byheart.search.collection import Collection
from byheart.search.ranking.reading import Part

POSTINGS_BUDGET = 40_000
_MOST_TERMS = 64
_UNSEEN_PASSAGES = 20
"""Counted beside a store's own, so that a word is not common for being in its only note."""
_K1, _B = 1.2, 0.6


def worth_of_terms(part: Part, frequencies: Array, passages: int) -> Floats:
    rarity = np.log((passages + _UNSEEN_PASSAGES + 1) / (frequencies + 0.5))
    worth: Floats = (rarity * part.emphasis).astype(np.float32)
    return worth


class Keywords:
    def __init__(self, collection: Collection, part: Part) -> None:
        self._collection = collection
        postings = collection.postings(part.terms, POSTINGS_BUDGET)
        found, sizes = postings.frequencies, postings.sizes
        self.worth = worth_of_terms(part, found, collection.passages)
        """Of each term of the query."""
        shares = self.worth / (self.worth.sum() or 1)
        self.unknown = float(shares @ (found == 0))
        """The share of the query that is in no passage."""
        self.rows = postings.rows
        self.row_shares: Floats = shares.repeat(sizes)
        """What each of `rows` gains. A row is listed once for each term that it holds."""

        rows, counts = postings.rows, postings.counts
        kept = sizes.nonzero()[0]
        if len(kept) > _MOST_TERMS:
            kept = np.sort(kept[(-shares[kept]).argsort(kind="stable")[:_MOST_TERMS]])
            stays = np.isin(np.arange(len(sizes)), kept).repeat(sizes)
            rows, counts = rows[stays], counts[stays]
        self._shares, self._kept = shares[kept], kept
        # One row more than there are passages, for row -1 to read as empty.
        self._counts = np.zeros((len(collection) + 1, len(kept)), np.uint8)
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

    def bm25(self, counts: Array, lengths: Array) -> Array:
        """Scaled so that one of each term, in a passage of usual length, gives 1."""
        damping = lengths * (_K1 * _B / (self._collection.mean_length or 1)) + _K1 * (1 - _B)
        scores: Array = counts / (counts + damping[:, None]) @ self._shares * (_K1 + 1)
        return scores
