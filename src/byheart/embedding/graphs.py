"""Builds a built-in model's 8-bit ONNX graph from its published weights."""

import json
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 - teaches numpy to read bfloat16
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

from byheart.embedding import catalog
from byheart.embedding.encoder import MAX_TOKENS, open_session

Array = NDArray[Any]

# AVX2 adds the products of two neighbouring weights in 16 bits, which hold 255 * 128 and no more.
_LIMIT = 127
_DAMPING = 0.05


def hadamard(size: int) -> Array:
    """An orthonormal matrix that is its own inverse, and spreads each channel over all."""
    matrix = np.ones((1, 1), np.float32)
    while len(matrix) < size:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]]) * 0.5**0.5
    return matrix


def rotate(array: Array, block: int) -> Array:
    """Multiply the last axis by a Hadamard matrix, block by block."""
    rotated: Array = array.reshape(-1, block) @ hadamard(block)
    return rotated.reshape(array.shape)


def step_sizes(weight: Array) -> Array:
    """For each output channel, the finest step at which no weight and no pair overflows."""
    pairs = weight[:, ::2] + weight[:, 1::2]
    sizes: Array = np.maximum(np.abs(weight).max(axis=1), np.abs(pairs).max(axis=1)) / _LIMIT
    return sizes


def round_with_feedback(steps: Array, inputs: Array) -> Array:
    """Round one input channel at a time, and let the rest make up for its error on `inputs`.

    This is GPTQ (Frantar et al., 2022). `steps` has a row for each input channel.
    """
    moments = (inputs.T @ inputs).astype(np.float64)
    moments += np.eye(len(moments)) * _DAMPING * moments.diagonal().mean()
    factor = np.linalg.cholesky(np.linalg.inv(moments))
    feedback = (factor / factor.diagonal()).astype(np.float32)
    rounded, errors = np.zeros(steps.shape, np.int8), np.zeros(steps.shape, np.float32)
    for row in range(len(steps)):
        wanted = steps[row] - feedback[row, :row] @ errors[:row]
        neighbour = rounded[row - 1].astype(np.int16) if row % 2 else 0
        within_pair = np.clip(np.rint(wanted), -_LIMIT - neighbour, _LIMIT - neighbour)
        rounded[row] = np.clip(within_pair, -_LIMIT, _LIMIT)
        errors[row] = wanted - rounded[row]
    return rounded


# Rotation keeps an outlier from setting the rounding step. Larger blocks cost more than they gain.
BLOCK = 16
_MICROSOFT = {"DynamicQuantizeMatMul", "FastGelu", "QuickGelu", "RotaryEmbedding"}


