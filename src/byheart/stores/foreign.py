"""Reads another program's SQLite file without changing it or leaving anything beside it."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path


@contextmanager
def untouched(path: Path) -> Iterator[sqlite3.Connection]:
    """Rows have names. Raises sqlite3.Error or OSError, also if the file changed meanwhile."""
    path = path.resolve()
    before = _state(path)
    with ExitStack() as stack:
        # Even a read-only connection makes -wal and -shm files, and an immutable one ignores
        # the recent writes in a log. So a database with a log is read from a private copy.
        if is_copied := len(before) > 1:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            for file in before:
                shutil.copyfile(file, folder / file.name)
            _check_unchanged(path, before)
        uri = (folder / path.name).as_uri() if is_copied else f"{path.as_uri()}?immutable=1&mode=ro"
        database = stack.enter_context(closing(sqlite3.connect(uri, uri=True)))
        database.row_factory = sqlite3.Row
        database.text_factory = lambda text: text.decode(errors="replace")
        try:
            yield database
        except UnicodeDecodeError:  # the names of tables and columns bypass the text factory
            raise sqlite3.DatabaseError("its schema is damaged") from None
        if not is_copied:
            _check_unchanged(path, before)


def _state(path: Path) -> dict[Path, tuple[int, int]]:
    logs = (path.with_name(path.name + ending) for ending in ("-wal", "-journal"))
    stats = {file: file.stat() for file in (path, *filter(Path.exists, logs))}
    return {
        file: (stat.st_size, stat.st_mtime_ns)
        for file, stat in stats.items()
        if stat.st_size or file == path
    }


def _check_unchanged(path: Path, before: dict[Path, tuple[int, int]]) -> None:
    if _state(path) != before:
        raise sqlite3.OperationalError("its program wrote to it meanwhile, so stop that first")
