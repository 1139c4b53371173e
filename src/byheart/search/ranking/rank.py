"""From a query that has been read to its best matches."""

from dataclasses import dataclass

from byheart.search.collection import Collection
from byheart.search.queries import Match, Query
from byheart.search.ranking.profiles import profile_name
from byheart.search.ranking.reading import Part, Reading
from byheart.search.ranking.signals import SIGNALS, find_candidates
from byheart.search.ranking.weights import best_of_each, load_weights


@dataclass(frozen=True, slots=True)
class Hit:
    match: Match
    row: int
    is_turn: bool


def rank(collection: Collection, reading: Reading, k: int) -> list[Hit]:
    """A memory takes the best place that any part of the query gives it."""
    found = [_rank_part(collection, reading.query, part, k) for part in reading.parts]
    if len(found) == 1:
        return found[0]
    best: dict[str, Hit] = {}
    for hit in sorted((hit for hits in found for hit in hits), key=lambda hit: -hit.match.score):
        best.setdefault(hit.match.id, hit)
    return list(best.values())[:k]


def _rank_part(collection: Collection, query: Query, part: Part, k: int) -> list[Hit]:
    found = find_candidates(collection, query, part, k)
    if found is None:
        return []
    weights = load_weights(profile_name(query.model if part.meaning else None, query.signals))
    shares = weights.shares(found)
    scores = shares.sum(axis=1)
    ranked = best_of_each(scores, collection.heads(found.rows))
    confidences = weights.confidences(found, scores, ranked, k).tolist()
    places = ranked[:k]
    rows = found.rows[places]

    similarities: dict[int, float] = {}
    if part.meaning and len(embedded := rows[~found.by_keywords[places]]):
        cosines = (collection.unit_vectors(embedded) @ part.meaning.vector).clip(-1, 1)
        similarities = dict(zip(embedded.tolist(), cosines.tolist(), strict=True))
    columns = collection.ids(rows), collection.spans(rows), rows.tolist(), places.tolist()
    hits = []
    for id, span, row, place, confidence in zip(*columns, confidences, strict=True):
        parts = zip(SIGNALS, shares[place].tolist(), strict=True) if query.explain else ()
        explained = {name: share for name, share in parts if share}
        match = Match(id, span, float(scores[place]), similarities.get(row), confidence, explained)
        hits.append(Hit(match, row, bool(found.is_turn[place])))
    return hits
