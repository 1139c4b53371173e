"""From a built-in model's published weights to the files that are loaded."""

import json
import shutil
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 - teaches numpy to read bfloat16
import numpy as np
from onnx import TensorProto
from safetensors.numpy import load_file

from byheart.embedding import files
from byheart.embedding.graph import Array, Graph, rotate
from byheart.embedding.recipe import MAX_TOKENS

Config = dict[str, Any]
Weights = dict[str, Array]


def build(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    table_name, write_layers = _ARCHITECTURES[config["model_type"]]
    stored = {
        name.removeprefix("bert."): array
        for name, array in load_file(source / "model.safetensors").items()
    }
    # Outside the graph, the table is read a row at a time and never loaded whole.
    np.save(target / files.TOKEN_TABLE, stored.pop(table_name).astype(np.float16))
    weights = {name: array.astype(np.float32) for name, array in stored.items()}
    graph = Graph()
    rows = graph.input("token_rows", np.float16, config["hidden_size"])
    output = write_layers(graph, graph("Cast", rows, to=TensorProto.FLOAT), config, weights)
    graph.save(output, target / "model.onnx")
    shutil.copyfile(source / files.TOKENIZER, target / files.TOKENIZER)


def _bert(graph: Graph, rows: str, config: Config, weights: Weights) -> str:
    def pair(name: str) -> tuple[Array, Array]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def add_and_norm(value: str, skip: str, name: str) -> str:
        norm = pair(f"{name}.LayerNorm")
        return graph("SkipLayerNormalization", value, skip, *norm, epsilon=config["layer_norm_eps"])

    heads = config["num_attention_heads"]
    head = config["hidden_size"] // heads
    places = graph(
        "Gather",
        weights["embeddings.position_embeddings.weight"],
        graph.input("position_ids", np.int64),
    )
    types = graph(
        "Gather",
        weights["embeddings.token_type_embeddings.weight"],
        graph.input("token_type_ids", np.int64),
    )
    state = add_and_norm(rows, graph("Add", places, types), "embeddings")
    for index in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{index}"
        query, key, value = (pair(f"{layer}.attention.self.{n}") for n in ("query", "key", "value"))
        # Attention mixes tokens, not channels, so values rotated here reach `output` rotated.
        value = rotate(value[0].T, head).T, rotate(value[1], head)
        weight, bias = (np.concatenate(part) for part in zip(query, key, value, strict=True))
        split = graph.many(3, "Split", graph.rotated_linear(state, weight, bias), axis=2)
        mixed = graph("MultiHeadAttention", *split, num_heads=heads)
        weight, bias = pair(f"{layer}.attention.output.dense")
        attended = graph.linear(mixed, rotate(weight, head), bias)
        state = add_and_norm(attended, state, f"{layer}.attention.output")
        wide = graph("Gelu", graph.rotated_linear(state, *pair(f"{layer}.intermediate.dense")))
        narrow = graph.rotated_linear(wide, *pair(f"{layer}.output.dense"))
        state = add_and_norm(narrow, state, f"{layer}.output")
    if "classifier.weight" not in weights:
        return state
    first = graph("Gather", state, 0, axis=1)
    pooled = graph("Tanh", graph("Gemm", first, *pair("pooler.dense"), transB=1))
    return graph("Gemm", pooled, *pair("classifier"), transB=1)


def _modernbert(graph: Graph, rows: str, config: Config, weights: Weights) -> str:
    def norm(value: str, name: str) -> str:
        return graph(
            "LayerNormalization", value, weights[f"{name}.weight"], epsilon=config["norm_eps"]
        )

    heads, width = config["num_attention_heads"], config["hidden_size"]
    head = width // heads
    places = graph.input("position_ids", np.int64)
    distance = graph("Abs", graph("Sub", places, graph("Transpose", places)))
    near = graph("LessOrEqual", distance, config["local_attention"] // 2)
    window = graph("Unsqueeze", graph("Where", near, 0.0, -1e4), [0, 1])
    turns = {}
    for reach in ("global", "local"):
        speeds = config[f"{reach}_rope_theta"] ** -(np.arange(0, head, 2) / head)
        angles = np.outer(np.arange(MAX_TOKENS), speeds)
        turns[reach] = graph.constant(np.cos(angles)), graph.constant(np.sin(angles))
    state = norm(rows, "embeddings.norm")
    for index in range(config["num_hidden_layers"]):
        layer = f"layers.{index}"
        reach = "local" if index % config["global_attn_every_n_layers"] else "global"
        normed = norm(state, f"{layer}.attn_norm") if index else state
        q, k, v = np.split(weights[f"{layer}.attn.Wqkv.weight"], 3)
        weight = np.concatenate([q, k, rotate(v.T, head).T])
        query, key, value = graph.many(3, "Split", graph.rotated_linear(normed, weight), axis=2)
        query, key = (
            graph("RotaryEmbedding", each, places, *turns[reach]) for each in (query, key)
        )
        mask = ("", "", window) if reach == "local" else ()
        mixed = graph("MultiHeadAttention", query, key, value, *mask, num_heads=heads)
        state = graph(
            "Add", state, graph.linear(mixed, rotate(weights[f"{layer}.attn.Wo.weight"], head))
        )
        wide = graph.rotated_linear(
            norm(state, f"{layer}.mlp_norm"), weights[f"{layer}.mlp.Wi.weight"]
        )
        opened, gate = graph.many(2, "Split", wide, axis=2)
        gated = graph("Mul", graph("QuickGelu", opened, alpha=1.0), gate)
        state = graph("Add", state, graph.rotated_linear(gated, weights[f"{layer}.mlp.Wo.weight"]))
    return norm(state, "final_norm")


_ARCHITECTURES = {
    "bert": ("embeddings.word_embeddings.weight", _bert),
    "modernbert": ("embeddings.tok_embeddings.weight", _modernbert),
}
