"""Groups of memories on one subject, read from the graph of neighbours.

The libraries that offer these algorithms are large, and cannot pause for a caller.
"""

from collections.abc import Callable, Iterator

import numpy as np

from byheart.lifecycle.neighbours import Graph, Step
from byheart.search.arrays import Mask, Rows
from byheart.settings import Settings

_TIGHTENING = 0.02
_LOOSENESS = 0.1
"""How much less alike than neighbours the members of a cluster may be on average."""
_EDGES_A_STEP = 2000


def least_similarity(count: int) -> float:
    """One minus DBSCAN's eps. A larger store is denser, so it needs a closer likeness."""
    return 1 - max(0.5 - count / 100_000, 0.2)


def find_clusters(graph: Graph, settings: Settings, step: Step) -> list[Rows]:
    """The largest first, each with its most typical member first."""
    least = least_similarity(len(graph.vectors))
    algorithm = _ALGORITHMS[settings.clustering_algorithm]
    found = algorithm(graph, least, settings.clustering_min_size, step)
    return sorted(map(graph.central_first, found), key=len, reverse=True)


def _dbscan(graph: Graph, least: float, size: int, step: Step) -> Iterator[Rows]:
    """DBSCAN chains subject to subject, so a loose cluster is split again with a smaller eps."""
    undecided = np.ones(len(graph.vectors), bool)
    for level in np.arange(least, 1, _TIGHTENING):
        step((level - least) / (1 - least))
        close = (graph.similarity >= level) & undecided[graph.first] & undecided[graph.second]
        labels = _dense_regions(graph, close, max(size // 2, 2))
        undecided[:] = False
        for rows in _groups(labels, size):
            if graph.cohesion(rows) >= least - _LOOSENESS:
                yield rows
            else:
                undecided[rows] = True
        if not undecided.any():
            return


def _dense_regions(graph: Graph, edges: Mask, min_samples: int) -> Rows:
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


def _hierarchical(graph: Graph, least: float, size: int, step: Step) -> Iterator[Rows]:
    """From the closest pair on, two groups merge if their members are alike on average."""
    labels = np.arange(len(graph.vectors))
    members: dict[int, list[int]] = {}
    sums = graph.vectors.copy()
    for one, other in _close_pairs(graph, least, step):
        large, small = int(labels[one]), int(labels[other])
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


def _simple(graph: Graph, least: float, size: int, step: Step) -> Iterator[Rows]:
    """The memory with the most close neighbours takes them, and then the next takes its own."""
    around: dict[int, list[int]] = {}
    for one, other in _close_pairs(graph, least, step):
        around.setdefault(one, [one]).append(other)
        around.setdefault(other, [other]).append(one)
    taken: set[int] = set()
    for rows in sorted(around.values(), key=len, reverse=True):
        if rows[0] not in taken and len(free := [row for row in rows if row not in taken]) >= size:
            taken.update(free)
            yield np.array(free)


def _close_pairs(graph: Graph, least: float, step: Step) -> Iterator[tuple[int, int]]:
    count = int(np.count_nonzero(graph.similarity >= least))
    for start in range(0, count, _EDGES_A_STEP):
        step(start / count)
        part = slice(start, min(start + _EDGES_A_STEP, count))
        yield from zip(graph.first[part].tolist(), graph.second[part].tolist(), strict=True)


def _groups(labels: Rows, size: int) -> Iterator[Rows]:
    rows = (np.bincount(labels)[labels] >= size).nonzero()[0]
    rows = rows[labels[rows].argsort(kind="stable")]
    return filter(len, np.split(rows, np.diff(labels[rows]).nonzero()[0] + 1))


_ALGORITHMS: dict[str, Callable[[Graph, float, int, Step], Iterator[Rows]]] = {
    "dbscan": _dbscan,
    "hierarchical": _hierarchical,
    "simple": _simple,
}
