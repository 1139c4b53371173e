"""The log of hooks' failures, which `byheart doctor` reads. A hook itself must stay silent."""

import os
import time

from byheart.relay.home import home_folder

_LONGEST_FILE = 100_000


def failures_file() -> str:
    return os.path.join(home_folder(), "hook-failures.log")


def record_failure(client: str, cause: str) -> None:
    line = "\t".join(
        " ".join(part.split())[:500] for part in (str(int(time.time())), client, cause)
    )
    path = failures_file()
    try:
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        mode = "wb" if os.path.exists(path) and os.path.getsize(path) > _LONGEST_FILE else "ab"
        with open(path, mode, opener=lambda path, how: os.open(path, how, 0o600)) as file:
            file.write(line.encode(errors="replace") + b"\n")
    except OSError:
        try:  # noqa: SIM105 - contextlib would slow every hook
            os.write(2, f"byheart: {cause}\n".encode(errors="replace"))
        except OSError:
            pass  # the daemon's is a file on the same full disk, which doctor reports


def recent_failures(seconds: float) -> list[tuple[int, str, str]]:
    """The Unix time, client and cause of each, oldest first."""
    if not os.path.exists(failures_file()):
        return []
    with open(failures_file(), encoding="utf-8", errors="replace") as file:
        rows = [line.rstrip("\n").split("\t") for line in file]
    whole = [(int(row[0]), row[1], row[2]) for row in rows if len(row) == 3 and row[0].isdecimal()]
    return [failure for failure in whole if abs(time.time() - failure[0]) < seconds]
