"""Fit the ranking without each set in turn, and print what that costs the set. Writes nothing."""

import argparse
from pathlib import Path

from encoding_cache import CachedModel
from fit import MOST_QUESTIONS, is_talk
from fit_examples import collect
from fit_ranking import Sets, fit_signals, lines_as_weights, recall
from quality_scores import print_header, print_row
from quality_sets import FITTED_SETS, Split, family, read_set, sampled

from byheart.settings import load_settings

_OWN_SETS = Path(__file__).parents[1] / "tests/search/ranking/data"
_OWN_TALK = "coding-chat"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the public sets")
    parser.add_argument("--cache", type=Path, required=True, help="a folder for embeddings")
    arguments = parser.parse_args()
    model = CachedModel(load_settings(), arguments.cache)

    def examples(folder: Path, names: tuple[str, ...], split: Split) -> Sets:
        sets = {name: sampled(read_set(folder, name, split), MOST_QUESTIONS) for name in names}
        return {name: collect(cases, model, ["all"])["all"] for name, cases in sets.items()}

    fitting = examples(arguments.data, FITTED_SETS, "fit")
    talk = {name: fitting[name] for name in fitting if is_talk(name)}
    notes = {name: fitting[name] for name in fitting if name not in talk}
    own_talk = examples(_OWN_SETS, (_OWN_TALK,), "all")
    whole = fit_signals(notes, talk, "all")
    print_header("Set", "Fitted on", "R@10", "With the set", "Cost")
    for name, held_out in examples(arguments.data, FITTED_SETS, "held-out").items():
        if is_talk(name):
            fits = {
                f"notes and {_OWN_TALK}": fit_signals(notes, own_talk, "all"),
                "notes alone": {"note": whole["note"], "turn": whole["note"]},
            }
        else:
            others = {key: notes[key] for key in notes if family(key) != family(name)}
            fits = {"the other sets": fit_signals(others, talk, "all")}
        before = recall(held_out, lines_as_weights(whole))
        for source, lines in fits.items():
            after = recall(held_out, lines_as_weights(lines))
            print_row(name, source, f"{after:.3f}", f"{before:.3f}", f"{before - after:.3f}")


if __name__ == "__main__":
    main()
