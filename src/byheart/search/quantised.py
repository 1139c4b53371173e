"""Vectors as bytes and as bits, and arithmetic on them."""

import numkong
import numpy as np

from byheart.search.arrays import Array, Floats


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


def dots_into(out: Floats, vectors: Array, probe: Array) -> None:
    numkong.cdist(probe[None], vectors, metric="dot", out=out[None])


def differing_bits(bits: Array, probes: Array) -> Array:
    """The Hamming distance from each row of `bits` (first axis) to each of `probes`."""
    return np.asarray(numkong.hammings_packed(bits, numkong.hammings_pack(probes, dtype="uint1")))
