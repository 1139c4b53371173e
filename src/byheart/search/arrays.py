"""Array types, and arithmetic on vectors that are quantised to bytes and bits."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import simsimd
from numpy.typing import NDArray

from byheart.runtime.system import usable_cores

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


ROWS_PER_BLOCK = 8192
_MOST_THREADS = 4
"""A scan waits for memory, which serves only so many."""
_helpers = ThreadPoolExecutor(_MOST_THREADS - 1, "scan")


def to_int8(vector: Floats) -> Array:
    """The vector's direction, with its largest component at 127."""
    largest = float(np.abs(vector).max()) or 1.0
    scaled: Floats = np.rint(vector * (127 / largest))
    return scaled.astype(np.int8)


def to_bits(tokens: Floats, centre: Floats) -> Array:
    """One bit a dimension for each token: whether it lies above the centre."""
    return np.packbits(tokens > centre, axis=1)


def bit_bytes(width: int) -> int:
    return (width + 7) // 8


def dots_into(pieces: list[tuple[Floats, Array]], probe: Array) -> None:
    """Fill the first of each pair with the products of the second's rows and the probe."""
    waiting = [
        (out[None, first : first + ROWS_PER_BLOCK], vectors[first : first + ROWS_PER_BLOCK])
        for out, vectors in pieces
        for first in range(0, len(out), ROWS_PER_BLOCK)
    ]

    def scan() -> None:
        while waiting:
            try:
                out, vectors = waiting.pop()
            except IndexError:  # another thread took the last
                return
            # Its own `out` drops a reference to None each time, until Python 3.11 aborts.
            out[:] = simsimd.cdist(probe[None], vectors, metric="dot", out_dtype="float32")

    blocks = sum(len(out) for out, _ in pieces) // ROWS_PER_BLOCK
    threads = min(usable_cores(), _MOST_THREADS, blocks) if blocks > 2 else 1
    helping = [_helpers.submit(scan) for _ in range(threads - 1)]
    scan()
    for helper in helping:  # on a busy machine, one that has not begun is not waited for
        if not helper.cancel():
            helper.result()


def differing_bits(bits: Array, probes: Array) -> Array:
    """The Hamming distance from each row of `bits` (first axis) to each of `probes`."""
    # Its stubs list only floats for the result, but it counts in integers too.
    found = simsimd.cdist(bits, probes, metric="hamming", dtype="bin8", out_dtype="uint32")  # type: ignore[arg-type]
    return np.asarray(found)
