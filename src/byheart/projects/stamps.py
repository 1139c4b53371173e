"""Folder stamps: ids that follow a folder through a rename, and never pass to a later folder."""

import functools
import os
import struct
import sys
from pathlib import Path
from typing import Any

from byheart.domain.records import ORIGIN, derived_id

_AT_FDCWD = -100
_STATX_BTIME = 0x800
_STATX_BYTES = 256
_STATX_MASK_AND_BIRTH = struct.Struct("=I76xqI")
_WEAK = "at"


def stamp(folder: Path) -> str:
    """The inode with the creation time, or else with the path: inodes are reused at once."""
    status = folder.stat()
    if birth := _creation_time(folder, status):
        return f"{status.st_ino}@{birth}"
    return derived_id(_WEAK, ORIGIN, str(status.st_ino), ascii(str(folder)))


def is_proof(stamp: str) -> bool:
    """False if a folder made later at the same path may get this stamp too."""
    return not stamp.startswith(_WEAK)


def is_at(folder: Path, wanted: str) -> bool:
    try:
        return stamp(folder) == wanted
    except OSError:
        return False


def child_with(parent: Path, wanted: str) -> Path | None:
    """The stamped folder, if it is a child of `parent` under any name."""
    inode = wanted.partition("@")[0]
    try:
        with os.scandir(parent) as entries:
            alike = (Path(entry) for entry in entries if str(entry.inode()) == inode)
            return next((folder for folder in alike if is_at(folder, wanted)), None)
    except (PermissionError, FileNotFoundError, NotADirectoryError):
        return None


def _creation_time(folder: Path, status: os.stat_result) -> str | None:
    if sys.platform != "linux":
        born = getattr(status, "st_birthtime", status.st_ctime if os.name == "nt" else 0)
        return f"{born:.6f}" if born > 0 else None
    import ctypes

    # Python does not expose statx, the only call that tells the time of birth on Linux.
    statx, answer = _statx(), ctypes.create_string_buffer(_STATX_BYTES)
    if not statx or statx(_AT_FDCWD, os.fsencode(folder), 0, _STATX_BTIME, answer):
        return None
    mask, seconds, nanoseconds = _STATX_MASK_AND_BIRTH.unpack_from(answer)
    return f"{seconds}.{nanoseconds:09}" if mask & _STATX_BTIME and seconds else None


@functools.cache
def _statx() -> Any:
    import ctypes

    return getattr(ctypes.CDLL(None), "statx", None)
