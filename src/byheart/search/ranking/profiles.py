"""What the ranking knows of each model: its centres, and its fitted weights."""

import json
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from byheart.embedding import Model
from byheart.search.arrays import Floats

DATA = Path(__file__).parent / "data"
KINDS = ("note", "turn")
KEYWORDS = "keywords"
GENERIC = "generic"
"""The profile of a model that has none of its own. It is fitted on the built-in ones together."""


@dataclass(frozen=True, slots=True)
class Centres:
    """What a model makes of unrelated texts, on average. Likeness is measured from here."""

    vector: Floats
    token: Floats


def token_centre_name(model: Model) -> str:
    """Stored in each encoding, so it must change with `sample.txt`. Does not load the model."""
    return "sample-2"


def token_centre(model: Model) -> Floats:
    return centres(model).token


@lru_cache(maxsize=4)
def centres(model: Model) -> Centres:
    known = read_data("centres.json").get(model.fingerprint)
    if known is None:
        return measure_centres(model)
    return Centres(np.array(known["vector"], np.float32), np.array(known["token"], np.float32))


def measure_centres(model: Model) -> Centres:
    texts = (DATA / "sample.txt").read_text(encoding="utf-8").splitlines()
    encoded = [model.load().encode(text) for text in texts]
    tokens = np.concatenate([one.tokens for one in encoded])
    return Centres(np.mean([one.vector for one in encoded], axis=0), tokens.mean(axis=0))


def profile_name(model: Model | None, signals: str) -> str:
    """The key in `weights.json` for a search with this model and these signals."""
    if model is None or signals == "keywords":
        return KEYWORDS
    name = model.name if model.fingerprint in read_data("centres.json") else GENERIC
    return name if signals == "all" else f"{name} {signals}"


@cache
def read_data(name: str) -> dict[str, Any]:
    data: dict[str, Any] = json.loads((DATA / name).read_bytes())
    return data
