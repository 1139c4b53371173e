"""Fit the weights that tell an errand from a task, on the model-written prompts in `data`."""

from pathlib import Path

import numpy as np
from fit import write
from fit_solvers import fit_logistic

from byheart.embedding import Model
from byheart.hooks.errands import WEIGHTS
from byheart.settings import load_settings

_DATA = Path(__file__).parent / "data"
_PENALTY = 0.15
"""There are more weights than prompts."""


def main() -> None:
    model = Model(load_settings(model="default"))
    errands, tasks = (
        (_DATA / name).read_text("utf-8").splitlines() for name in ("errands.txt", "tasks.txt")
    )
    vectors = np.array([model.load().encode(text, query=True).vector for text in errands + tasks])
    labels, centre = np.arange(len(vectors)) < len(errands), vectors.mean(axis=0)
    slopes = fit_logistic(vectors - centre, labels, np.ones(len(labels)), penalty=_PENALTY)
    write(WEIGHTS, {model.fingerprint: [-float(centre @ slopes), *slopes.tolist()]}, indent=None)


if __name__ == "__main__":
    main()
