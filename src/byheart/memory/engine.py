"""One store, its indexes and one model, shared by every caller of a process."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from typing import Any, TypeVar

from byheart.embedding import Model, Reranker
from byheart.memory.backlog import Backlog
from byheart.memory.downloads import Downloads
from byheart.projects import Projects, Rules
from byheart.search import Indexes
from byheart.settings import Settings
from byheart.stores import open_store

Part = TypeVar("Part")


def system_clock() -> datetime:
    return datetime.now(UTC)


class Engine:
    def __init__(self, settings: Settings, clock: Callable[[], datetime] = system_clock) -> None:
        self.settings = settings
        self.clock = clock
        self.opened_at = time.monotonic()
        self.model = Model(settings)
        self.reranker = Reranker(settings)
        self.downloads = Downloads(settings)
        self.writing = threading.RLock()
        """Held from checking the store to writing it, so that this process never races itself."""
        self._parts: dict[Callable[[Engine], Any], Any] = {}
        self._parts_lock = threading.RLock()
        self._closing = ExitStack()
        self.store = open_store(settings.store)
        self.on_close(self.store.close)
        self.projects = Projects(self.store, settings.owner, Rules.of(settings))
        self.indexes = Indexes(
            self.store, settings.home / "index" / self.store.identity, self.model
        )
        self.on_close(self.indexes.close)
        self.backlog = Backlog(self.store, self.indexes, self.model, settings.threads)
        self.on_close(self.backlog.close)

    def part(self, make: Callable[["Engine"], Part]) -> Part:
        """This engine's one instance of a service from a higher layer, made on first use."""
        with self._parts_lock:
            if make not in self._parts:
                self._parts[make] = make(self)
            made: Part = self._parts[make]
            return made

    def on_close(self, action: Callable[[], object]) -> None:
        """Run `action` at close, before whatever was registered earlier."""
        self._closing.callback(action)

    def close(self) -> None:
        self._closing.close()
