"""A note's dated past: its own changes, and the notes before and after it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from byheart.memory.context import Context
from byheart.memory.stored import Stored
from byheart.memory.succession import replaced_on, successors


@dataclass(frozen=True, slots=True)
class Event:
    at: datetime
    id: str
    change: str
    content: str | None = None
    """The note's text from then on, if this event gave it a new one."""


def timeline(context: Context, note: Stored) -> list[Event]:
    """Oldest first."""
    related, events, waiting = {note.id: note}, list[Event](), [note]
    while waiting:
        one = waiting.pop()
        later = successors(context, one.record)
        events += [
            Event(replaced_on(record, one.id), one.id, "superseded by a note since forgotten")
            for record in later
            if record.erased
        ]
        earlier = [id for version in one.memory.history for id in _named(version.fields)]
        ids = [*one.memory.supersedes, *earlier, *(record.id for record in later)]
        found = context.load([id for id in ids if id not in related])
        related |= found
        waiting += found.values()
    in_order = sorted(related.values(), key=lambda one: one.memory.sequence)
    own = [event for one in in_order for event in _changes(one)]
    return sorted([*own, *events], key=lambda event: event.at)


def _changes(note: Stored) -> Iterator[Event]:
    """Walks back from the present, since each version keeps what a change replaced."""
    memory, events = note.memory, []
    content, supersedes = memory.content, list(memory.supersedes)
    for version in reversed(memory.history):
        fields = version.fields
        detail = [name for name in fields if name not in ("content", "archived_at", "triggers")]
        if "supersedes" in fields:
            detail = sorted(set(supersedes) ^ set(_named(fields)))
            supersedes = _named(fields)
        is_plain = not detail or version.change in ("confirmed", "pinned", "unpinned")
        change = version.change if is_plain else f"{version.change} ({', '.join(detail)})"
        events.append(
            Event(version.until, note.id, change, content if "content" in fields else None)
        )
        content = str(fields.get("content", content))
    origin = "merged from" if supersedes and set(supersedes) <= set(memory.cites) else "supersedes"
    created = f"{origin} {', '.join(supersedes)}" if supersedes else "created"
    yield Event(memory.created_at, note.id, created, content)
    yield from reversed(events)


def _named(fields: dict[str, object]) -> list[str]:
    ids = fields.get("supersedes")
    return ids if isinstance(ids, list) else []
