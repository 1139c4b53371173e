"""Chooses what arrives with a prompt: likely files, earlier turns and commits, or nothing.

One model ranks the files, two judge whether the first five are worth naming, and one gives each
piece of work its chance of helping. Which files are needed can often be told where no single piece
of work is worth quoting, so the two are chosen apart.
"""

import heapq
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress
from pathlib import Path

import numpy as np

from byheart.history.evidence import Evidence, Signals
from byheart.history.works import Scores, Work

WEIGHTS_FILE = Path(__file__).parent / "data" / "weights.json"
"""Written by benchmarks/earlier_work.py."""
MOST_PIECES = 3
MOST_FILES = 5
LEAST_WORTH = 0.34
_FEWEST_IN_AVERAGE = 20
_FILES_IN_PIECE = 2
_MOST_RATED = 25
_SAME_WORK_SECONDS = 6 * 3600
_SIGNALS_OF_SUBJECT = ("path_by_topics", "name_is_topic")
_EARLY_RELEVANCE = 0.6
_SURE_RELEVANCE = 0.8
_EARLY_TURNS = 3
_LATE_RELEVANCE = 0.97

Rated = tuple[float, Work]


@dataclass(frozen=True, slots=True)
class WorkWeights:
    files: Mapping[str, float]
    """They rank the files of one prompt."""
    works: Mapping[str, float]
    embedded_works: Mapping[str, float]
    """In place of `works` for work that has a vector."""
    use: Mapping[str, float]
    """For the chance that one of the first files is used."""
    help: Mapping[str, float]
    """For the chance that naming them helps. A session opens its usual files whatever is asked."""


@dataclass(frozen=True, slots=True)
class Ratings:
    shares: Scores
    """Of the files, best first. They add up to 1."""
    works: list[Rated]
    """Best first."""
    summary: Signals
    """One row, by which the first files are judged."""
    worth: float
    """The geometric mean of their chances of being used and of helping."""


@dataclass(frozen=True, slots=True)
class Piece:
    work: Work
    files: tuple[str, ...]
    """Its main files, those most likely to be needed first."""
    relevance: float


@dataclass(frozen=True, slots=True)
class Choice:
    files: dict[str, Work]
    """The likely files, best first, each with the most relevant work that touched it."""
    worth: float
    pieces: list[Piece]


@cache
def load_weights() -> WorkWeights:
    return WorkWeights(**json.loads(WEIGHTS_FILE.read_bytes()))


def rank_files(evidence: Evidence, weights: Mapping[str, float]) -> Scores:
    """By a softmax, since how many files a prompt needs says nothing of which they are."""
    odds = np.exp(evidence.files.score(weights))
    shares = zip(evidence.files.keys, (odds / odds.sum()).tolist(), strict=True)
    return dict(sorted(shares, key=lambda entry: -entry[1]))


def complete_table(evidence: Evidence, shares: Scores) -> Signals:
    """The table of work, with the share of its likeliest file."""
    best = [
        max((shares.get(path, 0.0) for path in work.edited or work.files), default=0)
        for work in evidence.candidates
    ]
    return Signals(evidence.works.keys, evidence.works.columns | {"best_file": np.sqrt(best)})


def rate(evidence: Evidence, weights: WorkWeights) -> Ratings:
    shares = rank_files(evidence, weights.files)
    table = complete_table(evidence, shares)
    is_embedded = table.columns["meaning"] != 0
    scores = np.where(
        is_embedded, table.predict(weights.embedded_works), table.predict(weights.works)
    )
    rated = zip(scores.tolist(), evidence.candidates, strict=True)
    works = heapq.nlargest(_MOST_RATED, rated, key=lambda entry: entry[0])
    summary = _summarise(evidence, weights.files, shares, scores.max(initial=0))
    worth = math.sqrt(summary.predict(weights.use)[0] * summary.predict(weights.help)[0])
    return Ratings(shares, works, summary, worth)


def _summarise(
    evidence: Evidence, weights: Mapping[str, float], shares: Scores, best_work: float
) -> Signals:
    """The factors bring the signals to a like spread, which the fit's penalty assumes."""
    files, first = evidence.files, list(shares)[:MOST_FILES]
    rows = list(map(files.keys.index, first))
    scores = files.score(weights)[rows]
    summary = evidence.prompt | {
        "share": 2 * sum(map(shares.__getitem__, first)),
        "mean_score": scores.sum() / MOST_FILES / 2,
        "best_score": scores.max(initial=0) / 2,
        "best_work": 2 * best_work,
    }
    for name in _SIGNALS_OF_SUBJECT:
        summary[name] = 2 * files.columns[name][rows].sum() / MOST_FILES
    return Signals([""], {name: np.array([value]) for name, value in summary.items()})


def choose(
    evidence: Evidence,
    ratings: Ratings,
    delivered: Sequence[Work],
    suggested: set[str],
    least_worth: float = LEAST_WORTH,
) -> Choice:
    """The session has been given `delivered` and `suggested` since its start or compaction."""
    paths = list_likely_files(ratings.shares) if ratings.worth >= least_worth else []
    just_named = compress(evidence.files.keys, evidence.files.columns["in_last_answer"])
    if suggested.union(just_named).issuperset(paths):  # the agent knows them all
        paths = []
    latest = dict(zip(evidence.files.keys, evidence.sources, strict=True))
    files = {
        path: next((work for _, work in ratings.works if path in work.files), latest[path])
        for path in paths
    }
    least = _get_least_relevance(evidence, has_files=bool(files))
    pieces: list[Piece] = []
    for score, work in ratings.works:
        given = [*delivered, *(piece.work for piece in pieces)]
        if score >= least and not any(is_same_work(work, other) for other in given):
            known = evidence.met | {path: 1 + ratings.shares[path] for path in paths}
            main = _find_main_files(work.files, known) or _find_main_files(
                work.edited, ratings.shares
            )
            pieces.append(Piece(work, tuple((main or work.edited)[:_FILES_IN_PIECE]), score))
    return Choice(files, ratings.worth, pieces[:MOST_PIECES])


def list_likely_files(shares: Scores) -> list[str]:
    """Only those above the average, or a small project's files would all be named."""
    average = 1 / max(len(shares), _FEWEST_IN_AVERAGE)
    return [path for path in list(shares)[:MOST_FILES] if shares[path] >= average]


def _get_least_relevance(evidence: Evidence, *, has_files: bool) -> float:
    """After "yes, do it", the agent knows what to do. Later it knows the subject too."""
    has_topic = evidence.prompt["has_topic"]
    if evidence.turns >= _EARLY_TURNS:
        return _LATE_RELEVANCE if has_topic else math.inf
    is_open = has_files and (has_topic or not evidence.turns)
    return _EARLY_RELEVANCE if is_open else _SURE_RELEVANCE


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
