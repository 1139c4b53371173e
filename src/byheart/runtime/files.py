"""File helpers: safe names, atomic writes, readable errors and change detection."""

import filecmp
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from operator import attrgetter
from pathlib import Path

from byheart.errors import InvalidInput

_SECOND = 1_000_000_000
_READER_PAUSES = (0.005, 0.02, 0.1, 0.3)
_BEFORE_A_DRIVE = re.compile(r"^/([A-Za-z])(?::|%3[Aa])(?=/|$)")

changed_at = attrgetter("st_mtime_ns" if os.name == "nt" else "st_ctime_ns")


def expand_home(path: str | Path) -> Path:
    """Like `Path.expanduser`, but a `~` that names no user stays and raises nothing."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def start_at_drive(path: str) -> str:
    """Editors on Windows send `/c:/Users` or `/c%3A/Users`, as it stands in a URI."""
    return _BEFORE_A_DRIVE.sub(r"\1:", path)


def slug(text: str, words: int | None = None) -> str:
    """A few words of the text, fit for a file name on any system."""
    return "-".join(re.findall(r"[^\W_]+", text[:200].lower())[:words])[:40].strip("-")


@contextmanager
def explained(action: str, path: Path) -> Iterator[None]:
    """Turn an OSError into a message that names the action and the path."""
    try:
        yield
    except OSError as error:
        raise InvalidInput(
            f"Cannot {action} {path}: {error.strerror}. Check the path, its rights and the disk."
        ) from None


def publish(draft: Path, path: Path) -> None:
    """Put the draft in the file's place. Windows refuses that while another process reads it."""
    for pause in _READER_PAUSES:
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(pause)
    draft.replace(path)


@contextmanager
def replacing(path: Path, mode: int = 0o600) -> Iterator[Path]:
    """Yield a draft that replaces the file if it differs. The umask applies to `mode`."""
    draft = path.with_name(f".{path.name}.part")  # so the next run replaces one that a crash left
    try:
        draft.unlink(missing_ok=True)
        draft.touch(mode=mode, exist_ok=False)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        filecmp.clear_cache()
        if not (path.is_file() and filecmp.cmp(draft, path, shallow=False)):
            publish(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def stable_stamp(status: os.stat_result) -> int | None:
    """The file's change time. None while it is so recent that a next change could share it."""
    changed: int = changed_at(status)
    tick = _SECOND // 20 if changed % _SECOND else 2 * _SECOND
    return changed if abs(time.time_ns() - changed) > tick else None


def stamp_of(path: str | Path) -> object:
    """A value that equals an earlier one only if the file has not changed."""
    try:
        return stable_stamp(os.stat(path)) or object()  # noqa: PTH116 (it may be a string)
    except (FileNotFoundError, NotADirectoryError):
        return None
