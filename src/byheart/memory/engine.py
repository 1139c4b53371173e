"""One store, its indexes and one model, shared by every caller of a process."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from byheart.embedding import Model, Reranker
from byheart.memory.embed_queue import Downloads, EmbedQueue
from byheart.mirror.owners import with_owner
from byheart.projects import DetectionRules, Projects
from byheart.projects.privacy import Privacy
from byheart.runtime.background import PriorityGate
from byheart.search import open_indexes
from byheart.settings import Settings
from byheart.stores import Store, open_store, sqlite_path

if TYPE_CHECKING:
    from byheart.mirror.store import MirroredStore


def system_clock() -> datetime:
    return datetime.now(UTC)


class Engine:
    """The open store, its indexes and the model. `App` opens it."""

    def __init__(
        self,
        settings: Settings,
        clock: Callable[[], datetime] = system_clock,
        *,
        everyone: bool = False,
        model: Model | None = None,
    ) -> None:
        """`everyone` is for a team's server, whose mirror holds the spaces of all owners."""
        self.settings = settings = with_owner(settings)
        self.everyone = everyone
        self.clock = clock
        self.opened_at = time.monotonic()
        self.model = model or Model(settings)
        self.reranker = Reranker(settings)
        self.downloads = Downloads(settings)
        self.gate = PriorityGate()
        self.writing = threading.RLock()
        """Held from checking the store to writing it, so that this process never races itself."""
        self._closing = ExitStack()
        self.on_erased: Callable[[str], object] | None = None
        self.mirror: MirroredStore | None = None
        """The store, where it is a database behind a local copy."""
        if sqlite_path(settings.store) is None and settings.has_local_copy:
            from byheart.mirror import store

            self.mirror = store.MirroredStore(settings, self.clean_index, everyone=everyone)
        self.store: Store = self.mirror or open_store(settings.store)
        self.on_close(self.store.close)
        self.projects = Projects(self.store, settings.owner, DetectionRules.of(settings))
        self.privacy = Privacy(settings, self.store, self.projects, everyone=everyone)
        self.indexes = open_indexes(self.store, settings, self.model)
        self.on_close(self.indexes.close)
        self.embed_queue = EmbedQueue(self.store, self.indexes, self.model, self.gate)
        self.on_close(self.embed_queue.close)

    def on_close(self, action: Callable[[], object]) -> None:
        """Run `action` at close, before whatever was registered earlier."""
        self._closing.callback(action)

    def close(self) -> None:
        self._closing.close()

    def clean_index(self, task: str, space: str) -> None:
        """After memories were erased, or with `rebuild` after they left the space."""
        if task == "rebuild":
            self.indexes[space].rebuild()
        self.purge(space)

    def purge(self, space: str) -> None:
        """Remove what was derived from the memories that this space has lost."""
        self.indexes[space].purge()
        if self.on_erased:
            self.on_erased(space)
