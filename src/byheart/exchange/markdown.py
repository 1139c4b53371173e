"""An export for people to read: a folder for each project, and a file for each note or item."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from byheart.errors import InvalidInput
from byheart.files import explained, slug
from byheart.kinds import kind_named
from byheart.records import Record, project_of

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
    sort = fields.get("form", "note") if record.kind == "memory" else slug(record.kind)
    content = str(fields.get("content", ""))
    words = slug(f"{fields.get('number', '')} {fields.get('title') or content}")
    name = f"{words}-{record.id.replace(':', '-')}.md".lstrip("-")
    path = folder / _FOLDERS.get(sort, f"{sort}s") / name
    front = [
        f"{name}: {json.dumps(value, ensure_ascii=False)}\n"  # JSON is YAML, and needs no escaping
        for name, value in {"id": record.id, **fields}.items()
        if name not in _NOT_SHOWN
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)
    path.write_text(f"---\n{''.join(front)}---\n\n{content}\n", encoding="utf-8", newline="")
