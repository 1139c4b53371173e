"""ModernBERT as a graph: the default model."""

from typing import Any

import numpy as np

from byheart.embedding.graph import Graph
from byheart.embedding.recipe import MAX_TOKENS
from byheart.embedding.rounding import Array, rotate

TOKEN_TABLE = "embeddings.tok_embeddings.weight"

_STATE_BLOCK = 128


def write(graph: Graph, rows: str, config: dict[str, Any], weights: dict[str, Array]) -> str:
    """The state stays centred and rotated from the first layer to the last.

    Each layer's weights write it that way, so a norm only has to divide by its length, and the
    next layer reads it with no rotation at run time.
    """
    heads, width = config["num_attention_heads"], config["hidden_size"]
    head, epsilon = width // heads, config["norm_eps"]
    ones = graph.constant(np.ones(width))

    def norm(value: str) -> str:
        return graph("SimplifiedLayerNormalization", value, ones, epsilon=epsilon)

    def reading(value: str, weight: Array, norm_name: str) -> str:
        scale = weights.get(f"{norm_name}.weight", 1)  # the first layer has no norm
        return graph.linear(value, weight * scale, block=_STATE_BLOCK)

    def writing(name: str) -> Array:
        weight = weights[f"{name}.weight"]
        return rotate((weight - weight.mean(axis=0)).T, _STATE_BLOCK).T

    places = graph.input("position_ids", np.int64)
    distance = graph("Abs", graph("Sub", places, graph("Transpose", places)))
    near = graph("LessOrEqual", distance, config["local_attention"] // 2)
    window = graph("Where", near, 0.0, -1e4)
    turns = {}
    for reach in ("global", "local"):
        speeds = config[f"{reach}_rope_theta"] ** -(np.arange(0, head, 2) / head)
        angles = np.outer(np.arange(MAX_TOKENS), speeds)
        turns[reach] = graph.constant(np.cos(angles)), graph.constant(np.sin(angles))

    first = graph("LayerNormalization", rows, weights["embeddings.norm.weight"], epsilon=epsilon)
    centred = graph("Sub", first, graph("ReduceMean", first, [2]))
    state = graph.rotate(centred, width, _STATE_BLOCK)
    for index in range(config["num_hidden_layers"]):
        layer = f"layers.{index}"
        reach = "local" if index % config["global_attn_every_n_layers"] else "global"
        normed = norm(state) if index else graph.rotate(first, width, _STATE_BLOCK)
        parts = np.split(weights[f"{layer}.attn.Wqkv.weight"], 3)
        # Attention mixes tokens, not channels, so values rotated here come out of it rotated.
        parts[2] = rotate(parts[2].T, head).T
        query, key, value = (reading(normed, part, f"{layer}.attn_norm") for part in parts)
        query, key = (
            graph("RotaryEmbedding", each, places, *turns[reach]) for each in (query, key)
        )
        mask = (window,) if reach == "local" else ()
        mixed = graph("Attention", query, key, value, *mask, q_num_heads=heads, kv_num_heads=heads)
        state = graph("Add", state, graph.linear(mixed, writing(f"{layer}.attn.Wo"), block=head))

        normed = norm(state)
        parts = np.split(weights[f"{layer}.mlp.Wi.weight"], 2)
        opened, gate = (reading(normed, part, f"{layer}.mlp_norm") for part in parts)
        gated = graph("Mul", graph("QuickGelu", opened, alpha=1.0), gate)  # with alpha 1, SiLU
        state = graph("Add", state, graph.levelled_linear(gated, writing(f"{layer}.mlp.Wo")))
    last = graph.rotate(state, width, _STATE_BLOCK)
    return graph("LayerNormalization", last, weights["final_norm.weight"], epsilon=epsilon)
