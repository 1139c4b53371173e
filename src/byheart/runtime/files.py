"""Naming a file, writing it whole or not at all, and noticing that it changed."""

import filecmp
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path

from byheart.errors import InvalidInput

_SECOND = 1_000_000_000

changed_at = attrgetter("st_mtime_ns" if os.name == "nt" else "st_ctime_ns")


def expand_home(path: str | Path) -> Path:
    """A `~` that names no user stays, where `Path.expanduser` would raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def slug(text: str, words: int | None = None) -> str:
    """A few words of the text, fit for a file name on any system."""
    return "-".join(re.findall(r"[^\W_]+", text[:200].lower())[:words])[:40].strip("-")


@contextmanager
def explained(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InvalidInput(
            f"Cannot {action} {path}: {error.strerror}. Check the path, its rights and the disk."
        ) from None


@contextmanager
def replacing(path: Path, mode: int = 0o600) -> Iterator[Path]:
    """A draft, which then takes the file's place if it differs. `mode` passes through the umask."""
    draft = path.with_name(f".{path.name}.part")  # so the next run replaces one that a crash left
    try:
        draft.unlink(missing_ok=True)
        draft.touch(mode=mode, exist_ok=False)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        filecmp.clear_cache()
        if not (path.is_file() and filecmp.cmp(draft, path, shallow=False)):
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def settled_stamp(status: os.stat_result) -> int | None:
    """None while the file is so new that its next change might get the same time."""
    changed: int = changed_at(status)
    tick = _SECOND // 20 if changed % _SECOND else 2 * _SECOND
    return changed if abs(time.time_ns() - changed) > tick else None


def stamp_of(path: Path) -> object:
    """Equal to an earlier one only if the file has not changed."""
    try:
        return settled_stamp(path.stat()) or object()
    except (FileNotFoundError, NotADirectoryError):
        return None
