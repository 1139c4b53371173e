"""Each project's work items, held in memory and caught up from the store at every read."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC
from typing import Any, TypeVar

from byheart.memory.context import Context
from byheart.memory.engine import Engine
from byheart.memory.transactions import atomically
from byheart.stores import Follower
from byheart.work.items import Issue, Status, Task
from byheart.work.ledger import Ledger, T

R = TypeVar("R")


class Board:
    def __init__(self, engine: Engine, space: str) -> None:
        self._engine = engine
        self.space = space
        self.issues = Ledger(engine.store, space, "issue", Issue)
        self.tasks = Ledger(engine.store, space, "task", Task)
        self.statuses = Follower(engine.store, space, "status", Status)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Readers wait: catching up between a read and its write would hide a rival's change."""
        with self.issues.lock, self.tasks.lock, self.statuses.lock:
            yield

    def atomically(self, step: Callable[[], R]) -> R:
        return atomically(self._engine, self.locked()(step))


class _Boards(dict[str, Board]):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def __missing__(self, space: str) -> Board:
        return self.setdefault(space, Board(self._engine, space))


def board_of(engine: Engine, project_id: str) -> Board:
    return engine.part(_Boards)[project_id]


def for_writing(context: Context) -> Board:
    return board_of(context.engine, context.require_project().id)


def for_reading(context: Context) -> Board:
    """A project that is not registered yet has no work, and reading does not register it."""
    if context.project:
        return board_of(context.engine, context.project.id)
    if context.caller.project:
        context.notice(f"Nothing has been saved in the project {context.caller.project} yet.")
    elif context.workspace is None:
        context.notice("No project is open. Pass `project`, a folder or a name.")
    return board_of(context.engine, "")


def changed(context: Context, item: T, **fields: Any) -> T:
    return item.model_copy(update={**fields, "updated_at": context.now.astimezone(UTC)})


def birth(context: Context) -> dict[str, Any]:
    now = context.now.astimezone(UTC)
    return {"created_at": now, "updated_at": now}
