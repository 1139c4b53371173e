"""Keeps a table in sync with the store, starting from a snapshot on disk and saving to it.

Nothing is flushed to disk, since whatever fails its checksum is rebuilt from the store.
"""

import base64
import json
import logging
import os
import secrets
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from xxhash import xxh3_64_hexdigest, xxh3_128

from byheart.domain.records import Record
from byheart.errors import CursorLost, StoreError
from byheart.runtime import files
from byheart.search.arrays import Mask
from byheart.search.encodings import Scheme
from byheart.search.entries import KINDS, ROW, changed_memories, key_of, make_entry, stamp_of
from byheart.search.local.segments import Segment, open_segment, read_segment, write_merged
from byheart.search.local.table import Table
from byheart.search.terms import TERMS_VERSION
from byheart.stores.base import RecordSource

LiveSegment = tuple[Segment, Mask]
"""A segment and its live rows."""

_FAN_IN = 4
_TIERS = (1500, 6000, 16_000)
"""Weights that end each tier. Heavier segments are full, and are not merged."""
_LEAST_LIVE_SHARE = 0.7


def compact(
    segments: Sequence[LiveSegment],
    merge: Callable[[list[LiveSegment]], Segment],
    must_rewrite: Callable[[LiveSegment], bool],
) -> list[LiveSegment]:
    """Merge segments of like weight, and rewrite those that are thinned out or must be."""

    def merge_group(sources: list[LiveSegment]) -> LiveSegment:
        segment = merge(sources)
        return segment, np.ones(len(segment), bool)

    held = [source for source in segments if source[1].any()]
    while group := _full_tier(held):
        chosen = [segment for segment, _ in group]
        held = [*(source for source in held if source[0] not in chosen), merge_group(group)]
    return [
        merge_group([source])
        if _live_share(source) < _LEAST_LIVE_SHARE or must_rewrite(source)
        else source
        for source in held
    ]


def holds_erased(segments: Sequence[LiveSegment]) -> Callable[[LiveSegment], bool]:
    """A test of whether a segment still holds an earlier version of an erased memory."""
    erased = [segment.rows["key"][live & ~segment.is_memory] for segment, live in segments]
    keys = np.concatenate([np.zeros(0, np.uint64), *erased])
    return lambda source: bool(np.isin(source[0].rows["key"][~source[1]], keys).any())


def _live_share(source: LiveSegment) -> float:
    return np.count_nonzero(source[1]) / len(source[1])


def _full_tier(segments: list[LiveSegment]) -> list[LiveSegment] | None:
    tiers: defaultdict[int, list[LiveSegment]] = defaultdict(list)
    for source in segments:
        weight = source[0].weight * _live_share(source)
        tiers[sum(weight >= end for end in _TIERS)].append(source)
    for tier in range(len(_TIERS)):
        if len(tiers[tier]) >= _FAN_IN:
            return tiers[tier][:_FAN_IN]
    return None


FORMAT = 3
"""Raise it when a row or a file comes to hold something else: snapshots are then rebuilt."""
_READ_BYTES = 1 << 18


class DamagedSnapshot(Exception):
    """A file of the snapshot is missing, changed, or belongs to another index."""


@dataclass(frozen=True, slots=True)
class SnapshotManifest:
    generation: str
    cursor: str | None
    segments: list[tuple[str, str]]
    """Each file's name, and its live rows as bits in base 64: empty if all are live."""


