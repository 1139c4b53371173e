"""Copies one store into another through the merge, a page at a time, and reads each page back.

The source is never changed, and what the target holds is not written again. So a run that was cut
short is resumed by running it again.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace

from byheart.app import App
from byheart.domain.kinds import kind_named
from byheart.domain.merge import conflicts_of
from byheart.domain.records import ACCESS, REGISTRY, Record, new_id, owner_of_space
from byheart.domain.work import Status
from byheart.errors import InvalidInput, StoreUnreachable
from byheart.memory.context import Caller, Context
from byheart.memory.copies import record_copy
from byheart.memory.engine import Engine
from byheart.mirror.owners import former_owners
from byheart.projects.privacy import Privacy
from byheart.settings import Settings
from byheart.settings.fields import is_postgres
from byheart.settings.sources import refuse_mistyped_url
from byheart.stores import RecordSource, Store, sqlite_path
from byheart.stores.addresses import describe_location
from byheart.stores.merge import merge_into
from byheart.sync.apply import Arrival
from byheart.sync.report import is_counted
from byheart.sync.validation import local_space
from byheart.work.status import status_id

PAGE = 256
IDS_KEPT = 20


@dataclass(slots=True)
class Migration:
    """The report of a migration."""

    source: str
    target: str
    owner: str
    """Whose the user scope is in the target."""
    counts: Counter[str] = field(default_factory=Counter)
    """By kind, what was read back as it should be, without tombstones."""
    written: int = 0
    unchanged: int = 0
    conflicts: int = 0
    erased: int = 0
    """What the target lost, because the source had erased it or what it quotes."""
    forgotten: int = 0
    """What was not copied, because the target has erased it."""
    kept_local: int = 0
    left_behind: int = 0
    """Records of other people, and a server's tokens."""
    unverified: int = 0
    unverified_ids: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def migrate(
    settings: Settings,
    source: str,
    target: str,
    *,
    everyone: bool = False,
    from_mirror: bool = False,
    progress: Callable[[int], object] = lambda _: None,
) -> Migration:
    """Copy and verify. `progress` is given the number of records that have been read."""
    refuse_mistyped_url(source, "FROM")
    refuse_mistyped_url(target, "TO")
    if (path := sqlite_path(source)) and not path.is_file():
        raise InvalidInput(f"There is no store at {path}. `byheart settings` names yours.")
    if everyone and from_mirror:
        raise InvalidInput("A mirror holds only your own records. Leave out `--everyone`.")
    with (
        closing(Engine(_at(settings, source))) as old,
        _open_target(_at(settings, target)) as context,
    ):
        new = context.engine
        if old.store.identity == new.store.identity:
            raise InvalidInput("FROM and TO are the same store. Give two different ones.")
        if not from_mirror:
            _require_synced(old, " `--from-mirror` takes this machine's copy instead.")
        if not old.store.changes(None, None, None, 1).records and not everyone:
            raise InvalidInput(
                f"{describe_location(source)} holds nothing of yours. Check its name."
            )
        _require_synced(new)
        migrator = _Migrator(old, context, everyone)
        try:
            for count in migrator.run():
                progress(count)
        except StoreUnreachable as error:
            raise StoreUnreachable(f"{error} What was copied stays: run this again.") from None
    for copy in filter(None, [old.mirror.file.path if old.mirror else path, sqlite_path(target)]):
        record_copy(settings.home, copy)
    return migrator.report


def adopt(settings: Settings, former: str) -> Migration:
    """Make the present owner's what was saved from this home folder under an earlier name."""
    with _open_target(settings) as context:
        new = context.engine
        if former not in (names := former_owners(new.settings, new.store)):
            choice = f"Give one of: {', '.join(names)}." if names else "There is nothing to do."
            raise InvalidInput(f"Nothing was saved here under {former!r:.80}. {choice}")
        with closing(Engine(settings.model_copy(update={"owner": former}))) as old:
            _require_synced(old)
            migrator = _Migrator(old, context, everyone=False)
            migrator.hand_over()
            _require_synced(new)
            deque(migrator.run(), 0)
    if old.mirror and not migrator.report.unverified:
        folder = old.mirror.file.path.parent
        kept = folder.rename(folder.with_name(new_id("adopted")))
        record_copy(settings.home, kept)
        migrator.report.notices.append(f"{kept} is no longer used, and can be deleted.")
    return migrator.report


