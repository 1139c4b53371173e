"""The backups, exports and sync folders that byheart wrote, so that an erasure can name them."""

import json
import os
from pathlib import Path


def note_copy(home: Path, copy: Path) -> None:
    if str(copy) not in known_copies(home):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _list(home).open("a", encoding="ascii") as file:
            file.write(f"{json.dumps(str(copy))}\n")


def known_copies(home: Path) -> list[str]:
    """Those that are still where they were written."""
    lines = _list(home).read_text("ascii").splitlines() if _list(home).exists() else []
    return [path for path in dict.fromkeys(map(json.loads, lines)) if os.access(path, os.F_OK)]


def _list(home: Path) -> Path:
    return home / "copies.jsonl"
