"""One text to one vector, and to a vector for each of its tokens."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import takewhile
from operator import eq
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from byheart.embedding.network import Network
from byheart.embedding.recipe import Floats, read_recipe
from byheart.embedding.spans import token_spans
from byheart.errors import ModelUnavailable


@dataclass(frozen=True, eq=False)
class Encoded:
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
        self._network = Network(folder, threads)
        self.max_tokens = self._recipe.max_tokens
        # The special tokens are whatever the tokenizer puts around a text.
        bare = self._network.token_ids("a")
        wrapped = self._network.tokenizer.encode("a").ids
        start = wrapped.index(bare[0])
        self._opening, self._closing = wrapped[:start], wrapped[start + len(bare) :]
        states = self._network.run(wrapped)
        if states.ndim != 2:
            raise ValueError("it does not give a vector for each token")
        self.width: int = states.shape[1]

    def encode(self, text: str, *, query: bool = False) -> Encoded:
        """Text that does not fit `max_tokens` is run in equal windows, which are averaged."""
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
        ids = self._network.token_ids(prompt + text)
        if not prompt:
            return [], ids
        shared = sum(takewhile(bool, map(eq, self._network.token_ids(prompt), ids)))
        return ids[:shared], ids[shared:]


def _unit(vector: Floats) -> Floats:
    length = math.sqrt(vector @ vector)
    if not 0 < length < math.inf:
        raise ModelUnavailable(
            "The model gave no usable vector. Run `byheart model fetch` to check its files."
        )
    return vector / np.float32(length)