class _Migrator:
    def __init__(self, old: Engine, context: Context, everyone: bool) -> None:
        self._old, self._everyone = old, everyone
        self._context = context
        self._new = new = context.engine
        self._database: Store = new.mirror.link if new.mirror else new.store
        self._counted: set[str] = set()
        self.report = Migration(
            describe_location(old.settings.store),
            describe_location(new.settings.store),
            self._owner,
        )

    @property
    def _owner(self) -> str:
        return self._new.settings.owner

    def run(self) -> Iterator[int]:
        arrival, read = Arrival(self._context), 0
        for page in self._pages():
            records = [
                self._change_owner(record) for record in page if kind_named(record.kind).migrates
            ]
            records = self._drop_private(records)
            theirs = [record for record in records if not self._is_mine(record)]
            self._move(arrival, list(filter(self._is_mine, records)), self._new.store)
            if self._everyone:
                self._move(arrival, theirs, self._database)
            else:
                self.report.left_behind += len(theirs)
            yield (read := read + len(page))
        arrival.finish()
        self._verify(list(arrival.deletions.values()))
        self.report.erased += len(arrival.quoting)
        # These were read back, and then erased for quoting what the target had forgotten.
        dropped = [
            record for record in self._old.store.get(arrival.quoting).values() if not record.erased
        ]
        self.report.counts.subtract(record.kind for record in dropped if record.id in self._counted)
        self._mark_unverified(sorted(record.id for record in dropped))
        _require_synced(self._new)
        self.report.notices = self._context.notices

    def hand_over(self) -> None:
        """Within one store the ids are taken, so the old owner's records must move."""
        former, left = self._old.settings.owner, set[str]()
        for page in _pages_of(self._old.store):
            own = [
                record.id
                for record in page
                if kind_named(record.kind).migrates and record.private_to == former
            ]
            records = [
                replace(
                    record.moved(local_space(record.space, former, self._owner)), owner=self._owner
                )
                for record in self._database.get(own).values()
                if owner_of_space(record.space) == former
            ]
            self._database.write(records)
            left.update(local_space(record.space, self._owner, former) for record in records)
        for space in left:
            self._old.clean_index("rebuild", space)

    def _pages(self) -> Iterator[list[Record]]:
        """Projects first: only they tell the target which notes are confined."""
        yield from _pages_of(self._old.store, REGISTRY)
        for page in _pages_of(self._old.store):
            yield [record for record in page if record.space != REGISTRY]
        if (mirror := self._old.mirror) and self._everyone:
            for page in _pages_of(mirror.link):
                yield [record for record in page if not mirror.sharing.may_hold(record)]

    def _drop_private(self, records: list[Record]) -> list[Record]:
        """Drop what must stay on this machine, if the new store has no mirror to keep it in."""
        if self._new.settings.has_local_copy:
            return records
        # The source knows the projects' folders, and which notes the attached records describe.
        withheld = Privacy(self._new.settings, self._old.store, self._old.projects).withheld(
            records
        )
        if len(kept := [record for record in records if record.id not in withheld]) < len(records):
            self._context.notice(
                "Confined projects, what only hooks made, and your episodes unless "
                '`share_episodes` is set, were not copied: with `index = "postgres"` they would '
                "leave this machine."
            )
        return kept

    def _is_mine(self, record: Record) -> bool:
        return record.space != ACCESS and self._context.access.may_read(record)

    def _change_owner(self, record: Record) -> Record:
        """Your user scope, episodes and status stay yours under your name in the target."""
        former = self._old.settings.owner
        record = replace(record, space=local_space(record.space, former, self._owner))
        if record.owner != former:
            return record
        if record.kind == "status" and not record.erased:
            id = status_id(record.space, self._owner, record.read(Status).tree)
            record = replace(record, id=id)
        return replace(record, owner=self._owner)

    def _move(self, arrival: Arrival, records: list[Record], store: Store) -> None:
        if not records:
            return
        report, taken = self.report, self._database.get([record.id for record in records])
        colliding = {
            record.id
            for record in records
            if (there := taken.get(record.id)) and there.private_to != record.private_to
        }
        self._mark_unverified(sorted(colliding))
        records = [record for record in records if record.id not in colliding]
        changes = arrival.apply(records, store)
        report.erased += sum(change.erases and is_counted(change.new.kind) for change in changes)
        report.written += len(changes)
        report.unchanged += len(
            {record.id for record in records} - {change.new.id for change in changes}
        )
        report.conflicts += sum(bool(change.old and conflicts_of(change.new)) for change in changes)
        self._verify([record for record in records if record.id not in arrival.deletions])

    def _verify(self, records: list[Record]) -> None:
        """Against the database itself, and not the mirror that the same code has just filled."""
        local = set[str]()
        if mirror := self._new.mirror:
            _require_synced(self._new)
            states = mirror.file.states([record.id for record in records])
            local = {id for id, state in states.items() if state in ("withheld", "own")}
        missing = _find_missing(
            self._database, [record for record in records if record.id not in local]
        )
        missing |= _find_missing(
            self._new.store, [record for record in records if record.id in local]
        )
        self._mark_unverified(sorted(missing))
        living = [record for record in records if record.id not in missing and not record.erased]
        erased = {
            id
            for id, record in self._new.store.get([record.id for record in living]).items()
            if record.erased
        }
        self.report.forgotten += sum(
            record.id in erased and is_counted(record.kind) for record in living
        )
        arrived = [record for record in living if record.id not in erased]
        self._counted.update(record.id for record in arrived if record.kind == "memory")
        self.report.counts.update(record.kind for record in arrived)
        self.report.kept_local += sum(
            record.id in local and record.kind == "memory" for record in arrived
        )

    def _mark_unverified(self, ids: list[str]) -> None:
        self.report.unverified += len(ids)
        self.report.unverified_ids = (self.report.unverified_ids + ids)[:IDS_KEPT]


