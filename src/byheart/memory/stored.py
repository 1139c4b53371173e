"""A memory together with the record that holds it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, Self

from byheart.records import Memory, Record, Version, project_of


@dataclass(frozen=True, slots=True)
class Stored:
    record: Record
    memory: Memory

    @classmethod
    def read(cls, record: Record) -> Self:
        return cls(record, record.read(Memory))

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def space(self) -> str:
        return self.record.space

    @property
    def scope(self) -> Literal["project", "user"]:
        return "project" if project_of(self.space) else "user"

    def changed(self, change: str, when: datetime, **fields: Any) -> Self:
        """The next revision, not yet written, with the earlier values kept in its history."""
        old = self.memory
        differing = {name for name, value in fields.items() if getattr(old, name) != value}
        history = old.history
        if differing:
            earlier = old.model_dump(mode="json", include=differing)
            history += (Version(until=when, change=change, fields=earlier),)
        memory = old.model_copy(update={**fields, "updated_at": when, "history": history})
        return type(self)(self.record.revised(memory), memory)
