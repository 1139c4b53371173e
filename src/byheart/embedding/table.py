"""A built model's first vector for each token: most of its bytes, and mostly never needed."""

import mmap
import sys
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_KEPT_ROWS = 4096


class TokenTable:
    def __init__(self, path: Path) -> None:
        mapped = np.load(path, mmap_mode="r")
        table = np.asarray(mapped)

        @lru_cache(_KEPT_ROWS)
        def row(id: int) -> bytes:
            data: bytes = table[id].tobytes()
            if sys.platform != "win32":  # or the whole table soon counts as this process's memory
                mapped.base.madvise(mmap.MADV_DONTNEED)
            return data

        self._row = row

    def rows(self, ids: Sequence[int]) -> NDArray[np.float16]:
        return np.frombuffer(b"".join(map(self._row, ids)), np.float16).reshape(1, len(ids), -1)
