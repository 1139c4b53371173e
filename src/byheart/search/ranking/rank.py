"""Scores candidates with the fitted weights, gives each a confidence, and reranks turns."""

import math
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate
from typing import Any

import numpy as np

from byheart.embedding import Reranker
from byheart.search.arrays import Array, Floats, Rows
from byheart.search.corpus import Corpus
from byheart.search.queries import Match
from byheart.search.ranking.confidence import estimate_confidence
from byheart.search.ranking.profiles import KEYWORDS, KINDS, profile_name, read_profiles
from byheart.search.ranking.query import ENGLISH_TERMS, LONG_CHARACTERS, ParsedQuery, QueryPart
from byheart.search.ranking.signals import AT, SIGNALS, Candidates, find_candidates
from byheart.search.terms import term_hashes


@dataclass(frozen=True, slots=True)
class Weights:
    """Fitted weights. The array has rows for notes and turns, then for both without vectors."""

    signals: Floats

    @classmethod
    def of(cls, fitted: dict[str, Any], name: str) -> "Weights":
        lines = [fitted[key]["signals"].get(kind, {}) for key in (name, KEYWORDS) for kind in KINDS]
        return cls(np.array([[line.get(s, 0) for s in SIGNALS] for line in lines], np.float32))

    def shares(self, found: Candidates) -> Floats:
        """Each signal's part in the score of each candidate: a line for each candidate."""
        return self.signals.take(found.lines, axis=0) * found.values.T


@cache
def load_weights(name: str) -> Weights:
    return Weights.of(read_profiles(), name)


def best_of_each(scores: Array, memories: Rows) -> Rows:
    """The place of each memory's best passage, best first."""
    order = (-scores).argsort(kind="stable")
    places: dict[int, int] = {}
    for memory, place in zip(memories[order].tolist(), order.tolist(), strict=True):
        places.setdefault(memory, place)
    return np.array(list(places.values()), np.intp)


_PENALTY = 5.0
_ENOUGH_OF_A_LOG = 0.15


@dataclass(frozen=True, slots=True)
class RankedHit:
    match: Match
    row: int
    is_turn: bool


def rank(corpus: Corpus, parsed: ParsedQuery, k: int) -> list[RankedHit]:
    """The best `k` memories. Each takes the best place that any part of the query gives it."""
    found = [_rank_part(corpus, parsed, part, k) for part in parsed.parts]
    if len(found) == 1:
        return found[0]
    best: dict[str, RankedHit] = {}
    for hit in sorted((hit for hits in found for hit in hits), key=lambda hit: -hit.match.score):
        best.setdefault(hit.match.id, hit)
    hits = list(best.values())[:k]
    # Where the question in a log finds the same memory, its passage is the one to show.
    asked = {
        others[0].match.id: others[0].match.span
        for others in found[1:]
        if others and parsed.is_pasted
    }
    matches = [replace(hit.match, span=asked.get(hit.match.id, hit.match.span)) for hit in hits]
    return [
        replace(hit, match=match) for hit, match in zip(hits, non_increasing(matches), strict=True)
    ]


def non_increasing(matches: list[Match]) -> list[Match]:
    """The matches, with each confidence capped by the one before it."""
    ceilings = accumulate((match.confidence for match in matches), min)
    return [replace(m, confidence=ceiling) for m, ceiling in zip(matches, ceilings, strict=True)]


def _penalty(parsed: ParsedQuery, part: QueryPart, found: Candidates) -> Array | float:
    """The penalty of one part of a long query against the other parts."""
    if part is not parsed.parts[0]:  # in prose, one sentence is seldom the whole question
        return 0 if parsed.is_pasted else _PENALTY
    if not parsed.is_pasted:
        return 0
    # To a model all logs are alike, so a match on one needs some of its words.
    lacking: Array = np.maximum(1 - found.values[AT["words"]] / _ENOUGH_OF_A_LOG, 0)
    return _PENALTY * lacking


def _rank_part(corpus: Corpus, parsed: ParsedQuery, part: QueryPart, k: int) -> list[RankedHit]:
    query = parsed.query
    found = find_candidates(corpus, query, part, k)
    if found is None:
        return []
    profile = profile_name(query.model if part.meaning else None, query.signals)
    shares = load_weights(profile).shares(found)
    if len(parsed.parts) > 1 and query.signals != "meaning":
        shares[:, AT["baseline"]] -= _penalty(parsed, part, found)
    scores = shares.sum(axis=1)
    ranked = best_of_each(scores, corpus.heads(found.rows))
    fit, confidences = estimate_confidence(profile, found, scores, ranked, k)
    places = ranked[:k]
    rows = found.rows[places]

    similarities: dict[int, float] = {}
    if part.meaning and len(embedded := rows[~found.by_keywords[places]]):
        cosines = (corpus.unit_vectors(embedded) @ part.meaning.vector).clip(-1, 1)
        similarities = dict(zip(embedded.tolist(), cosines.tolist(), strict=True))
    columns = corpus.ids(rows), corpus.spans(rows), rows.tolist(), places.tolist()
    hits = []
    for id, span, row, place, confidence in zip(*columns, confidences, strict=True):
        parts = zip(SIGNALS, shares[place].tolist(), strict=True) if query.explain else ()
        explained = {name: share for name, share in parts if share}
        score = float(scores[place])
        match = Match(id, span, score, similarities.get(row), confidence, fit, explained)
        hits.append(RankedHit(match, row, bool(found.is_turn[place])))
    return hits


DEPTH = 30
_WEIGHT = 0.25
_LEAD_IN_CHARACTERS = 200


def can_help(question: str) -> bool:
    """Whether the cross-encoder suits the query: it knows only short questions in English."""
    return len(question) <= LONG_CHARACTERS and not ENGLISH_TERMS.isdisjoint(term_hashes(question))


def turns_to_read(corpus: Corpus, hits: list[RankedHit]) -> dict[str, str]:
    """The texts to rerank, by id: each turn, after the end of the one before. Never notes."""
    turns = [hit for hit in hits[:DEPTH] if hit.is_turn]
    if len(turns) < 2:
        return {}
    rows = np.array([hit.row for hit in turns], np.intp)
    before = corpus.around(rows, 1, 0)[0]
    before = np.where(before < 0, rows, before)
    pairs = zip(corpus.texts(before), corpus.texts(rows), strict=True)
    return {
        hit.match.id: own if earlier == own else f"{earlier[-_LEAD_IN_CHARACTERS:]}\n{own}"
        for hit, (earlier, own) in zip(turns, pairs, strict=True)
    }


def rerank(
    matches: list[Match], turns: dict[str, str], reranker: Reranker, question: str, explain: bool
) -> list[Match]:
    """Reorder the turns by the cross-encoder. Together they keep their odds against the notes."""
    read = [match for match in matches if match.id in turns]
    gains = reranker.load().score(question, [turns[match.id] for match in read]) * _WEIGHT
    scores = np.array([match.score for match in read])
    gains -= np.logaddexp.reduce(scores + gains) - np.logaddexp.reduce(scores)
    moved = {
        m.id: _add_gain(m, gain, explain) for m, gain in zip(read, gains.tolist(), strict=True)
    }
    return non_increasing(
        sorted((moved.get(m.id, m) for m in matches), key=lambda match: -match.score)
    )


def _add_gain(match: Match, gain: float, explain: bool) -> Match:
    weight = match.confidence * math.exp(gain)  # a score is in log-odds
    return replace(
        match,
        score=match.score + gain,
        confidence=weight / (weight + 1 - match.confidence),
        shares={**match.shares, "close reading": gain} if explain else {},
    )
