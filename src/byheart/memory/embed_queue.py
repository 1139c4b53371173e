"""Fetches a missing model, and embeds memories that lack a vector, in the background."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from byheart.domain.records import Record, attached_id
from byheart.embedding import Model, Reranker
from byheart.embedding.model import Map
from byheart.errors import Conflict, ModelUnavailable
from byheart.runtime.background import PriorityGate, Worker
from byheart.search import Indexes, encode_memory
from byheart.settings import Settings
from byheart.stores import Store

RETRY_SECONDS = 600

log = logging.getLogger(__name__)


class Downloads:
    """Downloads one model at a time, and not again soon after a failure."""

    def __init__(self, settings: Settings) -> None:
        # A file, so that each short command does not wait for the same dead network again.
        self._failure = settings.home / "download-failed.txt"
        self._running = threading.Lock()
        self._worker = Worker("download")  # never closed: nothing should wait for the network

    @property
    def running(self) -> bool:
        return self._running.locked()

    def fetch(self, model: Model | Reranker, *, progress: bool) -> bool:
        """Returns whether the model is on disk. A failure is logged: keyword search goes on."""
        if model.on_disk:
            return True
        if self._failed_lately() or not self._running.acquire(blocking=False):
            return False
        try:
            model.fetch(progress=progress)
        except ModelUnavailable as error:
            log.warning("%s", error)
            self._note_failure(error)
            return False
        finally:
            self._running.release()
        return True

    def is_due(self, model: Model | Reranker) -> bool:
        """Whether `fetch` would start a download."""
        return not (self.running or model.on_disk or self._failed_lately())

    def fetch_in_background(self, model: Model | Reranker) -> None:
        if self.is_due(model):
            self._worker.wake(lambda: self.fetch(model, progress=False))

    def _failed_lately(self) -> bool:
        if not self._failure.exists():
            return False
        return 0 <= time.time() - self._failure.stat().st_mtime < RETRY_SECONDS

    def _note_failure(self, error: ModelUnavailable) -> None:
        try:
            self._failure.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._failure.write_text(str(error), encoding="utf-8")
        except OSError as unwritable:
            log.warning("Cannot write %s: %s", self._failure, unwritable.strerror)


BATCH = 128
DEBOUNCE_SECONDS = 0.02


class EmbedQueue:
    """Embeds what has no vector.

    Its only state is what the store lacks, so an interrupted run resumes by itself.
    """

    def __init__(self, store: Store, indexes: Indexes, model: Model, gate: PriorityGate) -> None:
        self._store = store
        self._indexes = indexes
        self._model = model
        self._gate = gate
        self._worker = Worker("embedding", gate)
        self._state = threading.RLock()
        self._spaces: set[str] = set()
        self._holds = 0
        self._quiet_at = 0.0
        self._embedding = threading.Lock()
        # Each vector is replaced once, or two processes on two models would take turns for ever.
        self._replaced: set[int] = set()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Start no embedding until the block ends, so that a bulk write is durable sooner."""
        with self._state:
            self._holds += 1
        try:
            yield
        finally:
            with self._state:
                self._holds -= 1
            self.wake()

    @property
    def running(self) -> bool:
        return self._worker.busy

    @property
    def has_work(self) -> bool:
        return self.running or bool(self._spaces)

    def wake(self, spaces: Iterable[str] = ()) -> None:
        """Embed these spaces, and any that wait, in the background."""
        with self._state:
            self._spaces.update(spaces)
            if self._spaces and not self._holds and self._model.on_disk:
                self._worker.wake(self._embed_one_space)

    def wake_debounced(self, spaces: Iterable[str]) -> None:
        """Wake the worker once writes pause, so that it does not slow the writer."""
        self._quiet_at = time.monotonic() + DEBOUNCE_SECONDS
        self.wake(spaces)

    def wait(self, seconds: float) -> None:
        self.wake()
        self._worker.drain(seconds)

    def drain(self, spaces: Iterable[str], until: float = math.inf) -> None:
        """Embed what these spaces lack, in this thread, until that reading of `time.monotonic`."""
        for space in spaces:
            if time.monotonic() >= until:
                return
            count, pause = self._indexes[space].unembedded_count(), self._gate.wait_until_idle
            with self._model.mapping(count, is_awaited=True) as map_jobs:
                while time.monotonic() < until and self._embed_batch(space, map_jobs, pause):
                    pass

    def close(self) -> None:
        self._worker.close()

    def _embed_one_space(self) -> None:
        with self._state:
            if not self._spaces:
                return
            space = self._spaces.pop()
            self.wake()  # for the others, also if this one fails
        self._await_quiet()
        self._worker.pause()
        with self._model.mapping(self._indexes[space].unembedded_count()) as map_jobs:
            while self._embed_batch(space, map_jobs, self._worker.pause):
                self._await_quiet()

    def _await_quiet(self) -> None:
        at_latest = time.monotonic() + 1
        while (left := min(self._quiet_at, at_latest) - time.monotonic()) > 0:
            time.sleep(left)

    def _embed_batch(self, space: str, map_jobs: Map, pause: Callable[[], None]) -> int:
        with self._embedding:  # or the worker and a drain would embed the same memories
            return self._embed_next(space, map_jobs, pause)

    def _embed_next(self, space: str, map_jobs: Map, pause: Callable[[], None]) -> int:
        pause()
        ids = self._indexes[space].unembedded(BATCH)
        stored = self._store.get([*ids, *(attached_id("encoding", id) for id in ids)])
        present = [record for id in ids if (record := stored.get(id)) and not record.erased]
        due = [record for record in present if hash(record.revision) not in self._replaced]
        encodings: list[Record] = []
        replaced = []
        save_by = time.monotonic() + 1

        def encode(memory: Record) -> Record | None:
            if time.monotonic() > save_by and memory is not due[0]:
                return None
            previous = stored.get(attached_id("encoding", memory.id))
            return encode_memory(self._model, memory, previous, pause=pause)[0]

        try:
            for memory, encoding in zip(due, map_jobs(encode, due), strict=True):
                if encoding:
                    encodings.append(encoding)
                    if encoding.id in stored:
                        replaced.append(hash(memory.revision))
        finally:  # what is done is kept, also when the work stops or fails
            self._gate.wait_until_idle()
            with suppress(Conflict):  # erased or embedded meanwhile: the next batch sees which
                self._store.write(encodings)
                self._replaced.update(replaced)
        return len(encodings)
