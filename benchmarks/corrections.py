"""How many lasting corrections are saved or asked about, and how many real prompts are.

HISTORY holds real sessions, one `*.jsonl.xz` a project, whose events of kind `prompt` count as no
corrections. Each subfolder of FOLDER has a `corrections.jsonl` (text, lasting). `--fit` fits the
weights to both and to the project's own examples, and first scores each project left out in turn.

Usage: python benchmarks/corrections.py HISTORY FOLDER --cache FOLDER [--fit] [--show]
"""

import argparse
import json
import lzma
from itertools import compress
from pathlib import Path

import numpy as np
from capture import MESSAGES, share
from encoding_cache import CachedModel
from fit_solvers import fit_logistic
from reversals import read_rows

from byheart.embedding import Model
from byheart.hooks import corrections
from byheart.hooks.messages import extract_own_words
from byheart.hooks.rules import find_rules
from byheart.settings import load_settings

EXAMPLES = Path(__file__).parent / "data/corrections.txt"
ASKED_SHARE = 0.045
"""Of real prompts that were left out of the fit. It sets the threshold."""
PENALTY = 0.035
RUN = 100
"""Prompts are left out in runs, since those of one conversation are alike."""

Example = tuple[str, bool]


def read_prompts(path: Path) -> list[str]:
    with lzma.open(path) as lines:
        events = map(json.loads, lines)
        return [extract_own_words(event["text"]) for event in events if event["kind"] == "prompt"]


def read_own_examples() -> list[Example]:
    lines = EXAMPLES.read_text("utf-8").splitlines()[1:]
    messages = [row for row in read_rows(MESSAGES) if row["split"] == "tuning"]
    examples = [(line[2:], line[0] == "+") for line in lines]
    # The model reads English. Of other languages it only learns to ask nothing.
    return examples + [
        (row["text"], row["lasting"])
        for row in messages
        if row["language"] == "en" or not row["lasting"]
    ]


def fit(examples: list[Example], prompts: list[str], model: Model | None) -> np.ndarray:
    rows = [*examples, *((prompt, False) for prompt in dict.fromkeys(prompts))]
    rows = [row for row in rows if corrections.is_candidate(row[0])]
    values = np.array([corrections.read_features(text, model) for text, _ in rows], float)
    labels = np.array([lasting for _, lasting in rows], float)
    centre = np.append(0, values.mean(axis=0)[1:])
    counts = np.where(labels, 1 / labels.sum(), 1 / (1 - labels).sum())
    weights = fit_logistic(values - centre, labels, counts, penalty=PENALTY)
    weights[0] -= weights @ centre
    return weights


def score(texts: list[str], weights: np.ndarray, model: Model | None) -> np.ndarray:
    return np.array(
        [
            corrections.read_features(text, model) @ weights
            if corrections.is_candidate(text)
            else -1e3
            for text in texts
        ]
    )


def fit_with_threshold(
    sets: list[list[Example]], prompts: list[str], model: Model | None
) -> list[float]:
    """Weights that score above 0 where the agent is to be asked."""
    own, folds = read_own_examples(), np.arange(len(prompts)) // RUN % len(sets)
    real, lasting = [], []
    for fold, part in enumerate(sets):
        examples = [example for one in [own, *sets] if one is not part for example in one]
        weights = fit(examples, list(compress(prompts, folds != fold)), model)
        real += list(score(list(compress(prompts, folds == fold)), weights, model))
        lasting += list(score([text for text, is_lasting in part if is_lasting], weights, model))
    threshold = np.quantile(real, 1 - ASKED_SHARE) + 1e-3
    found = share(sum(one > threshold for one in lasting), len(lasting))
    print(f"Lasting corrections found when left out, {'with' if model else 'no'} model: {found}")
    weights = fit([example for one in [own, *sets] for example in one], prompts, model)
    weights[0] -= threshold
    return weights.round(4).tolist()


def fit_all(sets: list[list[Example]], prompts: list[str], model: Model) -> None:
    models = {corrections.CUES_ONLY: None, model.fingerprint: model}
    weights = {key: fit_with_threshold(sets, prompts, one) for key, one in models.items()}
    corrections.WEIGHTS.write_text(json.dumps(weights) + "\n", "utf-8")


def report(name: str, texts: list[str], model: Model, show: bool) -> None:
    saved = [text for text in texts if find_rules(text)]
    rest = [text for text in texts if text not in saved]
    asked = [text for text in rest if corrections.is_likely_correction(text, model)]
    print(f"{name}: saved {share(len(saved), len(texts))}, asked {share(len(asked), len(texts))}")
    for label, part in (("saved", saved), ("asked", asked)) if show else ():
        print(*(f"  {label}: {text[:160]!r}" for text in part), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("history", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--show", action="store_true", help="list the real prompts that count")
    parser.add_argument("--cache", type=Path, required=True, help="a folder for embeddings")
    options = parser.parse_args()
    model = CachedModel(load_settings(), options.cache)
    model.load()
    histories = sorted(options.history.glob("*.jsonl.xz"))
    prompts = [prompt for path in histories for prompt in read_prompts(path)]
    sets = [
        [(row["text"], row["lasting"]) for row in read_rows(path)]
        for path in sorted(options.folder.glob("*/corrections.jsonl"))
    ]
    if options.fit:
        fit_all(sets, prompts, model)
    for name, wanted in (("Lasting", True), ("Momentary", False)):
        texts = [text for one in sets for text, lasting in one if lasting == wanted]
        report(name, texts, model, show=False)
    report("Real prompts", prompts, model, options.show)


if __name__ == "__main__":
    main()
