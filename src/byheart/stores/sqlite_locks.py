"""Locks on a SQLite store: between processes, and against a second machine.

`filelock` makes its folder and opens its file at each use, which took a tenth of a whole write.
"""

import os
import socket
import sys
import time
import uuid
from functools import cache
from pathlib import Path

from byheart.errors import StoreError

CLAIM_SECONDS = 15 * 60
RENEWAL_SECONDS = 60


@cache
def _names_of_this_host() -> tuple[str, str]:
    """Either name is enough: containers share a kernel, and a host name outlives a reboot."""
    boot = Path("/proc/sys/kernel/random/boot_id")
    return socket.gethostname(), boot.read_text().strip() if boot.exists() else str(uuid.getnode())


class HostClaim:
    def __init__(self, database: Path) -> None:
        self._database = database
        self._file = database.with_name(f"{database.name}-host")
        self._renew_at = 0.0

    def refuse_other_host(self) -> None:
        in_use = self._database.with_name(f"{self._database.name}-wal").exists()
        if not in_use or not self._file.exists():
            return
        names = self._file.read_text(encoding="utf-8").splitlines()
        fresh = abs(time.time() - self._file.stat().st_mtime) < CLAIM_SECONDS
        if names and fresh and set(names).isdisjoint(_names_of_this_host()):
            raise StoreError(
                f"{self._database} is in use on the machine {names[0]}, and SQLite cannot be "
                "shared between machines. Give this one its own BYHEART_HOME. If byheart no "
                f"longer runs there, delete {self._file}."
            )

    def renew(self) -> None:
        if time.monotonic() < self._renew_at:
            return
        if self._renew_at:
            self.refuse_other_host()
        self._file.touch(mode=0o600)
        self._file.write_text("\n".join(_names_of_this_host()), encoding="utf-8")
        self._renew_at = time.monotonic() + RENEWAL_SECONDS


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
