"""A memory together with the record that holds it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import ValidationError

from byheart.memory.shared import is_team_space
from byheart.memory.triggers import current_triggers
from byheart.records import Memory, Record, Version, project_of
from byheart.search.entries import unreadable

UNDONE = "undone"


@dataclass(frozen=True, slots=True)
class Stored:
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
        """Greater for the note that was last stated: written, reworded, repeated or confirmed."""
        stated = (
            one.until
            for one in reversed(self.standing_changes())
            if one.change in ("repeated", "confirmed")
            or (one.change == "edited" and "content" in one.fields)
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
    named = [one for one in memory.triggers if not one.derived]
    return {
        **{name: getattr(memory, name) for name in ("content", "title", "tags", "type", "subtree")},
        "anchors": [one.spelling for one in memory.anchors],
        "triggers": [one.spelling for one in named if not one.guard],
        "guards": [one.spelling for one in named if one.guard],
    }
