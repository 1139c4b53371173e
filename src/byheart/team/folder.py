"""The files under `.byheart/notes/`. No symlink is followed, in reading or in writing."""

import hashlib
import logging
import os
import re
import stat
import sys
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from byheart.errors import InvalidInput
from byheart.memory.anchors.tree import WorkingTree
from byheart.memory.stored import FOLDER
from byheart.runtime.files import changed_at, explained, replacing, stable_stamp
from byheart.team.format import TeamNote, id_of, read_note, stem_of
from byheart.text.secrets import mask_secrets

ASKED_EACH_TIME = 50
"""With more files, Linux reports the edits. This many are still asked in turn, since a network
mount reports none that another machine made."""


log = logging.getLogger(__name__)


class EditWatcher:
    """Callers hold a lock."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._reports: Any = None
        self._names: list[str] = []
        self._stamps: list[int | None] = []
        self._has_all_stamps = False
        self._next = 0

    def watch(self, count: int) -> None:
        """Call it before the files are read."""
        if sys.platform == "linux" and count > ASKED_EACH_TIME:
            from inotify_simple import INotify, flags

            try:
                self._reports = self._reports or INotify()
                self._reports.add_watch(self._folder, flags.MODIFY | flags.ATTRIB)
                self._reports.read(timeout=0)
                return
            except OSError as error:
                log.info("Team notes are not watched, so each call asks every file: %s", error)
        self.close()

    def expect(self, stamps: dict[str, int | None]) -> None:
        """A file with no stamp counts as edited."""
        self._names, self._stamps = list(stamps), list(stamps.values())
        self._has_all_stamps = None not in self._stamps

    def any(self) -> bool:
        asked = slice(None)
        if not self._has_all_stamps:
            return True
        if self._reports:
            if self._reports.read(timeout=0):
                return True
            start = self._next if self._next < len(self._names) else 0
            self._next = start + ASKED_EACH_TIME
            asked = slice(start, self._next)
        try:
            return self._stamps_of(self._names[asked]) != self._stamps[asked]
        except FileNotFoundError:
            return True

    def close(self) -> None:
        if self._reports:
            self._reports.close()
        self._reports = None

    def _stamps_of(self, names: list[str]) -> list[int]:
        if os.stat not in os.supports_dir_fd:
            return [changed_at(self._folder.joinpath(name).lstat()) for name in names]
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            return list(map(changed_at, map(partial(os.lstat, dir_fd=folder), names)))
        finally:
            os.close(folder)


LARGEST_NOTE_BYTES = 32_000
MOST_NOTES = 5000
MOST_BYTES = 5_000_000

_NAME = re.compile(r"\w[\w .+-]{0,119}")


@dataclass(eq=False)
class NoteFile:
    """One file of the folder, parsed on first use."""

    name: str
    data: bytes = b""
    modified: float = 0
    refusal: str = ""
    """Why it was not read."""
    _parsed: TeamNote | str | None = None

    @cached_property
    def id(self) -> str:
        return id_of(self.name)

    @property
    def path(self) -> str:
        return f"{FOLDER}/{self.name}"

    @cached_property
    def digest(self) -> str:
        """Names this exact content, with either kind of line end."""
        content = self.data.replace(b"\r\n", b"\n")
        return hashlib.sha256(f"{self.name!a}\0".encode() + content).hexdigest()

    @property
    def note(self) -> TeamNote | None:
        return parsed if isinstance(parsed := self.parse(), TeamNote) else None

    @property
    def problem(self) -> str:
        return parsed if isinstance(parsed := self.parse(), str) else ""

    @property
    def is_parsed(self) -> bool:
        return self._parsed is not None

    def parse(self) -> TeamNote | str:
        """The note, or why it is none. Lazy, so that a hook never parses an unapproved file."""
        self._parsed = self._parsed or self._read()
        return self._parsed

    def _read(self) -> TeamNote | str:
        try:
            modified = datetime.fromtimestamp(min(max(self.modified, 0), time.time()), UTC)
            return self.refusal or read_note(self.data.decode("utf-8-sig"), modified)
        except UnicodeDecodeError:
            return "is not UTF-8. Save it as UTF-8."
        except InvalidInput as error:
            return mask_secrets(str(error))[0]


class NotesFolder:
    """Lists, writes and removes the files of team notes. Callers hold a lock."""

    def __init__(self, root: Path) -> None:
        self.tree = WorkingTree(root)
        self.path = Path(self.tree.root, FOLDER)
        self._files: list[NoteFile] = []
        self._kept: dict[str, tuple[int | None, NoteFile]] = {}
        self.edits = EditWatcher(self.path)
        self._stamp: tuple[int, int | None] | None = None

    def files(self) -> list[NoteFile]:
        """The files, sorted by name. It is the same list while nothing has changed."""
        with explained("read", self.path):
            status = self._status()
            if (
                status
                and self._stamp == (status.st_ino, changed_at(status))
                and not self.edits.any()
            ):
                return self._files
            self._stamp = None
            stamp = status and (status.st_ino, stable_stamp(status))
            files = self._read(sorted(os.listdir(self.path)) if status else [])  # noqa: PTH208
            self._stamp = stamp
        if files != self._files:
            self._files = files
        return self._files

    def write(self, name: str, text: str) -> None:
        with explained("write", self.path):
            if not self._status():
                self.path.mkdir(parents=True, exist_ok=True)
            with replacing(self.path / name, 0o666) as draft:
                draft.write_bytes(text.encode())

    def remove(self, file: NoteFile) -> None:
        with explained("write", self.path):
            (self.path / file.name).unlink()

    def _status(self) -> os.stat_result | None:
        for folder in (self.path.parent, self.path):
            try:
                status = folder.lstat()
            except FileNotFoundError:
                return None
            if not stat.S_ISDIR(status.st_mode) or getattr(status, "st_reparse_tag", None):
                raise InvalidInput(
                    f"{folder} is a symlink or a file, so it holds no team notes. Make it a folder."
                )
        return status

    def _read(self, names: list[str]) -> list[NoteFile]:
        kept: dict[str, tuple[int | None, NoteFile]] = {}
        files: dict[str, NoteFile] = {}
        room = MOST_BYTES
        self.edits.watch(len(names))
        for name in names:
            if name[0] in ".#" or stem_of(name).casefold() == "readme":
                continue
            try:
                status = os.lstat(f"{self.path}/{name}")
            except FileNotFoundError:  # git is at work
                continue
            if stem_of(name) == name and not stat.S_ISDIR(status.st_mode):
                continue
            stamp, file = self._kept.get(name, (None, None))
            if file is None or stamp != changed_at(status):
                stamp, fresh = stable_stamp(status), self._file(name, status)
                is_same = file and (file.data, file.refusal) == (fresh.data, fresh.refusal)
                file = file if file and is_same else fresh
            kept[name] = stamp, file
            if (room := room - len(file.data)) < 0 or len(kept) > MOST_NOTES:
                limit = f"{MOST_NOTES:,} notes or {MOST_BYTES // 1_000_000} MB"
                files[name] = NoteFile(
                    file.name, refusal=f"and the rest are past the limit of {limit}."
                )
                break
            if file.id in files:
                files[name] = NoteFile(file.name, refusal="has nearly another's name. Rename it.")
            else:
                files[file.id] = file
        self._kept = kept
        self.edits.expect({name: stamp for name, (stamp, _) in kept.items()})
        return list(files.values())

    def _file(self, name: str, status: os.stat_result) -> NoteFile:
        if not _NAME.fullmatch(name) or mask_secrets(name)[1]:
            shown = re.sub(r"[^\w.-]", "?", mask_secrets(name)[0])[:60]
            return NoteFile(shown, refusal="needs a short name of letters, digits and dashes.")
        if not stat.S_ISREG(status.st_mode):
            return NoteFile(name, refusal="is a symlink or a folder. Put each note here as a file.")
        if status.st_size > LARGEST_NOTE_BYTES:
            return NoteFile(
                name, refusal=f"is past the limit of {LARGEST_NOTE_BYTES:,} bytes. Split it."
            )
        if (data := self.tree.peek(f"{FOLDER}/{name}")) is None:
            return NoteFile(name, refusal="cannot be read as text. Save it as UTF-8.")
        return NoteFile(name, data, status.st_mtime)
