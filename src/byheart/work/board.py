"""Each project's numbered issues and tasks, held in memory and caught up from the store.

A record's id follows from its number, so taking a number and writing the item are one write: of
two writers one fails and takes the next. A tombstone keeps its number, so none comes back.
An item that a merge brings may have any id, and share its number until it is renumbered.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC
from pathlib import PureWindowsPath
from typing import Any, TypeVar

from byheart import limits
from byheart.domain.records import Record, derived_id
from byheart.domain.work import Erased, Issue, Status, Task, WorkItem
from byheart.errors import InvalidInput, NotFound
from byheart.memory.context import Context
from byheart.memory.drafts import mask_value
from byheart.memory.engine import Engine
from byheart.memory.stored import atomically
from byheart.stores import Follower, Store

TITLE_CHARACTERS = 500
CONTENT_CHARACTERS = 100_000
STATUS_CHARACTERS = 2000
STATUS_LINES = 100
TASKS_AT_ONCE = 1000


def safe_text(context: Context, field: str, text: str, limit: int) -> str:
    """The text with its secrets masked. One past the limit is refused."""
    if len(text) > limit:
        raise InvalidInput(f"`{field}` is past the limit of {limit:,} characters. Shorten it.")
    safe: str = mask_value(context, text)
    return safe


def safe_line(context: Context, field: str, text: str, limit: int) -> str:
    """On one line, so that it cannot pose as another entry of a list."""
    return " ".join(safe_text(context, field, text, limit).split())


def safe_title(context: Context, title: str, field: str = "title") -> str:
    if safe := safe_line(context, field, title, TITLE_CHARACTERS):
        return safe
    raise InvalidInput(f"`{field}` is empty. Say in a few words what is to be done.")


def safe_feature(context: Context, feature_id: str) -> str:
    safe = safe_line(context, "feature_id", feature_id, limits.LABEL_CHARACTERS)
    check_feature(safe)
    return safe.rstrip("/ ")


def check_feature(feature_id: str) -> None:
    path = PureWindowsPath(feature_id)  # which knows both kinds of slash, and drives
    if path.anchor or ".." in path.parts or "\0" in feature_id:
        raise InvalidInput(
            "`feature_id` names a folder inside a spec folder, such as `login`. "
            "It cannot be an absolute path or hold `..`."
        )


T = TypeVar("T", bound=WorkItem)


class NumberedItems(Follower[T]):
    """A project's issues or its tasks, indexed by number, feature and title."""

    def __init__(self, store: Store, space: str, kind: str, model: type[T]) -> None:
        super().__init__(store, space, kind, model)
        self._store = store
        self._highest = 0
        self._holders: dict[int, set[str]] = {}
        self._features: dict[str, dict[str, T]] = {}
        self._titles: dict[str, dict[str, T]] = {}
        self._summary: tuple[object, list[str]] = (None, [])
        self._renumbered: dict[int, str] = {}
        """The items that lost their number in a merge, by that number, until the caller is told."""

    def _replace(self, id: str, record: Record | None) -> None:
        old = self.bodies.get(id)
        if old and record and (root := self.records[id].ancestry.root) != record.ancestry.root:
            self._renumbered[old.number] = root
        super()._replace(id, record)

    def on_change(self, id: str, old: T | None, new: T | None) -> None:
        if old:
            del self._features[old.feature_id][id]
            del self._titles[title := old.title.casefold()][id]
            if not self._titles[title]:
                del self._titles[title]
            self._holders[old.number].discard(id)
        if new:
            self._holders.setdefault(new.number, set()).add(id)
            self._features.setdefault(new.feature_id, {})[id] = new
            self._titles.setdefault(new.title.casefold(), {})[id] = new
            self._highest = max(self._highest, new.number)
        elif tombstone := self.records.get(id):
            self._highest = max(self._highest, tombstone.read(Erased).number)

    def all(self, feature_id: str | None = None) -> list[T]:
        """The items, archived ones too, in no order."""
        with self.lock:
            self.catch_up()
            found = self.bodies if feature_id is None else self._features.get(feature_id, {})
            return list(found.values())

    def with_title(self, title: str) -> list[T]:
        """The items with this title, in any letter case."""
        with self.lock:
            self.catch_up()
            return list(self._titles.get(title.casefold(), {}).values())

    def current(self, feature_id: str | None = None) -> list[T]:
        return [item for item in self.all(feature_id) if not item.archived_at]

    def summary(self, summarise: Callable[[list[T]], list[str]]) -> list[str]:
        """The result of `summarise`, cached until an item changes."""
        with self.lock:
            self.catch_up()
            if self._summary[0] != (self.version, summarise):
                self._summary = (self.version, summarise), summarise(list(self.bodies.values()))
            return self._summary[1]

    def require(self, number: int) -> T:
        self.catch_up()
        if found := self.bodies.get(self.id_of(number)):
            return found
        kind, operation = self._kind, "track" if self._kind == "issue" else "task"
        raise NotFound(f"This project has no {kind} {number}. See `{operation}(action=list)`.")

    def refuse_renumbered(self, number: int) -> None:
        """Refuse, once, a number that a merge gave to another item than the caller may mean."""
        self.catch_up()
        root = self._renumbered.get(number)
        for id, item in self.bodies.items() if root else ():
            if item.number != number and self.records[id].ancestry.root == root:
                del self._renumbered[number]
                raise InvalidInput(
                    f"Two machines gave out the number {number} while they were offline, and "
                    f"{item.title!r} is now {item.number}. Try again with the number you mean."
                )

    def free_numbers(self) -> Iterator[int]:
        """Free as of the last read. Writing with one that has been taken since is a Conflict."""
        numbers = itertools.count(self._highest + 1)
        return (number for number in numbers if self._id(number) not in self.records)

    def new_record(self, item: T, owner: str) -> Record:
        return Record.create(self._id(item.number), self._kind, self._space, owner, item)

    def record(self, item: T) -> Record:
        holders = self._holders.get(item.number, ())
        own = [id for id in holders if self.bodies[id].created_at == item.created_at]
        return self.records[own[0] if len(own) == 1 else self.id_of(item.number)]

    def id_of(self, number: int) -> str:
        holders, usual = self._holders.get(number), self._id(number)
        return min(holders) if holders and usual not in holders else usual

    def root_of(self, number: int) -> str:
        record = self.records.get(self.id_of(number))
        return record.ancestry.root if record else ""

    def revise(self, items: Sequence[T]) -> None:
        if items:
            self._store.write([self.record(item).revised(item) for item in items])

    def erase(self, items: Sequence[T]) -> list[str]:
        """Returns the places that may still hold a copy."""
        tombstones = [self.record(item).tombstone(Erased(number=item.number)) for item in items]
        return self._store.erase(tombstones)

    def _id(self, number: int) -> str:
        return derived_id(self._kind, self._space, str(number))


