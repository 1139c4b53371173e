"""Reads an importer's input, JSON or SQLite, keeping its position and what was skipped."""

import codecs
import io
import re
import shutil
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, BinaryIO, TypeVar, cast

import ijson
from pydantic_core import from_json

from byheart import limits
from byheart.errors import InvalidInput, NotAllowed, NotFound
from byheart.runtime.files import explained
from byheart.sync.report import MergeReport, SkippedLine
from byheart.text.secrets import mask_secrets


@contextmanager
def open_read_only(path: Path) -> Iterator[sqlite3.Connection]:
    """Open another program's database without changing its files.

    Raises sqlite3.Error or OSError, also if the file changed meanwhile.
    """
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


Row = dict[str, Any]
Where = tuple[str, int, str]
"""A file, a number, and what the number counts."""

T = TypeVar("T")

NOT_UTF8 = "is not UTF-8. Save the file as UTF-8."
REFUSALS = (InvalidInput, NotAllowed, NotFound)
"""The errors that skip one record. Any other failure ends the import."""
_UNDECODED = re.compile("[\udc80-\udcff]")


class _Columns(dict[str, Any]):
    """A row of a table. Reading a column that it lacks skips the record."""

    def __missing__(self, name: str) -> Any:
        raise InvalidInput(f"The table has no column `{name}`. Is it from another version?")


class InputProgress:
    """Reads an import's files, and tracks the position and the records that were skipped."""

    def __init__(self) -> None:
        self.report = MergeReport()
        self.left_out = Counter[str]()
        """What is not imported on purpose, such as deleted rows, by its description."""
        self.where: Where = ("", 0, "line")
        self._files = (0, 1)
        self._share_of_file: Callable[[], float] = float

    @property
    def share_done(self) -> float:
        done, count = self._files
        return (done + self._share_of_file()) / count

    def skip(self, reason: object, where: Where | None = None) -> None:
        file, number, unit = where or self.where
        self.report.skip(SkippedLine(file, number, mask_secrets(str(reason))[0], unit))

    def each(self, records: Iterable[T], take: Callable[[T], object]) -> None:
        for record in records:
            try:
                take(record)
            except REFUSALS as error:
                self.skip(error)

    def files(self, paths: Sequence[Path]) -> Iterator[Path]:
        for done, path in enumerate(paths):
            self._files, self.where = (done, len(paths)), (str(path), 1, "line")
            yield path

    @contextmanager
    def open_file(self, path: Path) -> Iterator[IO[bytes]]:
        with explained("read", path), path.open("rb") as file:
            size = path.stat().st_size or 1
            self._share_of_file = lambda: 1 if file.closed else file.tell() / size
            yield file

    def lines(self, path: Path) -> Iterator[str]:
        """Bytes that are not UTF-8 are kept as surrogates, so that only their record is lost."""
        name, limit = str(path), limits.EXPORT_LINE_CHARACTERS
        with self.open_file(path) as file, ExitStack() as stack:
            if path.suffix == ".zst":
                file = stack.enter_context(_decompress(file))
            text = stack.enter_context(io.TextIOWrapper(file, "utf-8-sig", "surrogateescape"))
            for number, line in enumerate(iter(partial(text.readline, limit), ""), 1):
                if number == 1 and "\0" in line:
                    raise InvalidInput(f"{path} {NOT_UTF8}")
                if len(line) == limit:
                    raise InvalidInput(f"Line {number} of {path} is past the limit of 64 MB.")
                self.where = (name, number, "line")
                yield line

    def require_utf8(self, path: Path) -> None:
        """Refuse a whole file in another encoding, of which only the ASCII rows would come in."""
        for number, line in enumerate(self.lines(path), 1):
            if _UNDECODED.search(line):
                raise InvalidInput(
                    f"Line {number} of {path} is not UTF-8, so nothing was imported. Save the "
                    'file as UTF-8, which Excel calls "CSV UTF-8".'
                )

    def text(self, path: Path) -> str:
        with self.open_file(path) as file:
            data = file.read(limits.MEMORY_BYTES + 1)
        if len(data) > limits.MEMORY_BYTES:
            raise InvalidInput("The file is past the limit of 1 MB. Split it.")
        try:
            return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
        except UnicodeDecodeError:
            raise InvalidInput(f"The text {NOT_UTF8}") from None

    @contextmanager
    def database(self, path: Path, table: str) -> Iterator[Callable[..., Iterator[Row]]]:
        """Gives `rows(table, clause)`, with no rows for a table that this version lacks."""

        def rows(table: str, clause: str = "") -> Iterator[Row]:
            if table in tables:
                (last,) = database.execute(f"SELECT max(rowid) FROM {table}").fetchone()
                self._share_of_file = lambda: self.where[1] / (last or 1)
                for row in database.execute(f"SELECT rowid AS _row, * FROM {table} {clause}"):
                    self.where = (str(path), row["_row"], f"{table} row")
                    yield _Columns(row)

        try:
            with explained("read", path), open_read_only(path) as database:
                tables = {row["name"] for row in database.execute("SELECT name FROM sqlite_master")}
                if table not in tables:
                    raise InvalidInput(f"{path} has no table {table}. Is it another program's?")
                yield rows
        except sqlite3.Error as error:
            raise InvalidInput(f"Cannot read the database {path}: {error}.") from None


def is_database(path: Path) -> bool:
    with explained("read", path), path.open("rb") as file:
        return file.read(15) == b"SQLite format 3"


def _encode_utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise InvalidInput(f"The text {NOT_UTF8}") from None


