"""Makes a new store from what can be read of a damaged one. It needs no engine."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from byheart.errors import InvalidInput, StoreError
from byheart.exchange.backups import dated, set_aside, store_path
from byheart.files import explained, replacing
from byheart.kinds import kind_named
from byheart.memory.copies import note_copy
from byheart.projects import Project
from byheart.records import REGISTRY, Memory, Record, project_of
from byheart.relay import residents
from byheart.settings import Settings
from byheart.stores.process_lock import ProcessLock
from byheart.stores.sqlite import DEADLINE_SECONDS, SqliteStore
from byheart.stores.sqlite_wreck import Wreck

_BATCH = 500
_LOOSE_FIELDS = {"content", "title", "tags", "type", "pinned", "created_at", "archived_at"}


@dataclass
class Salvaged:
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


def salvage(settings: Settings) -> Salvaged:
    path = store_path(settings)
    if not path.is_file():
        raise InvalidInput(f"There is no store at {path}, so nothing to salvage.")
    kept, draft = dated(path.parent, path, "damaged-"), path.with_name(f"{path.name}.salvaged")
    salvaged = Salvaged(str(kept))
    residents.stop_all()
    with explained("salvage", path), closing(ProcessLock(Path(f"{path}-lock"))) as lock:
        lock.acquire(DEADLINE_SECONDS)  # or a write that is acknowledged meanwhile would be lost
        _remove(draft)
        try:
            with Wreck(path) as wreck, closing(SqliteStore(draft)) as store:
                records = _whole_records(wreck, salvaged, settings.owner)
                while batch := list(islice(records, _BATCH)):
                    store.write(batch)
                loose = list(_loose_notes(wreck))
            if not (salvaged.counts or loose):
                raise StoreError(f"Nothing can be read in {path}. Move it away to start afresh.")
            if loose:
                with replacing(file := kept.with_suffix(".jsonl")) as written:
                    written.write_text("".join(loose), encoding="utf-8")
                note_copy(settings.home, file)
                salvaged.loose_notes, salvaged.loose_file = len(loose), str(file)
            set_aside(path, kept)
            draft.replace(path)
        finally:
            _remove(draft)
    return salvaged


def _whole_records(wreck: Wreck, salvaged: Salvaged, owner: str) -> Iterator[Record]:
    """Without vectors, in which damage would not show. Each project gets a record."""
    named, used = set(), set()
    for record in wreck.records():
        if record is None or not _is_whole(record):
            salvaged.unreadable += 1
        elif kind_named(record.kind).syncs:
            if record.kind == "project":
                named.add(record.id)
            if not record.erased:
                salvaged.counts[record.kind] += 1
                used.add(project_of(record.space))
            yield replace(record, parent=None)
    for id in sorted(filter(None, used - named)):
        project = Project(id=id, name=f"salvaged-{id[2:]}", created_at=datetime.now(UTC))
        salvaged.renamed_projects.append(project.name)
        yield Record.create(id, "project", REGISTRY, owner, project)


def _is_whole(record: Record) -> bool:
    try:
        record.read(kind_named(record.kind).model(erased=record.erased))
    except ValueError:
        return False
    return record.lineage.isascii()


def _loose_notes(wreck: Wreck) -> Iterator[str]:
    for content in wreck.unclaimed():
        with suppress(ValueError):  # another kind of record, or a free slot
            fields, _ = json.JSONDecoder().raw_decode(content.decode())
            if (memory := Memory.model_validate(fields)).form in ("note", "tape"):
                yield memory.model_dump_json(include=_LOOSE_FIELDS, exclude_none=True) + "\n"


def _remove(draft: Path) -> None:
    for ending in ("", "-wal", "-shm", "-lock", "-host"):
        Path(f"{draft}{ending}").unlink(missing_ok=True)
