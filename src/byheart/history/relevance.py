"""Chooses up to three earlier turns and commits that bear on a prompt, or none.

Two models take part. One gives each file its chance of being needed, and the other each piece of
work its chance of helping. A delivery needs both: likely files, in work on the same subject.
"""

import heapq
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from byheart.history.evidence import Evidence, Signals
from byheart.history.works import Scores, Work

WEIGHTS_FILE = Path(__file__).parent / "data" / "weights.json"
"""Written by benchmarks/earlier_work.py."""
MOST_PIECES = 3
_MOST_NEW_FILES = 5
_FEWEST_FILES_IN_PIECE = 2
_LIKELY_FILES = 30
_MOST_RATED = 25
_SAME_WORK_SECONDS = 6 * 3600
_LEAST_RELEVANCE_OF_PIECE = 0.15
_FIRST_RELEVANCE = 0.4
_EARLY_RELEVANCE = 0.6
_SURE_RELEVANCE = 0.8
_EARLY_TURNS = 3
_LATE_RELEVANCE = 0.97
_LEAST_CHANCE = 0.1
_WORTH_WITHOUT_FILES = 0.02

Rated = tuple[float, Work]


@dataclass(frozen=True, slots=True)
class Piece:
    work: Work
    files: tuple[str, ...]
    """Its main files, those most likely to be needed first."""
    relevance: float


@dataclass(frozen=True, slots=True)
class WorkWeights:
    files: Mapping[str, float]
    works: Mapping[str, float]
    embedded_works: Mapping[str, float]
    """In place of `works` for work that has a vector."""
    least_worth: float
    """Of a delivery: its new files' chances, summed, and half the relevance of its best piece."""


@dataclass(frozen=True, slots=True)
class Proposal:
    pieces: list[Piece]
    chance: float
    relevance: float


@cache
def load_weights() -> WorkWeights:
    return WorkWeights(**json.loads(WEIGHTS_FILE.read_bytes()))


def choose_pieces(
    evidence: Evidence, weights: WorkWeights, delivered: Sequence[Work]
) -> list[Piece]:
    """`delivered` is what the session has been given since it started or was last compacted."""
    chances, rated = rate_works(evidence, weights)
    return select_pieces(evidence, weights, chances, rated, delivered)


def rate_files(evidence: Evidence, weights: Mapping[str, float]) -> Scores:
    return dict(zip(evidence.files.keys, evidence.files.predict(weights).tolist(), strict=True))


def rate_works(evidence: Evidence, weights: WorkWeights) -> tuple[Scores, list[Rated]]:
    """Each file's chance of being needed, and the work that may help, best first."""
    chances = rate_files(evidence, weights.files)
    table = complete_table(evidence, chances)
    is_embedded = table.columns["meaning"] != 0
    scores = np.where(
        is_embedded, table.predict(weights.embedded_works), table.predict(weights.works)
    )
    rated = zip(scores.tolist(), evidence.candidates, strict=True)
    relevant = (entry for entry in rated if entry[0] >= _LEAST_RELEVANCE_OF_PIECE)
    return chances, heapq.nlargest(_MOST_RATED, relevant, key=lambda entry: entry[0])


def complete_table(evidence: Evidence, chances: Scores) -> Signals:
    """The table of work, with the chance of its likeliest file."""
    works = evidence.candidates
    best = [
        max((chances.get(path, 0.0) for path in work.edited or work.files), default=0)
        for work in works
    ]
    return Signals(evidence.works.keys, evidence.works.columns | {"best_file": np.sqrt(best)})


def drop_repeats(rated: Sequence[Rated], delivered: Sequence[Work]) -> list[Rated]:
    return [entry for entry in rated if not any(is_same_work(entry[1], work) for work in delivered)]


