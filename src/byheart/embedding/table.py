"""A built model's first vector for each token: most of its bytes, and mostly never needed."""

import threading
import weakref
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_KEPT_ROWS = 4096


class TokenTable:
    """Rows are read, not mapped, or the whole table would soon count as this process's memory."""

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