def _find_missing(store: Store, records: Sequence[Record]) -> set[str]:
    """The ids of the records that the store holds neither exactly nor within a later version."""
    held = store.get([record.id for record in records]) if records else {}
    same = {
        record.id
        for record in records
        if record.id in held and held[record.id].revision == record.revision
    }
    changes, _ = merge_into(
        store, [record for record in records if record.id not in same], dry_run=True
    )
    altered = {
        record.id
        for record in records
        if record.id in same and _comparable(record) != _comparable(held[record.id])
    }
    return altered | {change.new.id for change in changes}


def _comparable(record: Record) -> Record:
    """The record without the fields that may differ for one revision that reached two stores."""
    return replace(record, parent=None, owner="", origin="")


def _pages_of(source: RecordSource, space: str | None = None) -> Iterator[list[Record]]:
    cursor, more = None, True
    while more:
        page = source.changes(space, None, cursor, PAGE)
        yield page.records
        cursor, more = page.cursor, page.more


def _at(settings: Settings, store: str) -> Settings:
    index = settings.index if is_postgres(store) else "local"
    return settings.model_copy(update={"store": store, "index": index})


@contextmanager
def _open_target(settings: Settings) -> Iterator[Context]:
    """A source is only read, so it gets a bare engine, which repairs and records nothing."""
    with closing(App(settings)) as app, app.call(Caller(app.settings.owner), slow=True) as context:
        yield context


def _require_synced(engine: Engine, alternative: str = "") -> None:
    if (mirror := engine.mirror) and not mirror.catch_up(patient=True):
        raise StoreUnreachable(f"{mirror.link.outage or mirror.shortfall()}{alternative}")