@contextmanager
def _decompress(file: IO[bytes]) -> Iterator[IO[bytes]]:
    import pyzstd

    try:
        with pyzstd.ZstdFile(cast("BinaryIO", file)) as unpacked:
            yield cast("IO[bytes]", unpacked)
    except EOFError:
        raise InvalidInput(
            "The file is cut short, so its end was not read. Copy it again."
        ) from None
    except pyzstd.ZstdError as error:
        raise InvalidInput(f"Cannot unpack the file: {error}.") from None


_LISTS = frozenset(["memories", "results", "tapes", "notes"])


class _TooLong(InvalidInput):
    pass


class _LimitedReader:
    """A file that refuses to give more than one record's worth between calls of `renew`."""

    def __init__(self, file: IO[bytes], path: Path) -> None:
        self._file, self._path, self._given = file, path, 0

    def renew(self) -> None:
        self._given = 0

    def read(self, size: int) -> bytes:
        if self._given > limits.JSON_RECORD_BYTES:
            raise _TooLong(f"{self._path} has a record past the limit of 8 MB. Take it out.")
        self._given += size
        return self._file.read(size)


def documents(progress: InputProgress, path: Path) -> Iterator[Row]:
    """The records of a JSON or JSON Lines file."""
    prefix = _prefix(progress, path)
    return json_lines(progress, path) if prefix is None else _items(progress, path, prefix)


def json_lines(progress: InputProgress, path: Path, holding: str = "") -> Iterator[Row]:
    """The objects of a JSON Lines file. Lines without the text `holding` are not parsed."""
    for line in progress.lines(path):
        if holding in line and not line.isspace():
            try:
                value = from_json(_encode_utf8(line.strip().removeprefix("\ufeff")))
            except InvalidInput as error:
                progress.skip(error)
            except ValueError as error:
                progress.skip(f"The line is not JSON: {str(error).replace('line 1 ', '')}.")
            else:
                yield from _if_object(progress, value)


def members(progress: InputProgress, path: Path, prefix: str) -> Iterator[tuple[str, Any]]:
    """The keys and values of the object at a dotted path."""
    if _prefix(progress, path):
        with _open_for_parsing(progress, path) as file:
            yield from ijson.kvitems(file, prefix, use_float=True)


def top_value(progress: InputProgress, path: Path, name: str) -> object:
    """A member of the file's outermost object. Reading the records reports faults in the file."""
    with _open_after_bom(progress, path) as file, suppress(ijson.JSONError, UnicodeDecodeError):
        if _prefix(progress, path):
            return next(ijson.items(file, name, use_float=True), None)
    return None


def _items(progress: InputProgress, path: Path, prefix: str) -> Iterator[Row]:
    with _open_for_parsing(progress, path) as file:
        limited = _LimitedReader(file, path)  # `_prefix` has measured the records of a list
        values = ijson.items(
            file if prefix else limited, prefix, use_float=True, multiple_values=True
        )
        for number, value in enumerate(values, 1):
            limited.renew()
            progress.where = (str(path), number, "record")
            yield from _if_object(progress, value)


def _if_object(progress: InputProgress, value: object) -> Iterator[Row]:
    if isinstance(value, dict):
        yield value
    else:
        progress.skip('The record is not an object such as {"content": "…"}.')


def _prefix(progress: InputProgress, path: Path) -> str | None:
    """Where the records are, as ijson names it. None for JSON Lines."""
    found, key, depth, is_record = None, None, 0, False
    with _open_after_bom(progress, path) as file:
        start = file.tell()
        opening = file.read(4096).lstrip().partition(b"\n")[0].strip()
        file.seek(start)
        limited, list_depth = _LimitedReader(file, path), None
        try:
            for event, value in ijson.basic_parse(limited, use_float=True, multiple_values=True):
                if event == "map_key":
                    key = value
                    is_record |= depth == 1 and key.lower() in ("content", "text")
                elif event == "start_array" and not found and depth == 0:
                    found, list_depth = "item", 1
                elif event == "start_array" and not found and depth == 1:
                    found = f"{key}.item" if str(key).lower() in _LISTS else None
                    list_depth = 2 if found else None
                depth += event in ("start_map", "start_array")
                depth -= event in ("end_map", "end_array")
                if depth > limits.JSON_DEPTH:
                    raise InvalidInput(f"{path} is nested past the limit of {limits.JSON_DEPTH}.")
                if depth == 0:
                    break
                if list_depth and depth < list_depth:
                    list_depth = None
                if list_depth in (None, depth):
                    limited.renew()
        except _TooLong:
            if found:  # or else it is a line, with a limit of its own
                raise
        except (ijson.JSONError, UnicodeDecodeError):
            pass  # reading it for good meets the same fault, and says where it is
    if found == "item" or (found and not is_record):
        return found
    return "" if opening == b"{" else None


@contextmanager
def _open_for_parsing(progress: InputProgress, path: Path) -> Iterator[IO[bytes]]:
    with _open_after_bom(progress, path) as file:
        try:
            yield file
        except (ijson.JSONError, UnicodeDecodeError) as error:
            cause = (
                error.args[0].decode(errors="replace") if type(error.args[0]) is bytes else error
            )
            cause = str(cause).partition("\n")[0].rstrip(".")
            progress.skip(f"What follows is not JSON in UTF-8, and was not read: {cause}.")


@contextmanager
def _open_after_bom(progress: InputProgress, path: Path) -> Iterator[IO[bytes]]:
    with progress.open_file(path) as file:
        file.seek(3 if file.read(3) == codecs.BOM_UTF8 else 0)
        yield file
