"""The fitted weights: a profile for each model and each choice of signals."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from byheart.embedding import Model
from byheart.embedding.calibration import built_in_centres

WEIGHTS_FILE = Path(__file__).parent / "data" / "weights.json"
KINDS = ("note", "turn")
KEYWORDS = "keywords"
GENERIC = "generic"
"""The profile of a model that has none of its own. It is fitted on the built-in ones together."""


def profile_name(model: Model | None, signals: str) -> str:
    """The key in `weights.json` for a search with this model and these signals."""
    if model is None or signals == "keywords":
        return KEYWORDS
    name = model.name if model.fingerprint in built_in_centres() else GENERIC
    return name if signals == "all" else f"{name} {signals}"


@cache
def read_profiles() -> dict[str, Any]:
    return dict(json.loads(WEIGHTS_FILE.read_bytes()))
