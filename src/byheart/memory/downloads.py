"""Fetches a missing model without being asked, and without pestering a network that is down."""

import logging
import threading
import time
from collections.abc import Callable

from byheart.embedding import Model, Reranker
from byheart.errors import ModelUnavailable
from byheart.settings import Settings

RETRY_SECONDS = 600

log = logging.getLogger(__name__)


class Downloads:
    def __init__(self, settings: Settings) -> None:
        # A file, so that each short command does not wait for the same dead network again.
        self._failure = settings.home / "download-failed.txt"
        self._running = threading.Lock()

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

    def fetch_behind(self, model: Model | Reranker, then: Callable[[], object]) -> None:
        def run() -> None:
            if self.fetch(model, progress=False):
                then()

        if not self.running and (model.on_disk or not self._failed_lately()):
            threading.Thread(target=run, name="download", daemon=True).start()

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
