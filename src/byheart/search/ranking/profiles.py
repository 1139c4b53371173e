"""What the ranking knows of each model."""

from functools import lru_cache

import numpy as np

from byheart.embedding import Model
from byheart.search.arrays import Floats

_UNRELATED_TEXTS = (
    "The nightly build fails when the cache folder is full.",
    "We went hiking last weekend, and it rained all day!",
    "def parse(path): return json.loads(path.read_text())",
    "Who won the election in 1998?",
    "Add flour and butter, then bake for twenty minutes.",
    "She prefers short answers without any jokes.",
    "Der Zug nach Hamburg hat heute Verspätung.",
    "Prices rose by four percent, according to the central bank.",
)


def token_centre_name(model: Model) -> str:
    """Stored in each encoding, and must change with `token_centre`. Does not load the model."""
    return "sample-1"


def token_centre(model: Model) -> Floats:
    """What is subtracted from token vectors before they are kept as bits."""
    return _centres(model)[1]


def vector_centre(model: Model) -> Floats:
    return _centres(model)[0]


@lru_cache(maxsize=4)
def _centres(model: Model) -> tuple[Floats, Floats]:
    encoded = [model.load().encode(text) for text in _UNRELATED_TEXTS]
    tokens = np.concatenate([one.tokens for one in encoded])
    return np.mean([one.vector for one in encoded], axis=0), tokens.mean(axis=0)
