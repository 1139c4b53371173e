"""Keeping the notes of a scan: one for each topic, brought up to date by the next scan."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC
from pathlib import Path
from typing import Literal

from byheart.errors import InvalidInput
from byheart.memory import recalling
from byheart.memory.anchoring import anchored
from byheart.memory.context import Context
from byheart.memory.drafts import Draft, draft
from byheart.memory.stored import Stored
from byheart.memory.transactions import atomically
from byheart.memory.writing import id_for_source
from byheart.projects.areas import Area
from byheart.projects.git import readable
from byheart.records import Memory, Record
from byheart.search import Filter
from byheart.sessions.chunks import IMPORTANCE, Importance
from byheart.sessions.finding import Open

TAG = "scan"
_RESCANNED = "rescanned"
_EMPTIED = "archived: the scan no longer finds it"

Outcome = Literal["created", "updated", "unchanged", "archived", "kept", "forgotten"]
"""`kept`: someone edited or archived the note. `forgotten`: someone erased it."""


@dataclass(frozen=True, slots=True)
class Noted:
    topic: str
    outcome: Outcome
    stored: Stored | None


def scan_into(opened: Open, folder: Path, areas: Sequence[Area], least: Importance) -> list[Noted]:
    from byheart.projects.scan import scan
    from byheart.projects.scan.notes import topics

    context, settings = opened.context, opened.context.engine.settings
    place, is_own = _place(context, folder)
    facts = scan(folder, ignore=settings.ignore_patterns)
    for gap in facts.gaps:
        context.notice(gap)
    wanted = {
        f"{TAG}:{place}:{topic.name}": topic
        for topic in topics(facts, areas, place if is_own else f"{readable(folder)}/")
        if IMPORTANCE[topic.importance] >= IMPORTANCE[least]
    }
    drafts = [
        draft(
            context,
            topic.text,
            type="Context",
            tags=(TAG, topic.name),
            session=opened.session.id,
            importance=IMPORTANCE[topic.importance],
            source=source,
        )
        for source, topic in wanted.items()
        if topic.text
    ]
    # A note that quotes many paths would otherwise be delivered whenever one of them is opened.
    quiet = [Draft(one.space, one.memory.model_copy(update={"triggers": ()})) for one in drafts]
    fresh = {one.memory.source: one.memory for one in anchored(context, quiet).drafts}

    def write() -> list[Noted]:
        earlier = _earlier(opened, list(wanted))
        noted = [
            Noted(topic.name, *step)
            for source, topic in wanted.items()
            if (step := _next(opened, source, earlier.get(source), fresh.get(source)))
        ]
        written = ("created", "updated", "archived")
        context.engine.store.write(
            [one.stored.record for one in noted if one.stored and one.outcome in written]
        )
        return noted

    noted = atomically(context.engine, write)
    context.engine.backlog.wake([opened.project.id])
    return noted


def _place(context: Context, folder: Path) -> tuple[str, bool]:
    """A name for the folder that holds in every clone, and whether it is in this project."""
    projects = context.engine.projects
    if (workspace := projects.workspace(folder)) is None:
        raise InvalidInput("project_path: the home folder and / are not projects. Give a project.")
    inside = "".join(f"{readable(part)}/" for part in folder.relative_to(workspace.root).parts)
    if projects.resolve(folder, create=False) != context.project:
        return f"{readable(folder)}/", False
    return inside, True


def _earlier(opened: Open, sources: list[str]) -> dict[str | None, Record]:
    """By source. Notes that came with a merged project keep their ids, so the tag finds those."""
    context, space = opened.context, opened.project.id
    ids = {id_for_source(space, source): source for source in sources}
    found: dict[str | None, Record] = {
        ids[id]: record for id, record in context.engine.store.get(ids).items()
    }
    for note in recalling.newest(context, [space], Filter(all_of=(f"tag:{TAG}",)), None):
        if (known := found.get(note.memory.source)) is None or known.erased:
            found[note.memory.source] = note.record
    return found


def _next(
    opened: Open, source: str, record: Record | None, new: Memory | None
) -> tuple[Outcome, Stored | None] | None:
    context, space = opened.context, opened.project.id
    if record is None:
        if new is None:
            return None
        id = id_for_source(space, source)
        return "created", Stored(Record.create(id, "memory", space, context.caller.owner, new), new)
    if record.erased:
        return "forgotten", None
    old, now = Stored.read(record), context.now.astimezone(UTC)
    if _was_taken_over(old.memory):
        return "kept", old
    if new is None:
        archived = old.memory.archived_at
        return None if archived else ("archived", old.changed(_EMPTIED, now, archived_at=now))
    fields = {"content": new.content, "anchors": new.anchors, "archived_at": None}
    if all(getattr(old.memory, name) == value for name, value in fields.items()):
        return "unchanged", old
    memory = old.changed(_RESCANNED, now, **fields).memory
    memory = memory.model_copy(update={"triggers": old.memory.triggers})
    return "updated", replace(old, record=record.revised(memory), memory=memory)


def _was_taken_over(memory: Memory) -> bool:
    def last_change_of(field: str) -> str | None:
        return next((one.change for one in reversed(memory.history) if field in one.fields), None)

    put_aside = memory.archived_at and last_change_of("archived_at") != _EMPTIED
    return bool(put_aside) or last_change_of("content") not in (None, _RESCANNED)
