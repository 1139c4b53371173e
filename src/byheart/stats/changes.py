"""Follows the store's change feed, so that an open page can ask cheaply whether to read again."""

import threading

from byheart.domain.records import REGISTRY
from byheart.errors import CursorLost
from byheart.projects.access import Access
from byheart.stores import Store

# Not `usage` or `links`: reading changes those, and a page would then read again for ever.
_SHOWN_KINDS = ("project", "session", "memory", "turn", "issue", "task", "status", "ledger")


class LatestChanges:
    """The latest revision in each space that has changed since this was first asked."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._cursor: str | None = None
        self._revisions: dict[str, str] = {}

    def seen_by(self, access: Access) -> list[str]:
        with self._lock:
            try:
                self._catch_up()
            except CursorLost:  # the store was restored, so anything may differ
                self._cursor, self._revisions = None, {}
            return [
                revision for space, revision in self._revisions.items() if access.may_see(space)
            ]

    def _catch_up(self) -> None:
        if self._cursor is None:  # asking for a space that holds nothing skips to the end
            self._cursor = self._store.changes("none", None, None).cursor
        while True:
            page = self._store.changes(None, _SHOWN_KINDS, self._cursor)
            for record in page.records:
                space = record.id if record.space == REGISTRY else record.space
                self._revisions[space] = record.revision
            self._cursor = page.cursor
            if not page.more:
                return
