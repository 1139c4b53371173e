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
        values = ijson.items(file, prefix, use_float=True, multiple_values=True)
        for number, value in enumerate(values, 1):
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
        try:
            for event, value in ijson.basic_parse(file, use_float=True, multiple_values=True):
                if event == "map_key":
                    key = value
                    is_record |= depth == 1 and key.lower() in ("content", "text")
                elif event == "start_array" and not found and depth == 0:
                    found = "item"
                elif event == "start_array" and not found and depth == 1:
                    found = f"{key}.item" if str(key).lower() in _LISTS else None
                depth += event in ("start_map", "start_array")
                depth -= event in ("end_map", "end_array")
                if depth > limits.JSON_DEPTH:
                    raise InvalidInput(f"{path} is nested past the limit of {limits.JSON_DEPTH}.")
                if depth == 0:
                    break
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
