"""Array types, and the few array operations that the index and the ranking share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]

_SAMPLE_STEP = 32


def with_room(array: Array, used: int, needed: int) -> Array:
    """The array, or a larger one with the same first `used` items and zeros after them."""
    if needed <= len(array):
        return array
    larger = np.zeros((needed + needed // 4 + 64, *array.shape[1:]), array.dtype)
    larger[:used] = array[:used]
    return larger


def top(scores: Array, k: int) -> Rows:
    """Where the `k` highest scores are, highest first. Minus infinity is left out."""
    floor = -np.inf
    # The k-th best of a sample is no better than the k-th best of all, and quick to find.
    sample = scores[::_SAMPLE_STEP]
    if len(sample) > k > 0:
        floor = np.partition(sample, -k)[-k]
    rows = (scores >= floor if floor > -np.inf else scores > floor).nonzero()[0]
    if len(rows) > k > 0:
        kept = scores[rows]
        rows = rows[kept >= np.partition(kept, -k)[-k]]
    return rows[(-scores[rows]).argsort(kind="stable")[:k]]
