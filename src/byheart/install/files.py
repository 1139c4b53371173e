"""Edits a user's configuration files safely, and records what was there before."""

import os
import stat
import tempfile
from codecs import BOM_UTF8
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from byheart.errors import InvalidInput


class ConfigFile:
    """A file that is edited in memory, and saved with its byte order mark and line endings."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if path.is_symlink() and not path.exists():
            raise ValueError("it is a link to nothing")
        try:
            data = path.read_bytes()
        except FileNotFoundError:
            data = None
        self._bom = BOM_UTF8 if data and data.startswith(BOM_UTF8) else b""
        self.original = None if data is None else data.decode("utf-8-sig")
        self.text = self.original
        """None if there is to be no file."""
        self.newline = "\r\n" if data and b"\r\n" in data else "\n"

    @property
    def change(self) -> str | None:
        if self.text == self.original:
            return None
        return "create" if self.original is None else "delete" if self.text is None else "edit"

    def check_writable(self) -> None:
        if self.change and self.original is not None:
            real = self.path.resolve()
            if not (real.stat().st_mode & stat.S_IWUSR and os.access(real.parent, os.W_OK)):
                raise ValueError("it is read-only")

    def save(self, mode: int | None = None) -> None:
        """Links, permissions and the owner stay. A new file follows the umask."""
        if self.text is None:
            self.path.unlink()
            return
        real = self.path.resolve()
        real.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=real.parent, prefix=".byheart-") as folder:
            draft = Path(folder, real.name)
            with draft.open("wb") as output:
                output.write(self._bom + self.text.encode())
                output.flush()
                os.fsync(output.fileno())
            if real.exists():
                before = real.stat()
                mode = mode or stat.S_IMODE(before.st_mode)
                if hasattr(os, "chown"):
                    with suppress(PermissionError):  # only root may give a file away
                        os.chown(draft, before.st_uid, before.st_gid)
            if mode:
                draft.chmod(mode)
            draft.replace(real)

    def append(self, piece: str) -> None:
        """Add whole lines at the end, so that `cut` gives back the text as it was."""
        piece = piece.replace("\n", self.newline)
        self.text = f"{self.text}{self.newline}{piece}" if self.text else piece

    def cut(self, start: int, end: int) -> None:
        assert self.text is not None
        before, after = self.text[:start], self.text[end:]
        if not after or before.endswith(self.newline * 2):
            before = before.removesuffix(self.newline)
        self.text = before + after


def setup_folder() -> Path:
    """The same whatever `BYHEART_HOME` says, since committed commands name it."""
    return Path.home() / ".byheart"


class InstallState(BaseModel):
    """What `byheart uninstall` needs to know of earlier installs."""

    projects: set[Path] = set()
    found_empty: dict[str, str] = {}
    """Uninstalling removes what it empties, except these folders, files and JSON containers."""

    @classmethod
    def load(cls) -> "InstallState":
        try:
            return cls.model_validate_json(_path().read_bytes())
        except FileNotFoundError:
            return cls()
        except (OSError, ValidationError):
            raise InvalidInput(f"Cannot read {_path()}. Delete it, and try again.") from None

    def save(self) -> None:
        file = ConfigFile(_path())
        file.text = self.model_dump_json(indent=2) if self.projects or self.found_empty else None
        if file.change:
            setup_folder().mkdir(mode=0o700, exist_ok=True)
            file.save()


def _path() -> Path:
    return setup_folder() / "setup.json"
