"""BERT as a graph: MiniLM, and with a classifier on top, the reranker."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from byheart.embedding.graph import Graph
from byheart.embedding.rounding import Array, rotate

TOKEN_TABLE = "embeddings.word_embeddings.weight"

# The English vocabulary has single letters of many scripts, then words by falling frequency.
_OPENING, _SEPARATOR, _FIRST_LETTER, _FIRST_WORD = 101, 102, 999, 1996


def write(graph: Graph, rows: str, config: dict[str, Any], weights: dict[str, Array]) -> str:
    def pair(name: str) -> tuple[Array, Array]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    # The runtime's fused SkipLayerNormalization is several times slower than Add and this.
    def norm(value: str, *scale_and_shift: Array) -> str:
        return graph(
            "LayerNormalization", value, *scale_and_shift, epsilon=config["layer_norm_eps"]
        )

    heads, width = config["num_attention_heads"], config["hidden_size"]
    head = width // heads
    for name, table in (("position_ids", "position"), ("token_type_ids", "token_type")):
        found = graph(
            "Gather", weights[f"embeddings.{table}_embeddings.weight"], graph.input(name, np.int64)
        )
        rows = graph("Add", rows, found)
    state = norm(rows, *pair("embeddings.LayerNorm"))
    for index in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{index}"
        query, key, value = (pair(f"{layer}.attention.self.{n}") for n in ("query", "key", "value"))
        # Attention mixes tokens, not channels, so values rotated here come out of it rotated.
        value = rotate(value[0].T, head).T, rotate(value[1], head)
        joined = (np.concatenate(each) for each in zip(query, key, value, strict=True))
        projected = graph.linear(graph.rotate(state, width), *joined)
        parts = graph.many(3, "Split", projected, axis=2, num_outputs=3)
        mixed = graph("Attention", *parts, q_num_heads=heads, kv_num_heads=heads)
        attended = graph.linear(mixed, *pair(f"{layer}.attention.output.dense"), block=head)
        state = graph("Add", attended, state)

        # This norm's scale makes outliers, so the integer path takes it inside its weights.
        scale, shift = pair(f"{layer}.attention.output.LayerNorm")
        up, up_bias = pair(f"{layer}.intermediate.dense")
        down, down_bias = pair(f"{layer}.output.dense")
        rotated = graph.rotate(norm(state, np.ones(width)), width)
        wide = graph("FastGelu", graph.linear(rotated, up * scale, up_bias + up @ shift))
        state = graph(
            "Add", graph.levelled_linear(wide, down), norm(state, scale, shift + down_bias)
        )
        state = norm(state, *pair(f"{layer}.output.LayerNorm"))
    if "classifier.weight" not in weights:
        return state
    first = graph("Gather", state, 0, axis=1)
    pooled = graph("Tanh", graph("Gemm", first, *pair("pooler.dense"), transB=1))
    return graph("Gemm", pooled, *pair("classifier"), transB=1)


def sample_inputs(table: Array) -> Iterator[dict[str, Array]]:
    """Random text to calibrate on: words about as often as they occur, or letters of one script."""
    random = np.random.default_rng(0)
    for index in range(150):
        count = random.integers(4, 60)
        if index % 3:
            ranks = np.geomspace(6, len(table) - _FIRST_WORD, 10_000).astype(int) - 6
            body = _FIRST_WORD + random.choice(ranks, count)
        else:
            body = random.integers(_FIRST_LETTER, _FIRST_WORD - 60) + random.integers(
                60, size=count
            )
        ids = [_OPENING, *body, _SEPARATOR]
        yield {
            "token_rows": table[ids][None],
            "position_ids": np.arange(len(ids))[None],
            "token_type_ids": np.zeros((1, len(ids)), np.int64),
        }
