"""A project's turns and commits in memory, found by keyword, by meaning and by file.

It is apart from the index of memories, since commits must never reach a store.
"""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from byheart.history.works import FileHistory, Kind, Scores, Work
from byheart.search.arrays import Floats
from byheart.search.ranking.query import FUNCTION_TERMS
from byheart.search.terms import term_hash, term_hashes

Postings = NDArray[np.uint64]
"""Each holds, from the highest bit: the start of a term's hash, a row, and the term's count."""

_COUNT_BITS, _ROW_BITS = 4, 22
_LOW_BITS = np.uint64((1 << (_COUNT_BITS + _ROW_BITS)) - 1)
_MOST_COUNT = (1 << _COUNT_BITS) - 1
_FEWEST_VECTORS = 20
_K1, _B = 1.2, 0.6


def content_terms(terms: Iterable[str]) -> list[str]:
    """The terms, without function words such as "the"."""
    return [term for term in terms if term_hash(term) not in FUNCTION_TERMS]


def build_postings(text: str) -> Postings:
    """The postings of one text, with no row yet."""
    hashes = np.fromiter(term_hashes(text), np.uint64) & ~_LOW_BITS
    distinct, counts = np.unique(hashes, return_counts=True)
    postings: Postings = distinct | counts.clip(max=_MOST_COUNT).astype(np.uint64)
    return postings


class Closeness:
    """The cosine of one vector to each piece of work that has a vector."""

    def __init__(self, rows: Mapping[str, int], cosines: Floats) -> None:
        self._rows, self._cosines = rows, cosines
        self.is_spread = len(cosines) >= _FEWEST_VECTORS
        """Whether there are enough for `mean` and `deviation` to be known."""
        self.mean = float(cosines.mean()) if self.is_spread else 0.0
        self.deviation = float(cosines.std()) if self.is_spread else 0.0

    def get(self, id: str) -> float:
        return float(self._cosines[self._rows[id]]) if id in self._rows else 0.0

    def standardise(self, id: str) -> float:
        """1 at three deviations above the mean, and 0 where that is not known."""
        is_known = self.is_spread and id in self._rows
        return (self.get(id) - self.mean) / (3 * self.deviation + 1e-6) if is_known else 0.0

    def find_nearest(self, count: int, among: Container[str]) -> list[str]:
        ids = list(self._rows)
        nearest = (ids[row] for row in np.argsort(-self._cosines))
        return list(islice((id for id in nearest if id in among), count))