class Snapshot:
    """The folder of one space and model. Writers hold `locked`; readers need no lock."""

    def __init__(self, root: Path, space: str, scheme: Scheme | None) -> None:
        self._identity = f"{FORMAT} {TERMS_VERSION} {ROW.descr} {scheme} {space}".encode()
        self.space_folder = root / xxh3_64_hexdigest(space.encode())
        self._folder = self.space_folder / xxh3_64_hexdigest(self._identity)
        self._manifest = self._folder / "manifest"

    @contextmanager
    def locked(self, seconds: float) -> Iterator[None]:
        """Shuts out the writers of this space, for every model."""
        for folder in reversed([self._folder, *self._folder.parents]):
            if not folder.exists():
                folder.mkdir(mode=0o700, exist_ok=True)
        lock = FileLock(self.space_folder / "lock", mode=0o600)
        with lock.acquire(seconds, poll_interval=0.005):
            self._folder.mkdir(mode=0o700, exist_ok=True)  # a purge may have removed it meanwhile
            yield

    def read_manifest(self) -> SnapshotManifest | None:
        try:
            checksum, _, content = self._manifest.read_bytes().partition(b"\n")
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise DamagedSnapshot(error) from error
        if checksum != self._checksum(content):
            raise DamagedSnapshot(f"{self._manifest} fails its checksum")
        return SnapshotManifest(**json.loads(content))

    def load(self, manifest: SnapshotManifest, opened: Sequence[Segment]) -> list[LiveSegment]:
        known = {_name(segment): segment for segment in opened}
        held = []
        for name, bits in manifest.segments:
            segment = known.get(name) or self._open_checked(name)
            live = np.ones(len(segment), bool)
            if bits:
                packed = np.frombuffer(base64.b64decode(bits), np.uint8)
                live = np.unpackbits(packed, count=len(segment)).view(bool)
            held.append((segment, live))
        return held

    def write_segment(self, sources: list[LiveSegment]) -> Segment:
        digest = xxh3_128()
        with self._draft() as (write, publish):

            def write_hashed(content: bytes) -> None:
                digest.update(content)
                write(content)

            write_merged(sources, write_hashed)
            publish(self._folder / digest.hexdigest())
        return open_segment(self._folder / digest.hexdigest())

    def write_manifest(self, cursor: str | None, segments: list[LiveSegment]) -> SnapshotManifest:
        listed = [
            (
                _name(segment),
                "" if live.all() else base64.b64encode(np.packbits(live).data).decode(),
            )
            for segment, live in segments
        ]
        manifest = SnapshotManifest(secrets.token_hex(8), cursor, listed)
        content = json.dumps(asdict(manifest)).encode()
        with self._draft() as (write, publish):
            write(self._checksum(content) + b"\n" + content)
            publish(self._manifest)
        return manifest

    def has(self, segment: Segment) -> bool:
        return segment.file is not None and segment.file.path.exists()

    def remove_unlisted(self, manifest: SnapshotManifest) -> None:
        listed = {self._manifest.name, *(name for name, _ in manifest.segments)}
        for file in self._folder.iterdir():
            if file.name not in listed:
                file.unlink()

    def purge_mark(self) -> set[Path]:
        """Changes with each purge of this space."""
        with suppress(OSError):
            return {file for file in self.space_folder.iterdir() if file.suffix == ".purge"}
        return set()

    def mark_purge(self) -> None:
        earlier = self.purge_mark()
        # An empty file, which a full disk still has room for.
        (self.space_folder / f"{secrets.token_hex(8)}.purge").touch(mode=0o600)
        for file in earlier:
            file.unlink()

    def remove_models(self, *, own: bool) -> None:
        """Remove the snapshots of this space for other models, and for this one if `own`."""
        for folder in self.space_folder.iterdir():
            if folder.is_dir() and (own or folder != self._folder):
                shutil.rmtree(folder)

    def _checksum(self, content: bytes) -> bytes:
        return xxh3_128(self._identity + content).hexdigest().encode()

    def _open_checked(self, name: str) -> Segment:
        digest = xxh3_128()
        buffer = memoryview(bytearray(_READ_BYTES))
        try:
            # Read, not mapped, so that checking adds nothing to the process's memory.
            with (self._folder / name).open("rb", buffering=0) as file:
                while size := file.readinto(buffer):
                    digest.update(buffer[:size])
            if digest.hexdigest() != name:
                raise DamagedSnapshot(f"{self._folder / name} fails its checksum")
            return open_segment(self._folder / name)
        except OSError as error:
            raise DamagedSnapshot(error) from error

    @contextmanager
    def _draft(self) -> Iterator[tuple[Callable[[bytes], Any], Callable[[Path], None]]]:
        """Gives `write` and `publish` for a file that appears whole or not at all."""
        descriptor, name = tempfile.mkstemp(dir=self._folder)
        try:
            with os.fdopen(descriptor, "wb") as file:

                def publish(path: Path) -> None:
                    file.close()
                    files.publish(Path(name), path)

                yield file.write, publish
        finally:
            Path(name).unlink(missing_ok=True)


def _name(segment: Segment) -> str:
    return segment.file.path.name if segment.file else ""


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
    """The in-memory table of one space under one model. Callers hold a lock."""

    def __init__(
        self, source: RecordSource, folder: Path | None, space: str, scheme: Scheme | None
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
        self._reset()
        self._must_save = False
        self._load_newer_snapshot()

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
        with suppress(DamagedSnapshot):
            manifest = self._snapshot.read_manifest()
            self._generation = manifest.generation if manifest else None
        self._reset()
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
                self._load_newer_snapshot()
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

    def _reset(self) -> None:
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
                self._reset()
                return

    def _load_newer_snapshot(self) -> bool:
        """Continue from another process's snapshot, if there is a new one.

        Returns whether the table was replaced, and so may lag the store. Under the lock,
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
        except DamagedSnapshot as error:
            if not self._must_save:
                log.warning("Rebuilding an index from the store: %s.", error)
            self._must_save = True
        if mark == self._purge_mark:
            return False
        self._reset()
        return True

    def _read_page(self) -> bool:
        """Returns whether there is more to read."""
        try:
            changes = self._source.changes(self._space, KINDS, self._cursor, self._page_records)
        except CursorLost:
            if self._cursor is None:
                raise
            self._reset()
            self._load_newer_snapshot()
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
        """Make the tail a segment. Returns True if it loaded a newer snapshot instead."""
        try:
            if self._is_saved:
                with self._snapshot.locked(_SAVE_WAIT_SECONDS):
                    if self._load_newer_snapshot():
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
            # Windows keeps a file while another process reads it: the next save tries again.
            if purging:
                raise

    def _install(self, segments: list[LiveSegment]) -> None:
        self.table.install(segments)
        self._skipped, self._must_save = 0, False

    def _warn(self, error: OSError) -> None:
        if not self._warned:
            log.warning("Cannot save the search index, so the next start will be slower: %s", error)
        self._warned = True


def _merge_in_memory(sources: list[LiveSegment]) -> Segment:
    pieces: list[bytes] = []
    write_merged(sources, pieces.append)
    return read_segment(b"".join(pieces))
