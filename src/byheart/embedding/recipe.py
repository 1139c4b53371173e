"""How a sentence-transformers folder says that its model is to be used."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# Attention grows with the square of the length, so longer text is run in windows.
MAX_TOKENS = 512

# Vectors are scaled to unit length afterwards, so a sum stands for any mean.
_POOLINGS: dict[str, Callable[[Floats], Floats]] = {
    "cls": lambda states: states[0],
    "lasttoken": lambda states: states[-1],
    "max": lambda states: states.max(axis=0),
    "mean": lambda states: states.sum(axis=0),
    "mean_sqrt_len_tokens": lambda states: states.sum(axis=0),
    "weightedmean": lambda states: np.arange(1, len(states) + 1, dtype=np.float32) @ states,
}
_POOLING_FLAGS = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "weightedmean_tokens": "weightedmean",
}
_MODULES = {"Transformer", "Pooling", "Normalize"}


@dataclass(frozen=True)
class Recipe:
    pool: Callable[[Floats], Floats]
    pools_ends_only: bool
    pools_prompt: bool
    query_prompt: str
    document_prompt: str
    lower_case: bool
    max_tokens: int


def read_recipe(folder: Path) -> Recipe:
    """Raises ValueError for a model whose vectors could not be reproduced."""

    def read(name: str) -> Any:
        path = folder / name
        try:
            return json.loads(path.read_bytes()) if path.exists() else {}
        except ValueError as error:
            raise ValueError(f"its {name} is not JSON: {error}") from None

    modules = {each["type"].rpartition(".")[2] for each in read("modules.json")}
    if unknown := modules - _MODULES:
        raise ValueError(f"its {', '.join(sorted(unknown))} module is not supported")
    if "Pooling" in modules and not (folder / "1_Pooling/config.json").exists():
        raise ValueError("it lacks 1_Pooling/config.json")
    pooling = read("1_Pooling/config.json")
    mode = _pooling_mode(pooling)
    general = read("config_sentence_transformers.json")
    prompts = general.get("prompts") or {}
    fallback = general.get("default_prompt_name")

    def prompt(*names: str) -> str:
        return next((prompts[name] for name in (*names, fallback) if prompts.get(name)), "")

    transformer = read("sentence_bert_config.json")
    limits = (
        transformer.get("max_seq_length") or read("tokenizer_config.json").get("model_max_length"),
        read("config.json").get("max_position_embeddings"),
        MAX_TOKENS,
    )
    return Recipe(
        pool=_POOLINGS[mode],
        pools_ends_only=mode in ("cls", "lasttoken"),
        pools_prompt=pooling.get("include_prompt", True),
        query_prompt=prompt("query"),
        document_prompt=prompt("document", "passage", "corpus"),
        lower_case=transformer.get("do_lower_case", False),
        max_tokens=int(min(filter(None, limits))),
    )


def _pooling_mode(config: dict[str, Any]) -> str:
    flags = [
        key.removeprefix("pooling_mode_")
        for key, on in config.items()
        if on and key.startswith("pooling_mode_")
    ]
    named = config.get("pooling_mode") or [_POOLING_FLAGS.get(flag, flag) for flag in flags]
    mode = named if isinstance(named, str) else "+".join(named) or "mean"
    if mode not in _POOLINGS:
        raise ValueError(f"its pooling, {mode}, is not supported")
    return mode
