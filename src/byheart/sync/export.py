"""Exports what a caller may see: as a file of records, or as Markdown for people to read."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from byheart.domain.kinds import kind_named
from byheart.domain.records import REGISTRY, Record, episode_space, project_of, user_space
from byheart.errors import InvalidInput
from byheart.memory.context import Context
from byheart.memory.copies import record_copy
from byheart.runtime.files import explained, slug
from byheart.stores.merge import every_record
from byheart.sync.format import read_header, write_export
from byheart.sync.scoped_store import redact_paths


@dataclass(frozen=True)
class ExportScope:
    """Which of the records that a caller may see go into an export."""

    context: Context
    projects: Collection[str]
    episodes: bool

    def spaces(self) -> list[str]:
        owner = self.context.caller.owner
        spaces = [user_space(owner), *sorted(self.projects)]
        if self.episodes:
            spaces += [episode_space(owner, id) for id in sorted(self.projects)]
        return list(filter(self.context.access.may_see, spaces))

    def records(self, since: str | None = None) -> Iterator[Record]:
        """The projects come before what they hold."""
        store, spaces = self.context.engine.store, self.spaces()
        projects = (
            record for record in every_record(store, since, REGISTRY) if record.id in spaces
        )
        yield from sorted(projects, key=lambda record: record.id)
        for space in spaces:
            yield from filter(self._is_exported, every_record(store, since, space))

    def _is_exported(self, record: Record) -> bool:
        return kind_named(record.kind).syncs and self.context.access.may_read(record)


def every_project(context: Context) -> set[str]:
    """The ids of deleted projects too, whose tombstones must travel."""
    records = every_record(context.engine.store, space=REGISTRY)
    return {record.id for record in records if record.kind == "project"}


_NOT_SHOWN = ("content", "history", "anchors", "sequence", "tree", "parent_root")
_FOLDERS = {"summary": "summaries", "status": "status"}


def write_markdown(folder: Path, records: Iterable[Record]) -> None:
    with explained("write", folder):
        folder.mkdir(mode=0o700, exist_ok=True)
        if any(folder.iterdir()):  # its old files would keep what has been erased since
            raise InvalidInput(f"{folder} is not empty. Give a new or empty folder.")
        names: dict[str | None, str] = {None: "user"}
        for record in records:
            if record.erased:
                continue
            fields = json.loads(record.body)
            if record.kind == "project":
                names[record.id] = f"{slug(fields['name'])}-{record.id}"
            elif not kind_named(record.kind).bookkeeping:
                project = project_of(record.space)
                _write_page(folder / names.get(project, str(project)), record, fields)


def _write_page(folder: Path, record: Record, fields: dict[str, Any]) -> None:
    form = fields.get("form", "note") if record.kind == "memory" else slug(record.kind)
    content = str(fields.get("content", ""))
    words = slug(f"{fields.get('number', '')} {fields.get('title') or content}")
    name = f"{words}-{record.id.replace(':', '-')}.md".lstrip("-")
    path = folder / _FOLDERS.get(form, f"{form}s") / name
    front = [
        f"{name}: {json.dumps(value, ensure_ascii=False)}\n"  # JSON is YAML, and needs no escaping
        for name, value in {"id": record.id, **fields}.items()
        if name not in _NOT_SHOWN
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)
    path.write_text(f"---\n{''.join(front)}---\n\n{content}\n", encoding="utf-8", newline="")


def chosen_records(context: Context, *, everything: bool) -> Iterator[Record]:
    """The records of the caller's project and own scope, or all that the caller may see."""
    own = [context.project.id, *context.project.former_ids] if context.project else []
    projects = every_project(context) if everything else own
    if not (everything or own):
        context.notice(
            "No project is known here, so only your user scope is in it. "
            "Give `everything=true` for every project."
        )
    return (
        redact_paths(context, project)
        for project in ExportScope(context, projects, episodes=True).records()
    )


def export_to(context: Context, path: Path, *, everything: bool, markdown: bool) -> Counter[str]:
    """Write the export. Returns how many of each kind it holds, without the tombstones."""
    counts: Counter[str] = Counter()

    def records() -> Iterator[Record]:
        for record in chosen_records(context, everything=everything):
            counts[record.kind] += not record.erased
            yield record

    if markdown:
        write_markdown(path, records())
    else:
        _refuse_other_file(path)
        write_export(path, context.caller.owner, records())
    record_copy(context.engine.settings.home, path)
    return +counts


def _refuse_other_file(path: Path) -> None:
    if path.is_dir():
        raise InvalidInput(f"{path} is a folder. Give a file name, or `markdown=true`.")
    if path.exists() and not (path.is_file() and _is_export_or_empty(path)):
        raise InvalidInput(f"{path} exists, and is not an earlier export. Give another name.")


def _is_export_or_empty(file: Path) -> bool:
    try:
        return not file.stat().st_size or bool(read_header(file))
    except InvalidInput:
        return False
