"""Reads what is left of a damaged store page by page, as sqlite.org/fileformat2.html lays it out.

SQLite reaches a row only through the pages above it, so one bad page can hide a whole table. Its
own recovery tool is not part of Python.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO, Self

from byheart.domain.records import Record
from byheart.errors import StoreError
from byheart.stores import sqlite
from byheart.stores.sqlite import record_of

_USUAL_PAGE_BYTES = 4096
_TABLE_LEAF = b"\x0d"
_LOG_HEADER_BYTES, _FRAME_HEADER_BYTES = 32, 24
_INTEGER_BYTES = (0, 1, 2, 3, 4, 6, 8)
_RECORD_COLUMNS = (None, *[str] * 6, str | None, int, int, int | None, int)

_Place = tuple[int, int]
"""A page, and the offset of a row in it."""


class CorruptDatabaseReader:
    def __init__(self, path: Path) -> None:
        self._files = ExitStack()
        self._file = self._files.enter_context(path.open("rb"))
        self._page_bytes = self._checked_header(path)
        self._logged: dict[int, tuple[BinaryIO, int]] = {}
        if (log := path.with_name(f"{path.name}-wal")).exists():
            self._read_log(self._files.enter_context(log.open("rb")))
        in_file = path.stat().st_size // self._page_bytes
        self._count = max([in_file, *self._logged])
        self._rows: dict[str, list[Any]] = {}
        self._slots: dict[int, _Place] = {}
        # A damaged log may name any page, up to the four billionth.
        for number in sorted({*range(in_file + 1), *self._logged} - {0, 1}):
            self._survey(number)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._files.close()

    def records(self) -> Iterator[Record | None]:
        """The records in the order written, with None for one whose content is lost."""
        for seq, *names, slot in sorted(self._rows.values()):
            content = self._content(slot)
            yield None if content is None else record_of((*names, content, seq))

    def unclaimed(self) -> Iterator[bytes]:
        """Contents whose row is lost. Those that were erased are only zeros."""
        claimed = {row[-1] for row in self._rows.values()}
        return filter(None, map(self._content, sorted(self._slots.keys() - claimed)))

    def _checked_header(self, path: Path) -> int:
        header = self._file.read(100)
        if len(header) < 100 or not header.startswith(b"SQLite format 3\0"):
            return _USUAL_PAGE_BYTES
        size, version, application = struct.unpack_from(">16xH42xI4xI", header)
        if application not in (0, sqlite.APPLICATION_ID) or version > len(sqlite.MIGRATIONS):
            self._files.close()
            raise StoreError(f"{path} is another program's, or a newer byheart's. It is unchanged.")
        return int(size) if size >= 512 and size.bit_count() == 1 else _USUAL_PAGE_BYTES

    def _read_log(self, log: BinaryIO) -> None:
        """The latest committed copy of a page in the write-ahead log takes the page's place."""
        salt, pending = log.read(_LOG_HEADER_BYTES)[16:24], {}
        step, size = _FRAME_HEADER_BYTES + self._page_bytes, log.seek(0, os.SEEK_END)
        for start in range(_LOG_HEADER_BYTES, size - step + 1, step):
            log.seek(start)
            number, pages_after_commit, its_salt = struct.unpack(">II8s", log.read(16))
            if its_salt == salt:
                pending[number] = log, start + _FRAME_HEADER_BYTES
                if pages_after_commit:
                    self._logged |= {n: at for n, at in pending.items() if n <= pages_after_commit}
                    pending = {}

    def _page(self, number: int) -> bytes:
        file, start = self._logged.get(number) or (self._file, (number - 1) * self._page_bytes)
        try:
            file.seek(start)
            return file.read(self._page_bytes)
        except OSError:  # a bad sector
            return b""

    def _survey(self, number: int) -> None:
        if (page := self._page(number))[:1] != _TABLE_LEAF:
            return
        for at in range(8, min(8 + 2 * int.from_bytes(page[3:5]), len(page)), 2):
            offset = int.from_bytes(page[at : at + 2])
            with suppress(ValueError, IndexError):  # this row is damaged, and the next may not be
                key, values = self._row(page, offset)
                if len(values) == 2 and values[0] is None and isinstance(values[1], bytes):
                    self._slots[key] = number, offset
                elif _is_record(values) and key > self._rows.get(values[1], [0])[0]:
                    self._rows[values[1]] = [key, *values[1:]]

    def _content(self, slot: int) -> bytes | None:
        if slot not in self._slots:
            return None
        number, offset = self._slots[slot]
        content: bytes = self._row(self._page(number), offset)[1][1]
        return content

    def _row(self, page: bytes, offset: int) -> tuple[int, list[Any]]:
        size, offset = _varint(page, offset)
        key, offset = _varint(page, offset)
        most, least = self._page_bytes - 35, (self._page_bytes - 12) * 32 // 255 - 23
        local = size if size <= most else least + (size - least) % (self._page_bytes - 4)
        local = local if local <= most else least
        payload = bytearray(page[offset : offset + local])
        following, seen = int.from_bytes(page[offset + local : offset + local + 4]), set()
        while len(payload) < size:
            if following in seen or not 0 < following <= self._count:
                raise ValueError("the rest of the row is lost")
            seen.add(following)
            overflow = self._page(following)
            following = int.from_bytes(overflow[:4])
            payload += overflow[4:]
        return key, _values(bytes(payload[:size]))


def _is_record(values: list[Any]) -> bool:
    return len(values) == len(_RECORD_COLUMNS) and all(
        isinstance(value, kind or type(None))
        for value, kind in zip(values, _RECORD_COLUMNS, strict=True)
    )


def _values(payload: bytes) -> list[Any]:
    values: list[Any] = []
    header_end, at = _varint(payload, 0)
    start = header_end
    while at < header_end:
        code, at = _varint(payload, at)
        size = _INTEGER_BYTES[code] if code < 7 else max(code - 12, 0) // 2
        data, start = payload[start : start + size], start + size
        if code >= 12:
            values.append(data.decode() if code % 2 else data)
        else:
            values.append({0: None, 8: 0, 9: 1}.get(code, int.from_bytes(data, signed=True)))
    if start != len(payload):
        raise ValueError("the columns do not fill the row")
    return values


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends. A store has none that needs the ninth byte."""
    value = 0
    for place in range(at, at + 8):
        value = value << 7 | data[place] & 0x7F
        if data[place] < 0x80:
            return value, place + 1
    raise ValueError("the number does not end")
