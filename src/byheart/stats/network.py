"""A bounded part of the memories as a graph in 3D: a sample, a search or a neighbourhood."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from byheart.consolidation.clusters import neighbour_graph
from byheart.memory.context import Context
from byheart.memory.history import successors
from byheart.memory.search import Sources
from byheart.memory.stored import StoredMemory
from byheart.memory.usage import links_of
from byheart.search import CURRENT, Filter
from byheart.search.arrays import Array, Floats, Rows
from byheart.search.passages import matching_words

ROUNDS = 100
_REPELLERS = 6
"""How many others push each memory away in a round."""
_LONGEST_STEP = 2
_GRAVITY = 0.02
_FIRST_SPREAD = 4


def positions(vectors: Floats, first: Rows, second: Rows) -> Array:
    """A repeatable force-directed layout in the unit sphere. A row of zeros is no vector."""
    count, random = len(vectors), np.random.default_rng(0)
    if count < 2:
        return np.zeros((count, 3))
    start = _FIRST_SPREAD * _principal(vectors, random) + random.normal(0, 0.5, (count, 3))
    points = np.ascontiguousarray(start.T)
    ends, others = np.concatenate([first, second]), np.concatenate([second, first])
    grip = 2 / np.maximum(np.bincount(ends, minlength=count), 1)
    for heat in np.linspace(1, 0.02, ROUNDS):
        along = points.take(others, axis=1) - points.take(ends, axis=1)
        along /= 1 + _squares(along)
        pull = np.array([np.bincount(ends, axis, count) for axis in along]) * grip
        away = points[:, None] - points.take(random.integers(count, size=(_REPELLERS, count)), 1)
        apart = _squares(away)
        push = (2 * away / ((0.01 + apart) * (1 + apart))).sum(axis=1)
        points += heat * (pull + push - _GRAVITY * points).clip(-_LONGEST_STEP, _LONGEST_STEP)
    points -= points.mean(axis=1, keepdims=True)
    placed: Array = points.T / np.sqrt(_squares(points).max())
    return placed


def _principal(vectors: Floats, random: np.random.Generator) -> Array:
    """The three directions in which they differ most, by power iteration, with a spread of 1."""
    centred = vectors - vectors.mean(axis=0)
    scores = random.normal(size=(len(vectors), 3)).astype(np.float32)
    for _ in range(4 if len(vectors) > 3 and centred.any() else 0):
        scores = np.linalg.qr(centred @ (centred.T @ scores))[0]
    spread: Array = scores / scores.std()
    return spread


def _squares(points: Array) -> Array:
    squares: Array = (points * points).sum(axis=0)
    return squares


MOST_HITS = 100
SIMILAR_EDGES_A_MEMORY = 3
_NEWEST_SHARE = 0.1
_SAMPLED_SHARE = 0.9
"""The rest is left for what the sampled ones replaced or are linked to."""


@dataclass(frozen=True, slots=True)
class Edge:
    source: str
    target: str
    kind: Literal["supersedes", "linked", "similar"]
    weight: float


@dataclass(frozen=True, slots=True)
class MemoryGraph:
    notes: list[StoredMemory]
    points: Array
    edges: list[Edge]


def of_sample(context: Context, spaces: Sequence[str], limit: int) -> MemoryGraph:
    """The newest few, and the rest spread evenly over the order in which they were saved."""
    found = [context.engine.indexes[space].stats(CURRENT) for space in spaces]
    ids = np.concatenate([np.zeros(0, np.bytes_), *(figures.ids for figures in found)])
    order = np.concatenate([np.zeros(0), *(figures.created for figures in found)]).argsort()[::-1]
    if len(order) > limit:
        newest, sampled = int(_NEWEST_SHARE * limit), int(_SAMPLED_SHARE * limit) or 1
        spread = np.linspace(newest, len(order) - 1, sampled - newest).astype(np.intp)
        order = np.concatenate([order[:newest], order[spread]])
    notes = context.load([id.decode() for id in ids[order].tolist()])
    return _build_graph(context, _with_related(context, notes, limit))


def of_search(context: Context, spaces: Sequence[str], query: str, limit: int) -> MemoryGraph:
    """Best first, without those that neither fit well nor share a word with the query."""
    hits = Sources(context, spaces).matches(query, CURRENT, min(limit, MOST_HITS))
    notes = {
        hit.stored.id: hit.stored
        for hit in hits
        if (hit.match and hit.match.fits) or matching_words(hit.stored.memory.text, query)
    }
    return _build_graph(context, _with_related(context, notes, limit))


def around(context: Context, centre: StoredMemory, limit: int) -> MemoryGraph:
    """The centre comes first, and lies at the origin."""
    index = context.engine.indexes[centre.space]
    notes = _with_related(context, {centre.id: centre}, limit)
    later = [record.id for record in successors(context, centre.record)]
    _, vectors = index.vectors(Filter(), [centre.id])
    nearest = dict(index.nearest(vectors[0], CURRENT, limit)) if len(vectors) else {}
    notes |= context.load([*later, *nearest])
    network = _build_graph(context, dict(list(notes.items())[:limit]))
    joined = {end for edge in network.edges if centre.id in _ends(edge) for end in _ends(edge)}
    spokes = [
        Edge(centre.id, note.id, "similar", nearest[note.id])
        for note in network.notes[1:]
        if note.id in nearest and note.id not in joined
    ]
    points = network.points - network.points[0]
    points /= np.linalg.norm(points, axis=1).max() or 1
    return MemoryGraph(network.notes, points, network.edges + spokes)


def _with_related(
    context: Context, notes: dict[str, StoredMemory], limit: int
) -> dict[str, StoredMemory]:
    related = dict.fromkeys(edge.target for edge in _stored_edges(context, notes))
    return notes | context.load([id for id in related if id not in notes][: limit - len(notes)])


def _stored_edges(context: Context, notes: dict[str, StoredMemory]) -> Iterator[Edge]:
    for id, note in notes.items():
        yield from (Edge(id, old, "supersedes", 1) for old in note.memory.supersedes)
    for id, links in links_of(context, notes).items():
        for other, strength in links.strengths(context.now).items():
            yield Edge(id, other, "linked", strength)


def _build_graph(context: Context, notes: dict[str, StoredMemory]) -> MemoryGraph:
    """Stored edges, then edges between similar memories: a few each, and at least one."""
    ids, vectors = list(notes), _vectors(context, notes)
    place = {id: at for at, id in enumerate(ids)}
    edges: dict[frozenset[str], Edge] = {}
    for edge in _stored_edges(context, notes):
        if edge.target in notes:
            edges.setdefault(_ends(edge), edge)
    pulls = [(place[edge.source], place[edge.target]) for edge in edges.values()]
    drawn: Counter[int] = Counter()
    for row, other, cosine, mutual in _similar_pairs(vectors):
        is_crowded = max(drawn[row], drawn[other]) >= SIMILAR_EDGES_A_MEMORY
        if (mutual and not is_crowded) or not (drawn[row] and drawn[other]):
            drawn.update((row, other))
            edge = Edge(ids[row], ids[other], "similar", cosine)
            edges.setdefault(_ends(edge), edge)
            pulls.append((row, other))
        elif mutual:
            pulls.append((row, other))
    first, second = np.array(pulls, np.intp).reshape(-1, 2).T
    return MemoryGraph(
        list(notes.values()), positions(vectors, first, second), list(edges.values())
    )


def _similar_pairs(vectors: Floats) -> Iterator[tuple[int, int, float, bool]]:
    """Near neighbours, the most similar first."""
    rows = np.flatnonzero(vectors.any(axis=1))
    if len(rows) > 1:
        graph = neighbour_graph(vectors[rows], lambda _: None)
        columns = (rows[graph.first], rows[graph.second], graph.similarity, graph.mutual)
        yield from zip(*(column.tolist() for column in columns), strict=True)


def _vectors(context: Context, notes: dict[str, StoredMemory]) -> Floats:
    """Zeros for a memory that is not embedded."""
    found: dict[str, Floats] = {}
    for space in {note.space for note in notes.values()}:
        own = [id for id, note in notes.items() if note.space == space]
        found |= zip(*context.engine.indexes[space].vectors(Filter(), own), strict=True)
    blank = np.zeros(max(map(len, found.values()), default=1), np.float32)
    return np.array([found.get(id, blank) for id in notes]).reshape(len(notes), len(blank))


def _ends(edge: Edge) -> frozenset[str]:
    return frozenset((edge.source, edge.target))