def select_pieces(
    evidence: Evidence,
    weights: WorkWeights,
    chances: Scores,
    rated: Sequence[Rated],
    delivered: Sequence[Work],
) -> list[Piece]:
    rated = drop_repeats(rated, delivered)
    if evidence.turns >= _EARLY_TURNS:
        # By now the agent knows the subject, and work that only resembles it seldom helps.
        rated = [entry for entry in rated if entry[0] >= _LATE_RELEVANCE and evidence.has_topic]
    proposal = propose_pieces(evidence, chances, rated)
    if (
        proposal.chance >= _LEAST_CHANCE
        and proposal.relevance >= _get_least_relevance(evidence)
        and proposal.chance + proposal.relevance / 2 >= weights.least_worth
    ):
        return proposal.pieces
    # No other file is likely to be needed, but work that is surely on the subject still helps.
    pieces: list[Piece] = []
    for score, work in rated:
        if score >= _SURE_RELEVANCE and not any(is_same_work(work, p.work) for p in pieces):
            known = _find_main_files(work.files, evidence.met)
            files = known or _find_main_files(work.edited, chances) or work.edited
            pieces.append(Piece(work, tuple(files[:_FEWEST_FILES_IN_PIECE]), score))
    return pieces[:MOST_PIECES]


def _get_least_relevance(evidence: Evidence) -> float:
    """Of a delivery's best piece. After "yes, do it", the agent already knows what to do."""
    if not evidence.turns:
        return _FIRST_RELEVANCE
    return _EARLY_RELEVANCE if evidence.has_topic else _SURE_RELEVANCE


def propose_pieces(evidence: Evidence, chances: Scores, rated: Sequence[Rated]) -> Proposal:
    """The most relevant work that, together, holds the likeliest files."""
    likely = heapq.nlargest(_LIKELY_FILES, chances, key=chances.__getitem__)
    offers = {
        work.id: [path for path in likely if path in work.files][:_MOST_NEW_FILES]
        for _, work in rated
    }
    chosen: list[Rated] = []
    covered: list[str] = []

    def cover(work: Work) -> list[str]:
        return [path for path in likely if path in covered + offers[work.id]][:_MOST_NEW_FILES]

    def value(entry: Rated) -> float:
        score, work = entry
        gain = sum(map(chances.__getitem__, cover(work))) - sum(map(chances.__getitem__, covered))
        # The first piece is there for its subject, and the others more for their files.
        return math.pow(score, 0.3 if chosen else 1.0) * (_WORTH_WITHOUT_FILES + gain)

    while rated and len(chosen) < MOST_PIECES:
        score, work = max(rated, key=value)
        if chosen and cover(work) == covered and score < _SURE_RELEVANCE:
            break
        chosen.append((score, work))
        covered = cover(work)
        rated = drop_repeats(rated, [work])

    chosen.sort(key=lambda entry: -entry[0])
    pieces, left = [], covered
    known = evidence.met | {path: chances[path] for path in covered}
    for score, work in chosen:
        new = [path for path in left if path in offers[work.id]]
        left = [path for path in left if path not in new]
        main = list(dict.fromkeys(new + _find_main_files(work.files, known))) or list(
            work.files[:1]
        )
        pieces.append(Piece(work, tuple(main[: max(_FEWEST_FILES_IN_PIECE, len(new))]), score))
    return Proposal(pieces, sum(map(chances.__getitem__, covered)), chosen[0][0] if chosen else 0)


def _find_main_files(paths: Sequence[str], weights: Scores) -> list[str]:
    return sorted((path for path in paths if path in weights), key=lambda path: -weights[path])


def is_same_work(work: Work, other: Work) -> bool:
    """Whether the two have one title, or are a turn and the commit that followed it."""
    if work.title == other.title:
        return True
    if work.kind == other.kind or abs(work.time - other.time) > _SAME_WORK_SECONDS:
        return False
    shared = len(set(work.edited) & set(other.edited))
    return 2 * shared > max(len(work.edited), len(other.edited))
