"""The Python API: the engine in the caller's own process."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self, TypeVar

from byheart import catalog
from byheart.app import App
from byheart.errors import ByheartError, InvalidInput
from byheart.memory.context import Caller
from byheart.memory.engine import system_clock
from byheart.memory.write import embeds_in_background
from byheart.operations.earlier_work import WorkView
from byheart.operations.erasure import Forgotten
from byheart.operations.notes import Recalled, Remembered, RememberedMany
from byheart.operations.registry import Result
from byheart.operations.views import Hit, MemoryView
from byheart.settings import load_settings

__all__ = ["ByheartError", "Client", "Hits", "open"]

FINISH_EMBEDDING_SECONDS = 30

R = TypeVar("R", bound=Result)


class Hits(list[Hit]):
    """The hits of a recall, best first."""

    earlier_work: list[WorkView]
    """The turns and commits that answer it."""
    notices: list[str]
    """What to know about them, such as that nothing fits well, or that only keywords matched."""


class Client:
    """The memory of one project and its user. Threads may share it."""

    def __init__(self, app: App, caller: Caller) -> None:
        self._app = app
        self._caller = caller

    def remember(self, content: str, tags: Iterable[str] | None = None, **more: Any) -> Remembered:
        """Save a note. `more` takes `scope`, `type`, `created_at`, `session` and the rest."""
        saved = self._run(Remembered, "remember", {"content": content, "tags": tags, **more})
        if embeds_in_background(saved.content):  # a script may recall, or end, straight away
            self._app.engine.embed_queue.wait(FINISH_EMBEDDING_SECONDS)
        return saved

    def remember_many(self, items: Iterable[Mapping[str, Any]]) -> list[Remembered]:
        """Save notes, each a dict of `remember`'s arguments. All are searchable on return."""
        saved = self._run(RememberedMany, "remember_many", {"items": list(items)})
        for first in saved.memories[:1]:  # a list has no place for what is about the whole call
            first.notices = [*first.notices, *saved.notices]
        return saved.memories

    def recall(self, query: str | None = None, top_k: int | None = None, **more: Any) -> Hits:
        """The best matches, five unless told. `more` takes the filters, `effort` and `ids`."""
        recalled = self._run(Recalled, "recall", {"query": query, "top_k": top_k, **more})
        hits = Hits(recalled.memories)
        hits.notices, hits.earlier_work = recalled.notices, recalled.earlier_work
        return hits

    def forget(self, id: str | Iterable[str] | None = None, **more: Any) -> Forgotten:
        """Erase one memory, or several, for good."""
        if isinstance(id, MemoryView):  # which would be taken for a list of its fields
            raise InvalidInput("`id` is a whole memory. Give its id, as in `forget(note.id)`.")
        name = "memory_ids" if isinstance(id, Iterable) and not isinstance(id, str) else "id"
        return self._run(Forgotten, "forget", {name: id, **more})

    def call(self, operation: str, /, **arguments: Any) -> Any:
        """Run any operation by name, and return its result model."""
        return self._run(Result, operation, arguments)

    def close(self) -> None:
        self._app.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, expected: type[R], name: str, arguments: Mapping[str, Any]) -> R:
        result = catalog.find(name).run(self._app, self._caller, arguments)
        assert isinstance(result, expected)
        return result


def open(
    store: str | os.PathLike[str] | None = None,
    project: str | os.PathLike[str] | None = None,
    *,
    clock: Callable[[], datetime] = system_clock,
    **settings: Any,
) -> Client:
    """Open the memory of `project`, a folder or a name; by default that of the current folder.

    `store` and `settings` win over `config.toml` and `BYHEART_*`. A missing model is downloaded
    first. If that fails, a warning says so and keyword search still works. `clock` returns the
    current time, with its zone.
    """
    chosen = load_settings(store=store and os.fspath(store), **settings)
    named = Path(project) if isinstance(project, os.PathLike) else project
    app = App(chosen, clock=clock)
    caller, engine = replace(app.local_caller(zone=os.environ.get("TZ")), project=named), app.engine
    if not engine.downloads.fetch(engine.model, progress=True):
        message = "The model is not on this machine, so only keywords match: `byheart model fetch`."
        warnings.warn(message, stacklevel=2)
    return Client(app, caller)
