"""Deep effort: a cross-encoder reads the best turns of a conversation beside the question."""

import math
from dataclasses import replace

import numpy as np

from byheart.embedding import Reranker
from byheart.search.collection import Collection
from byheart.search.queries import Match
from byheart.search.ranking.function_words import ENGLISH_TERMS
from byheart.search.ranking.long_queries import LONG_CHARACTERS
from byheart.search.ranking.rank import Hit, falling
from byheart.search.terms import term_hashes

DEPTH = 30
_WEIGHT = 0.25
_LEAD_IN_CHARACTERS = 200


def can_help(question: str) -> bool:
    """The cross-encoder knows short questions in English, and nothing else."""
    return len(question) <= LONG_CHARACTERS and not ENGLISH_TERMS.isdisjoint(term_hashes(question))


def turns_to_read(collection: Collection, hits: list[Hit]) -> dict[str, str]:
    """By id, each after the end of the turn before it. Notes gain nothing from it."""
    turns = [hit for hit in hits[:DEPTH] if hit.is_turn]
    if len(turns) < 2:
        return {}
    rows = np.array([hit.row for hit in turns], np.intp)
    before = collection.around(rows, 1, 0)[0]
    before = np.where(before < 0, rows, before)
    pairs = zip(collection.texts(before), collection.texts(rows), strict=True)
    return {
        hit.match.id: own if earlier == own else f"{earlier[-_LEAD_IN_CHARACTERS:]}\n{own}"
        for hit, (earlier, own) in zip(turns, pairs, strict=True)
    }


def reranked(
    matches: list[Match], turns: dict[str, str], reranker: Reranker, question: str, explain: bool
) -> list[Match]:
    """The turns trade places, and together keep their odds against the notes."""
    read = [match for match in matches if match.id in turns]
    gains = reranker.load().score(question, [turns[match.id] for match in read]) * _WEIGHT
    scores = np.array([match.score for match in read])
    gains -= np.logaddexp.reduce(scores + gains) - np.logaddexp.reduce(scores)
    moved = {m.id: _moved(m, gain, explain) for m, gain in zip(read, gains.tolist(), strict=True)}
    return falling(sorted((moved.get(m.id, m) for m in matches), key=lambda match: -match.score))


def _moved(match: Match, gain: float, explain: bool) -> Match:
    weight = match.confidence * math.exp(gain)  # a score is in log-odds
    return replace(
        match,
        score=match.score + gain,
        confidence=weight / (weight + 1 - match.confidence),
        shares={**match.shares, "close reading": gain} if explain else {},
    )
