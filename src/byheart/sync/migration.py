"""Copies one store into another through the merge, a page at a time, and reads each page back.

The source is never changed, and what the target holds is not written again. So a run that was cut
short is resumed by running it again.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from byheart.app import Services
from byheart.domain.kinds import kind_named
from byheart.domain.merge import conflicts_of
from byheart.domain.records import ACCESS, REGISTRY, Record, new_id, owner_of_space
from byheart.domain.work import Status
from byheart.errors import InvalidInput, StoreUnreachable
from byheart.memory.context import Caller, Context
from byheart.memory.copies import note_copy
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
    """`progress` is given the number of records that have been read."""
    refuse_mistyped_url(source, "FROM")
    refuse_mistyped_url(target, "TO")
    if (path := sqlite_path(source)) and not path.is_file():
        raise InvalidInput(f"FROM: there is no store at {path}. `byheart settings` names yours.")
    if everyone and from_mirror:
        raise InvalidInput("--from-mirror: a mirror holds only your own. Leave out --everyone.")
    with closing(_engine(settings, source)) as old, closing(_engine(settings, target)) as new:
        if old.store.identity == new.store.identity:
            raise InvalidInput("FROM and TO are the same store. Give two different ones.")
        if not from_mirror:
            _require_synced(old, " `--from-mirror` takes this machine's copy instead.")
        if not old.store.changes(None, None, None, 1).records and not everyone:
            raise InvalidInput(
                f"FROM: {describe_location(source)} holds nothing of yours. Check its name."
            )
        _require_synced(new)
        mover = _Mover(old, new, everyone)
        try:
            for count in mover.run():
                progress(count)
        except StoreUnreachable as error:
            raise StoreUnreachable(f"{error} What was copied stays: run this again.") from None
    for copy in filter(None, [old.mirror.file.path if old.mirror else path, sqlite_path(target)]):
        note_copy(settings.home, copy)
    return mover.report


def adopt(settings: Settings, former: str) -> Migration:
    """Make the present owner's what was saved from this home folder under an earlier name."""
    with closing(Engine(settings)) as new:
        if former not in (names := former_owners(new.settings, new.store)):
            choice = f"Give one of: {', '.join(names)}." if names else "There is nothing to do."
            raise InvalidInput(f"NAME: nothing was left here under that name. {choice}")
        with closing(Engine(settings.model_copy(update={"owner": former}))) as old:
            _require_synced(old)
            mover = _Mover(old, new, everyone=False)
            mover.hand_over()
            _require_synced(new)
            deque(mover.run(), 0)
    if old.mirror and not mover.report.unverified:
        folder = old.mirror.file.path.parent
        kept = folder.rename(folder.with_name(new_id("adopted")))
        note_copy(settings.home, kept)
        mover.report.notices.append(f"{kept} is no longer used, and can be deleted.")
    return mover.report


