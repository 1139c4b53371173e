"""A memory with its record, read from the store or from team notes, and retried writes.

An edit of a note, status, issue or task may give `seen`: fields as its maker read them. Fields are
compared one by one, so two edits of different fields both succeed.
"""

import random
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, Protocol, Self, TypeVar

from pydantic import ValidationError

from byheart.domain.records import Memory, Record, Version, project_of
from byheart.errors import Conflict, EditConflict, InvalidInput, NotAllowed
from byheart.memory.engine import Engine
from byheart.memory.triggers import current_triggers
from byheart.search.entries import unreadable
from byheart.stores.base import RecordSource
from byheart.text.strings import clip

FOLDER = ".byheart/notes"
ID_PREFIX = "t"
SPACE_PREFIX = "team:"
CHECK_SECONDS = 1.0
PROPOSAL_TAG = "for-team"
"""An agent proposes a note with it. Only the user shares one."""


class TeamNotes(RecordSource, Protocol):
    """The team notes of one working tree: all of them, or only the approved ones."""

    space: str
    replacements: Mapping[str, str]
    """For a local note whose shared copy was edited or superseded, the note that holds now."""
    marks: Mapping[str, list[str]]
    """Where each team note is from, and where each local note was shared."""
    held_back: int
    """How many of the tree's files are not among them."""

    def unembedded(self) -> list[Record]: ...

    def embed(self) -> None:
        """Give vectors to the notes that lack them: a few at once, the rest in the background."""


def is_team_space(space: str) -> bool:
    return space.startswith(SPACE_PREFIX)


def is_team_id(id: str) -> bool:
    return id.startswith(f"{ID_PREFIX}_")


def stored_spaces(spaces: Iterable[str]) -> list[str]:
    return [space for space in spaces if not is_team_space(space)]


def refuse_team_notes(ids: Iterable[str], field: str = "id") -> None:
    if id := next(filter(is_team_id, ids), "")[:80]:
        raise NotAllowed(
            f"`{field}` names {id}, a team note, which is a file in {FOLDER}/ that `recall` names. "
            f"Edit that file, or remove it with `byheart unshare {id}`, and commit."
        )


UNDONE = "undone"


@dataclass(frozen=True, slots=True)
class StoredMemory:
    """A memory together with the record that holds it."""

    record: Record
    memory: Memory

    @classmethod
    def read(cls, record: Record) -> Self:
        try:
            return cls(record, record.read(Memory))
        except ValidationError as error:
            raise unreadable(record, error) from None

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def space(self) -> str:
        return self.record.space

    @property
    def scope(self) -> Literal["project", "user"]:
        return "project" if project_of(self.space) or is_team_space(self.space) else "user"

    @property
    def age_order(self) -> tuple[datetime, int]:
        """A sort key: when the note was last written, reworded, repeated or confirmed."""
        stated = (
            version.until
            for version in reversed(self.standing_changes())
            if version.change in ("repeated", "confirmed")
            or (version.change == "edited" and "content" in version.fields)
        )
        return next(stated, self.memory.created_at), self.memory.sequence

    def standing_changes(self) -> list[Version]:
        """The changes that were not undone, oldest first."""
        standing: list[Version] = []
        for version in self.memory.history:
            if version.change == UNDONE:
                del standing[-1:]
            elif version.change != "withdrawn":
                standing.append(version)
        return standing

    def superseding_since(self, id: str) -> datetime:
        """When this note began to supersede that one."""
        for version in reversed(self.memory.history):
            earlier = version.fields.get("supersedes")
            if isinstance(earlier, list) and id not in earlier:
                return version.until
        return self.memory.created_at

    def on(self, when: datetime) -> Self:
        """The memory as it stood then. Not for writing."""
        later = [version for version in self.memory.history if version.until > when]
        if not later:
            return self
        kept = [version for version in self.memory.history if version.until <= when]
        fields: dict[str, object] = dict(self.memory, history=kept)
        fields["updated_at"] = kept[-1].until if kept else self.memory.created_at
        for version in reversed(later):
            fields |= version.fields
        return type(self)(self.record, Memory.model_validate(fields))

    def changed(self, change: str, when: datetime, **fields: Any) -> Self:
        """The next revision, not yet written, with the earlier values kept in its history."""
        old = self.memory
        if old.form == "note" and fields.keys() & {"content", "title", "triggers"}:
            new = old.model_copy(update=fields)
            reworded = old.text if new.text != old.text else ""
            fields["triggers"] = current_triggers(new.text, new.triggers, reworded)
        differing = {name for name, value in fields.items() if getattr(old, name) != value}
        history = old.history
        if differing or change == "confirmed":
            earlier = old.model_dump(mode="json", include=differing)
            history += (Version(until=when, change=change, fields=earlier),)
        memory = old.model_copy(update={**fields, "updated_at": when, "history": history})
        return type(self)(self.record.revised(memory), memory)


def editable_fields(memory: Memory) -> dict[str, Any]:
    """The fields that `edit` takes, as callers read and write them."""
    named = [trigger for trigger in memory.triggers if not trigger.derived]
    return {
        **{name: getattr(memory, name) for name in ("content", "title", "tags", "type", "subtree")},
        "anchors": [anchor.spelling for anchor in memory.anchors],
        "triggers": [trigger.spelling for trigger in named if not trigger.guard],
        "guards": [trigger.spelling for trigger in named if trigger.guard],
    }


ATTEMPTS = 50

T = TypeVar("T")


def atomically(engine: Engine, step: Callable[[], T]) -> T:
    """Run `step`, which reads and then writes, again whenever another process wrote in between."""
    for attempt in range(1, ATTEMPTS):
        try:
            with engine.writing:
                return step()
        except Conflict:
            time.sleep(random.uniform(0, 0.002 * attempt))
    with engine.writing:
        return step()


Fields = Mapping[str, Any]

_QUOTED_CHARACTERS = 2000


def changed_fields(given: Fields, seen: Fields | None) -> dict[str, Any]:
    """The given fields, without those that were only sent back as they were read."""
    return {
        name: value
        for name, value in given.items()
        if not (seen and name in seen and _plain(seen[name]) == _plain(value))
    }


def refuse_lost_update(seen: Fields | None, old: Fields, new: Fields) -> None:
    """Refuse to go from `old` to `new` if that overwrites a value which differs from `seen`.

    Call it in the step that writes, with `old` as that step read it.
    """
    seen = seen or {}
    if unknown := seen.keys() - old.keys():
        raise InvalidInput(f"`seen` has no field {min(unknown)!r:.80}. Use {', '.join(old)}.")
    conflicts = [
        {"field": name, "current": old[name], "yours": new[name]}
        for name in old
        if name in seen and _plain(old[name]) not in (_plain(seen[name]), _plain(new[name]))
    ]
    if conflicts:
        versions = "".join(
            f"\n{conflict['field']}, as it is now: {_quote(conflict['current'])}"
            f"\n{conflict['field']}, in your edit: {_quote(conflict['yours'])}"
            for conflict in conflicts
        )
        raise EditConflict(
            "It was changed after you read it, so nothing was saved. "
            f"Read it again, and make your edit on that version.{versions}",
            conflicts,
        )


def _plain(value: object) -> object:
    """The value without the differences that a trip through JSON or a form makes."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.replace("\r\n", "\n") if isinstance(value, str) else value or ""


def _quote(value: object) -> str:
    text = ", ".join(value) if isinstance(value, list | tuple) else str(value)
    return "(empty)" if value is None or not text else clip(text, _QUOTED_CHARACTERS)
