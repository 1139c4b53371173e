"""Tells work on the project from an errand, such as "fix this typo" or "what does this file say".

An errand shares words with some note as often as a task does, and seldom needs it. A logistic
regression reads the prompt's vector. `benchmarks/fit_errands.py` fits it.
"""

import json
from functools import cache
from pathlib import Path

from byheart.embedding import Model

WEIGHTS = Path(__file__).parent / "data" / "errands.json"


def score_errand(prompt: str, model: Model) -> float:
    """The log-odds that the prompt is an errand. Even, unless a model with weights is loaded."""
    if not model.loaded or not (weights := _load_weights().get(model.fingerprint)):
        return 0
    baseline, *slopes = weights
    return baseline + float(model.load().encode(prompt, query=True).vector @ slopes)


@cache
def _load_weights() -> dict[str, list[float]]:
    return dict(json.loads(WEIGHTS.read_bytes()))
