"""Keeps a table level with the store, starting from a snapshot and saving to it."""

import logging
import os
import secrets
from contextlib import suppress
from pathlib import Path

from byheart.errors import CursorLost, StoreError
from byheart.records import Record
from byheart.search.encodings import Scheme
from byheart.search.entries import key_of, make_entry, stamp_of
from byheart.search.feed import KINDS, changed_memories
from byheart.search.merging import Held, compact, holds_erased
from byheart.search.segments import Segment, read_segment, write_merged
from byheart.search.snapshots import Damaged, Snapshot
from byheart.search.table import Table
from byheart.stores.base import Source

TAIL_WEIGHT = 512
"""The tail becomes a segment at this weight, which bounds the work of the next start."""
_BULK_WEIGHT = 1900
_WORTH_SAVING = 64
_PAGE_RECORDS = 128
_PAGE_BYTES = 1_000_000
_SAVE_WAIT_SECONDS = 2
_PURGE_WAIT_SECONDS = 60

log = logging.getLogger(__name__)


class Replica:
    """One space under one model. Callers hold a lock."""

    def __init__(
        self, source: Source, folder: Path | None, space: str, scheme: Scheme | None
    ) -> None:
        """Without a folder, nothing is saved."""
        self._is_saved = folder is not None
        self.scheme = scheme
        self._source = source
        self._space = space
        self._snapshot = Snapshot(folder or Path(os.devnull), space, scheme)
        self._generation: str | None = None
        """The last manifest that was loaded, written or refused."""
        self._warned = False
        self._page_records = min(4, _PAGE_RECORDS)
        self._start_afresh()
        self._must_save = False
        self._adopt()

    def catch_up(self) -> None:
        self._drop_if_overwritten()
        while True:
            more = self._read_page()
            due = self._unsaved >= (_BULK_WEIGHT if more else TAIL_WEIGHT)
            if due or (self._must_save and not more):
                more |= self._save()
            if not more:
                return

    def rebuild(self) -> None:
        with suppress(Damaged):
            manifest = self._snapshot.read_manifest()
            self._generation = manifest.generation if manifest else None
        self._start_afresh()
        self.catch_up()

    def close(self) -> None:
        self._drop_if_overwritten()
        if self._unsaved >= _WORTH_SAVING:
            self._save()

    def purge(self) -> None:
        self.catch_up()
        snapshot = self._snapshot
        try:
            with snapshot.locked(_PURGE_WAIT_SECONDS):
                self._adopt()
                while self._read_page():
                    if self._unsaved >= _BULK_WEIGHT:
                        self._write()
                snapshot.mark_purge()
                self._purge_mark = snapshot.purge_mark()
                snapshot.remove_models(own=False)
                self._write(purging=True)
        except TimeoutError as error:
            raise self._purge_failure("another process holds it") from error
        except OSError as error:
            self._warn(error)
            self._remove_snapshots()

    def _remove_snapshots(self) -> None:
        try:
            with suppress(FileNotFoundError, NotADirectoryError):
                self._snapshot.remove_models(own=True)
        except OSError as error:
            raise self._purge_failure(error) from error

    def _purge_failure(self, cause: object) -> StoreError:
        return StoreError(
            f"Cannot remove erased memories from the search index: {cause}. "
            f"Delete the folder {self._snapshot.space_folder}, which is rebuilt when needed."
        )

    @property
    def _unsaved(self) -> int:
        return self.table.tail.weight + self._skipped // 4

    def _start_afresh(self) -> None:
        self._purge_mark = self._snapshot.purge_mark()
        self.table = Table()
        self._cursor: str | None = None
        self._skipped = 0
        self._must_save = True
        self.version = secrets.token_hex(8)

    def _drop_if_overwritten(self) -> None:
        for segment in self.table.segments:
            if segment.file and segment.file.was_overwritten():
                log.warning("Rebuilding an index from the store: %s changed.", segment.file.path)
                self._start_afresh()
                return

    def _adopt(self) -> bool:
        """Continue from another process's snapshot, if there is a new one.

        Returns whether the table was replaced, and so may be behind the store. Under the lock,
        this also drops whatever was read before a purge, so that it is never written back.
        """
        mark = self._snapshot.purge_mark()
        try:
            manifest = self._snapshot.read_manifest()
            if manifest and manifest.generation != self._generation:
                self._generation = manifest.generation
                self.table.install(self._snapshot.load(manifest, self.table.segments))
                self._cursor, self._purge_mark = manifest.cursor, mark
                self._skipped, self._must_save = 0, False
                self.version = secrets.token_hex(8)
                return True
        except Damaged as error:
            if not self._must_save:
                log.warning("Rebuilding an index from the store: %s.", error)
            self._must_save = True
        if mark == self._purge_mark:
            return False
        self._start_afresh()
        return True

    def _read_page(self) -> bool:
        """Returns whether there is more to read."""
        try:
            changes = self._source.changes(self._space, KINDS, self._cursor, self._page_records)
        except CursorLost:
            if self._cursor is None:
                raise
            self._start_afresh()
            self._adopt()
            return True
        if changes.records:
            self._apply(changes.records)
        if changes.more:
            # Long memories come a few at a time, so that a page stays small.
            size = sum(len(record.body) + len(record.blob or b"") for record in changes.records)
            fitting = _PAGE_BYTES * len(changes.records) // (size + 1)
            self._page_records = min(fitting + 2, _PAGE_RECORDS)
        self._cursor = changes.cursor
        return changes.more

    def _apply(self, changed: list[Record]) -> None:
        pairs = changed_memories(self._source, changed)
        held = self.table.labelled([key_of(memory.id) for memory, _ in pairs])
        stamps, entries = self.table.column("stamp"), []
        for place, (memory, encoding) in enumerate(pairs):
            old = held.get(place)
            if memory.space == self._space and (
                old is None or stamps[old[0]] != stamp_of(memory, encoding)
            ):
                entries.append((make_entry(memory, encoding, self.scheme), old))
        self._skipped += len(pairs) - len(entries)
        if entries:
            self.table.add(entries)
            self.version = secrets.token_hex(8)

    def _save(self) -> bool:
        """Make the tail a segment. Returns True if it adopted a snapshot instead."""
        try:
            if self._is_saved:
                with self._snapshot.locked(_SAVE_WAIT_SECONDS):
                    if self._adopt():
                        return True
                    self._write()
                return False
        except OSError as error:
            self._warn(error)
        self._install(compact(self.table.live_segments(), _merge_in_memory, lambda _: False))
        return False

    def _write(self, *, purging: bool = False) -> None:
        snapshot, held = self._snapshot, self.table.live_segments()
        is_tainted = holds_erased(held) if purging else lambda _: False
        held = compact(
            held,
            snapshot.write_segment,
            lambda source: not snapshot.has(source[0]) or is_tainted(source),
        )
        manifest = snapshot.write_manifest(self._cursor, held)
        self._generation, self._warned = manifest.generation, False
        self._install(held)
        try:
            snapshot.remove_unlisted(manifest)
        except PermissionError:
            # Windows keeps a file that a process has mapped: the next save tries again.
            if purging:
                raise

    def _install(self, segments: list[Held]) -> None:
        self.table.install(segments)
        self._skipped, self._must_save = 0, False

    def _warn(self, error: OSError) -> None:
        if not self._warned:
            log.warning("Cannot save the search index, so the next start will be slower: %s", error)
        self._warned = True


def _merge_in_memory(sources: list[Held]) -> Segment:
    pieces: list[bytes] = []
    write_merged(sources, pieces.append)
    return read_segment(b"".join(pieces))
