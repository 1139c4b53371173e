"""The backups, exports and sync folders that byheart wrote, so that an erasure can name them."""

import json
import os
from contextlib import suppress
from pathlib import Path

from byheart.errors import StoreError


def record_copy(home: Path, copy: Path) -> None:
    if str(copy) not in known_copies(home):
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            with _list(home).open("a", encoding="ascii") as file:
                file.write(f"\n{json.dumps(str(copy))}")
        except OSError as error:
            raise StoreError(
                f"{copy} is written, but {_list(home)} cannot list it: {error.strerror}. "
                "So `forget` will not name it among the copies."
            ) from None


def known_copies(home: Path) -> list[str]:
    """The copies that are still where they were written."""
    lines = _list(home).read_text("ascii").splitlines() if _list(home).exists() else []
    paths = []
    for line in dict.fromkeys(lines):
        with suppress(ValueError):  # a full disk cut it short, and its command said so
            paths.append(json.loads(line))
    return [path for path in paths if os.access(path, os.F_OK)]


def _list(home: Path) -> Path:
    return home / "copies.jsonl"
