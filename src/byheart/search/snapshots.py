"""The files of an index: segments named by their checksums, and a manifest that lists them.

Nothing is flushed to disk, since whatever fails its checksum is rebuilt from the store.
"""

import base64
import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from xxhash import xxh3_64_hexdigest, xxh3_128

from byheart.search.encodings import Scheme
from byheart.search.entries import ROW
from byheart.search.mapped import MappedFile
from byheart.search.merging import Held
from byheart.search.segments import Segment, read_segment, write_merged
from byheart.search.terms import TERMS_VERSION

FORMAT = 2
"""Raise it when a row or a file comes to hold something else: snapshots are then rebuilt."""
_READ_BYTES = 1 << 18


class Damaged(Exception):
    """A file of the snapshot is missing, changed, or belongs to another index."""


@dataclass(frozen=True, slots=True)
class Manifest:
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

    def read_manifest(self) -> Manifest | None:
        try:
            checksum, _, content = self._manifest.read_bytes().partition(b"\n")
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise Damaged(error) from error
        if checksum != self._checksum(content):
            raise Damaged(f"{self._manifest} fails its checksum")
        return Manifest(**json.loads(content))

    def load(self, manifest: Manifest, opened: Sequence[Segment]) -> list[Held]:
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

    def write_segment(self, sources: list[Held]) -> Segment:
        digest = xxh3_128()
        with self._draft() as (write, publish):

            def write_hashed(content: bytes) -> None:
                digest.update(content)
                write(content)

            write_merged(sources, write_hashed)
            publish(self._folder / digest.hexdigest())
        return read_segment(MappedFile(self._folder / digest.hexdigest()))

    def write_manifest(self, cursor: str | None, segments: list[Held]) -> Manifest:
        listed = [
            (
                _name(segment),
                "" if live.all() else base64.b64encode(np.packbits(live).data).decode(),
            )
            for segment, live in segments
        ]
        manifest = Manifest(secrets.token_hex(8), cursor, listed)
        content = json.dumps(asdict(manifest)).encode()
        with self._draft() as (write, publish):
            write(self._checksum(content) + b"\n" + content)
            publish(self._manifest)
        return manifest

    def has(self, segment: Segment) -> bool:
        return segment.file is not None and segment.file.path.exists()

    def remove_unlisted(self, manifest: Manifest) -> None:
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
            # Read, not mapped, so that checking leaves nothing resident.
            with (self._folder / name).open("rb", buffering=0) as file:
                while size := file.readinto(buffer):
                    digest.update(buffer[:size])
            if digest.hexdigest() != name:
                raise Damaged(f"{self._folder / name} fails its checksum")
            return read_segment(MappedFile(self._folder / name))
        except OSError as error:
            raise Damaged(error) from error

    @contextmanager
    def _draft(self) -> Iterator[tuple[Callable[[bytes], Any], Callable[[Path], None]]]:
        """Gives `write` and `publish` for a file that appears whole or not at all."""
        descriptor, name = tempfile.mkstemp(dir=self._folder)
        try:
            with os.fdopen(descriptor, "wb") as file:

                def publish(path: Path) -> None:
                    file.close()
                    Path(name).replace(path)

                yield file.write, publish
        finally:
            Path(name).unlink(missing_ok=True)


def _name(segment: Segment) -> str:
    return segment.file.path.name if segment.file else ""
