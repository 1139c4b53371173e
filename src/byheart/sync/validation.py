"""Validates a record from an export or a store's client: within limits, and with no secrets."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from itertools import chain
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json, to_json

from byheart import limits
from byheart.consolidation.state import SchedulerState
from byheart.domain.kinds import kind_named
from byheart.domain.lineage import CONFLICTS, EVERY_FIELD
from byheart.domain.records import (
    REGISTRY,
    Body,
    Memory,
    Record,
    derived_id,
    project_of,
    user_space,
)
from byheart.domain.sessions import Session, record_id
from byheart.domain.work import Erased, Status, WorkItem
from byheart.errors import InvalidInput, NotAllowed
from byheart.memory.context import Context
from byheart.memory.drafts import check_limits, mask_value
from byheart.projects import Project, names
from byheart.projects.project import Retired
from byheart.search.encodings import Encoding
from byheart.stores.merge import is_displaced
from byheart.sync.format import Line, checksum
from byheart.text.secrets import mask_secrets
from byheart.text.validation import describe_problems
from byheart.work import board
from byheart.work.status import status_id

_CONFLICTS = TypeAdapter(dict[str, list[Any]])


def is_intact(line: Line) -> bool:
    return line.sum == checksum(line.id, line.space, line.erased, line.body, line.blob)


def as_record(context: Context, line: Line, exporter: str) -> Record:
    """The record for a line. One that was edited or masked becomes an edit of its version."""
    body = line.body
    if mask_secrets("\n".join(_strings(body, 1)))[1]:  # one search is quicker than one a field
        body = mask_value(context, body)
    digest = checksum(line.id, line.space, line.erased, body, line.blob)
    edited = digest != line.sum
    if edited and line.erased:
        kept = kind_named(line.kind).model(erased=True).model_fields
        body = {name: value for name, value in body.items() if name in kept}
    text = to_json(body).decode()
    content = _validate_body(line, text)
    if edited:
        text = _normalise_body(content)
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
    """Validate a record that is stored exactly as it comes."""
    list(_strings(line.body, 1))
    _to_utc(_validate_body(line, text).model_dump(exclude_unset=True), "body")


def local_space(space: str, exporter: str, me: str) -> str:
    """The exporter's user scope and episodes become the importer's."""
    is_personal = space.startswith(("user:", "episodes:")) and space.endswith(f":{exporter}")
    return space.removesuffix(exporter) + me if is_personal else space


def _validate_body(line: Line, text: str) -> Body:
    model = kind_named(line.kind).model(erased=line.erased)
    try:
        body = model.model_validate_json(text)
        _CONFLICTS.validate_python(line.body.get(CONFLICTS, {}))
    except ValidationError as error:
        raise InvalidInput(f"The body is not valid. {describe_problems(error)}") from None
    if isinstance(body, Memory):
        check_limits(vars(body))
        if len(body.triggers) > 2 * limits.TRIGGERS:  # a merge may unite two full sets
            raise InvalidInput(f"`triggers` are past the limit of {limits.TRIGGERS}.")
    elif isinstance(body, WorkItem):
        if not 0 < len(body.title) <= board.TITLE_CHARACTERS:
            raise InvalidInput(f"`title` must have 1 to {board.TITLE_CHARACTERS} characters.")
        if len(getattr(body, "content", "")) > board.CONTENT_CHARACTERS:
            raise InvalidInput(f"`content` is past the limit of {board.CONTENT_CHARACTERS:,}.")
        board.check_feature(body.feature_id)
    elif len(text) > limits.MEMORY_BYTES:
        raise InvalidInput("`body` is past the limit of 1 MB.")
    if isinstance(body, Project):
        paths = (body.canonical_path or "", *(seen.path for seen in body.checkouts))
        if any("\0" in path for path in paths):
            raise InvalidInput("A folder's path cannot hold a null character.")
    if line.kind == "project":
        named = line.erased or line.body["id"] == line.id
        if not (named and line.space == REGISTRY and project_of(line.id) == line.id):
            raise InvalidInput("A project must be in `registry`, with its `p_` id in its body too.")
    elif line.space == REGISTRY:
        raise InvalidInput("Only projects may be in `registry`.")
    return body


def _normalise_body(body: Body) -> str:
    """The body as normalised JSON.

    Then a number typed as text, or a time in another zone, merges like any other.
    """
    fields = _to_utc(body.model_dump(exclude_unset=True), "body")
    if isinstance(body, Memory):
        fields.setdefault("sequence", int(fields["created_at"].timestamp()) * 10**6)
    return type(body).model_validate(fields).to_json()


def _to_utc(value: Any, name: str) -> Any:
    if isinstance(value, datetime):
        if value.tzinfo is None or not MINYEAR < value.year < MAXYEAR:
            raise InvalidInput(f"`{name}` needs a time zone and a real year: 2026-03-02T12:00:00Z.")
        return value.astimezone(UTC)
    if isinstance(value, dict):
        return {key: _to_utc(item, key) for key, item in value.items()}
    return [_to_utc(item, name) for item in value] if isinstance(value, tuple) else value


def _strings(value: dict[str, Any] | list[Any], depth: int) -> Iterator[str]:
    if depth > limits.JSON_DEPTH:
        raise InvalidInput(f"`body` is nested past the limit of {limits.JSON_DEPTH}.")
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict | list):
            yield from _strings(item, depth + 1)


NUMBERS_TRIED = 10_000


def check_form(context: Context, record: Record, before: Record | None) -> None:
    try:
        fields = {name: getattr(record, name) for name in Record.__slots__ if name != "blob"}
        check_as_written(Line(**fields | {"body": from_json(record.body)}), record.body)
        if record.kind == "encoding" and not record.erased:
            _check_encoding(context, record.read(Encoding))
        if record.kind == "ledger":
            _check_scheduler_state(context, record)
    except InvalidInput:
        raise
    except ValidationError as error:
        raise InvalidInput(describe_problems(error, "The record")) from None
    except (ValueError, TypeError):
        raise InvalidInput("`body` is not JSON.") from None
    if not re.fullmatch(rf"{re.escape(kind_named(record.kind).id_prefix)}[\w.-]+", record.id):
        raise InvalidInput(f"`id` is not that of a record of kind {record.kind}.")
    if before and before.kind != record.kind:
        raise InvalidInput("A record cannot change its `kind`.")


def authorise_record(context: Context, record: Record, before: Record | None) -> None:
    """A caller who is limited to some projects takes no id, name or remote of another."""
    if (allowed := context.caller.allowed_projects) is None:
        return
    if record.kind == "project":
        is_allowed = _leaves_others_alone(context, record, before)
    else:
        is_allowed = before is not None or _has_own_id(context, record, allowed)
    if not is_allowed:
        raise NotAllowed(f"{record.id} claims what may be another project's.")


def _check_encoding(context: Context, encoding: Encoding) -> None:
    model = context.engine.model
    is_ours = model.on_disk and encoding.model == model.fingerprint
    if not encoding.passages or (is_ours and encoding.width != model.load().width):
        raise InvalidInput("`body` is not an encoding that its model makes.")


def _check_scheduler_state(context: Context, record: Record) -> None:
    owner = context.caller.owner
    if (record.id, record.space) != (derived_id("ledger", owner), user_space(owner)):
        raise InvalidInput("A record of kind `ledger` must have its owner's id and space.")
    record.read(SchedulerState)


def _has_own_id(context: Context, record: Record, allowed: frozenset[str]) -> bool:
    """Derived ids can be worked out for any project, whose own write would then fail."""
    if record.kind == "session":
        return not record.erased and record.id == record_id(record.space, record.read(Session).id)
    if record.kind == "status":
        owner, space = record.owner, record.space
        return not record.erased and record.id == status_id(space, owner, record.read(Status).tree)
    if not kind_named(record.kind).numbered:
        return True
    if is_displaced(record):
        return True
    # An item keeps its id when it is renumbered, or its project is merged.
    project = context.engine.projects.get(record.space)
    spaces = {*allowed, *(project.former_ids if project else ())}
    numbers = chain([record.read(Erased).number], range(NUMBERS_TRIED))
    return any(record.id == derived_id(record.kind, s, str(n)) for n in numbers for s in spaces)


def _leaves_others_alone(context: Context, record: Record, before: Record | None) -> bool:
    if record.erased:
        heir = record.read(Retired).merged_into
        return heir is None or context.access.may_see(heir)
    new = record.read(Project)
    old = before.read(Project) if before and not before.erased else None
    added = _identifiers(new) - (_identifiers(old) if old else set())
    others = (
        project
        for project in context.engine.projects.all()
        if not context.access.may_see(project.id)
    )
    inherited = set(new.former_ids) - set(old.former_ids if old else ())
    return all(map(context.access.may_see, inherited)) and not any(
        added & _identifiers(project) for project in others
    )


def _identifiers(project: Project) -> set[str]:
    """The identifiers by which a name or a checkout could be taken for this project."""
    identifiers = {names.fold_name(name) for name in (project.name, *project.former_names)}
    for seen in project.checkouts:
        place = f"{seen.origin}:{seen.path}"
        identifiers.update(filter(None, (seen.remote, seen.git_stamp, seen.folder_stamp, place)))
    return identifiers
