"""A memory together with the record that holds it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import ValidationError

from byheart.memory.shared import is_team_space
from byheart.memory.triggers import current_triggers
from byheart.records import Memory, Record, Version, project_of
from byheart.search.entries import unreadable

_STATEMENTS = ("edited", "repeated", "confirmed")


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
        """Greater for the note that was last stated: written, edited, repeated or confirmed."""
        memory = self.memory
        stated = (one.until for one in reversed(memory.history) if one.change in _STATEMENTS)
        return next(stated, memory.created_at), memory.sequence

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
