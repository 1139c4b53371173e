"""Choose candidates by a quick score over every passage, then weigh their signals."""

import math

import numpy as np

from byheart.search.arrays import Array, Rows, top
from byheart.search.collection import Collection
from byheart.search.queries import Match
from byheart.search.ranking.reading import Meaning, Part, Reading

_CANDIDATES = 60
_POSTINGS_BUDGET = 60_000
_K1, _B = 0.9, 0.4
_KEYWORD_SHARE = 0.4
_WEIGHTS = {"meaning": 8.0, "keywords": 3.0, "coverage": 3.0, "tokens": 11.0}
_EVEN_ODDS_SCORE = 8.0


def rank(collection: Collection, reading: Reading, k: int) -> list[Match]:
    matches = [
        match for part in reading.parts for match in _rank_part(collection, reading, part, k)
    ]
    best: dict[str, Match] = {}
    for match in sorted(matches, key=lambda match: -match.score):
        best.setdefault(match.id, match)
    return list(best.values())[:k]


def _rank_part(collection: Collection, reading: Reading, part: Part, k: int) -> list[Match]:
    query, meaning = reading.query, part.meaning
    postings = collection.postings(part.terms, _POSTINGS_BUDGET)
    found = postings.frequencies
    idf = np.log1p((collection.passages - found + 0.5) / (found + 0.5))
    shares = (idf / (idf.sum() or 1)).repeat(postings.sizes)
    lengths = collection.column("length")[postings.rows] / (collection.mean_length or 1)
    saturation = postings.counts * (_K1 + 1) / (postings.counts + _K1 * (1 - _B + _B * lengths))
    keywords = np.bincount(postings.rows, shares * saturation, len(collection))
    coverage = np.bincount(postings.rows, shares, len(collection))

    embedded = collection.column("embedded")
    eligible = keywords > 0
    first = keywords.astype(np.float32)
    if query.signals == "meaning":
        eligible[:], first[:] = False, 0
    if meaning:
        eligible |= embedded
        cosines = _centred_cosines(collection, meaning)
        first = np.where(embedded, cosines + _KEYWORD_SHARE * first, (1 + _KEYWORD_SHARE) * first)
    first[~(eligible & collection.allowed)] = -np.inf
    rows = _candidates(collection, first, k)
    if not len(rows):
        return []

    signals = {"keywords": keywords[rows], "coverage": coverage[rows]}
    if meaning and query.signals == "meaning":
        signals = {"meaning": cosines[rows]}
    elif meaning:
        # Without vectors, keywords stand in for the signals that need them.
        signals["meaning"] = np.where(embedded[rows], cosines[rows], 0.7 * coverage[rows])
        signals["tokens"] = _token_likeness(collection, rows, meaning, idf, 0.7 * coverage[rows])
    weighted = np.array([values * _WEIGHTS[name] for name, values in signals.items()])
    weighted *= part.weight
    scores = weighted.sum(axis=0)
    order = (-scores).argsort(kind="stable")
    best = order[np.sort(np.unique(collection.heads(rows[order]), return_index=True)[1])[:k]]
    rows = rows[best]

    similarities: dict[int, float] = {}
    if meaning and len(with_vector := rows[embedded[rows]]):
        raw = (collection.unit_vectors(with_vector) @ meaning.vector).clip(-1, 1)
        similarities = dict(zip(with_vector.tolist(), raw.tolist(), strict=True))
    ids, spans = collection.ids(rows), collection.spans(rows)
    return [
        Match(
            id,
            span,
            score := float(scores[place]),
            similarities.get(row),
            1 / (1 + math.exp((_EVEN_ODDS_SCORE - score) / 2)),
            dict(zip(signals, weighted[:, place].tolist(), strict=True)) if query.explain else {},
        )
        for id, span, row, place in zip(ids, spans, rows.tolist(), best.tolist(), strict=True)
    ]


def _candidates(collection: Collection, first: Array, k: int) -> Rows:
    """Enough passages to hold `k` memories, however many of them one long memory has."""
    count = max(_CANDIDATES, k)
    while True:
        rows = top(first, count)
        if len(rows) < count or len(set(collection.heads(rows).tolist())) >= k:
            return rows
        count *= 4


def _centred_cosines(collection: Collection, meaning: Meaning) -> Array:
    centre = meaning.centre
    probe = meaning.vector - centre
    probe /= math.sqrt(probe @ probe) or 1
    lengths = np.sqrt((1 + centre @ centre - 2 * collection.projection(centre)).clip(1e-4))
    cosines: Array = (collection.dots(probe) - probe @ centre) / lengths
    return cosines


def _token_likeness(
    collection: Collection, rows: Rows, meaning: Meaning, idf: Array, fallback: Array
) -> Array:
    has_tokens = collection.column("tokens")[rows] > 0
    if meaning.token_terms and has_tokens.any():
        weights = idf[meaning.token_terms]
        distances = collection.closest_tokens(rows[has_tokens], meaning.token_bits)
        fallback[has_tokens] = (1 - 2 * distances / len(meaning.vector)) @ weights / weights.sum()
    return fallback
