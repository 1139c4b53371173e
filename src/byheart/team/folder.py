"""The files under `.byheart/notes/`. No symlink is followed, in reading or in writing."""

import hashlib
import os
import re
import stat
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from byheart.errors import InvalidInput
from byheart.files import changed_at, explained, replacing, settled_stamp
from byheart.memory.anchors.tree import Tree
from byheart.memory.secrets import mask_secrets
from byheart.memory.shared import FOLDER
from byheart.team.edits import Edits
from byheart.team.notes import Note, id_of, read_note, stem_of

LARGEST_NOTE_BYTES = 32_000
MOST_NOTES = 5000
MOST_BYTES = 5_000_000

_NAME = re.compile(r"\w[\w .+-]{0,119}")


@dataclass(eq=False)
class File:
    name: str
    data: bytes = b""
    modified: float = 0
    refusal: str = ""
    """Why it was not read."""
    _parsed: Note | str | None = None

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
    def note(self) -> Note | None:
        return parsed if isinstance(parsed := self.parse(), Note) else None

    @property
    def problem(self) -> str:
        return parsed if isinstance(parsed := self.parse(), str) else ""

    @property
    def is_parsed(self) -> bool:
        return self._parsed is not None

    def parse(self) -> Note | str:
        """Only when asked, so that a hook never parses a file that nobody vouches for."""
        self._parsed = self._parsed or self._read()
        return self._parsed

    def _read(self) -> Note | str:
        try:
            modified = datetime.fromtimestamp(min(max(self.modified, 0), time.time()), UTC)
            return self.refusal or read_note(self.data.decode("utf-8-sig"), modified)
        except UnicodeDecodeError:
            return "is not UTF-8. Save it as UTF-8."
        except InvalidInput as error:
            return mask_secrets(str(error))[0]


class Folder:
    """Callers hold a lock."""

    def __init__(self, root: Path) -> None:
        self.tree = Tree(root)
        self.path = Path(self.tree.root, FOLDER)
        self._files: list[File] = []
        self._kept: dict[str, tuple[int | None, File]] = {}
        self.edits = Edits(self.path)
        self._stamp: tuple[int, int | None] | None = None

    def files(self) -> list[File]:
        """As they are now, by name. The very same list while nothing has changed."""
        with explained("read", self.path):
            status = self._status()
            if (
                status
                and self._stamp == (status.st_ino, changed_at(status))
                and not self.edits.any()
            ):
                return self._files
            self._stamp = None
            stamp = status and (status.st_ino, settled_stamp(status))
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

    def remove(self, file: File) -> None:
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

    def _read(self, names: list[str]) -> list[File]:
        kept: dict[str, tuple[int | None, File]] = {}
        files: dict[str, File] = {}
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
                stamp, fresh = settled_stamp(status), self._file(name, status)
                is_same = file and (file.data, file.refusal) == (fresh.data, fresh.refusal)
                file = file if file and is_same else fresh
            kept[name] = stamp, file
            if (room := room - len(file.data)) < 0 or len(kept) > MOST_NOTES:
                limit = f"{MOST_NOTES:,} notes or {MOST_BYTES // 1_000_000} MB"
                files[name] = File(
                    file.name, refusal=f"and the rest are past the limit of {limit}."
                )
                break
            if file.id in files:
                files[name] = File(file.name, refusal="has nearly another's name. Rename it.")
            else:
                files[file.id] = file
        self._kept = kept
        self.edits.expect({name: stamp for name, (stamp, _) in kept.items()})
        return list(files.values())

    def _file(self, name: str, status: os.stat_result) -> File:
        if not _NAME.fullmatch(name) or mask_secrets(name)[1]:
            shown = re.sub(r"[^\w.-]", "?", mask_secrets(name)[0])[:60]
            return File(shown, refusal="needs a short name of letters, digits and dashes.")
        if not stat.S_ISREG(status.st_mode):
            return File(name, refusal="is a symlink or a folder. Put each note here as a file.")
        if status.st_size > LARGEST_NOTE_BYTES:
            return File(
                name, refusal=f"is past the limit of {LARGEST_NOTE_BYTES:,} bytes. Split it."
            )
        if (data := self.tree.peek(f"{FOLDER}/{name}")) is None:
            return File(name, refusal="cannot be read as text. Save it as UTF-8.")
        return File(name, data, status.st_mtime)
