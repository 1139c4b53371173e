"""The export format: a header, one record a line, and an end line."""

import json
from base64 import b64encode
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import from_json, to_json
from xxhash import xxh3_64_hexdigest

from byheart import limits
from byheart.domain import lineage
from byheart.domain.records import Record
from byheart.errors import InvalidInput
from byheart.runtime.files import explained, replacing
from byheart.text.validation import describe_problems

VERSION = 1

_Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_:.-]*$", max_length=200)]
_Revision = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
_Owner = Annotated[str, Field(min_length=1, max_length=limits.LABEL_CHARACTERS)]


class Header(BaseModel):
    byheart_export: int
    owner: _Owner = "me"


class End(BaseModel):
    model_config = ConfigDict(extra="forbid")

    records: int


class Line(BaseModel):
    """One record, as an export holds it."""

    id: _Name
    kind: _Name
    space: str = Field(max_length=2 * limits.LABEL_CHARACTERS)
    erased: bool = False
    body: dict[str, Any]
    blob: Base64Bytes | None = None
    owner: _Owner
    origin: _Name
    revision: _Revision
    lineage: str = Field("", pattern=f"^(?-u:{lineage.PATTERN})$")
    sum: str = ""


@dataclass(frozen=True, slots=True)
class Unreadable:
    reason: str


def checksum(id: str, space: str, erased: bool, body: dict[str, Any], blob: bytes | None) -> str:
    """Tells a line that was edited by hand from one that was only laid out anew."""
    text = json.dumps([id, space, erased, body], sort_keys=True, separators=(",", ":"))
    return xxh3_64_hexdigest(text.encode() + (blob or b""))


def export_lines(owner: str, records: Iterable[Record]) -> Iterator[bytes]:
    yield to_json(Header(byheart_export=VERSION, owner=owner)) + b"\n"
    count = 0
    for record in records:
        count += 1
        yield to_json(_to_line(record)) + b"\n"
    yield to_json(End(records=count)) + b"\n"


def write_export(path: Path, owner: str, records: Iterable[Record]) -> None:
    with explained("write", path), replacing(path) as draft, draft.open("wb") as file:
        file.writelines(export_lines(owner, records))


def read_header(path: Path) -> Header:
    text = next((text for _, text in _read_numbered_lines(path)), "")
    try:
        header = Header.model_validate_json(text)
    except ValidationError:
        raise InvalidInput(
            f'{path} is not a byheart export: its first line is not {{"byheart_export":…}} in '
            "UTF-8. Give a file that `byheart export` wrote, saved as UTF-8, one record a line."
        ) from None
    if header.byheart_export != VERSION:
        raise InvalidInput(
            f"{path} has export format {header.byheart_export}, and this byheart reads format "
            f"{VERSION}. Nothing was taken from it. Upgrade byheart."
        )
    return header


def read_lines(path: Path) -> Iterator[tuple[int, int, Line | Unreadable]]:
    """The number, length and content of each line after the header."""
    lines, ended = _read_numbered_lines(path), False
    number, _ = next(lines, (0, ""))
    for number, text in lines:
        try:
            yield number, len(text), _parse_line(text)
        except _EndReached:
            ended = True
    if not ended:
        yield number + 1, 0, Unreadable("The end line is missing, so the file is cut short.")


class _EndReached(Exception):
    pass


def _parse_line(text: str) -> Line | Unreadable:
    if len(text) > limits.EXPORT_LINE_CHARACTERS:
        return Unreadable(
            f"The line is past the limit of {limits.EXPORT_LINE_CHARACTERS:,} characters."
        )
    try:
        return Line.model_validate_json(text.rstrip())
    except ValidationError as error:
        fault = describe_problems(error, "The line").replace(" line 1 ", " ")
    try:
        End.model_validate_json(text)
    except ValidationError:
        return Unreadable(fault)
    raise _EndReached


def _read_numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    with explained("read", path), path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        read = partial(file.readline, limits.EXPORT_LINE_CHARACTERS + 1)
        for number, text in enumerate(iter(read, ""), 1):
            rest = text
            while rest and not rest.endswith("\n"):
                rest = read()
            if not text.isspace():
                yield number, text


def _to_line(record: Record) -> dict[str, Any]:
    body = from_json(record.body)
    line = {
        "id": record.id,
        "kind": record.kind,
        "space": record.space,
        "erased": record.erased or None,
        "body": body,
        "blob": None if record.blob is None else b64encode(record.blob).decode(),
        "owner": record.owner,
        "origin": record.origin,
        "revision": record.revision,
        "lineage": record.lineage or None,
        "sum": checksum(record.id, record.space, record.erased, body, record.blob),
    }
    return {name: value for name, value in line.items() if value is not None}
