"""Turns a line of an export into a record fit to store: within the limits, with no secrets."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from byheart import limits
from byheart.errors import InvalidInput
from byheart.exchange.lines import Line, checksum, first_fault
from byheart.kinds import kind_named
from byheart.lineage import EVERY_FIELD, RIVALS
from byheart.memory.context import Context
from byheart.memory.drafts import check_limits, masked
from byheart.memory.secrets import mask_secrets
from byheart.projects import Project
from byheart.records import REGISTRY, Body, Memory, Record, project_of
from byheart.work import texts
from byheart.work.items import Item

_RIVALS = TypeAdapter(dict[str, list[Any]])


def is_intact(line: Line) -> bool:
    return line.sum == checksum(line.id, line.space, line.erased, line.body, line.blob)


def as_record(context: Context, line: Line, exporter: str) -> Record:
    """A line that was edited or masked becomes an edit of the version that it names."""
    body = line.body
    if mask_secrets("\n".join(_strings(body, 1)))[1]:  # one search is quicker than one a field
        body = masked(context, body)
    digest = checksum(line.id, line.space, line.erased, body, line.blob)
    edited = digest != line.sum
    if edited and line.erased:
        kept = kind_named(line.kind).model(erased=True).model_fields
        body = {name: value for name, value in body.items() if name in kept}
    text = to_json(body).decode()
    content = _checked(line, text)
    if edited:
        text = _as_byheart_writes_it(content)
    me = context.caller.owner
    owner = me if line.owner == exporter else line.owner
    names = (line.id, line.kind, local_space(line.space, exporter, me), owner, line.origin)
    record = Record(*names, line.revision, None, text, line.blob, line.erased, line.lineage)
    if not edited:
        return record
    revision = hashlib.sha256(f"{line.revision}{digest}".encode()).hexdigest()[:16]
    lineage = record.lineage_after(revision, [EVERY_FIELD])
    return replace(record, revision=revision, lineage=lineage)


def check_as_written(line: Line, text: str) -> None:
    """For a record that is stored exactly as it comes."""
    list(_strings(line.body, 1))
    _in_utc(_checked(line, text).model_dump(exclude_unset=True), "body")


def local_space(space: str, exporter: str, me: str) -> str:
    """The exporter's user scope and episodes become the importer's."""
    is_personal = space.startswith(("user:", "episodes:")) and space.endswith(f":{exporter}")
    return space.removesuffix(exporter) + me if is_personal else space


def _checked(line: Line, text: str) -> Body:
    model = kind_named(line.kind).model(erased=line.erased)
    try:
        body = model.model_validate_json(text)
        _RIVALS.validate_python(line.body.get(RIVALS, {}))
    except ValidationError as error:
        raise InvalidInput(f"body.{first_fault(error)}") from None
    if isinstance(body, Memory):
        check_limits(vars(body))
        if len(body.triggers) > 2 * limits.TRIGGERS:  # a merge may unite two full sets
            raise InvalidInput(f"triggers: are past the limit of {limits.TRIGGERS}.")
    elif isinstance(body, Item):
        if not 0 < len(body.title) <= texts.TITLE_CHARACTERS:
            raise InvalidInput(f"title: must have 1 to {texts.TITLE_CHARACTERS} characters.")
        if len(getattr(body, "content", "")) > texts.CONTENT_CHARACTERS:
            raise InvalidInput(f"content: is past the limit of {texts.CONTENT_CHARACTERS:,}.")
        texts.check_feature(body.feature_id)
    elif len(text) > limits.MEMORY_BYTES:
        raise InvalidInput("body: is past the limit of 1 MB.")
    if isinstance(body, Project):
        paths = (body.canonical_path or "", *(seen.path for seen in body.checkouts))
        if any("\0" in path for path in paths):
            raise InvalidInput("body: a folder's path cannot hold a null character.")
    if line.kind == "project":
        named = line.erased or line.body["id"] == line.id
        if not (named and line.space == REGISTRY and project_of(line.id) == line.id):
            raise InvalidInput("id: a project has the same `p_` id in its body, in `registry`.")
    elif line.space == REGISTRY:
        raise InvalidInput("space: only projects are in `registry`.")
    return body


def _as_byheart_writes_it(body: Body) -> str:
    """So that a number typed as text, or a time in another zone, merges like any other."""
    fields = _in_utc(body.model_dump(exclude_unset=True), "body")
    if isinstance(body, Memory):
        fields.setdefault("sequence", int(fields["created_at"].timestamp()) * 10**6)
    return type(body).model_validate(fields).to_json()


def _in_utc(value: Any, name: str) -> Any:
    if isinstance(value, datetime):
        if value.tzinfo is None or not MINYEAR < value.year < MAXYEAR:
            raise InvalidInput(f"{name}: needs a time zone and a real year: 2026-03-02T12:00:00Z.")
        return value.astimezone(UTC)
    if isinstance(value, dict):
        return {key: _in_utc(item, key) for key, item in value.items()}
    return [_in_utc(item, name) for item in value] if isinstance(value, tuple) else value


def _strings(value: dict[str, Any] | list[Any], depth: int) -> Iterator[str]:
    if depth > limits.JSON_DEPTH:
        raise InvalidInput(f"body: is nested past the limit of {limits.JSON_DEPTH}.")
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict | list):
            yield from _strings(item, depth + 1)
