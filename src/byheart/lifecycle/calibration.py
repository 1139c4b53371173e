"""Similarity on one scale for every model: 0 for unrelated notes, and 1 for the same note.

Raw cosines cannot be compared with a setting: one model gives unrelated notes 0.05, another 0.7.
"""

from functools import lru_cache

import numpy as np

from byheart.embedding import Model
from byheart.search.arrays import Floats

_SAMPLE_WEIGHT = 200
"""The sample counts as this many notes, or a small project would lose its one subject."""
_BLOCK = 5000

_UNRELATED_NOTES = (
    "Run the database migrations before the seed script, or the foreign keys fail.",
    "The checkout button overlaps the footer on narrow screens, so give it a margin.",
    "Use `git rebase --onto` to move a branch that was cut from the wrong commit.",
    "Invoices are rounded half-even, because the accountants asked for it.",
    "In Vim, `gq` wraps the selected paragraph at the text width.",
    "The TLS certificate of the load balancer expires every ninety days.",
    "Python's `functools.cache` keeps its arguments alive, which leaks instances.",
    "The user prefers short answers, with the code first.",
    "Resize photos with `magick input.png -resize 50% output.png`.",
    "The Android build needs Java 17, and Gradle picks the wrong one by default.",
)


def calibrate(vectors: Floats, model: Model) -> None:
    """Take from each unit vector, in place, the direction that all notes have in common."""
    common = vectors.sum(axis=0) + _SAMPLE_WEIGHT * _usual_vector(model)
    common /= np.linalg.norm(common)
    for block in np.array_split(vectors, len(vectors) // _BLOCK + 1):
        block -= np.outer(block @ common, common)
        block /= np.linalg.norm(block, axis=1, keepdims=True).clip(1e-6)


def calibrated(cosine: float, model: Model) -> float:
    """The same scale for one raw cosine, where the vectors are not at hand."""
    usual, count = _usual_vector(model), len(_UNRELATED_NOTES)
    unrelated = (count * float(usual @ usual) - 1) / (count - 1)  # the mean of the sample's pairs
    return (cosine - unrelated) / (1 - unrelated)


@lru_cache(maxsize=4)
def _usual_vector(model: Model) -> Floats:
    encoder = model.load()
    usual: Floats = np.mean([encoder.encode(note).vector for note in _UNRELATED_NOTES], axis=0)
    return usual
