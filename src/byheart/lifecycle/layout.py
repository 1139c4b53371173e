"""Places memories in three dimensions, so that those that are joined lie near each other."""

import numpy as np

from byheart.search.arrays import Array, Floats, Rows

ROUNDS = 100
_STRANGERS = 6
"""How many others push each memory away in a round."""
_LONGEST_STEP = 2
_GRAVITY = 0.02
_FIRST_SPREAD = 4


def positions(vectors: Floats, first: Rows, second: Rows) -> Array:
    """A point within the unit sphere for each vector, the same each time. Zeros are no vector."""
    count, chance = len(vectors), np.random.default_rng(0)
    if count < 2:
        return np.zeros((count, 3))
    start = _FIRST_SPREAD * _principal(vectors, chance) + chance.normal(0, 0.5, (count, 3))
    points = np.ascontiguousarray(start.T)
    ends, others = np.concatenate([first, second]), np.concatenate([second, first])
    grip = 2 / np.maximum(np.bincount(ends, minlength=count), 1)
    for heat in np.linspace(1, 0.02, ROUNDS):
        along = points.take(others, axis=1) - points.take(ends, axis=1)
        along /= 1 + _squares(along)
        pull = np.array([np.bincount(ends, axis, count) for axis in along]) * grip
        away = points[:, None] - points.take(chance.integers(count, size=(_STRANGERS, count)), 1)
        apart = _squares(away)
        push = (2 * away / ((0.01 + apart) * (1 + apart))).sum(axis=1)
        points += heat * (pull + push - _GRAVITY * points).clip(-_LONGEST_STEP, _LONGEST_STEP)
    points -= points.mean(axis=1, keepdims=True)
    placed: Array = points.T / np.sqrt(_squares(points).max())
    return placed


def _principal(vectors: Floats, chance: np.random.Generator) -> Array:
    """The three directions in which they differ most, by power iteration, with a spread of 1."""
    centred = vectors - vectors.mean(axis=0)
    scores = chance.normal(size=(len(vectors), 3)).astype(np.float32)
    for _ in range(4 if len(vectors) > 3 and centred.any() else 0):
        scores = np.linalg.qr(centred @ (centred.T @ scores))[0]
    spread: Array = scores / scores.std()
    return spread


def _squares(points: Array) -> Array:
    squares: Array = (points * points).sum(axis=0)
    return squares
