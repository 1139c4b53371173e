"""Resolving whatever a caller has for a session, and bringing in an old AIMem file."""

import os
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from byheart.errors import InvalidInput
from byheart.memory.context import Context
from byheart.memory.drafts import Draft, draft
from byheart.memory.writing import remember_silently
from byheart.projects.names import is_path
from byheart.sessions import keeping
from byheart.sessions.chunks import IMPORTANCE
from byheart.sessions.finding import Open, at_folder, find, unknown

if TYPE_CHECKING:
    from byheart.projects.aimem import AimemChunk, AimemFile

BATCH = 500


def resolve(context: Context, wanted: str) -> Open:
    """A session's id, else a folder, else the id in an old file's name."""
    found, file = find(context, wanted), _legacy_file(context, wanted)
    if found and not (file and file.name not in found.session.metadata):
        return keeping.touched(found)
    here = context.caller.folder
    if not found and (is_path(wanted) or (here and os.path.isdir(here / wanted))):  # noqa: PTH112
        return keeping.main_session(at_folder(context, "session_id_or_path", wanted))
    if file is None:
        raise unknown(wanted)
    return _migrated(
        found or keeping.main_session(at_folder(context, "project", None)), wanted, file
    )


def chunk_fields(chunk: "AimemChunk") -> dict[str, Any]:
    """Its source is the old id, so that no import brings it in twice, or back once erased."""
    return {
        "form": "tape",
        "importance": IMPORTANCE.get(chunk.importance.lower(), IMPORTANCE["medium"]),
        "created_at": chunk.created_at,
        "updated_at": chunk.updated_at,
        "source": f"aimem:{chunk.session_id}:{chunk.id}",
    }


def _legacy_file(context: Context, id: str) -> Path | None:
    if context.caller.folder is None or is_path(id) or not context.engine.settings.legacy_migration:
        return None
    file = Path.home() / ".aimem" / f"aimem_{id}.db"
    return file if os.path.isfile(file) else None  # noqa: PTH113 (Path raises for a long name)


def _migrated(opened: Open, legacy_id: str, path: Path) -> Open:
    from byheart.projects.aimem import AimemFile

    context, file = opened.context, AimemFile(path)
    drafts, actions = _drafts(opened, file), Counter[str]()
    while batch := list(islice(drafts, BATCH)):
        actions.update(saved.action for saved in remember_silently(context, batch))
    context.notice(f"Brought in {actions['created']:,} chunks from {path}, which is unchanged.")
    keeping.start(context, legacy_id, merged_into=opened.session.id)
    if file.problems:
        context.notice(
            f"{len(file.problems):,} rows were left out ({'; '.join(file.problems[:3])}). "
            "Correct them, and resolve this id again."
        )
        return opened
    return keeping.changed(opened, metadata={**opened.session.metadata, path.name: "migrated"})


def _drafts(opened: Open, file: "AimemFile") -> Iterator[Draft]:
    for chunk in file.chunks():
        try:
            fields = chunk_fields(chunk)
            yield draft(opened.context, chunk.content, session=opened.session.id, **fields)
        except InvalidInput as error:
            file.problems.append(f"context_chunks {chunk.id:.80}, {error}")
