"""What every store offers. A store persists records and holds no policy."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from byheart.records import Record


@dataclass(frozen=True, slots=True)
class Changes:
    records: list[Record]
    """The latest version of each changed record, tombstones too, in the order of change."""
    cursor: str
    more: bool


@dataclass(frozen=True, slots=True)
class Health:
    location: str
    size_bytes: int
    problems: list[str]
    warnings: list[str] = field(default_factory=list)
    """What is worth knowing, though the store can be used."""


class Source(Protocol):
    """Records to read: all that an index needs."""

    def get(self, ids: Collection[str]) -> dict[str, Record]:
        """The records that exist, tombstones too, by id."""

    def changes(
        self,
        space: str | None,
        kinds: Collection[str] | None,
        cursor: str | None,
        limit: int = 1000,
    ) -> Changes:
        """What changed after `cursor`, or everything for None. So too for `space` and `kinds`.

        Raises CursorLost if the cursor is from another history.
        """


class Store(Source, Protocol):
    """Safe for many threads and processes. Failures raise StoreError."""

    identity: str
    """Tells this store from others, for naming what is derived from it."""

    def write(self, records: Sequence[Record]) -> None:
        """Write each record if the stored revision is its parent. Durable on return.

        Writing the same revision again does nothing. Raises Conflict otherwise.
        """

    def erase(self, tombstones: Sequence[Record]) -> list[str]:
        """Write tombstones, and remove what they replace from the store's own files.

        Returns the places that may still hold a copy.
        """

    def health(self, *, thorough: bool = False) -> Health: ...

    def is_detached(self) -> bool:
        """Whether the store was deleted or replaced since it was opened, and must be reopened."""

    def close(self) -> None: ...
