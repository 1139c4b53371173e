"""The objects in a JSON file, streamed: one a line, an array, or an array inside an object."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import ijson
from pydantic_core import from_json

from byheart import limits
from byheart.errors import InvalidInput
from byheart.exchange.importing.reading import Reading, Row, encoded

_LISTS = frozenset(["memories", "results", "tapes", "notes"])


class _TooLong(InvalidInput):
    pass


class _Metered:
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


def documents(reading: Reading, path: Path) -> Iterator[Row]:
    prefix = _prefix(reading, path)
    return json_lines(reading, path) if prefix is None else _items(reading, path, prefix)


def json_lines(reading: Reading, path: Path, holding: str = "") -> Iterator[Row]:
    """A line without the text `holding` is not even parsed."""
    for line in reading.lines(path):
        if holding in line and not line.isspace():
            try:
                value = from_json(encoded(line.strip().removeprefix("\ufeff")))
            except InvalidInput as error:
                reading.skip(error)
            except ValueError as error:
                reading.skip(f"is not JSON: {str(error).replace('line 1 ', '')}.")
            else:
                yield from _if_object(reading, value)


def members(reading: Reading, path: Path, prefix: str) -> Iterator[tuple[str, Any]]:
    """The keys and values of the object at a dotted path."""
    if _prefix(reading, path):
        with _parsing(reading, path) as file:
            yield from ijson.kvitems(file, prefix, use_float=True)


def _items(reading: Reading, path: Path, prefix: str) -> Iterator[Row]:
    with _parsing(reading, path) as file:
        metered = _Metered(file, path)  # `_prefix` has measured the records of a list
        values = ijson.items(
            file if prefix else metered, prefix, use_float=True, multiple_values=True
        )
        for number, value in enumerate(values, 1):
            metered.renew()
            reading.where = (str(path), number, "record")
            yield from _if_object(reading, value)


def _if_object(reading: Reading, value: object) -> Iterator[Row]:
    if isinstance(value, dict):
        yield value
    else:
        reading.skip('is not an object such as {"content": "…"}.')


def _prefix(reading: Reading, path: Path) -> str | None:
    """Where the records are, as ijson names it. None for JSON Lines."""
    found, key, depth, is_record = None, None, 0, False
    with _opened(reading, path) as file:
        start = file.tell()
        opening = file.read(4096).lstrip().partition(b"\n")[0].strip()
        file.seek(start)
        metered, list_depth = _Metered(file, path), None
        try:
            for event, value in ijson.basic_parse(metered, use_float=True, multiple_values=True):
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
                    metered.renew()
        except _TooLong:
            if found:  # or else it is a line, with a limit of its own
                raise
        except (ijson.JSONError, UnicodeDecodeError):
            pass  # reading it for good meets the same fault, and says where it is
    if found == "item" or (found and not is_record):
        return found
    return "" if opening == b"{" else None


@contextmanager
def _parsing(reading: Reading, path: Path) -> Iterator[IO[bytes]]:
    with _opened(reading, path) as file:
        try:
            yield file
        except (ijson.JSONError, UnicodeDecodeError) as error:
            cause = (
                error.args[0].decode(errors="replace") if type(error.args[0]) is bytes else error
            )
            cause = str(cause).partition("\n")[0].rstrip(".")
            reading.skip(f"What follows is not JSON in UTF-8, and was not read: {cause}.")


@contextmanager
def _opened(reading: Reading, path: Path) -> Iterator[IO[bytes]]:
    with reading.opened(path) as file:
        file.seek(3 if file.read(3) == codecs.BOM_UTF8 else 0)
        yield file
