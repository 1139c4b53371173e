"""Syncs one person's machines through a folder, in which each writes only its own file."""

import socket
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from byheart.domain.records import derived_id, new_id
from byheart.errors import CursorLost, InvalidInput
from byheart.memory.context import Context
from byheart.memory.copies import record_copy
from byheart.projects import stamps
from byheart.runtime.files import explained, replacing, slug
from byheart.stores import Store
from byheart.sync.export import ExportScope, every_project
from byheart.sync.format import write_export
from byheart.sync.loader import Loader
from byheart.sync.report import MergeReport, SkippedLine

WAIT_SECONDS = 60


class _FolderState(BaseModel):
    """What this store knows of one folder."""

    name: str
    """The name of its own file. It is random, since host names and paths repeat."""
    home: str
    """The stamp of the home folder, by which a copy of it knows to take another name."""
    cursor: str | None = None
    """Its own file holds every change up to here."""
    withheld: set[str] = set()
    shared: set[str] = set()
    """The projects that its file has ever held. Their deletion is sent, even after confinement."""
    read: dict[str, str] = {}
    """The stamp of each file when it was last merged."""


@dataclass(slots=True)
class SyncOutcome:
    report: MergeReport
    file: Path
    written: bool = False
    others: list[Path] = field(default_factory=list)


def sync_folder(context: Context, folder: Path) -> SyncOutcome:
    engine = context.engine
    with explained("use the folder", folder):
        folder.mkdir(mode=0o700, exist_ok=True)  # not its parents: a drive may be unmounted
        states = engine.settings.home / "sync"
        states.mkdir(mode=0o700, parents=True, exist_ok=True)
    state_file = states / f"{derived_id('folder', engine.store.identity, ascii(str(folder)))}.json"
    # It is about the whole machine, so the policy of the current folder has no say.
    whole = context.as_caller(folder=None, project=None)
    try:
        with FileLock(states / "lock", timeout=WAIT_SECONDS):
            state = _load(state_file, engine.settings.home)
            before = state.model_copy(deep=True)
            synced = _sync(whole, folder, state, lambda: _save(state_file, state))
            if state != before:
                _save(state_file, state)
            return synced
    except Timeout:
        raise InvalidInput("Another sync is still running. Try again when it has ended.") from None


def _sync(
    context: Context, folder: Path, state: _FolderState, save: Callable[[], None]
) -> SyncOutcome:
    store, own = context.engine.store, folder / state.name
    if state.cursor is None:
        save()  # so that the file keeps its name even if this run is cut short
    try:
        _head(store, state.cursor)
    except CursorLost:  # the store was restored, and has lost what these files gave it
        state.cursor, state.read = None, {}
    with explained("read", folder):
        files = {path: _stamp(path) for path in sorted(folder.iterdir()) if _is_sync_file(path)}
    state.read = {path.name: now for path, now in files.items() if state.read.get(path.name) == now}
    is_own_current = state.name in state.read
    report = _merge_files(
        context, {p: now for p, now in files.items() if p.name not in state.read}, state
    )
    synced = SyncOutcome(report, own, others=[path for path in files if path != own])

    known, living = (
        every_project(context),
        {project.id for project in context.engine.projects.all()},
    )
    # A project that was confined and then deleted stays withheld, unless the others know of it.
    withheld = context.engine.privacy.confined_projects() | (state.withheld - living - state.shared)
    scope = ExportScope(context, known - withheld, episodes=False)
    head = _head(store)
    has_changes = has_erasures = False
    for record in scope.records(state.cursor):
        has_changes = True
        if has_erasures := record.erased:
            break
    if has_changes or withheld != state.withheld or not is_own_current:
        write_export(own, context.caller.owner, scope.records())
        state.read[state.name] = _stamp(own)
        synced.written = state.read[state.name] != files.get(own)
        record_copy(context.engine.settings.home, folder)
    if synced.others and (has_erasures or withheld - state.withheld):
        context.notice(
            "What was erased or confined here may remain in the other files, each until its "
            f"machine syncs or you delete it: {', '.join(path.name for path in synced.others)}."
        )
    state.cursor, state.withheld = head, withheld
    state.shared |= known - withheld
    return synced


def _merge_files(context: Context, files: dict[Path, str], state: _FolderState) -> MergeReport:
    if not files:
        return MergeReport()
    loader = Loader(context)
    for path, stamp in files.items():
        skipped = loader.report.skipped_count
        try:
            loader.read(path)
        except InvalidInput as error:
            loader.report.skip(SkippedLine(str(path), 1, str(error)))
        if loader.report.skipped_count == skipped:  # or it is read, and reported, again
            state.read[path.name] = stamp
    return loader.finish()


def _head(store: Store, cursor: str | None = None) -> str:
    """The cursor of the store's latest change, found by asking for a space that holds nothing."""
    return store.changes("none", ("none",), cursor).cursor


def _is_sync_file(path: Path) -> bool:
    """A sync tool's conflicted copy is one too: merging it again does no harm."""
    return path.match("byheart-*.jsonl") and path.is_file()


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ino}"


def _load(path: Path, home: Path) -> _FolderState:
    stamp = stamps.stamp(home)
    try:
        if (state := _FolderState.model_validate_json(path.read_bytes())).home == stamp:
            return state
    except FileNotFoundError:
        pass
    except ValidationError:
        raise InvalidInput(f"{path} is damaged. Delete it, and sync again.") from None
    return _FolderState(name=f"{new_id(f'byheart-{slug(socket.gethostname())}')}.jsonl", home=stamp)


def _save(path: Path, state: _FolderState) -> None:
    with explained("write", path), replacing(path) as draft:
        draft.write_text(state.model_dump_json(), encoding="utf-8")
