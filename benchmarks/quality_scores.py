"""Scores of ranked answers, their intervals, and tables of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from quality_sets import Case, Question
from quality_stores import loaded

from byheart.embedding import Model

Ways = Mapping[str, Mapping[str, Any]]
"""Ways to search: a name, and the options of its `Query`."""

WAYS: Ways = {
    "keywords alone": {"signals": "keywords"},
    "vectors alone": {"signals": "meaning"},
    "byheart": {},
}
_RESAMPLES = 1000


@dataclass(frozen=True)
class Answer:
    question: Question
    is_relevant: list[bool]
    """For each of the first ten hits."""
    confidences: list[float]

    def recall(self, k: int = 10) -> float:
        return sum(self.is_relevant[:k]) / len(self.question.relevant)

    def reciprocal_rank(self) -> float:
        return 1 / (self.is_relevant.index(True) + 1) if any(self.is_relevant) else 0


def ask(cases: Iterable[Case], model: Model, ways: Ways) -> dict[str, list[Answer]]:
    answers: dict[str, list[Answer]] = {way: [] for way in ways}
    for case in cases:
        with loaded(case, model) as store:
            for way, options in ways.items():
                for question in case.questions:
                    matches = store.search(question.query, **options)
                    relevant = [match.id in question.relevant for match in matches]
                    answers[way].append(Answer(question, relevant, [m.confidence for m in matches]))
    return answers


def answerable(answers: Iterable[Answer]) -> list[Answer]:
    return [answer for answer in answers if answer.question.relevant]


def with_interval(values: Sequence[float]) -> str:
    """The mean, and half of its 95% interval from resampling the questions."""
    chance, numbers = np.random.default_rng(0), np.array(values)
    means = [chance.choice(numbers, len(numbers)).mean() for _ in range(_RESAMPLES)]
    low, high = np.percentile(means, [2.5, 97.5])
    return f"{numbers.mean():.3f} ± {(high - low) / 2:.3f}"


def print_header(*cells: str) -> None:
    print_row(*cells)
    print("|---" * len(cells) + "|")


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
