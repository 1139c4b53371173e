"""Loads a model and runs it: text to vectors, or a query and a passage to a score."""

import json
import math
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from byheart.embedding import catalog
from byheart.embedding.tokenizer import open_tokenizer, token_spans
from byheart.errors import ModelUnavailable
from byheart.runtime.system import lower_thread_priority, return_freed_memory

Floats = NDArray[np.float32]

# Attention grows with the square of the length, so longer text is run in windows.
MAX_TOKENS = 512
_KEPT_QUERIES = 4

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
    """How a model's files say that it is to be used: its pooling, prompts and length limit."""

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


_KEPT_ROWS = 4096


class TokenTable:
    """Token embeddings on disk. Rows are read, since a mapping would grow to the whole table."""

    def __init__(self, path: Path) -> None:
        layout = np.load(path, mmap_mode="r")
        start, size, self._width = layout.offset, layout.strides[0], layout.shape[1]
        file, lock = path.open("rb", buffering=0), threading.Lock()
        weakref.finalize(self, file.close)

        @lru_cache(_KEPT_ROWS)
        def row(id: int) -> bytes:
            with lock:
                file.seek(start + id * size)
                return file.read(size)

        self._row = row

    def rows(self, ids: Sequence[int]) -> NDArray[np.float16]:
        return np.ndarray((1, len(ids), self._width), np.float16, b"".join(map(self._row, ids)))


_TOKEN_OUTPUTS = ("last_hidden_state", "token_embeddings")
_INTEGERS = {"tensor(int64)": np.int64, "tensor(int32)": np.int32}


class LoadedModel:
    """A tokenizer and an ONNX session."""

    def __init__(self, folder: Path, threads: int) -> None:
        self.tokenizer = open_tokenizer(folder)
        graph = next(folder / name for name in catalog.GRAPHS if (folder / name).is_file())
        built_here = (folder / catalog.TOKEN_TABLE).exists()
        self._open_session = partial(open_session, graph, optimize=not built_here)
        self._session, self._threads = self._open_session(threads), threads
        self._of_thread = threading.local()
        self._inputs = {each.name: _INTEGERS.get(each.type) for each in self._session.get_inputs()}
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = [next((name for name in outputs if name in _TOKEN_OUTPUTS), outputs[0])]
        if built_here:
            self._table = TokenTable(folder / catalog.TOKEN_TABLE)
        return_freed_memory()  # loading frees far more than it keeps

    def open_pool(self, size: int, *, is_awaited: bool) -> ThreadPoolExecutor:
        """Threads that each run the model on one core, and yield it unless somebody waits.

        That is a third more texts a second than all cores on each text. It takes a second session,
        which goes with the pool.
        """
        session = self._session if self._threads == 1 else self._open_session(1)

        def start() -> None:
            self._of_thread.session = session
            if not is_awaited:
                lower_thread_priority()

        return ThreadPoolExecutor(size, "embedding", start)

    def run(self, ids: Sequence[int], type_ids: Sequence[int] | None = None) -> Floats:
        try:
            feed = {name: self._input(name, ids, type_ids) for name in self._inputs}
            session = getattr(self._of_thread, "session", self._session)
            output: Floats = session.run(self._output, feed)[0][0]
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
    # Long enough to reach the next operator. Any longer doubles the time on a busy machine.
    options.add_session_config_entry("session.intra_op.spin_duration_us", "50")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


@dataclass(frozen=True, eq=False)
class Encoded:
    """A text's vector, with the vector and position of each of its tokens."""

    vector: Floats
    """The text's meaning, of unit length."""
    tokens: Floats
    """The last hidden state of each of the text's own tokens: no special token, no prompt."""
    ids: NDArray[np.int32]
    _find_spans: Callable[[], NDArray[np.int32]] = field(repr=False)

    @cached_property
    def spans(self) -> NDArray[np.int32]:
        """Where each token starts and ends in the text, in characters."""
        return self._find_spans()


