"""Follows the local notes of which team notes are copies."""

from collections.abc import Iterable

from byheart.errors import CursorLost
from byheart.memory.shared import SPACE_PREFIX
from byheart.records import Memory, Record
from byheart.stores import Store
from byheart.team.notes import gist_of

_KINDS = ("memory",)


class Originals:
    """Callers hold a lock."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._project: str | None = None
        self._ids: frozenset[str] = frozenset()
        self._cursor: str | None = None
        self.gists: dict[str, str] = {}
        """Of those that exist here. Replaced, never changed."""

    def follow(self, project: str | None, ids: frozenset[str]) -> None:
        if project != self._project or (ids is not self._ids and ids != self._ids):
            self._cursor, self.gists = None, {}
        self._project, self._ids = project, ids
        if not (project and ids):
            return
        if self._cursor is not None:
            try:
                changes = self._store.changes(project, _KINDS, self._cursor)
            except CursorLost:
                changes = None
            if changes and not changes.more:
                self._take(changes.records)
                self._cursor = changes.cursor
                return
        # A space without records gives the store's newest cursor at no cost.
        cursor, self.gists = self._store.changes(SPACE_PREFIX, _KINDS, None).cursor, {}
        self._take(self._store.get(ids).values())
        self._cursor = cursor

    def _take(self, records: Iterable[Record]) -> None:
        ours = [one for one in records if one.id in self._ids and one.space == self._project]
        if ours := [one for one in ours if one.kind == "memory"]:
            gone = {one.id for one in ours if one.erased}
            gists = {id: gist for id, gist in self.gists.items() if id not in gone}
            self.gists = gists | {
                one.id: gist_of(one.read(Memory)) for one in ours if not one.erased
            }
