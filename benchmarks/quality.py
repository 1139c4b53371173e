"""Measure how well search finds the labelled answers, and print a table."""

import argparse
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import mean

from encoding_cache import CachedModel
from quality_scores import (
    WAYS,
    Answer,
    Ways,
    answerable,
    ask,
    print_header,
    print_row,
    with_interval,
)
from quality_sets import (
    Case,
    Split,
    half_unanswerable,
    mixed,
    read_set,
    sampled,
    set_names,
    shrunk,
)

from byheart.embedding import Model, Reranker
from byheart.settings import load_settings

_BANDS = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.001)


@dataclass(frozen=True)
class Run:
    sets: dict[str, list[Case]]
    model: Model
    ways: Ways


def recall(run: Run) -> None:
    """R@10 of each way to search, and R@5 and MRR of the last."""
    print_header("Set", "Questions", *run.ways, "R@5", "MRR")
    for name, cases in run.sets.items():
        _print_recall(name, ask(cases, run.model, run.ways))


def categories(run: Run) -> None:
    """The same, for each category of question."""
    print_header("Set, category", "Questions", *run.ways, "R@5", "MRR")
    for name, cases in run.sets.items():
        answers = ask(cases, run.model, run.ways)
        asked = (question for case in cases for question in case.questions if question.relevant)
        for category in sorted({question.category for question in asked}):
            chosen = {
                way: [answer for answer in given if answer.question.category == category]
                for way, given in answers.items()
            }
            _print_recall(f"{name}, {category}", chosen)


def sizes(run: Run) -> None:
    """MRR in stores cut down to 5, 50 and 500 documents."""
    print_header("Set", "Documents", "Questions", *run.ways)
    for name, cases in run.sets.items():
        for size in (5, 50, 500):
            answers = ask(shrunk(cases, size), run.model, run.ways)
            if count := len(answers["byheart"]):
                ranks = ([one.reciprocal_rank() for one in given] for given in answers.values())
                print_row(name, size, count, *map(with_interval, ranks))


def mixture(run: Run) -> None:
    """R@10 where the stores of the first set, a conversation, also hold the notes of the second."""
    if len(run.sets) != 2:
        raise SystemExit("Name two sets with --sets: a conversation, and then notes.")
    talks, notes = run.sets.values()
    print_header("Questions about", "Questions", *run.ways, "R@5", "MRR")
    cases = [mixed(talk, notes[place % len(notes)]) for place, talk in enumerate(talks)]
    answers = ask(cases, run.model, run.ways)
    for name, source in run.sets.items():
        own = {question for case in source for question in case.questions}
        chosen = {way: [a for a in given if a.question in own] for way, given in answers.items()}
        _print_recall(name, chosen)


def confidence(run: Run) -> None:
    """The share of hits that are relevant, in each band of confidence."""
    bands = list(pairwise(_BANDS))
    print_header("Set", "Answers", *(f"{low:.1f} to {high:.1f}" for low, high in bands))

    def print_bands(name: str, kept: str, answers: list[Answer]) -> None:
        hits = [
            hit for one in answers for hit in zip(one.confidences, one.is_relevant, strict=True)
        ]
        inside = [[right for sure, right in hits if low <= sure < high] for low, high in bands]
        print_row(name, kept, *(f"{mean(h):.0%} of {len(h):,}" if h else "-" for h in inside))

    variants: dict[str, Callable[[list[Case]], Iterable[Case]]] = {
        "all there": list,
        "half removed": half_unanswerable,
        "half removed, stores of 50": lambda cases: half_unanswerable(list(shrunk(cases, 50))),
        "half removed, stores of 5": lambda cases: half_unanswerable(list(shrunk(cases, 5))),
    }
    for kept, vary in variants.items():
        pooled = []
        for name, cases in run.sets.items():
            answers = ask(vary(cases), run.model, {"byheart": {}})["byheart"]
            print_bands(name, kept, answers)
            pooled += answers
        print_bands("together", kept, pooled)


def _print_recall(name: str, answers: dict[str, list[Answer]]) -> None:
    columns = [answerable(given) for given in answers.values()]
    if last := columns[-1]:
        print_row(
            name,
            f"{len(last):,}",
            *(with_interval([answer.recall() for answer in column]) for column in columns),
            f"{mean(answer.recall(5) for answer in last):.3f}",
            f"{mean(answer.reciprocal_rank() for answer in last):.3f}",
        )


REPORTS = {report.__name__: report for report in (recall, categories, sizes, mixture, confidence)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds a folder for each set")
    reports = " ".join(f"{name}: {report.__doc__}" for name, report in REPORTS.items())
    parser.add_argument("--report", choices=REPORTS, default="recall", help=reports)
    parser.add_argument("--sets", nargs="+", help="default: all that have questions")
    parser.add_argument("--split", choices=Split.__args__, default="held-out")
    parser.add_argument("--sample", type=int, help="about this many questions from each set")
    parser.add_argument("--deep", action="store_true", help="compare normal and deep effort")
    parser.add_argument("--cache", type=Path, help="a folder that keeps embeddings between runs")
    arguments = parser.parse_args()
    names = arguments.sets or set_names(arguments.data)
    if not names:
        parser.error(f"no folder in {arguments.data} has a queries.jsonl")
    sets = {
        name: sampled(read_set(arguments.data, name, arguments.split), arguments.sample)
        for name in names
    }
    settings, ways = load_settings(), WAYS
    if arguments.deep:
        (reranker := Reranker(settings)).fetch()
        ways = {"byheart": {}, "deep": {"reranker": reranker}}
    with tempfile.TemporaryDirectory() as scratch:
        (model := CachedModel(settings, arguments.cache or Path(scratch))).fetch()
        REPORTS[arguments.report](Run(sets, model, ways))


if __name__ == "__main__":
    main()
