"""Fit the ranking without each set in turn, and print that set's R@10. Writes nothing."""

import argparse
from pathlib import Path

from encoding_cache import CachedModel
from fit import MOST_QUESTIONS
from fit_examples import collect
from fit_ranking import Sets, fit_signals, lines_as_weights, recall
from quality_scores import print_header, print_row
from quality_sets import FITTED_SETS, STAMPED, Split, family, read_set, sampled

from byheart.search.ranking.rank import Weights
from byheart.settings import load_settings

_MODES = ("keywords", "meaning", "all")


def fit_without(left_out: str, sets: Sets, mode: str) -> Weights:
    """Sets that are made from the same texts are left out with it."""
    kept = {name: sets[name] for name in sets if family(name) != family(left_out)}
    return lines_as_weights(fit_signals(kept, mode))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the public sets")
    parser.add_argument("--cache", type=Path, required=True, help="a folder for embeddings")
    arguments = parser.parse_args()
    model = CachedModel(load_settings(), arguments.cache)

    def read_examples(name: str, split: Split) -> Sets:
        """By mode."""
        cases = sampled(read_set(arguments.data, name, split), MOST_QUESTIONS)
        return collect(cases, model, _MODES)

    by_set = {name: read_examples(name, "fit") for name in FITTED_SETS}
    fitting = {mode: {name: by_set[name][mode] for name in by_set} for mode in _MODES}
    whole = fit_without("", fitting["all"], "all")
    print_header("Set", "Questions", "keywords alone", "vectors alone", "byheart", "Gain", "In fit")
    for name in sorted((*FITTED_SETS, STAMPED)):
        asked = read_examples(name, "held-out")
        *alone, ours = (recall(asked[m], fit_without(name, fitting[m], m)) for m in _MODES)
        figures = (f"{figure:.3f}" for figure in (*alone, ours))
        gain, fitted = ours - max(alone), recall(asked["all"], whole)
        print_row(name, len(asked["all"]), *figures, f"{gain:+.3f}", f"{fitted:.3f}")


if __name__ == "__main__":
    main()
