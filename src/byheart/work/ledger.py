"""The numbered records of one kind in one project.

A record's id follows from its number, so taking a number and writing the item are one write: of
two rivals one fails and takes the next. A tombstone keeps its number, so none comes back.
An item that a merge brings may have any id, and share its number until it is renumbered.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from byheart.errors import InvalidInput, NotFound
from byheart.records import Record, derived_id
from byheart.stores import Follower, Store
from byheart.work.items import Erased, Item

T = TypeVar("T", bound=Item)


class Ledger(Follower[T]):
    def __init__(self, store: Store, space: str, kind: str, model: type[T]) -> None:
        super().__init__(store, space, kind, model)
        self._store = store
        self._highest = 0
        self._holders: dict[int, set[str]] = {}
        self._features: dict[str, dict[str, T]] = {}
        self._titles: dict[str, dict[str, T]] = {}
        self._summary: tuple[object, list[str]] = (None, [])
        self._ousted: dict[int, str] = {}
        """By number, the root of an item that a merge made give it up, until the caller is told."""

    def _replace(self, id: str, record: Record | None) -> None:
        old = self.bodies.get(id)
        if old and record and (root := self.records[id].ancestry.root) != record.ancestry.root:
            self._ousted[old.number] = root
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
        """As they are now, archived ones too, in no order."""
        with self.lock:
            self.catch_up()
            found = self.bodies if feature_id is None else self._features.get(feature_id, {})
            return list(found.values())

    def titled(self, title: str) -> list[T]:
        """In any letter case."""
        with self.lock:
            self.catch_up()
            return list(self._titles.get(title.casefold(), {}).values())

    def current(self, feature_id: str | None = None) -> list[T]:
        return [item for item in self.all(feature_id) if not item.archived_at]

    def summary(self, summarise: Callable[[list[T]], list[str]]) -> list[str]:
        """Worked out again only after a change."""
        with self.lock:
            self.catch_up()
            if self._summary[0] != (self.version, summarise):
                self._summary = (self.version, summarise), summarise(list(self.bodies.values()))
            return self._summary[1]

    def require(self, number: int) -> T:
        self.catch_up()
        if found := self.bodies.get(self.id_of(number)):
            return found
        kind = self._kind
        raise NotFound(f"{kind}_id: this project has no {kind} {number}. Use the action `list`.")

    def refuse_ousted(self, number: int) -> None:
        """Once, since the caller may still mean the item that had this number."""
        self.catch_up()
        root = self._ousted.get(number)
        for id, item in self.bodies.items() if root else ():
            if item.number != number and self.records[id].ancestry.root == root:
                del self._ousted[number]
                raise InvalidInput(
                    f"{self._kind}_id: two machines gave out {number} while they were apart, and "
                    f"{item.title!r} is now {item.number}. Call again with the number you mean."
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
