"""A model's tokenizer and graph, loaded: text to token ids, and ids to the graph's output."""

import ctypes
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from byheart.embedding import files
from byheart.embedding.recipe import Floats
from byheart.embedding.table import TokenTable
from byheart.errors import ModelUnavailable

_TOKEN_OUTPUTS = ("last_hidden_state", "token_embeddings")
_INTEGERS = {"tensor(int64)": np.int64, "tensor(int32)": np.int32}


class Network:
    def __init__(self, folder: Path, threads: int) -> None:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_str((folder / files.TOKENIZER).read_text(encoding="utf-8-sig"))
        tokenizer.padding = tokenizer.truncation = None
        self.tokenizer = tokenizer.compile()
        del tokenizer
        graph = next(folder / name for name in files.GRAPHS if (folder / name).is_file())
        built_here = (folder / files.TOKEN_TABLE).exists()
        self._session = open_session(graph, threads, optimize=not built_here)
        self._inputs = {each.name: _INTEGERS.get(each.type) for each in self._session.get_inputs()}
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = [next((name for name in outputs if name in _TOKEN_OUTPUTS), outputs[0])]
        if built_here:
            self._table = TokenTable(folder / files.TOKEN_TABLE)
        _return_freed_memory()

    def token_ids(self, text: str) -> list[int]:
        """Text that spells a special token, such as `[SEP]`, stays text."""
        return self.tokenizer.encode(text, add_special_tokens=False, encode_special_tokens=True).ids

    def run(self, ids: Sequence[int], type_ids: Sequence[int] | None = None) -> Floats:
        try:
            feed = {name: self._input(name, ids, type_ids) for name in self._inputs}
            output: Floats = self._session.run(self._output, feed)[0][0]
        except Exception as error:  # the runtime's errors have no narrower base
            raise ModelUnavailable(
                f"The model failed to run: {error}. Run `byheart model fetch` to check its files."
            ) from error
        return output.astype(np.float32, copy=False)

    def _input(self, name: str, ids: Sequence[int], type_ids: Sequence[int] | None) -> Any:
        integer = self._inputs[name]
        match name:
            case "token_rows":
                return self._table.rows(ids)
            case "input_ids":
                return np.array([ids], integer)
            case "attention_mask":
                return np.ones((1, len(ids)), integer)
            case "token_type_ids":
                return np.array([type_ids or [0] * len(ids)], integer)
            case "position_ids":
                return np.arange(len(ids), dtype=integer)[None]
        raise ValueError(f"its input `{name}` is not supported")


def open_session(graph: Path | bytes, threads: int, *, optimize: bool) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    if not optimize:  # a graph built here is as it should run, and fusing would slow it
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_pattern = False  # it would keep a plan for every length of text
    options.log_severity_level = 4  # failures are raised; they need not be printed too
    options.add_session_config_entry("session.force_spinning_stop", "1")  # idle costs nothing
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _return_freed_memory() -> None:
    """Loading frees far more than it keeps, and glibc holds on to that unless asked."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
