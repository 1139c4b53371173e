"""Other people's folders in whole records, hidden from a caller who may not see paths.

Each is replaced by a name that stands for it, and put back when the record returns.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from pydantic_core import from_json, to_json

from byheart.errors import InvalidInput
from byheart.kinds import kind_named
from byheart.memory.context import Context
from byheart.projects import Project
from byheart.projects.project import VEILED, is_veiled
from byheart.records import ORIGIN, Record, derived_id


def veiled(context: Context, record: Record) -> Record:
    if context.caller.sees_paths or not kind_named(record.kind).path_fields or record.erased:
        return record
    hidden = _folders(record) - _own_folders(context, record)
    return _swapped(record, {folder: _veil(folder) for folder in hidden})


def unveiled(records: Iterable[Record], stored: Iterable[Record]) -> list[Record]:
    """With the folders that these stored records name."""
    living = (one for one in stored if kind_named(one.kind).path_fields and not one.erased)
    names = {_veil(folder): folder for one in living for folder in _folders(one)}
    return [
        _swapped(one, names) if kind_named(one.kind).path_fields and VEILED in one.body else one
        for one in records
    ]


def _veil(folder: str) -> str:
    return VEILED + derived_id("folder", folder)


def _folders(record: Record) -> set[str]:
    kind = kind_named(record.kind)
    body, named = record.read(kind.model()), list[str | None]()
    for value in (getattr(body, name) for name in kind.path_fields):
        named += [checkout.path for checkout in value] if isinstance(value, tuple) else [value]
    if isinstance(body, Project) and any(
        (one.remote or "").startswith("local:") for one in body.checkouts
    ):
        named.append(body.git_remote)  # cloned from a folder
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
