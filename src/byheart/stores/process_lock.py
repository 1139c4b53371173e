"""A lock between processes, on a file that stays open.

`filelock` makes its folder and opens its file at each use, which took a tenth of a whole write.
"""

import os
import sys
import time
from pathlib import Path

POLL_SECONDS = 0.002

if sys.platform == "win32":
    import msvcrt

    _HELD = PermissionError

    def _set(descriptor: int, locked: bool) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK if locked else msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    _HELD = BlockingIOError

    def _set(descriptor: int, locked: bool) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN)


class ProcessLock:
    """For one thread at a time. The system releases it when its process dies."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor: int | None = None

    def acquire(self, seconds: float) -> None:
        if self._descriptor is None:  # not before, since a read-only folder can still be read
            self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        deadline = time.monotonic() + seconds
        while True:
            try:
                return _set(self._descriptor, locked=True)
            except _HELD:
                if time.monotonic() > deadline:
                    raise TimeoutError from None
                time.sleep(POLL_SECONDS)

    def release(self) -> None:
        assert self._descriptor is not None
        _set(self._descriptor, locked=False)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
