"""A vector's direction from the model's centre, as bits. Few of them differ between close ones.

HNSW over these is a quarter of the size that it is over the vectors, and fits every model.
"""

from functools import lru_cache
from hashlib import shake_128

import numpy as np

from byheart.embedding import Model
from byheart.search.arrays import Array, Floats
from byheart.search.ranking.profiles import centres

BITS = 1536


def sketches(model: Model, units: Floats) -> Array:
    """A line of bytes for each unit vector."""
    return np.packbits((units - centres(model).vector) @ _planes(units.shape[-1]) > 0, axis=-1)


def sketch_literal(model: Model, unit: Floats) -> str:
    return f"X'{sketches(model, unit).tobytes().hex()}'"


@lru_cache(maxsize=2)
def _planes(width: int) -> Floats:
    """Random rotations side by side, the same on every machine."""
    blocks = []
    for first in range(0, BITS, width):
        shape = (width, min(width, BITS - first))
        noise = shake_128(str(first).encode()).digest(shape[0] * shape[1])
        rotation, triangle = np.linalg.qr(np.ndarray(shape, np.uint8, noise) - 127.5)
        blocks.append(rotation * np.sign(triangle.diagonal()))
    return np.concatenate(blocks, axis=1, dtype=np.float32)
