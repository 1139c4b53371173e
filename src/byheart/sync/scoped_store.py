"""The store as one caller may read and write it, with other people's paths redacted.

Each is replaced by a name that stands for it, and put back when the record returns.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic_core import from_json, to_json

from byheart.domain.kinds import kind_named
from byheart.domain.records import ORIGIN, REGISTRY, Record, derived_id, project_of, user_space
from byheart.errors import CursorLost, InvalidInput, NotAllowed
from byheart.memory.context import Context
from byheart.projects import Project
from byheart.projects.project import REDACTED, is_redacted
from byheart.stores import Changes
from byheart.stores.merge import Change, cited_by
from byheart.sync.apply import Arrival
from byheart.sync.validation import authorise_record, check_form


def redact_paths(context: Context, record: Record) -> Record:
    if context.caller.sees_paths or not kind_named(record.kind).path_fields or record.erased:
        return record
    hidden = _folders(record) - _own_folders(context, record)
    return _replace_paths(record, {folder: _placeholder(folder) for folder in hidden})


def restore_paths(records: Iterable[Record], stored: Iterable[Record]) -> list[Record]:
    """Put back the redacted folders, as far as the stored records name them."""
    living = (
        record for record in stored if kind_named(record.kind).path_fields and not record.erased
    )
    names = {_placeholder(folder): folder for record in living for folder in _folders(record)}
    return [
        _replace_paths(record, names)
        if kind_named(record.kind).path_fields and REDACTED in record.body
        else record
        for record in records
    ]


def _placeholder(folder: str) -> str:
    return REDACTED + derived_id("folder", folder)


def _folders(record: Record) -> set[str]:
    kind = kind_named(record.kind)
    body, named = record.read(kind.model()), list[str | None]()
    for value in (getattr(body, name) for name in kind.path_fields):
        named += [checkout.path for checkout in value] if isinstance(value, tuple) else [value]
    if isinstance(body, Project) and any(
        (checkout.remote or "").startswith("local:") for checkout in body.checkouts
    ):
        named.append(body.git_remote)  # cloned from a folder
    return {folder for folder in named if folder and not is_redacted(folder)}


def _own_folders(context: Context, record: Record) -> set[str]:
    caller, operator = context.caller.owner, context.engine.settings.owner
    if record.kind == "session":
        return _folders(record) if record.owner == caller else set()
    return {
        seen.path
        for seen in record.read(Project).checkouts
        if (seen.owner or (operator if seen.origin == ORIGIN else record.owner)) == caller
    }


def _replace_paths(record: Record, names: Mapping[str, str]) -> Record:
    def swap(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: swap(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(swap, value))
        return names.get(value, value) if isinstance(value, str) else value

    if not names:
        return record
    try:
        return replace(record, body=to_json(swap(from_json(record.body))).decode())
    except (ValueError, TypeError):
        raise InvalidInput(f"The `body` of {record.id!r:.80} is not JSON.") from None


EMPTY_PAGES = 20
"""How many pages of others' records are passed over before an empty one is returned."""