class WorkIndex:
    """A searchable index of turns and commits. Its owner holds a lock around every use."""

    def __init__(self) -> None:
        self.works: dict[str, Work] = {}
        self.history = FileHistory()
        """The owner adds to it, since only the owner knows whether work arrives in order."""
        self._rows: dict[str, int] = {}
        self._ids: list[str] = []
        self._lengths = np.zeros(0)
        self._postings: Postings = np.zeros(0, np.uint64)
        self._vector_rows: dict[str, int] = {}
        self._vectors: Floats = np.zeros((0, 0), np.float32)
        self._reverts: dict[str, Work] | None = None

    def add(self, entries: Sequence[tuple[Work, Postings]]) -> None:
        """Work that is known already is replaced."""
        self.remove([work.id for work, _ in entries])
        added, lengths = [], []
        for work, postings in entries:
            self.works[work.id] = work
            self._rows[work.id] = len(self._ids)
            added.append(postings | np.uint64(len(self._ids) << _COUNT_BITS))
            lengths.append(int((postings & np.uint64(_MOST_COUNT)).sum()))
            self._ids.append(work.id)
        if added:
            new = np.sort(np.concatenate(added))
            self._postings = np.insert(self._postings, self._postings.searchsorted(new), new)
            self._lengths = np.append(self._lengths, lengths)
            self._reverts = None

    def remove(self, ids: Collection[str]) -> None:
        if not (known := [id for id in ids if id in self.works]):
            return
        rows = [self._rows.pop(id) for id in known]
        self._postings = self._postings[~np.isin(_rows_of(self._postings), rows)]
        self._lengths[rows] = 0
        self._reverts = None
        for id in known:
            del self.works[id]
            self.history.remove(id)
        if not self._vector_rows.keys().isdisjoint(known):
            kept = {id: row for id, row in self._vector_rows.items() if id in self.works}
            self._vectors = self._vectors[list(kept.values())]
            self._vector_rows = {id: row for row, id in enumerate(kept)}

    def add_vectors(self, vectors: Mapping[str, Floats]) -> None:
        if new := [id for id in vectors if id in self.works and id not in self._vector_rows]:
            start, added = len(self._vector_rows), np.array([vectors[id] for id in new], np.float32)
            self._vectors = np.vstack([self._vectors, added]) if start else added
            # A new table, since a `Closeness` may still hold the old one.
            self._vector_rows = self._vector_rows | {id: start + at for at, id in enumerate(new)}

    @property
    def has_vectors(self) -> bool:
        return bool(self._vector_rows)

    def compare(self, vector: Floats | None) -> Closeness:
        if vector is None or not self._vector_rows:
            return Closeness({}, np.zeros(0, np.float32))
        return Closeness(self._vector_rows, self._vectors @ vector)

    def compare_to(self, ids: Sequence[str]) -> Closeness:
        """Compare all work with the mean vector of these ids, as far as it has any."""
        rows = [self._vector_rows[id] for id in ids if id in self._vector_rows]
        return self.compare(self._vectors[rows].mean(axis=0) if rows else None)

    def weigh(self, terms: Sequence[str], unknown: float = 0) -> list[float]:
        """How rare each term is. One that no work holds gets the share `unknown` of the most."""
        starts, ends = self._locate(terms)
        rarity = np.log((len(self.works) + 21) / (ends - starts + 0.5))
        weights: list[float] = (rarity * np.where(ends > starts, 1, unknown)).tolist()
        return weights

    def match(
        self, query: Mapping[str, float], count: int, among: Container[str]
    ) -> dict[Kind, Scores]:
        """The best turns and the best commits by BM25, with the query's weights as rarities."""
        found: dict[Kind, Scores] = {"turn": {}, "commit": {}}
        if not query or not self.works:
            return found
        starts, ends = self._locate(list(query))
        spans = zip(starts.tolist(), ends.tolist(), strict=True)
        postings = np.concatenate([self._postings[start:end] for start, end in spans])
        rows, counts = _rows_of(postings), postings & np.uint64(_MOST_COUNT)
        relative = self._lengths[rows] / (self._lengths.sum() / len(self.works) or 1)
        gains = counts * (_K1 + 1) / (counts + _K1 * (1 - _B + _B * relative))
        scores = np.bincount(rows, gains * np.repeat(list(query.values()), ends - starts))
        for row in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)].tolist():
            if (id := self._ids[row]) in among and len(best := found[self.works[id].kind]) < count:
                best[id] = float(scores[row])
                if min(map(len, found.values())) == count:
                    break
        return found

    def list_reverts(self) -> list[Work]:
        """The reverts that still stand, newest first."""
        return list({work.id: work for work in self._tie_reverts().values()}.values())

    def find_revert(self, work: Work) -> Work | None:
        """The commit that undid this commit, or the one that this turn made."""
        reverts = self._tie_reverts()
        if work.kind == "turn":
            made = (id for id in reverts if work.commit and id.startswith(work.commit))
            return reverts.get(next(made, ""))
        revert = reverts.get(work.id) or reverts.get(work.title)
        return revert if revert and revert is not work and revert.time >= work.time else None

    def _tie_reverts(self) -> dict[str, Work]:
        """The reverts, by the id of what they undo and by its subject, which outlasts a rebase."""
        if self._reverts is None:
            self._reverts = {}
            reverts = [work for work in reversed(self.works.values()) if work.reverts]
            undone: set[str] = set()
            for work in sorted(reverts, key=lambda work: -work.time):
                if undone.isdisjoint((work.id, work.title)):
                    undone.update(work.reverts)
                    # The revert of a revert brings the change back, and warns of nothing.
                    if not work.title.startswith(('Revert "Revert "', 'Reapply "')):
                        self._reverts |= dict.fromkeys(work.reverts, work)
        return self._reverts

    def _locate(self, terms: Sequence[str]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        hashes = np.array(list(map(term_hash, terms)), np.uint64)
        starts = self._postings.searchsorted(hashes & ~_LOW_BITS)
        return starts, self._postings.searchsorted(hashes | _LOW_BITS, "right")


def _rows_of(postings: Postings) -> NDArray[np.intp]:
    return ((postings & _LOW_BITS) >> np.uint64(_COUNT_BITS)).astype(np.intp)
