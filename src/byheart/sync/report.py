"""The report of an import or a sync."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from byheart.domain.kinds import kind_named
from byheart.domain.merge import conflicts_of
from byheart.stores.merge import Change

LISTED = 1000


@dataclass(frozen=True, slots=True)
class SkippedLine:
    file: str
    line: int
    reason: str
    unit: str = "line"
    """What `line` counts, in a file whose records are not lines."""


@dataclass(slots=True)
class MergeReport:
    """Counts of memories and work items, without their projects, uses and links."""

    added: int = 0
    updated: int = 0
    erased: int = 0
    erased_ids: list[str] = field(default_factory=list)
    """The first thousand."""
    unchanged: int = 0
    erased_here: int = 0
    """Those of the unchanged that this store has erased, and that stay erased."""
    conflicts: list[str] = field(default_factory=list)
    """The ids of the records that gained a conflicting edit."""
    skipped: list[SkippedLine] = field(default_factory=list)
    """The first thousand."""
    skipped_count: int = 0

    def skip(self, skipped: SkippedLine) -> None:
        self.skipped_count += 1
        if len(self.skipped) < LISTED:
            self.skipped.append(skipped)

    def count_erased(self, ids: Sequence[str]) -> None:
        self.erased += len(ids)
        self.erased_ids += ids[: LISTED - len(self.erased_ids)]

    def count(self, changes: Iterable[Change]) -> None:
        for change in changes:
            old, new = change.old, change.new
            if not is_counted(new.kind) or (new.erased and not change.erases):
                continue
            if new.erased:
                self.count_erased([new.id])
            elif old is None or old.erased:
                self.added += 1
            else:
                self.updated += 1
            if conflicts_of(new) not in ({}, old and conflicts_of(old)):
                self.conflicts.append(new.id)


def is_counted(kind: str) -> bool:
    return not kind_named(kind).bookkeeping
