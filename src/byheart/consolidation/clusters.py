"""Finds each memory's nearest neighbours, and from those the clusters on one subject.

The libraries that offer these algorithms are large, and cannot pause for a caller.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from byheart.search.arrays import Array, Floats, Mask, Rows
from byheart.settings import Settings

_BLOCK = 5000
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
class NeighbourGraph:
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


def neighbour_graph(vectors: Floats, step: Step) -> NeighbourGraph:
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
    return NeighbourGraph(vectors, first, second, similarity[order], times[order] > 1)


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


_TIGHTENING = 0.02
_LOOSENESS = 0.1
"""How much less alike than neighbours the members of a cluster may be on average."""
_EDGES_A_STEP = 2000


def least_similarity(count: int) -> float:
    """One minus DBSCAN's eps. A larger store is denser, so it needs a closer likeness."""
    return 1 - max(0.5 - count / 100_000, 0.2)


def find_clusters(graph: NeighbourGraph, settings: Settings, step: Step) -> list[Rows]:
    """The largest first, each with its most typical member first."""
    least = least_similarity(len(graph.vectors))
    algorithm = _ALGORITHMS[settings.clustering_algorithm]
    found = algorithm(graph, least, settings.clustering_min_size, step)
    return sorted(map(graph.central_first, found), key=len, reverse=True)


def _dbscan(graph: NeighbourGraph, least: float, size: int, step: Step) -> Iterator[Rows]:
    """DBSCAN chains subject to subject, so a loose cluster is split again with a smaller eps."""
    undecided = np.ones(len(graph.vectors), bool)
    for threshold in np.arange(least, 1, _TIGHTENING):
        step((threshold - least) / (1 - least))
        close = (graph.similarity >= threshold) & undecided[graph.first] & undecided[graph.second]
        labels = _dense_regions(graph, close, max(size // 2, 2))
        undecided[:] = False
        for rows in _groups(labels, size):
            if graph.cohesion(rows) >= least - _LOOSENESS:
                yield rows
            else:
                undecided[rows] = True
        if not undecided.any():
            return


def _dense_regions(graph: NeighbourGraph, edges: Mask, min_samples: int) -> Rows:
    one = np.concatenate([graph.first[edges], graph.second[edges]])
    other = np.concatenate([graph.second[edges], graph.first[edges]])
    is_core = np.bincount(one, minlength=len(graph.vectors)) + 1 >= min_samples
    inner, border = is_core[one] & is_core[other], ~is_core[one] & is_core[other]
    labels = _components(len(is_core), one[inner], other[inner])
    labels[one[border]] = labels[other[border]]
    return labels


def _components(count: int, one: Rows, other: Rows) -> Rows:
    """The lowest row that each row is joined to. Each edge is given both ways."""
    labels = np.arange(count)
    while (apart := labels[one] != labels[other]).any():
        one, other = one[apart], other[apart]
        np.minimum.at(labels, labels[one], labels[other])
        while not np.array_equal(shorter := labels[labels], labels):
            labels = shorter
    return labels


def _hierarchical(graph: NeighbourGraph, least: float, size: int, step: Step) -> Iterator[Rows]:
    """From the closest pair on, two groups merge if their members are alike on average."""
    labels = np.arange(len(graph.vectors))
    members: dict[int, list[int]] = {}
    sums = graph.vectors.copy()
    for first, second in _close_pairs(graph, least, step):
        large, small = int(labels[first]), int(labels[second])
        if large == small:
            continue
        staying, moving = members.get(large, [large]), members.get(small, [small])
        if sums[large] @ sums[small] / (len(staying) * len(moving)) < least:
            continue
        if len(staying) < len(moving):
            large, small, staying, moving = small, large, moving, staying
        labels[moving] = large
        sums[large] += sums[small]
        staying += moving
        members[large] = staying
    return _groups(labels, size)


def _simple(graph: NeighbourGraph, least: float, size: int, step: Step) -> Iterator[Rows]:
    """The memory with the most close neighbours takes them, and then the next takes its own."""
    around: dict[int, list[int]] = {}
    for first, second in _close_pairs(graph, least, step):
        around.setdefault(first, [first]).append(second)
        around.setdefault(second, [second]).append(first)
    taken: set[int] = set()
    for rows in sorted(around.values(), key=len, reverse=True):
        if rows[0] not in taken and len(free := [row for row in rows if row not in taken]) >= size:
            taken.update(free)
            yield np.array(free)


def _close_pairs(graph: NeighbourGraph, least: float, step: Step) -> Iterator[tuple[int, int]]:
    count = int(np.count_nonzero(graph.similarity >= least))
    for start in range(0, count, _EDGES_A_STEP):
        step(start / count)
        part = slice(start, min(start + _EDGES_A_STEP, count))
        yield from zip(graph.first[part].tolist(), graph.second[part].tolist(), strict=True)


def _groups(labels: Rows, size: int) -> Iterator[Rows]:
    rows = (np.bincount(labels)[labels] >= size).nonzero()[0]
    rows = rows[labels[rows].argsort(kind="stable")]
    return filter(len, np.split(rows, np.diff(labels[rows]).nonzero()[0] + 1))


_ALGORITHMS: dict[str, Callable[[NeighbourGraph, float, int, Step], Iterator[Rows]]] = {
    "dbscan": _dbscan,
    "hierarchical": _hierarchical,
    "simple": _simple,
}
