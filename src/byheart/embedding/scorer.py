"""How well a passage answers a query, by a model that reads both together."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from byheart.embedding.network import Network
from byheart.embedding.recipe import MAX_TOKENS, Floats


class Scorer:
    """A loaded cross-encoder. Threads may share it."""

    def __init__(self, folder: Path, threads: int) -> None:
        self._network = Network(folder, threads)
        self._opening, self._separator = self._network.tokenizer.encode("").ids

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
        ids = self._network.token_ids(text)
        return [ids[start : start + size] for start in range(0, len(ids) or 1, size)]

    def _logit(self, query: list[int], passage: list[int]) -> float:
        first, second = [self._opening, *query, self._separator], [*passage, self._separator]
        return float(self._network.run(first + second, [0] * len(first) + [1] * len(second))[0])
