"""Other people's folders in whole records, hidden from a caller who may not see paths.

Each is replaced by a name that stands for it, and put back when the record returns.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from pydantic_core import from_json, to_json

from byheart.errors import InvalidInput
from byheart.memory.context import Context
from byheart.projects import Project
from byheart.projects.project import VEILED, is_veiled
from byheart.projects.session import Session
from byheart.records import ORIGIN, Record, derived_id

KINDS_WITH_FOLDERS = ("project", "session")


def veiled(context: Context, record: Record) -> Record:
    if context.caller.sees_paths or record.kind not in KINDS_WITH_FOLDERS or record.erased:
        return record
    hidden = _folders(record) - _own_folders(context, record)
    return _swapped(record, {folder: _veil(folder) for folder in hidden})


def unveiled(records: Iterable[Record], stored: Iterable[Record]) -> list[Record]:
    """With the folders that these stored records name."""
    living = (one for one in stored if one.kind in KINDS_WITH_FOLDERS and not one.erased)
    names = {_veil(folder): folder for one in living for folder in _folders(one)}
    return [
        _swapped(one, names) if one.kind in KINDS_WITH_FOLDERS and VEILED in one.body else one
        for one in records
    ]


def _veil(folder: str) -> str:
    return VEILED + derived_id("folder", folder)


def _folders(record: Record) -> set[str]:
    if record.kind == "session":
        named = [record.read(Session).working_dir]
    else:
        project = record.read(Project)
        named = [project.canonical_path, project.git_root, *(one.path for one in project.checkouts)]
        if any((one.remote or "").startswith("local:") for one in project.checkouts):
            named.append(project.git_remote)  # cloned from a folder
    return {folder for folder in named if folder and not is_veiled(folder)}


def _own_folders(context: Context, record: Record) -> set[str]:
    caller, operator = context.caller.owner, context.engine.settings.owner
    if record.kind == "session":
        return _folders(record) if record.owner == caller else set()
    return {
        seen.path
        for seen in record.read(Project).checkouts
        if (seen.owner or (operator if seen.origin == ORIGIN else record.owner)) == caller
    }


def _swapped(record: Record, names: Mapping[str, str]) -> Record:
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
        raise InvalidInput(f"{record.id!r:.80}, body: is not JSON.") from None
