"""Vectors of team notes: made in the background, and kept by their text for every worktree."""

import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from byheart.errors import ByheartError
from byheart.memory.engine import Engine
from byheart.records import Body, Memory, Record, attached_id
from byheart.search import encode_memory
from byheart.search.encodings import KIND, Scheme, read_vectors
from byheart.team.shelf import Shelf

WAITED_SECONDS = 0.25
"""How long a search waits for the vectors of notes that have just arrived."""
UNUSED_SECONDS = 30 * 24 * 3600

log = logging.getLogger(__name__)


class _Stopped(Exception):
    pass


class Vectors:
    def __init__(self, engine: Engine, folder: Path) -> None:
        self._engine = engine
        self._folder = folder / "vectors"
        self._working = threading.Lock()
        self._closed = False
        engine.on_close(self._close)

    def supply(self, shelf: Shelf) -> None:
        if not (records := shelf.unembedded()) or not self._working.acquire(blocking=False):
            return
        try:
            self._engine.model.load()
            waiting = [one for one in records if not self._reuse(one, shelf)]
            deadline = time.monotonic() + WAITED_SECONDS
            self._encode(waiting, shelf, lambda: time.monotonic() > deadline)
        except BaseException:
            self._working.release()
            raise
        if waiting:
            threading.Thread(target=self._finish, args=(waiting, shelf), daemon=True).start()
        else:
            self._working.release()

    def drop(self, text: str) -> None:
        self._file(text).unlink(missing_ok=True)

    def _finish(self, waiting: list[Record], shelf: Shelf) -> None:
        def must_stop() -> bool:
            if not self._closed:
                self._engine.backlog.give_way()
            return self._closed

        try:
            self._encode(waiting, shelf, must_stop)
        except ByheartError as error:  # the next recall says so, and tries again
            log.warning("Embedding stopped: %s", error)
        finally:
            self._working.release()

    def _encode(self, waiting: list[Record], shelf: Shelf, must_stop: Callable[[], bool]) -> None:
        def pause() -> None:
            if must_stop():
                raise _Stopped

        with suppress(_Stopped):
            while waiting:
                encoding = encode_memory(self._engine.model, waiting[-1], pause=pause)[0]
                shelf.attach(waiting[-1], encoding)
                self._keep(waiting.pop().read(Memory).text, encoding)

    def _reuse(self, record: Record, shelf: Shelf) -> bool:
        text = record.read(Memory).text
        try:
            body, _, blob = (file := self._file(text)).read_bytes().partition(b"\n")
            os.utime(file)
        except OSError:
            return False
        blank = Record.create(attached_id(KIND, record.id), KIND, record.space, "", Body(), blob)
        encoding = replace(blank, body=body.decode(errors="replace"))
        if is_whole := bool(read_vectors(encoding, text, Scheme.of(self._engine.model))):
            shelf.attach(record, encoding)
        return is_whole

    def _keep(self, text: str, encoding: Record) -> None:
        try:
            self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder.mkdir(exist_ok=True)
            self._file(text).write_bytes(f"{encoding.body}\n".encode() + (encoding.blob or b""))
        except OSError as error:
            log.warning("Cannot keep the vector of a team note: %s", error)

    def _file(self, text: str) -> Path:
        return self._folder / xxh3_128_hexdigest(text.encode())

    def _close(self) -> None:
        self._closed = True
        with self._working, suppress(FileNotFoundError):
            for file in self._folder.iterdir():
                if time.time() - file.stat().st_mtime > UNUSED_SECONDS:
                    file.unlink()