class OnnxGraph:
    """Builds an ONNX graph. Values are named by strings; any other argument is a constant."""

    def __init__(self) -> None:
        self._inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[str, Array] = {}
        self._unrounded: dict[str, tuple[str, Array]] = {}

    def input(self, name: str, dtype: type, *shape: int) -> str:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(helper.make_tensor_value_info(name, kind, [1, "tokens", *shape]))
        return name

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        name = f"c{len(self._constants)}"
        self._constants[name] = array.astype(np.float32) if array.dtype == np.float64 else array
        return name

    def many(self, count: int, operator: str, *inputs: Any, **attributes: Any) -> list[str]:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        outputs = [f"v{len(self._nodes)}_{index}" for index in range(count)]
        domain = "com.microsoft" if operator in _MICROSOFT else None
        self._nodes.append(helper.make_node(operator, names, outputs, domain=domain, **attributes))
        return outputs

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        return self.many(1, operator, *inputs, **attributes)[0]

    def rotate(self, value: str, width: int, block: int = BLOCK) -> str:
        blocks = self("MatMul", self("Reshape", value, [-1, block]), hadamard(block))
        return self("Reshape", blocks, [1, -1, width])

    def linear(self, rotated: str, weight: Array, *bias: Array, block: int = BLOCK) -> str:
        """`value @ weight.T + bias`, given the value after its rotation by `block`."""
        weight = rotate(weight, block)
        sizes = step_sizes(weight)
        steps = weight.T / sizes
        rounded = self.constant(np.rint(steps).astype(np.int8))
        self._unrounded[rounded] = rotated, steps
        return self("DynamicQuantizeMatMul", rotated, rounded, sizes, "", *bias)

    def normalised_linear(self, value: str, weight: Array) -> str:
        """A layer for tokens that differ a thousandfold in size, yet share a rounding step."""
        width = weight.shape[1]
        normalised, gain = self.many(
            2, "SimplifiedLayerNormalization", value, np.ones(width), epsilon=1e-12
        )
        return self("Div", self.linear(self.rotate(normalised, width), weight), gain)

    def calibrate(self, feeds: Iterable[dict[str, Array]]) -> None:
        """Round the weights again, to suit the values that they meet on these inputs."""
        values = sorted({value for value, _ in self._unrounded.values()})
        session = open_session(self.serialize(*values), threads=1, optimize=False)
        runs = [dict(zip(values, session.run(values, feed), strict=True)) for feed in feeds]
        for name, (value, steps) in self._unrounded.items():
            met = np.concatenate([run[value][0] for run in runs])
            self._constants[name] = round_with_feedback(steps, met)

    def serialize(self, *outputs: str) -> bytes:
        graph = helper.make_graph(
            self._nodes,
            "model",
            self._inputs,
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs],
            [numpy_helper.from_array(array, name) for name, array in self._constants.items()],
        )
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        data: bytes = helper.make_model(
            graph, opset_imports=opsets, ir_version=11
        ).SerializeToString()
        return data


BERT_TOKEN_TABLE = "embeddings.word_embeddings.weight"

# The English vocabulary has single letters of many scripts, then words by falling frequency.
_OPENING, _SEPARATOR, _FIRST_LETTER, _FIRST_WORD = 101, 102, 999, 1996


def write_bert(
    graph: OnnxGraph, rows: str, config: dict[str, Any], weights: dict[str, Array]
) -> str:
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
            "Add", graph.normalised_linear(wide, down), norm(state, scale, shift + down_bias)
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


MODERNBERT_TOKEN_TABLE = "embeddings.tok_embeddings.weight"

_STATE_BLOCK = 128


def write_modernbert(
    graph: OnnxGraph, rows: str, config: dict[str, Any], weights: dict[str, Array]
) -> str:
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
        state = graph("Add", state, graph.normalised_linear(gated, writing(f"{layer}.mlp.Wo")))
    last = graph.rotate(state, width, _STATE_BLOCK)
    return graph("LayerNormalization", last, weights["final_norm.weight"], epsilon=epsilon)


def build(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    token_table, write = {
        "bert": (BERT_TOKEN_TABLE, write_bert),
        "modernbert": (MODERNBERT_TOKEN_TABLE, write_modernbert),
    }[config["model_type"]]
    stored = {
        name.removeprefix("bert."): array
        for name, array in load_file(source / "model.safetensors").items()
    }
    # Outside the graph, the table is read a row at a time and never loaded whole.
    table = stored.pop(token_table).astype(np.float16)
    np.save(target / catalog.TOKEN_TABLE, table)
    weights = {name: array.astype(np.float32) for name, array in stored.items()}
    graph = OnnxGraph()
    rows = graph(
        "Cast", graph.input("token_rows", np.float16, table.shape[1]), to=TensorProto.FLOAT
    )
    output = write(graph, rows, config, weights)
    if write is write_bert:  # the default model is close enough to its reference without
        graph.calibrate(sample_inputs(table))
    (target / "model.onnx").write_bytes(graph.serialize(output))
    tokenizer = json.loads((source / catalog.TOKENIZER).read_bytes())
    if "merges" in tokenizer["model"]:
        tokenizer["model"]["merges"] = used_merges(tokenizer["model"])
    compact = json.dumps(tokenizer, ensure_ascii=False, separators=(",", ":"))
    (target / catalog.TOKENIZER).write_text(compact, encoding="utf-8")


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
