"""The two fits: a softmax over each question's candidates, and a logistic regression."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from byheart.search.arrays import Array

_SHARPNESS_PENALTY = 0.02


@dataclass(frozen=True)
class Lists:
    """The questions of one set, padded to equal length."""

    values: Array
    """By question, candidate and signal."""
    fixed: Array
    """The part of each score that is not fitted. Very low for padding."""
    targets: Array
    """Each candidate's share in the loss."""


def fit_softmax(
    sets: Sequence[Lists], prior: Array, penalty: float, is_positive: Sequence[bool]
) -> Array:
    """Weights that put the targets first, drawn towards `prior`.

    Each set has a sharpness of its own, so that an easy set does not set the scale for a hard one.
    """
    centred = [one.values - one.values.mean(axis=1, keepdims=True) for one in sets]
    spread = np.concatenate([values.reshape(-1, len(prior)) for values in centred]).std(axis=0)
    spread += 1e-3
    scaled = [(values / spread).astype(np.float32) for values in centred]
    total, start = sum(one.targets.sum() for one in sets), prior * spread

    def loss(parameters: Array) -> tuple[float, Array]:
        weights, sharpness = np.split(parameters, [len(prior)])
        value = (
            penalty * ((weights - start) ** 2).sum() + _SHARPNESS_PENALTY * sharpness @ sharpness
        )
        slope = np.concatenate(
            [2 * penalty * (weights - start), 2 * _SHARPNESS_PENALTY * sharpness]
        )
        for place, (one, values) in enumerate(zip(sets, scaled, strict=True)):
            factor = np.exp(sharpness[place])
            scores = values @ weights.astype(np.float32) * factor
            logs, targets = log_softmax(scores + one.fixed, axis=1), one.targets / total
            errors = np.exp(logs) * targets.sum(axis=1, keepdims=True) - targets
            value -= (targets * logs).sum()
            slope[: len(prior)] += np.tensordot(errors.astype(np.float32), values) * factor
            slope[len(prior) + place] += (errors * scores).sum()
        return value, slope

    bounds = [(0 if positive else None, None) for positive in is_positive]
    bounds += [(None, None)] * len(sets)
    found = minimize(loss, np.append(start, [0] * len(sets)), jac=True, bounds=bounds)
    return found.x[: len(prior)] / spread


def fit_logistic(
    values: Array, labels: Array, counts: Array, offsets: Array | float = 0, penalty: float = 1e-4
) -> Array:
    """A weight for each column. Row `i` counts `counts[i]` times."""
    spread = np.sqrt((values**2).mean(axis=0)) + 1e-3
    scaled, counts = values / spread, counts / counts.sum()

    def loss(weights: Array) -> tuple[float, Array]:
        logits = scaled @ weights + offsets
        value = counts @ (np.logaddexp(0, logits) - labels * logits) + penalty * weights @ weights
        return value, (counts * (expit(logits) - labels)) @ scaled + 2 * penalty * weights

    found = minimize(loss, np.zeros(values.shape[1]), jac=True, method="BFGS")
    return found.x / spread
