"""A sentence-transformers folder small enough to write in a test, with a real ONNX graph."""

import json
import string
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

_LETTERS = string.ascii_lowercase + string.digits
VOCABULARY = [
    *("[UNK]", "[CLS]", "[SEP]"),
    *string.punctuation,
    *(mark + letter for mark in ("", "##") for letter in _LETTERS),
    *(mark + a + b for mark in ("", "##") for a in _LETTERS for b in _LETTERS),
]


def token_table(width, seed):
    return np.random.default_rng(seed).standard_normal((len(VOCABULARY), width), np.float32)


def write_tiny_model(folder, width, seed):
    """A token's state is a seeded random row, so texts that share words get similar vectors."""
    folder = Path(folder)
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["last_hidden_state"])],
        "tiny",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["texts", "tokens"])],
        [helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(token_table(width, seed), "table")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, folder / "onnx" / "model.onnx")

    tokenizer = Tokenizer(models.WordPiece({token: id for id, token in enumerate(VOCABULARY)}))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    described = json.loads(tokenizer.to_str())
    described["post_processor"] = {
        "type": "BertProcessing",
        "cls": ["[CLS]", 1],
        "sep": ["[SEP]", 2],
    }
    (folder / "tokenizer.json").write_text(json.dumps(described))
    return folder