class ScopedStore:
    """The store, limited to what one caller may read and write."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._engine = context.engine
        allowed = context.caller.allowed_projects
        projects = ["*"] if allowed is None else sorted(allowed)
        closed = sorted(context.caller.closed_projects)
        # A reader with other rights has skipped other records, so its cursor is of no use.
        self._rights = derived_id("view", context.caller.owner, *projects, "", *closed)

    def get(self, ids: Collection[str]) -> list[Record]:
        return self._filter_and_redact(self._engine.store.get(ids).values())

    def changes(
        self, space: str | None, kinds: Collection[str] | None, cursor: str | None, limit: int
    ) -> Changes:
        if cursor:
            rights, _, cursor = cursor.partition("/")
            if rights != self._rights:
                raise CursorLost("The cursor was given to a token with other rights.")
        if space not in (None, REGISTRY) and not self._context.access.may_see(space or ""):
            space, kinds = "none", ("none",)  # or the number of pages would tell its size
        for _ in range(EMPTY_PAGES):
            page = self._engine.store.changes(space, kinds, cursor, limit)
            records, cursor = (
                self._filter_and_redact(filter(self._is_listed, page.records)),
                page.cursor,
            )
            if records or not page.more:
                break
        return Changes(records, f"{self._rights}/{cursor}", page.more)

    def write(self, records: Sequence[Record]) -> None:
        """Nothing is written unless all may be."""
        records = self._restore_paths(records)
        replaced = self.admit(records)
        self._engine.store.write(records)
        self._after_write(records, replaced)

    def erase(self, tombstones: Sequence[Record]) -> None:
        if not all(record.erased for record in tombstones):
            raise InvalidInput("Only tombstones can be erased. Write the others.")
        replaced = self.admit(tombstones)
        self._engine.store.erase(tombstones)
        self._after_write(tombstones, replaced)

    def _filter_and_redact(self, records: Iterable[Record]) -> list[Record]:
        return [redact_paths(self._context, record) for record in records if self._reaches(record)]

    def _restore_paths(self, records: Sequence[Record]) -> list[Record]:
        ids = [record.id for record in records if kind_named(record.kind).path_fields]
        stored = list(filter(self._reaches, self._engine.store.get(ids).values())) if ids else []
        return restore_paths(records, stored)

    def _is_listed(self, record: Record) -> bool:
        """A hidden project is given only to one who derives its id, from the same remote."""
        return record.kind != "project" or self._context.access.may_see(record.id)

    def _reaches(self, record: Record) -> bool:
        if not self._context.access.may_read(record):
            return False
        if record.space == REGISTRY:
            return project_of(record.id) == record.id and self._context.access.may_join(record.id)
        if record.kind == "ledger" and record.space == user_space(self._engine.settings.owner):
            caller = self._context.caller  # the server's own schedules obey this one
            return caller.operator and self._context.access.may_see(record.space)
        return self._context.access.may_see(record.space)

    def admit(self, records: Sequence[Record]) -> dict[str, Record]:
        """Check that the caller may write these. Returns what is stored under their ids."""
        self._context.authorise(writes=True)
        # What is attached to a memory is read by that memory's id, whatever its own space.
        ids = {id for record in records for id in (record.id, _subject(record))}
        stored = self._engine.store.get(ids)
        self._refuse_merged({project_of(record.space) for record in records if not record.erased})
        for record in records:
            touched = [record, stored.get(record.id), stored.get(_subject(record))]
            if not all(map(self._reaches, filter(None, touched))):
                raise NotAllowed(f"{record.id!r:.80} is outside what this token may reach.")
            before = stored.get(record.id)
            try:
                check_form(self._context, record, before)
            except InvalidInput as error:
                raise InvalidInput(f"The record {record.id!r:.80} was refused. {error}") from None
            authorise_record(self._context, record, before)
        return stored

    def _refuse_merged(self, project_ids: Collection[str | None]) -> None:
        """What is written to a project after its merge follows it into the other."""
        for id in filter(self._context.access.may_see, filter(None, project_ids)):
            if (heir := self._engine.projects.get(id)) and not self._context.access.may_see(
                heir.id
            ):
                raise NotAllowed(f"{id} was merged into a project that this token may not reach.")

    def _after_write(self, records: Sequence[Record], replaced: dict[str, Record]) -> None:
        changes = [Change(replaced.get(record.id), record) for record in records]
        if any(change.erases or change.moves or cited_by(change.new) for change in changes):
            arrival = Arrival(self._context)
            arrival.follow(changes)
            arrival.finish_erasures()
        spaces = {
            record.space for record in records if record.kind == "memory" and not record.erased
        }
        self._engine.embed_queue.wake_debounced(spaces)


def _subject(record: Record) -> str:
    return record.id.rpartition(":")[2]
