"""Similarity on one scale for every model: 0 for unrelated notes, and 1 for the same note.

Raw cosines cannot be compared with a setting: one model gives unrelated notes 0.05, another 0.7.
"""

from functools import lru_cache

import numpy as np

from byheart.embedding import Model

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


@lru_cache(maxsize=4)
def unrelated_cosine(model: Model) -> float:
    encoder = model.load()
    vectors = np.array([encoder.encode(note).vector for note in _UNRELATED_NOTES])
    return float((vectors @ vectors.T)[np.triu_indices(len(vectors), 1)].mean())
