"""Reads a note's fields under the names and in the formats that other programs use."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, get_args

from pydantic_core import from_json

from byheart import limits
from byheart.domain.importance import IMPORTANCE
from byheart.domain.records import MemoryType
from byheart.errors import InvalidInput
from byheart.importers.input import Row
from byheart.memory.context import Scope
from byheart.text.dates import parse_moment

NAMES = {
    "content": "content text memory message body note notes",
    "title": "title subject",
    "tags": "tags tag labels categories category",
    "created_at": "createdat created createdon createddate datecreated timestamp date time",
    "updated_at": "updatedat updated updatedon modified modifiedat lastmodified",
    "archived_at": "archivedat",
    "project": "project projectdir projectname",
    "scope": "scope",
    "type": "type memorytype",
    "importance": "importance",
    "pinned": "pinned",
}
"""Each field's names, best first, in lower case and without spaces or punctuation."""

_MEANINGS = {name: field for field, names in NAMES.items() for name in names.split()}
_RANKS = {name: rank for rank, name in enumerate(_MEANINGS)}
_TYPES = {name.lower(): name for name in get_args(MemoryType)}
_NO_VALUE = re.compile(r"\s*(?:#?n/a|[-–—]*)", re.IGNORECASE)
"""What a spreadsheet has in a cell that does not apply."""
_FLAGS = dict.fromkeys(("true", "yes", "y", "x", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "0"), False
)


@dataclass(slots=True)
class ImportedNote:
    content: str
    fields: dict[str, Any]
    """Those of `Memory`."""
    project: str | None = None
    """A folder or a name. None for the project that the import was given."""
    scope: Scope | None = None


def field_called(name: str) -> str | None:
    return _MEANINGS.get(_plain(name))


@lru_cache(maxsize=256)
def columns(names: tuple[str, ...]) -> dict[str, str]:
    """For each field, the best of these names."""
    known = sorted(filter(field_called, names), key=lambda name: _RANKS[_plain(name)])
    return {_MEANINGS[_plain(name)]: name for name in reversed(known)}


def note_from(row: Row, now: datetime) -> ImportedNote:
    """Read a row as a note. Times without a zone are in that of `now`."""
    present = tuple(name for name, value in row.items() if value not in (None, ""))
    given = {field: row[name] for field, name in columns(present).items()}
    if "content" not in given:
        raise InvalidInput("The text is empty or missing. Call its column or key `content`.")
    fields: dict[str, Any] = {}
    tags = parse_list(given.get("tags"))
    if kind := text_of(given.get("type"), "type"):
        if known := _TYPES.get(_plain(kind)):
            fields["type"] = known
        else:
            tags.append(kind)
    if tags:
        fields["tags"] = tuple(tags)
    content = text_of(given["content"], "content")
    if len(title := text_of(given.get("title"), "title")) > limits.LABEL_CHARACTERS:
        content = f"{title}\n\n{content}"
    elif title:
        fields["title"] = title
    for name in ("created_at", "updated_at", "archived_at"):
        if name in given:
            fields[name] = moment(given[name], name, now)
    if "importance" in given:
        fields["importance"] = _importance(given["importance"])
    if "pinned" in given:
        fields["pinned"] = _flag(given["pinned"])
    scope = text_of(given.get("scope"), "scope").lower()
    if scope not in ("", "user", "project"):
        raise InvalidInput(f"`scope` must be `project` or `user`, not {scope!r:.40}.")
    named = text_of(given.get("project"), "project")
    project = None if _NO_VALUE.fullmatch(named) else named
    return ImportedNote(content, fields, project, "user" if scope == "user" else None)


def text_of(value: object, name: str) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, list | dict):
        raise InvalidInput(f"`{name}` must be text, not a list or an object.")
    return "" if value is None else str(value).replace("\r\n", "\n").strip("\n").rstrip()


def parse_list(value: object) -> list[str]:
    """Items from a list, JSON text, or text with commas, semicolons or bars between them."""
    if isinstance(value, str) and not value.lstrip().startswith('["'):
        value = [part.strip(" []'\"") for part in re.split("[,;|]", value)]
    return texts_of(value)


def texts_of(value: object) -> list[str]:
    """Texts from a list, JSON text, or one text. Unlike `parse_list`, commas do not split."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError):  # then it is a sentence that opens with a bracket
            value = from_json(value)
    items = value if isinstance(value, list) else [value]
    return [text for item in items if item is not None and (text := str(item).strip())]


def json_object(value: object, name: str = "metadata") -> Row:
    """A column of extras, which may be JSON text. Anything but an object holds none."""
    if isinstance(value, str | bytes) and value:
        try:
            value = from_json(value)
        except ValueError as error:
            raise InvalidInput(f"`{name}` is not JSON: {error}.") from None
    return value if isinstance(value, dict) else {}


def moment(value: object, name: str, now: datetime) -> datetime:
    if isinstance(value, dict):  # MongoDB's wrappers
        return moment(value.get("$date") or value.get("$numberLong"), name, now)
    try:
        if isinstance(value, int | float) and value > 1e8:
            return datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC)
        if not any(map(str.isdigit, text := str(value))):
            raise InvalidInput(f"{text!r:.40} is not a date. Write it as 2024-05-08.")
        if len(text) > 16 and text[10] == "T":
            with suppress(ValueError):  # the commonest form, without the cost of trying the others
                found = datetime.fromisoformat(text)
                return found.replace(tzinfo=found.tzinfo or now.tzinfo).astimezone(UTC)
        if re.fullmatch(r"\d{1,7}([.,]\d+)?", text) and len(text) != 4:
            raise InvalidInput(f"{text} is a number. Format the column as year-month-day.")
        return parse_moment(text, now)
    except (ValueError, OverflowError, OSError) as error:
        raise InvalidInput(f"`{name}` cannot be read. {error}") from None


def _importance(value: object) -> float:
    text = str(value).strip().lower().replace(",", ".")
    with suppress(ValueError):
        if 0 <= (weight := IMPORTANCE.get(text) or float(text)) <= 1:
            return weight
    raise InvalidInput(f"`importance` must be from 0 to 1, low, medium or high, not {text!r:.40}.")


def _flag(value: object) -> bool:
    if (flag := _FLAGS.get(str(value).strip().lower())) is None:
        raise InvalidInput(f"`pinned` must be true or false, not {value!r:.40}.")
    return flag


@lru_cache(maxsize=1024)
def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
