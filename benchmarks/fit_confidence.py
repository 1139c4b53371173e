"""Fit the confidence of hits to the ranking's present weights. Run it after `fit.py`."""

import argparse
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from encoding_cache import CachedModel
from fit import MODELS, write
from fit_examples import Example, collect
from fit_solvers import fit_logistic
from quality_sets import (
    Case,
    dealt,
    half_unanswerable,
    off_topic,
    read_set,
    sampled,
    shrunk,
)
from task_sets import read_task_cases

from byheart.search.ranking.confidence import (
    CONFIDENCE_FILE,
    Evidence,
    describe_hits,
    describe_search,
)
from byheart.search.ranking.profiles import GENERIC, KEYWORDS
from byheart.search.ranking.rank import best_of_each, load_weights
from byheart.settings import load_settings

_OWN_SETS = Path(__file__).parents[1] / "tests/search/ranking/data"
_PUBLIC = {"askubuntu": 0.4, "cosqa": 0.3, "xquad-mono": 0.2, "xquad-cross": 0.3}
"""How much each counts, where a set of coding notes counts 1."""
_QUESTIONS = 100
SMALL = (1, 5, 15)
LARGE = 500
_FIRST_HITS = 5
_BY_MEANING = ("best score", "second score", "store size", "query size", "foreign")
_BY_WORDS = (*_BY_MEANING, "words", "words in number")
_OF_A_HIT = ("score", "lead", "rank")


@dataclass(frozen=True)
class Group:
    """Stores of one kind and size, cut from one set."""

    name: str
    kind: str
    share: float
    cases: list[Case]


Sample = tuple[str, Evidence, bool, float]
"""A set's name, evidence, the truth, and how much it counts."""


def enlarged(name: str, coding: dict[str, list[Case]], data: Path) -> list[Case]:
    """One set's store, filled up with the other sets' notes and then with unrelated texts."""
    filler = random.Random(0).sample(read_set(data, "askubuntu")[0].documents, LARGE)
    others = [d for key in coding if key != name for c in coding[key] for d in c.documents]
    return [
        replace(case, documents=[*case.documents, *others, *filler][:LARGE])
        for case in coding[name]
    ]


def build_groups(data: Path, tasks: Path) -> Iterator[Group]:
    coding = {"coding-notes": read_set(_OWN_SETS, "coding-notes"), **read_task_cases(tasks)}
    public = {name: sampled(read_set(data, name, "fit"), _QUESTIONS) for name in _PUBLIC}
    asked = {name: sum(len(case.questions) for case in cases) for name, cases in coding.items()}
    for name, cases in coding.items():
        share = asked[name] * len(asked) / sum(asked.values())
        yield Group(name, "note", 1.5 * share, cases)
        yield Group(name, "note", 0.7 * share, list(half_unanswerable(cases)))
        yield Group(name, "note", 0.7 * share, enlarged(name, coding, data))
        for size in SMALL:
            yield Group(name, "note", 0.5 * share, list(dealt(cases, size)))
    unrelated = sampled(coding["coding-notes"], _QUESTIONS)
    for name, cases in public.items():
        for size in (5, 50, LARGE):
            stores = list(shrunk(cases, size)) or cases
            yield Group(name, "note", _PUBLIC[name], list(half_unanswerable(stores)))
    talk = {
        "locomo": sampled(read_set(data, "locomo", "fit")[:3], 3 * _QUESTIONS),
        "coding-chat": read_set(_OWN_SETS, "coding-chat"),
    }
    for name, cases in talk.items():
        yield Group(name, "turn", 3, [*cases, *half_unanswerable(cases)])
        yield Group(name, "turn", 1, list(half_unanswerable(list(shrunk(cases, 50)))))
    yield Group("locomo", "turn", 1, list(off_topic(sampled(talk["locomo"], 60), unrelated)))


def fit_line(samples: Sequence[Sample], slopes: Sequence[str]) -> dict[str, float]:
    """Slopes are fitted within each set, and only their level across the sets.

    Sets differ in how many good hits are left unlabelled. Fitted across them, a high score would
    seem to say nothing, and a hit would be trusted for its lead alone.
    """
    names, evidence, truths, counts = zip(*samples, strict=True)
    values = np.array([[row[name] for name in slopes] for row in evidence])
    sets = np.array(names)[:, None] == np.unique(names)
    labels, weights = np.array(truths), np.array(counts)
    within = fit_logistic(np.hstack([values, sets]), labels, weights)[: len(slopes)]
    level, scale = fit_logistic(np.column_stack([sets.any(1), values @ within]), labels, weights)
    return {"baseline": level, **dict(zip(slopes, (within * scale).tolist(), strict=True))}


def fit_kind(
    profile: str, gathered: Sequence[tuple[Group, list[Example]]], slopes: Sequence[str]
) -> dict[str, dict[str, float]]:
    searches, hits = list[Sample](), list[Sample]()
    for group, examples in gathered:
        for example in examples:
            if not (found := example.found):
                continue
            scores = load_weights(profile).shares(found).sum(axis=1)
            ranked = best_of_each(scores, example.memories)
            truths, count = example.is_relevant[ranked].tolist(), group.share / len(examples)
            is_found = any(truths[:_FIRST_HITS])
            searches.append((group.name, describe_search(found, scores, ranked), is_found, count))
            described = describe_hits(scores, ranked, 2 * _FIRST_HITS) if is_found else []
            hits += [(group.name, *hit, count) for hit in zip(described, truths, strict=False)]
    return {"search": fit_line(searches, slopes), "hit": fit_line(hits, _OF_A_HIT)}


def fit_profile(
    profile: str, mode: str, gathered: Sequence[tuple[Group, list[Example]]]
) -> dict[str, object]:
    if mode == "meaning":  # which does not tell turns from notes
        return {"note": fit_kind(profile, gathered, _BY_MEANING[:-1])}
    return {
        kind: fit_kind(
            profile,
            [(group, examples) for group, examples in gathered if group.kind == kind],
            _BY_WORDS if mode == "keywords" else _BY_MEANING,
        )
        for kind in ("note", "turn")
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the public sets")
    parser.add_argument("tasks", type=Path, help="a folder of sets as `task_sets.py` reads them")
    parser.add_argument("--cache", type=Path, required=True, help="a folder for embeddings")
    arguments = parser.parse_args()
    groups = list(build_groups(arguments.data, arguments.tasks))
    gathered = {}
    for name in MODELS:
        model = CachedModel(load_settings(model=name), arguments.cache)
        modes = ["all", "meaning", *["keywords"] * (name == MODELS[0])]
        gathered[name] = [(group, collect(group.cases, model, modes)) for group in groups]
    gathered[GENERIC] = [entry for name in MODELS for entry in gathered[name]]
    profiles = {KEYWORDS: (MODELS[0], "keywords")}
    for name in gathered:
        profiles |= {name: (name, "all"), f"{name} meaning": (name, "meaning")}
    fitted = {
        profile: fit_profile(profile, mode, [(group, by[mode]) for group, by in gathered[name]])
        for profile, (name, mode) in profiles.items()
    }
    write(CONFIDENCE_FILE, fitted)


if __name__ == "__main__":
    main()
