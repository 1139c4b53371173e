"""Puts the similarities of every model on one scale: 0 for unrelated texts, 1 for the same text.

Raw cosines cannot be compared with a setting: one model gives unrelated texts 0.05, another 0.7.
So similarity is measured from the model's centre, its mean vector over `data/sample.txt`.
"""

import json
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from byheart.embedding.model import Model

DATA = Path(__file__).parent / "data"
SAMPLE_NAME = "sample-2"
"""Stored in each encoding, so it must change whenever `sample.txt` does."""

_SAMPLE_WEIGHT = 200
"""The sample counts as this many notes, or a small project would lose its one subject."""
_BLOCK = 5000


@dataclass(frozen=True, slots=True)
class Centres:
    """A model's mean vector for a text and for a token."""

    vector: NDArray[np.float32]
    token: NDArray[np.float32]


@cache
def built_in_centres() -> dict[str, dict[str, list[float]]]:
    """The built-in models' centres, by fingerprint.

    They are shipped, so that no process has to encode the sample.
    """
    return dict(json.loads((DATA / "centres.json").read_bytes()))


@lru_cache(maxsize=4)
def centres(model: Model) -> Centres:
    known = built_in_centres().get(model.fingerprint)
    if known is None:
        return measure_centres(model)
    return Centres(np.array(known["vector"], np.float32), np.array(known["token"], np.float32))


def measure_centres(model: Model) -> Centres:
    texts = (DATA / "sample.txt").read_text(encoding="utf-8").splitlines()
    encodings = [model.load().encode(text) for text in texts]
    tokens = np.concatenate([encoded.tokens for encoded in encodings])
    return Centres(np.mean([encoded.vector for encoded in encodings], axis=0), tokens.mean(axis=0))


def calibrate_cosine(cosine: float, model: Model) -> float:
    centre = centres(model).vector
    unrelated = float(centre @ centre)
    return (cosine - unrelated) / (1 - unrelated)


def calibrate_vectors(vectors: NDArray[np.float32], model: Model) -> None:
    """Take from each unit vector, in place, the direction that they and the sample share."""
    common = vectors.sum(axis=0) + _SAMPLE_WEIGHT * centres(model).vector
    common /= np.linalg.norm(common)
    for block in np.array_split(vectors, len(vectors) // _BLOCK + 1):
        block -= np.outer(block @ common, common)
        block /= np.linalg.norm(block, axis=1, keepdims=True).clip(1e-6)
