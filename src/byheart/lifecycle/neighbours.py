"""The nearest neighbours of every memory, without ever holding all the pairs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from byheart.search.arrays import Array, Floats, Rows

NEIGHBOURS = 10
EXACT_UP_TO = 4000

_CELL_SIZE = 250
_CELLS_A_MEMORY = 4
_ROUNDS = 4
_SAMPLE_A_CELL = 40
_BLOCK_PAIRS = 500_000

Step = Callable[[float], None]
"""Called between blocks of work, with the share that is done."""


@dataclass(frozen=True, slots=True)
class Graph:
    """Each pair in which one is among the other's nearest, once, and the most similar first."""

    vectors: Floats
    first: Rows
    second: Rows
    similarity: Array
    mutual: Array

    def cohesion(self, rows: Rows) -> float:
        """The mean similarity of all pairs among these."""
        total, count = self.vectors[rows].sum(axis=0), len(rows)
        return float((total @ total - count) / (count * (count - 1)))

    def central_first(self, rows: Rows) -> Rows:
        members = self.vectors[rows]
        order: Rows = (members @ -members.sum(axis=0)).argsort(kind="stable")
        return rows[order]


def neighbour_graph(vectors: Floats, step: Step) -> Graph:
    count, done = len(vectors), 0
    pieces = []
    for asking, candidates in _cells(vectors, step):
        pool, kept = vectors[candidates], min(NEIGHBOURS, len(candidates) - 1)
        for rows in _blocks(asking, len(candidates)) if kept else ():
            step(done / count)
            cosines = vectors[rows] @ pool.T
            cosines[np.arange(len(rows)), candidates.searchsorted(rows)] = -np.inf
            best = cosines.argpartition(-kept, axis=1)[:, -kept:]
            one, other = rows[:, None], candidates[best]
            pairs = np.minimum(one, other) * count + np.maximum(one, other)
            pieces.append((pairs.ravel(), np.take_along_axis(cosines, best, axis=1).ravel()))
            done += len(rows)
    pairs, cosines = map(np.concatenate, zip(*pieces, strict=True))
    pairs, places, times = np.unique(pairs, return_index=True, return_counts=True)
    similarity = cosines[places]
    order = (-similarity).argsort(kind="stable")
    first, second = np.divmod(pairs[order], count)
    return Graph(vectors, first, second, similarity[order], times[order] > 1)


def _cells(vectors: Floats, step: Step) -> Iterator[tuple[Rows, Rows]]:
    """Groups of rows, each with the sorted rows among which to look: those in or near its cell."""
    if len(vectors) <= EXACT_UP_TO:
        yield np.arange(len(vectors)), np.arange(len(vectors))
        return
    centres = _centres(vectors, step)
    nearest = _nearest_centres(vectors, centres, _CELLS_A_MEMORY, step)
    places = nearest.ravel().argsort(kind="stable")
    for cell in np.split(places, np.bincount(nearest.ravel()).cumsum()[:-1]):
        rows, ranks = np.divmod(cell, _CELLS_A_MEMORY)
        if len(rows):
            yield rows[ranks == 0], rows


def _centres(vectors: Floats, step: Step) -> Floats:
    """A few rounds of k-means on an even sample. No chance, so a second run finds the same."""
    sample = vectors[:: _CELL_SIZE // _SAMPLE_A_CELL]
    centres = sample[::_SAMPLE_A_CELL].copy()
    for _ in range(_ROUNDS):
        cells = _nearest_centres(sample, centres, 1, step)[:, 0]
        for cell in np.unique(cells):
            centres[cell] = sample[cells == cell].mean(axis=0)
    return centres


def _nearest_centres(vectors: Floats, centres: Floats, count: int, step: Step) -> Rows:
    offsets, nearest = (centres**2).sum(axis=1) / 2, []
    for rows in _blocks(np.arange(len(vectors)), len(centres)):
        step(0)
        distances = offsets - vectors[rows] @ centres.T
        nearest.append(distances.argpartition(range(count), axis=1)[:, :count].copy())
    return np.concatenate(nearest)


def _blocks(rows: Rows, width: int) -> Iterator[Rows]:
    size = max(_BLOCK_PAIRS // width, 1)
    return (rows[start : start + size] for start in range(0, len(rows), size))