class Encoder:
    """A loaded embedding model. Threads may share it."""

    def __init__(self, folder: Path, threads: int) -> None:
        self._recipe = read_recipe(folder)
        self._network = LoadedModel(folder, threads)
        self.max_tokens = self._recipe.max_tokens
        tokenizer = self._network.tokenizer
        self._opening, self._closing = tokenizer.opening, tokenizer.closing
        states = self._network.run(self._opening + tokenizer.encode("a") + self._closing)
        if states.ndim != 2:
            raise ValueError("it does not give a vector for each token")
        self.width: int = states.shape[1]
        self.open_pool = self._network.open_pool
        # One call reads its query, and parts of it, for several purposes.
        self._encode_query = lru_cache(_KEPT_QUERIES)(partial(self._encode, query=True))

    def encode(self, text: str, *, query: bool = False) -> Encoded:
        """Text that does not fit `max_tokens` is run in equal windows, which are averaged."""
        return self._encode_query(text) if query else self._encode(text, query)

    def _encode(self, text: str, query: bool) -> Encoded:
        prompt, ids = self._tokenize(text, query)
        before = self._opening + prompt
        room = max(1, self.max_tokens - len(before) - len(self._closing))
        count = math.ceil(len(ids) / room) or 1
        recipe = self._recipe
        pools_all = not prompt or recipe.pools_prompt or recipe.pools_ends_only
        vectors, tokens = [], []
        for index in range(count):
            window = ids[len(ids) * index // count : len(ids) * (index + 1) // count]
            states = self._network.run(before + window + self._closing)
            vectors.append(_unit(recipe.pool(states if pools_all else states[len(before) :])))
            tokens.append(states[len(before) : len(before) + len(window)])
        return Encoded(
            vectors[0] if count == 1 else _unit(np.sum(vectors, axis=0)),
            tokens[0] if count == 1 else np.concatenate(tokens),
            np.array(ids, np.int32),
            partial(token_spans, self._network.tokenizer, text, ids),
        )

    def _tokenize(self, text: str, query: bool) -> tuple[list[int], list[int]]:
        """The ids of the prompt and of the text. A token that spans both is the text's."""
        recipe = self._recipe
        prompt = recipe.query_prompt if query else recipe.document_prompt
        if recipe.lower_case:
            prompt, text = prompt.lower(), text.lower()
        ids = self._network.tokenizer.encode(prompt + text)
        if not prompt:
            return [], ids
        shared = sum(takewhile(bool, map(eq, self._network.tokenizer.encode(prompt), ids)))
        return ids[:shared], ids[shared:]


def _unit(vector: Floats) -> Floats:
    length = math.sqrt(vector @ vector)
    if not 0 < length < math.inf:
        raise ModelUnavailable(
            "The model gave no usable vector. Run `byheart model fetch` to check its files."
        )
    return vector / np.float32(length)


class Scorer:
    """A loaded cross-encoder. Threads may share it."""

    def __init__(self, folder: Path, threads: int) -> None:
        self._network = LoadedModel(folder, threads)
        tokenizer = self._network.tokenizer
        [self._opening], [self._separator] = tokenizer.opening, tokenizer.closing

    def score(self, query: str, passages: Sequence[str]) -> Floats:
        """A logit for each passage. Long text is read in windows, and the best one counts."""
        room = MAX_TOKENS - 3
        queries = self._windows(query, room // 2)
        scores = [
            max(
                self._logit(asked, window)
                for asked in queries
                for window in self._windows(passage, room - len(asked))
            )
            for passage in passages
        ]
        return np.array(scores, np.float32)

    def _windows(self, text: str, size: int) -> list[list[int]]:
        ids = self._network.tokenizer.encode(text)
        return [ids[start : start + size] for start in range(0, len(ids) or 1, size)]

    def _logit(self, query: list[int], passage: list[int]) -> float:
        first, second = [self._opening, *query, self._separator], [*passage, self._separator]
        return float(self._network.run(first + second, [0] * len(first) + [1] * len(second))[0])
