"""From a built-in model's published weights to the files that are loaded."""

import json
from itertools import pairwise
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 - teaches numpy to read bfloat16
import numpy as np
from onnx import TensorProto
from safetensors.numpy import load_file

from byheart.embedding import bert, files, modernbert
from byheart.embedding.graph import Graph


def build(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    architecture = {"bert": bert, "modernbert": modernbert}[config["model_type"]]
    stored = {
        name.removeprefix("bert."): array
        for name, array in load_file(source / "model.safetensors").items()
    }
    # Outside the graph, the table is read a row at a time and never loaded whole.
    table = stored.pop(architecture.TOKEN_TABLE).astype(np.float16)
    np.save(target / files.TOKEN_TABLE, table)
    weights = {name: array.astype(np.float32) for name, array in stored.items()}
    graph = Graph()
    rows = graph(
        "Cast", graph.input("token_rows", np.float16, table.shape[1]), to=TensorProto.FLOAT
    )
    output = architecture.write(graph, rows, config, weights)
    if architecture is bert:  # the default model is close enough to its reference without
        graph.calibrate(bert.sample_inputs(table))
    (target / "model.onnx").write_bytes(graph.serialize(output))
    tokenizer = json.loads((source / files.TOKENIZER).read_bytes())
    if "merges" in tokenizer["model"]:
        tokenizer["model"]["merges"] = used_merges(tokenizer["model"])
    compact = json.dumps(tokenizer, ensure_ascii=False, separators=(",", ":"))
    (target / files.TOKENIZER).write_text(compact, encoding="utf-8")


def used_merges(model: dict[str, Any]) -> list[str]:
    """Leave out the merges that no text reaches: over half, and as much of the loading.

    Inside any text, a token is put together by the same merges as when it stands alone.
    """
    merges = model["merges"]
    ranks = {tuple(pair): rank for rank, pair in enumerate(merges)}
    used = set()
    for token in model["vocab"]:
        parts = list(token)
        while found := [(ranks[two], at) for at, two in enumerate(pairwise(parts)) if two in ranks]:
            rank, at = min(found)
            used.add(rank)
            parts[at : at + 2] = [parts[at] + parts[at + 1]]
    return [" ".join(merges[rank]) for rank in sorted(used)]