class _Mover:
    def __init__(self, old: Engine, new: Engine, everyone: bool) -> None:
        self._old, self._new, self._everyone = old, new, everyone
        self._context = Context(Services(new), Caller(new.settings.owner))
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
            records = [self._renamed(record) for record in page if kind_named(record.kind).migrates]
            records = self._shareable(records)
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
        dropped = [one for one in self._old.store.get(arrival.quoting).values() if not one.erased]
        self.report.counts.subtract(one.kind for one in dropped if one.id in self._counted)
        self._doubt(sorted(one.id for one in dropped))
        _require_synced(self._new)
        self.report.notices = self._context.notices

    def hand_over(self) -> None:
        """Within one store the ids are taken, so the old owner's records must move."""
        former, left = self._old.settings.owner, set[str]()
        for page in _pages_of(self._old.store):
            own = [
                one.id for one in page if kind_named(one.kind).migrates and one.private_to == former
            ]
            records = [
                replace(one.moved(local_space(one.space, former, self._owner)), owner=self._owner)
                for one in self._database.get(own).values()
                if owner_of_space(one.space) == former
            ]
            self._database.write(records)
            left.update(local_space(one.space, self._owner, former) for one in records)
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

    def _shareable(self, records: list[Record]) -> list[Record]:
        """With the index in the database there is no mirror, for what must stay on this machine."""
        if self._new.settings.index == "local":
            return records
        # The source knows the projects' folders, and which notes the attached records describe.
        withheld = Privacy(self._new.settings, self._old.store, self._old.projects).withheld(
            records
        )
        if len(kept := [one for one in records if one.id not in withheld]) < len(records):
            self._context.notice(
                "Confined projects, what only hooks made, and your episodes unless "
                '`share_episodes` is set, were not copied: with `index = "postgres"` they would '
                "leave this machine."
            )
        return kept

    def _is_mine(self, record: Record) -> bool:
        return record.space != ACCESS and record.private_to in (None, self._owner)

    def _renamed(self, record: Record) -> Record:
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
        usurping = {
            record.id
            for record in records
            if (there := taken.get(record.id)) and there.private_to != record.private_to
        }
        self._doubt(sorted(usurping))
        records = [record for record in records if record.id not in usurping]
        changes = arrival.apply(records, store)
        report.erased += sum(change.erases and is_counted(change.new.kind) for change in changes)
        report.written += len(changes)
        report.unchanged += len({one.id for one in records} - {one.new.id for one in changes})
        report.conflicts += sum(bool(change.old and conflicts_of(change.new)) for change in changes)
        self._verify([record for record in records if record.id not in arrival.deletions])

    def _verify(self, records: list[Record]) -> None:
        """Against the database itself, and not the mirror that the same code has just filled."""
        local = set[str]()
        if mirror := self._new.mirror:
            _require_synced(self._new)
            states = mirror.file.states([record.id for record in records])
            local = {id for id, state in states.items() if state in ("withheld", "own")}
        lacking = _lacking(self._database, [one for one in records if one.id not in local])
        lacking |= _lacking(self._new.store, [one for one in records if one.id in local])
        self._doubt(sorted(lacking))
        living = [one for one in records if one.id not in lacking and not one.erased]
        erased = {
            id for id, one in self._new.store.get([one.id for one in living]).items() if one.erased
        }
        self.report.forgotten += sum(one.id in erased and is_counted(one.kind) for one in living)
        arrived = [one for one in living if one.id not in erased]
        self._counted.update(one.id for one in arrived if one.kind == "memory")
        self.report.counts.update(one.kind for one in arrived)
        self.report.kept_local += sum(one.id in local and one.kind == "memory" for one in arrived)

    def _doubt(self, ids: list[str]) -> None:
        self.report.unverified += len(ids)
        self.report.unverified_ids = (self.report.unverified_ids + ids)[:IDS_KEPT]


def _lacking(store: Store, records: Sequence[Record]) -> set[str]:
    """Those of which the store holds neither an exact copy nor a version that contains them."""
    held = store.get([record.id for record in records]) if records else {}
    same = {one.id for one in records if one.id in held and held[one.id].revision == one.revision}
    changes, _ = merge_into(store, [one for one in records if one.id not in same], dry_run=True)
    altered = {one.id for one in records if one.id in same and _gist(one) != _gist(held[one.id])}
    return altered | {change.new.id for change in changes}


def _gist(record: Record) -> Record:
    """These may differ for one revision that reached two stores by different ways."""
    return replace(record, parent=None, owner="", origin="")


def _pages_of(source: RecordSource, space: str | None = None) -> Iterator[list[Record]]:
    cursor, more = None, True
    while more:
        page = source.changes(space, None, cursor, PAGE)
        yield page.records
        cursor, more = page.cursor, page.more


def _engine(settings: Settings, store: str) -> Engine:
    index = settings.index if is_postgres(store) else "local"
    return Engine(settings.model_copy(update={"store": store, "index": index}))


def _require_synced(engine: Engine, way_out: str = "") -> None:
    if (mirror := engine.mirror) and not mirror.catch_up(patient=True):
        raise StoreUnreachable(f"{mirror.link.outage or mirror.shortfall()}{way_out}")
