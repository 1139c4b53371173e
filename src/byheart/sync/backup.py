"""Backs up, restores and salvages the SQLite store. None of that needs an engine."""

import itertools
import json
import os
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from byheart.domain.kinds import kind_named
from byheart.domain.records import REGISTRY, Memory, Record, project_of
from byheart.errors import InvalidInput, StoreError
from byheart.memory.copies import record_copy
from byheart.projects import Project
from byheart.relay import daemons
from byheart.runtime.files import expand_home, explained, replacing
from byheart.settings import Settings
from byheart.stores import sqlite_path
from byheart.stores.addresses import describe_location
from byheart.stores.sqlite import SqliteStore, open_backup, write_lock
from byheart.stores.sqlite_recovery import CorruptDatabaseReader


def back_up(settings: Settings, name: str | None) -> Path:
    """Copy the store to a new file, or to a dated one in the given folder or beside the store."""
    path = store_path(settings)
    if not path.exists():
        raise InvalidInput(f"There is no store at {path} yet, so nothing to back up.")
    target = expand_home(name).resolve() if name else path.parent
    if name and name.endswith(("/", os.sep)):
        with explained("make the folder", target):
            target.mkdir(mode=0o700, exist_ok=True)
    if target.is_dir():
        target = dated_path(target, path, "")
    elif target.exists():
        raise InvalidInput(f"{target} exists. Give a new file name, or a folder.")
    with (
        closing(SqliteStore(path)) as store,
        explained("write", target),
        replacing(target) as draft,
    ):
        store.copy_to(draft)
    record_copy(settings.home, target)
    return target


def restore(settings: Settings, backup: Path) -> Path:
    """Replace the store with a backup. Returns the copy of what it replaced."""
    path = store_path(settings)
    if path.exists() and backup.exists() and backup.samefile(path):
        raise InvalidInput(f"{backup} is the store itself. Give a backup of it.")
    kept = dated_path(path.parent, path, "before-restore-")
    with closing(open_backup(backup)) as source:
        try:
            with closing(SqliteStore(path)) as store:
                store.replace_with(source, backup, kept)
        except StoreError as error:
            # A damaged store cannot be copied or written in place, so its files are moved away.
            code = getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF
            if code not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
            set_aside(path, kept)
            with closing(SqliteStore(path)) as store:
                store.replace_with(source, backup, None)
    return kept


def set_aside(path: Path, kept: Path) -> None:
    daemons.stop_all()
    with explained("move", path):
        for suffix in ("-shm", "-wal", ""):
            if (part := Path(f"{path}{suffix}")).exists():
                part.replace(f"{kept}{suffix}")


def store_path(settings: Settings) -> Path:
    if path := sqlite_path(settings.store):
        return path
    raise InvalidInput(
        f"This command is for a SQLite store, and yours is {describe_location(settings.store)}, "
        "which others may share. Nothing was done. `byheart migrate URL FILE` copies all that is "
        "yours to a file, and `byheart migrate FILE URL` merges such a file, or a backup, back in. "
        "For the whole database, use its own tools."
    )


def dated_path(folder: Path, store: Path, label: str) -> Path:
    stem = f"{store.name}.{label}{datetime.now(UTC):%Y%m%d-%H%M%S}"
    names = (f"{stem}-{n}.bak" if n > 1 else f"{stem}.bak" for n in itertools.count(1))
    return next(folder / name for name in names if not (folder / name).exists())


_BATCH = 500
_LOOSE_FIELDS = {"content", "title", "tags", "type", "pinned", "created_at", "archived_at"}


@dataclass
class SalvageReport:
    damaged: str
    """Where the old file is now."""
    counts: Counter[str] = field(default_factory=Counter)
    """By kind of record."""
    unreadable: int = 0
    """Records that are known to be lost. There may be more, of which no trace is left."""
    renamed_projects: list[str] = field(default_factory=list)
    loose_notes: int = 0
    loose_file: str | None = None

    def text(self) -> str:
        counts = ", ".join(f"{kind} {count:,}" for kind, count in self.counts.most_common())
        lines = [
            f"Salvaged: {counts or 'no whole record'}. Known to be lost: {self.unreadable:,}.",
            f"The damaged file is kept as {self.damaged}.",
            "Run `byheart embed` to search by meaning again.",
        ]
        lines += [
            f"A project lost its name and folder. Once you have saved a note there, run "
            f"`byheart project merge {name} .` in that folder."
            for name in self.renamed_projects
        ]
        if self.loose_file:
            lines.append(
                f"{self.loose_notes:,} notes lost their id and project, and some may be outdated. "
                f"Look through them, then run `byheart import jsonl {self.loose_file}`."
            )
        return "\n".join(lines)


def salvage(settings: Settings) -> SalvageReport:
    path = store_path(settings)
    if not path.is_file():
        raise InvalidInput(f"There is no store at {path}, so nothing to salvage.")
    kept, draft = dated_path(path.parent, path, "damaged-"), path.with_name(f"{path.name}.salvaged")
    report = SalvageReport(str(kept))
    daemons.stop_all()
    # Without the lock, a write that is acknowledged meanwhile would be lost.
    with explained("salvage", path), write_lock(path):
        _remove(draft)
        try:
            with CorruptDatabaseReader(path) as reader, closing(SqliteStore(draft)) as store:
                records = _whole_records(reader, report, settings.owner)
                while batch := list(islice(records, _BATCH)):
                    store.write(batch)
                loose = list(_loose_notes(reader))
            if not (report.counts or loose):
                raise StoreError(f"Nothing can be read in {path}. Move it away to start afresh.")
            if loose:
                with replacing(file := kept.with_suffix(".jsonl")) as written:
                    written.write_text("".join(loose), encoding="utf-8")
                record_copy(settings.home, file)
                report.loose_notes, report.loose_file = len(loose), str(file)
            set_aside(path, kept)
            draft.replace(path)
        finally:
            _remove(draft)
    return report


def _whole_records(
    reader: CorruptDatabaseReader, report: SalvageReport, owner: str
) -> Iterator[Record]:
    """The undamaged records, without vectors, in which damage would not show.

    Each project gets a record.
    """
    named, used = set(), set()
    for record in reader.records():
        if record is None or not _is_whole(record):
            report.unreadable += 1
        elif kind_named(record.kind).syncs:
            if record.kind == "project":
                named.add(record.id)
            if not record.erased:
                report.counts[record.kind] += 1
                used.add(project_of(record.space))
            yield replace(record, parent=None)
    for id in sorted(filter(None, used - named)):
        project = Project(id=id, name=f"salvaged-{id[2:]}", created_at=datetime.now(UTC))
        report.renamed_projects.append(project.name)
        yield Record.create(id, "project", REGISTRY, owner, project)


def _is_whole(record: Record) -> bool:
    try:
        record.read(kind_named(record.kind).model(erased=record.erased))
    except ValueError:
        return False
    return record.lineage.isascii()


def _loose_notes(reader: CorruptDatabaseReader) -> Iterator[str]:
    for content in reader.unclaimed():
        with suppress(ValueError):  # another kind of record, or a free slot
            fields, _ = json.JSONDecoder().raw_decode(content.decode())
            if (memory := Memory.model_validate(fields)).form in ("note", "tape"):
                yield memory.model_dump_json(include=_LOOSE_FIELDS, exclude_none=True) + "\n"


def _remove(draft: Path) -> None:
    for ending in ("", "-wal", "-shm", "-lock", "-host"):
        Path(f"{draft}{ending}").unlink(missing_ok=True)
