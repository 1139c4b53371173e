"""How often `recall` warns of a right first hit, and where no note answers, by store size."""

import argparse
from collections import Counter
from pathlib import Path
from statistics import median

from capture import share
from encoding_cache import CachedModel
from fit_confidence import LARGE, SMALL, enlarged
from quality_sets import Case, dealt
from quality_stores import loaded
from task_sets import read_task_cases

from byheart.embedding import Model
from byheart.search import Match
from byheart.search.queries import POOR_FIT
from byheart.settings import load_settings


def describe(matches: list[Match]) -> str:
    verdicts = Counter(
        "no warning" if match.fits else "nothing fits" if match.fit < POOR_FIT else "unsure"
        for match in matches
    )
    shares = (
        f"{name} {share(verdicts[name], len(matches))}" for name in ("nothing fits", "unsure")
    )
    return f"{', '.join(shares)}, median {median(match.confidence for match in matches):.0%}"


def report(size: str, cases: list[Case], model: Model) -> None:
    right, unanswerable = [], []
    for case in cases:
        with loaded(case, model) as store:
            for question in case.questions:
                first = store.search(question.query, 1)[0]
                if first.id in question.relevant:
                    right.append(first)
                elif not question.relevant:
                    unanswerable.append(first)
    print(f"{size:>5} notes, right first hit: {describe(right)}")
    print(f"{'':>12} no answer:       {describe(unanswerable)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the public sets, for filler")
    parser.add_argument("tasks", type=Path, help="a folder of sets as `task_sets.py` reads them")
    parser.add_argument("--cache", type=Path, required=True, help="a folder for embeddings")
    arguments = parser.parse_args()
    model, sets = CachedModel(load_settings(), arguments.cache), read_task_cases(arguments.tasks)
    whole = [case for cases in sets.values() for case in cases]
    for size in SMALL:
        report(str(size), list(dealt(whole, size)), model)
    report("all", whole, model)
    report(
        str(LARGE), [one for name in sets for one in enlarged(name, sets, arguments.data)], model
    )


if __name__ == "__main__":
    main()
