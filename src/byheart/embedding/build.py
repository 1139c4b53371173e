"""From a built-in model's published weights to the files that are loaded."""

import json
import shutil
from pathlib import Path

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
    shutil.copyfile(source / files.TOKENIZER, target / files.TOKENIZER)
