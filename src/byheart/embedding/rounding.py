"""Preparing weights for 8-bit arithmetic: rotating them, and rounding them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# AVX2 adds the products of two neighbouring weights in 16 bits, which hold 255 * 128 and no more.
_LIMIT = 127
_DAMPING = 0.05


def hadamard(size: int) -> Array:
    """An orthonormal matrix that is its own inverse, and spreads each channel over all."""
    matrix = np.ones((1, 1), np.float32)
    while len(matrix) < size:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]]) * 0.5**0.5
    return matrix


def rotate(array: Array, block: int) -> Array:
    """Multiply the last axis by a Hadamard matrix, block by block."""
    rotated: Array = array.reshape(-1, block) @ hadamard(block)
    return rotated.reshape(array.shape)


def step_sizes(weight: Array) -> Array:
    """For each output channel, the finest step at which no weight and no pair overflows."""
    pairs = weight[:, ::2] + weight[:, 1::2]
    sizes: Array = np.maximum(np.abs(weight).max(axis=1), np.abs(pairs).max(axis=1)) / _LIMIT
    return sizes


def round_with_feedback(steps: Array, inputs: Array) -> Array:
    """Round one input channel at a time, and let the rest make up for its error on `inputs`.

    This is GPTQ (Frantar et al., 2022). `steps` has a row for each input channel.
    """
    moments = (inputs.T @ inputs).astype(np.float64)
    moments += np.eye(len(moments)) * _DAMPING * moments.diagonal().mean()
    factor = np.linalg.cholesky(np.linalg.inv(moments))
    feedback = (factor / factor.diagonal()).astype(np.float32)
    rounded, errors = np.zeros(steps.shape, np.int8), np.zeros(steps.shape, np.float32)
    for row in range(len(steps)):
        wanted = steps[row] - feedback[row, :row] @ errors[:row]
        neighbour = rounded[row - 1].astype(np.int16) if row % 2 else 0
        within_pair = np.clip(np.rint(wanted), -_LIMIT - neighbour, _LIMIT - neighbour)
        rounded[row] = np.clip(within_pair, -_LIMIT, _LIMIT)
        errors[row] = wanted - rounded[row]
    return rounded
