"""A model whose answers are kept on disk, so that a benchmark embeds each text once."""

import hashlib
import sqlite3
import threading
from functools import partial
from pathlib import Path

import numpy as np

from byheart.embedding import Encoded, Encoder, Model
from byheart.embedding.tokenizer import token_spans
from byheart.settings import Settings


class Cache:
    """Bytes by key, in one SQLite file that threads and processes may share."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = threading.Lock()
        self._database = sqlite3.connect(
            path, timeout=60, isolation_level=None, check_same_thread=False
        )
        self._database.executescript(
            "PRAGMA page_size=16384; PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF;"
            "CREATE TABLE IF NOT EXISTS cache (key BLOB PRIMARY KEY, value BLOB NOT NULL)"
        )

    def get(self, *key: str) -> bytes | None:
        with self._lock:
            found = self._database.execute("SELECT value FROM cache WHERE key = ?", [_digest(key)])
            return next((value for (value,) in found.fetchall()), None)

    def put(self, value: bytes, *key: str) -> None:
        with self._lock:
            self._database.execute("REPLACE INTO cache VALUES (?, ?)", [_digest(key), value])


def _digest(key: tuple[str, ...]) -> bytes:
    return hashlib.sha256("\0".join(key).encode()).digest()[:16]


class CachedEncoder(Encoder):
    """Token states are kept as 16-bit floats, which is finer than the model's own arithmetic."""

    def __init__(self, folder: Path, threads: int, cache: Cache) -> None:
        super().__init__(folder, threads)
        self._cache = cache

    def encode(self, text: str, *, query: bool = False) -> Encoded:
        prompt, ids = self._tokenize(text, query)
        key = (str(prompt), text)
        if (stored := self._cache.get(*key)) is None:
            encoded = super().encode(text, query=query)
            stored = encoded.vector.tobytes() + encoded.tokens.astype(np.float16).tobytes()
            self._cache.put(stored, *key)
        tokens = np.frombuffer(stored, np.float16, offset=4 * self.width)
        return Encoded(
            np.frombuffer(stored, np.float32, self.width),
            tokens.reshape(-1, self.width).astype(np.float32),
            np.array(ids, np.int32),
            partial(token_spans, self._network.tokenizer, text, ids),
        )


class CachedModel(Model):
    """Stands in for `Model` wherever one is taken."""

    def __init__(self, settings: Settings, cache_folder: Path) -> None:
        super().__init__(settings)
        self._cache_folder = cache_folder

    def _open(self) -> Encoder:
        cache = Cache(self._cache_folder / f"{self.fingerprint}.db")
        return CachedEncoder(self.folder, self._threads, cache)
