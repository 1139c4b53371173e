"""Vectors as bytes and as bits, and arithmetic on them."""

from concurrent.futures import ThreadPoolExecutor

import numkong
import numpy as np

from byheart.cores import usable_cores
from byheart.search.arrays import Array, Floats

ROWS_WORTH_THREADS = 200_000
_MOST_THREADS = 4
"""A scan waits for memory, which serves only so many."""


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

    def scan(piece: tuple[Floats, Array]) -> None:
        out, vectors = piece
        numkong.cdist(probe[None], vectors, metric="dot", out=out[None])

    rows = sum(len(out) for out, _ in pieces)
    if rows < ROWS_WORTH_THREADS or (threads := min(usable_cores(), _MOST_THREADS)) == 1:
        for piece in pieces:
            scan(piece)
    else:
        with ThreadPoolExecutor(threads, "scan") as pool:
            list(pool.map(scan, pieces))


def differing_bits(bits: Array, probes: Array) -> Array:
    """The Hamming distance from each row of `bits` (first axis) to each of `probes`."""
    return np.asarray(numkong.hammings_packed(bits, numkong.hammings_pack(probes, dtype="uint1")))
