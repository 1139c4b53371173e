"""Writing a file whole or not at all."""

import filecmp
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from byheart.errors import InvalidInput


@contextmanager
def explained(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InvalidInput(
            f"Cannot {action} {path}: {error.strerror}. Check the path, its rights and the disk."
        ) from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that only its owner can read, which then takes the file's place if it differs."""
    draft = path.with_name(f".{path.name}.part")  # so the next run replaces one that a crash left
    with explained("write", path):
        try:
            draft.unlink(missing_ok=True)
            draft.touch(mode=0o600, exist_ok=False)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            filecmp.clear_cache()
            if not (path.is_file() and filecmp.cmp(draft, path, shallow=False)):
                draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def slug(text: str) -> str:
    """A few words of the text, fit for a file name on any system."""
    return "-".join(re.findall(r"[^\W_]+", text[:200].lower()))[:40].strip("-")
