"""Keeps a second machine off a SQLite file in a shared folder, where WAL would corrupt it."""

import socket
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
