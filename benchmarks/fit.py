"""Fit the ranking's weights on the fitting splits, and write them into the package."""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from encoding_cache import CachedModel
from fit_examples import collect
from fit_ranking import Line, Sets, fit_notes, fit_signals
from quality_sets import FITTED_SETS, read_set, sampled

from byheart.embedding import Model
from byheart.embedding.calibration import DATA, built_in_centres, measure_centres
from byheart.search.ranking import profiles
from byheart.search.ranking.profiles import GENERIC, KEYWORDS, WEIGHTS_FILE
from byheart.settings import load_settings

MODELS = ("default", "minilm")
MOST_QUESTIONS = 800
_MODES = ("all", "meaning", "keywords")
_HEDGE = 0.4
"""An unknown model may be a poor one, so its profile takes this much from that of keywords."""
_CHOSEN_FOR_NOTES = {"minilm": {"word meanings": 10.0}}
"""Fitted, it is too low to find a fact at the end of a long note, which no set asks for."""


def gather(data: Path, model: Model, modes: Iterable[str]) -> dict[str, Sets]:
    gathered: dict[str, Sets] = {mode: {} for mode in modes}
    for name in FITTED_SETS:
        print(f"Reading {name} with {model.name}", flush=True)
        cases = sampled(read_set(data, name, "fit"), MOST_QUESTIONS)
        for mode, examples in collect(cases, model, gathered).items():
            gathered[mode][name] = examples
    return gathered


def fit_profile(whole: Sets, mode: str, hedge: dict[str, Line] | None = None) -> dict[str, Any]:
    """`hedge` is mixed into the weights of the signals."""
    lines = fit_signals(whole, mode)
    for kind, other in (hedge or {}).items():
        own = lines[kind]
        lines[kind] = {
            name: (1 - _HEDGE) * own.get(name, 0) + _HEDGE * other.get(name, 0)
            for name in own | other
        }
    return {"signals": lines}


def pooled(gathered: list[Sets]) -> Sets:
    return {name: [example for sets in gathered for example in sets[name]] for name in gathered[0]}


def fit_all(gathered: dict[str, dict[str, Sets]]) -> dict[str, Any]:
    fitted = {KEYWORDS: fit_profile(gathered[MODELS[0]]["keywords"], "keywords")}
    for mode, suffix in (("all", ""), ("meaning", " meaning")):
        by_model = {name: modes[mode] for name, modes in gathered.items()}
        for name, examples in {**by_model, GENERIC: pooled(list(by_model.values()))}.items():
            is_hedged = name == GENERIC and mode == "all"
            hedge = fitted[KEYWORDS]["signals"] if is_hedged else None
            fitted[name + suffix] = fit_profile(examples, mode, hedge)
    for name, chosen in _CHOSEN_FOR_NOTES.items():
        fitted[name]["signals"]["note"] = fit_notes(gathered[name]["all"], "all", chosen)
    return fitted


def write_centres(models: list[Model]) -> None:
    measured = {model.fingerprint: measure_centres(model) for model in models}
    centres = {
        name: {"vector": found.vector.tolist(), "token": found.token.tolist()}
        for name, found in measured.items()
    }
    write(DATA / "centres.json", centres, digits=5, indent=None)


def write(path: Path, data: dict[str, Any], digits: int = 3, indent: int | None = 1) -> None:
    rounded = json.loads(json.dumps(data), parse_float=lambda text: round(float(text), digits))
    path.write_text(json.dumps(rounded, indent=indent) + "\n", encoding="utf-8")
    built_in_centres.cache_clear()
    profiles.read_profiles.cache_clear()
    print(f"Wrote {path}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the public sets")
    parser.add_argument("--cache", type=Path, required=True, help="a folder for embeddings")
    parser.add_argument("--centres", action="store_true", help="measure the models' centres too")
    arguments = parser.parse_args()
    models = [CachedModel(load_settings(model=name), arguments.cache) for name in MODELS]
    if arguments.centres:
        write_centres(list(models))
    gathered = {
        model.name: gather(arguments.data, model, _MODES if model is models[0] else _MODES[:2])
        for model in models
    }
    write(WEIGHTS_FILE, fit_all(gathered))


if __name__ == "__main__":
    main()