R = TypeVar("R")


class Board:
    """A project's issues, tasks and worktree statuses."""

    def __init__(self, engine: Engine, space: str) -> None:
        self._engine = engine
        self.space = space
        self.issues = NumberedItems(engine.store, space, "issue", Issue)
        self.tasks = NumberedItems(engine.store, space, "task", Task)
        self.statuses = Follower(engine.store, space, "status", Status)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Readers wait: a catch-up between a read and its write would hide another's change."""
        with self.issues.lock, self.tasks.lock, self.statuses.lock:
            yield

    def atomically(self, step: Callable[[], R]) -> R:
        return atomically(self._engine, self.locked()(step))


def board_of(context: Context, project_id: str) -> Board:
    boards = context.services.boards
    return boards.get(project_id) or boards.setdefault(
        project_id, Board(context.engine, project_id)
    )


def for_writing(context: Context) -> Board:
    return board_of(context, context.require_project().id)


def for_reading(context: Context) -> Board:
    """A project that is not registered yet has no work, and reading does not register it."""
    if context.project:
        return board_of(context, context.project.id)
    if context.caller.project:
        context.notice(f"Nothing has been saved in the project {context.caller.project} yet.")
    elif context.workspace is None:
        context.notice("No project is open. Give `project`, a folder or a name.")
    return board_of(context, "")


def with_changes(context: Context, item: T, **fields: Any) -> T:
    return item.model_copy(update={**fields, "updated_at": context.now.astimezone(UTC)})


def new_timestamps(context: Context) -> dict[str, Any]:
    now = context.now.astimezone(UTC)
    return {"created_at": now, "updated_at": now}


def renumber(context: Context, project_id: str) -> None:
    """After a merge, give each item a number of its own, and point subtasks at their parents."""
    engine, board = context.engine, board_of(context, project_id)
    board.atomically(lambda: _renumber_duplicates(engine, board.issues))
    board.atomically(lambda: _renumber_duplicates(engine, board.tasks))
    board.atomically(lambda: _follow_parents(engine, board.tasks))


def _renumber_duplicates(engine: Engine, items: NumberedItems[T]) -> None:
    items.catch_up()
    free = items.free_numbers()
    duplicates = sorted(
        (item.number, id) for id, item in items.bodies.items() if items.id_of(item.number) != id
    )
    _revise(engine, items, {id: {"number": next(free)} for _, id in duplicates})


def _follow_parents(engine: Engine, items: NumberedItems[Task]) -> None:
    items.catch_up()
    numbers = {items.records[id].ancestry.root: task.number for id, task in items.bodies.items()}
    parents = {
        id: {"parent": number}
        for id, task in items.bodies.items()
        if (number := numbers.get(task.parent_root)) not in (None, task.parent)
    }
    _revise(engine, items, parents)


def _revise(
    engine: Engine, items: NumberedItems[T], updates: Mapping[str, Mapping[str, object]]
) -> None:
    if updates:
        bodies = {id: items.bodies[id].model_copy(update=new) for id, new in updates.items()}
        engine.store.write([items.records[id].revised(body) for id, body in bodies.items()])


def move_items(context: Context, source_id: str, target_id: str) -> None:
    """Each takes the target's next number and keeps its id, so an edit made offline finds it."""
    engine, board = context.engine, board_of(context, target_id)
    board.atomically(lambda: _move(engine, source_id, target_id, "issue", Issue, board.issues))
    board.atomically(lambda: _move(engine, source_id, target_id, "task", Task, board.tasks))
    renumber(context, target_id)


def _move(
    engine: Engine, source: str, target: str, kind: str, model: type[T], new: NumberedItems[T]
) -> None:
    # Read afresh: a cached one would not see the items leave its space.
    old = NumberedItems(engine.store, source, kind, model)
    old.catch_up()
    new.catch_up()
    records = []
    in_order = sorted(old.bodies, key=lambda id: (old.bodies[id].number, id))
    for id, number in zip(in_order, new.free_numbers(), strict=False):
        record, item = old.records[id], old.bodies[id].model_copy(update={"number": number})
        records.append(replace(record.moved(target).revised(item), parent=record.revision))
    engine.store.write(records)
