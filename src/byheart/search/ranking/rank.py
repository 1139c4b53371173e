"""From a query that has been read to its best matches."""

from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from byheart.search.arrays import Array
from byheart.search.collection import Collection
from byheart.search.queries import Match
from byheart.search.ranking.profiles import profile_name
from byheart.search.ranking.reading import Part, Reading
from byheart.search.ranking.signals import AT, SIGNALS, Candidates, find_candidates
from byheart.search.ranking.weights import best_of_each, load_weights

_DOUBT = 5.0
_ENOUGH_OF_A_LOG = 0.15


@dataclass(frozen=True, slots=True)
class Hit:
    match: Match
    row: int
    is_turn: bool


def rank(collection: Collection, reading: Reading, k: int) -> list[Hit]:
    """A memory takes the best place that any part of the query gives it."""
    found = [_rank_part(collection, reading, part, k) for part in reading.parts]
    if len(found) == 1:
        return found[0]
    best: dict[str, Hit] = {}
    for hit in sorted((hit for hits in found for hit in hits), key=lambda hit: -hit.match.score):
        best.setdefault(hit.match.id, hit)
    hits = list(best.values())[:k]
    # Where the question in a log finds the same memory, its passage is the one to show.
    asked = {one[0].match.id: one[0].match.span for one in found[1:] if one and reading.is_pasted}
    matches = [replace(hit.match, span=asked.get(hit.match.id, hit.match.span)) for hit in hits]
    return [replace(hit, match=match) for hit, match in zip(hits, falling(matches), strict=True)]


def falling(matches: list[Match]) -> list[Match]:
    """No match is surer than the one before it."""
    ceilings = accumulate((match.confidence for match in matches), min)
    return [replace(m, confidence=ceiling) for m, ceiling in zip(matches, ceilings, strict=True)]


def _doubt(reading: Reading, part: Part, found: Candidates) -> Array | float:
    """What one part of a long query gives up against the others."""
    if part is not reading.parts[0]:  # in prose, one sentence is seldom the whole question
        return 0 if reading.is_pasted else _DOUBT
    if not reading.is_pasted:
        return 0
    # To a model all logs are alike, so a match on one needs some of its words.
    lacking: Array = np.maximum(1 - found.values[AT["words"]] / _ENOUGH_OF_A_LOG, 0)
    return _DOUBT * lacking


def _rank_part(collection: Collection, reading: Reading, part: Part, k: int) -> list[Hit]:
    query = reading.query
    found = find_candidates(collection, query, part, k)
    if found is None:
        return []
    weights = load_weights(profile_name(query.model if part.meaning else None, query.signals))
    shares = weights.shares(found)
    if len(reading.parts) > 1 and query.signals != "meaning":
        shares[:, AT["baseline"]] -= _doubt(reading, part, found)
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
