"""Where a reader stands in its input, and what it had to pass over."""

import io
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar

from byheart import limits
from byheart.errors import InvalidInput, NotAllowed, NotFound
from byheart.exchange.report import Report, Skipped
from byheart.files import explained
from byheart.memory.secrets import mask_secrets
from byheart.stores.foreign import untouched

Row = dict[str, Any]
Where = tuple[str, int, str]
"""A file, a number, and what the number counts."""

T = TypeVar("T")

NOT_UTF8 = "is not UTF-8. Save the file as UTF-8."
REFUSALS = (InvalidInput, NotAllowed, NotFound)
"""What costs one record. Any other failure ends the import."""
_PACKED_BYTES = 1024
"""Unpacked at once. They may grow to 32 MB."""


class _Columns(dict[str, Any]):
    """A row of a table, in which a column that is needed and missing costs that record."""

    def __missing__(self, name: str) -> Any:
        raise InvalidInput(f"{name}: the table has no such column. Is it from another version?")


class Reading:
    def __init__(self) -> None:
        self.report = Report()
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
        self.report.skip(Skipped(file, number, mask_secrets(str(reason))[0], unit))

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
    def opened(self, path: Path) -> Iterator[IO[bytes]]:
        with explained("read", path), path.open("rb") as file:
            size = path.stat().st_size or 1
            self._share_of_file = lambda: 1 if file.closed else file.tell() / size
            yield file

    def lines(self, path: Path) -> Iterator[str]:
        """Bytes that are not UTF-8 are kept as surrogates, so that only their record is lost."""
        name, limit = str(path), limits.EXPORT_LINE_CHARACTERS
        with self.opened(path) as file, ExitStack() as stack:
            if path.suffix == ".zst":
                file = stack.enter_context(_decompressed(file))
            text = stack.enter_context(io.TextIOWrapper(file, "utf-8-sig", "surrogateescape"))
            for number, line in enumerate(iter(partial(text.readline, limit), ""), 1):
                if number == 1 and "\0" in line:
                    raise InvalidInput(f"{path} {NOT_UTF8}")
                if len(line) == limit:
                    raise InvalidInput(f"{path}: line {number} is past the limit of 64 MB.")
                self.where = (name, number, "line")
                yield line

    def text(self, path: Path) -> str:
        with self.opened(path) as file:
            data = file.read(limits.MEMORY_BYTES + 1)
        if len(data) > limits.MEMORY_BYTES:
            raise InvalidInput("is past the limit of 1 MB. Split the file.")
        try:
            return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
        except UnicodeDecodeError:
            raise InvalidInput(NOT_UTF8) from None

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
            with explained("read", path), untouched(path) as database:
                tables = {row["name"] for row in database.execute("SELECT name FROM sqlite_master")}
                if table not in tables:
                    raise InvalidInput(f"{path} has no table {table}. Is it another program's?")
                yield rows
        except sqlite3.Error as error:
            raise InvalidInput(f"Cannot read the database {path}: {error}.") from None


def is_database(path: Path) -> bool:
    with explained("read", path), path.open("rb") as file:
        return file.read(15) == b"SQLite format 3"


def encoded(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise InvalidInput(NOT_UTF8) from None


@contextmanager
def _decompressed(file: IO[bytes]) -> Iterator[IO[bytes]]:
    import zstandard

    try:
        unpacker = zstandard.ZstdDecompressor()
        yield unpacker.stream_reader(file, read_across_frames=True, closefd=False)
        # That reader ends without a word where the file is cut short.
        file.seek(0)
        frame, data = None, b""
        while data := data or file.read(_PACKED_BYTES):
            frame = frame or unpacker.decompressobj()
            frame.decompress(data)
            frame, data = (None, frame.unused_data) if frame.eof else (frame, b"")
        if frame:
            raise InvalidInput("The file is cut short, so its end was not read. Copy it again.")
    except zstandard.ZstdError as error:
        raise InvalidInput(f"Cannot unpack the file: {error}.") from None
