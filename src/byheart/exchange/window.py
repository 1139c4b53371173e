"""The store as one caller may read and write it, record by record."""

from collections.abc import Collection, Iterable, Sequence

from byheart.errors import CursorLost, InvalidInput, NotAllowed
from byheart.exchange.admitting import check_claims, check_form
from byheart.exchange.apply import Arrival
from byheart.exchange.veiling import unveiled, veiled
from byheart.kinds import kind_named
from byheart.memory.context import Context
from byheart.merge import Change
from byheart.merge.erasures import cited_by
from byheart.records import REGISTRY, Record, derived_id, project_of, user_space
from byheart.stores import Changes

EMPTY_PAGES = 20
"""How many pages of others' records are passed over before an empty one is returned."""


class Window:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._engine = context.engine
        allowed = context.caller.allowed_projects
        projects = ["*"] if allowed is None else sorted(allowed)
        closed = sorted(context.caller.closed_projects)
        # A reader with other rights has skipped other records, so its cursor is of no use.
        self._rights = derived_id("view", context.caller.owner, *projects, "", *closed)

    def get(self, ids: Collection[str]) -> list[Record]:
        return self._seen(self._engine.store.get(ids).values())

    def changes(
        self, space: str | None, kinds: Collection[str] | None, cursor: str | None, limit: int
    ) -> Changes:
        if cursor:
            rights, _, cursor = cursor.partition("/")
            if rights != self._rights:
                raise CursorLost("The cursor was given to a token with other rights.")
        if space not in (None, REGISTRY) and not self._context.may_see(space or ""):
            space, kinds = "none", ("none",)  # or the number of pages would tell its size
        for _ in range(EMPTY_PAGES):
            page = self._engine.store.changes(space, kinds, cursor, limit)
            records, cursor = self._seen(filter(self._is_listed, page.records)), page.cursor
            if records or not page.more:
                break
        return Changes(records, f"{self._rights}/{cursor}", page.more)

    def write(self, records: Sequence[Record]) -> None:
        """Nothing is written unless all may be."""
        records = self._unveiled(records)
        replaced = self.admit(records)
        self._engine.store.write(records)
        self._follow(records, replaced)

    def erase(self, tombstones: Sequence[Record]) -> None:
        if not all(record.erased for record in tombstones):
            raise InvalidInput("records: only tombstones are erased. Write the others.")
        replaced = self.admit(tombstones)
        self._engine.store.erase(tombstones)
        self._follow(tombstones, replaced)

    def _seen(self, records: Iterable[Record]) -> list[Record]:
        return [veiled(self._context, record) for record in records if self._reaches(record)]

    def _unveiled(self, records: Sequence[Record]) -> list[Record]:
        ids = [record.id for record in records if kind_named(record.kind).path_fields]
        stored = list(filter(self._reaches, self._engine.store.get(ids).values())) if ids else []
        return unveiled(records, stored)

    def _is_listed(self, record: Record) -> bool:
        """A hidden project is given only to one who derives its id, from the same remote."""
        return record.kind != "project" or self._context.may_see(record.id)

    def _reaches(self, record: Record) -> bool:
        if not self._context.may_read(record):
            return False
        if record.space == REGISTRY:
            return project_of(record.id) == record.id and self._context.may_join(record.id)
        if record.kind == "ledger" and record.space == user_space(self._engine.settings.owner):
            caller = self._context.caller  # the server's own schedules obey this one
            return caller.operator and self._context.may_see(record.space)
        return self._context.may_see(record.space)

    def admit(self, records: Sequence[Record]) -> dict[str, Record]:
        """Returns what is stored under their ids."""
        self._context.authorise(writes=True)
        # What is attached to a memory is read by that memory's id, whatever its own space.
        ids = {id for record in records for id in (record.id, _subject(record))}
        stored = self._engine.store.get(ids)
        self._refuse_merged({project_of(one.space) for one in records if not one.erased})
        for record in records:
            touched = [record, stored.get(record.id), stored.get(_subject(record))]
            if not all(map(self._reaches, filter(None, touched))):
                raise NotAllowed(f"{record.id!r:.80} is outside what this token may reach.")
            before = stored.get(record.id)
            try:
                check_form(self._context, record, before)
            except InvalidInput as error:
                raise InvalidInput(f"{record.id!r:.80}, {error}") from None
            check_claims(self._context, record, before)
        return stored

    def _refuse_merged(self, project_ids: Collection[str | None]) -> None:
        """What is written to a project after its merge follows it into the other."""
        for id in filter(self._context.may_see, filter(None, project_ids)):
            if (heir := self._engine.projects.get(id)) and not self._context.may_see(heir.id):
                raise NotAllowed(f"{id} was merged into a project that this token may not reach.")

    def _follow(self, records: Sequence[Record], replaced: dict[str, Record]) -> None:
        changes = [Change(replaced.get(record.id), record) for record in records]
        if any(one.erases or one.moves or cited_by(one.new) for one in changes):
            arrival = Arrival(self._context)
            arrival.follow(changes)
            arrival.finish_erasures()
        spaces = {one.space for one in records if one.kind == "memory" and not one.erased}
        self._engine.backlog.wake_after_lull(spaces)


def _subject(record: Record) -> str:
    return record.id.rpartition(":")[2]
