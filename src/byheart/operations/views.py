"""A memory as callers see it: every field as data, and one compact line as text."""

import json
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from byheart.consolidation.summaries import drop_outdated_lines
from byheart.domain.importance import base_importance
from byheart.domain.merge import conflicts_of
from byheart.domain.records import Form, MemoryType, Record
from byheart.memory.context import Context
from byheart.memory.search import SearchHit
from byheart.memory.stored import StoredMemory, is_team_id
from byheart.operations.registry import Result
from byheart.search import UNSURE, Match, best_excerpt
from byheart.search.passages import matching_words


class ResultPart(BaseModel, defer_build=True):
    """An object inside a result. It is built on first use, so that a start does not pay for it."""


class ResultFigures(Result):
    def text(self) -> str:
        fields = self.model_dump(mode="json", exclude={"notices"})
        return "\n".join(f"{name}: {value}" for name, value in fields.items() if value != [])


WHOLE_UP_TO = 600
EXCERPT_CHARACTERS = 400
UNSURE_CHARACTERS = 200
HEADING_CHARACTERS = 80


class MemoryView(ResultPart):
    id: str
    content: str
    title: str | None
    tags: list[str]
    memory_type: MemoryType
    form: Form
    scope: Literal["project", "user"]
    session: str | None
    importance: float
    pinned: bool
    created_at: datetime
    """In the caller's time zone, as are all times in an answer."""
    updated_at: datetime
    marks: list[str]
    supersedes: list[str]
    anchors: list[str]
    """The code that it is checked against: `path`, `path#symbol` or `path#snippet`."""

    @classmethod
    def of(
        cls, context: Context, stored: StoredMemory, marks: list[str] | None = None, **more: Any
    ) -> Self:
        memory, zone = drop_outdated_lines(context, stored).memory, context.caller.zone
        flags = {
            "user": stored.scope == "user",
            "pinned": memory.pinned,
            "archived": memory.archived_at,
            memory.form: memory.form in ("episode", "summary"),
        }
        return cls(
            id=stored.id,
            content=memory.content,
            title=memory.title,
            tags=list(memory.tags),
            memory_type=memory.type,
            form=memory.form,
            scope=stored.scope,
            session=memory.session,
            importance=base_importance(memory),
            pinned=memory.pinned,
            created_at=memory.created_at.astimezone(zone),
            updated_at=memory.updated_at.astimezone(zone),
            marks=[flag for flag, raised in flags.items() if raised] + (marks or []),
            supersedes=list(memory.supersedes),
            anchors=[anchor.spelling for anchor in memory.anchors],
            **more,
        )

    def line(self, text: str, *labels: str) -> str:
        marks = [f"[{'; '.join(self.marks)}]"] if self.marks else []
        line = " ".join([self.id, self.created_at.date().isoformat(), *labels, *marks, text])
        # Indented, so that another's text cannot pose as the next hit.
        return "\n  ".join(line.splitlines()) if is_team_id(self.id) else line


class Hit(MemoryView):
    passage: str
    """The whole text, or the part that matched when it is long."""
    score: float | None = None
    similarity: float | None = None
    confidence: float | None = None
    shares: dict[str, float] = Field(default_factory=dict)
    matched_words: tuple[str, ...] = ()
    """Those of the passage that the query has too. Only with `explain`, as is `shares`."""

    @classmethod
    def found(
        cls,
        context: Context,
        found: SearchHit,
        query: str = "",
        *,
        whole: bool = False,
        place: int = 0,
    ) -> Self:
        text, match = drop_outdated_lines(context, found.stored).memory.text, found.match
        if not whole:
            text = _shorten(text, match, query, place)
        figures = ("score", "similarity", "confidence", "shares") if match else ()
        ranking = {name: getattr(match, name) for name in figures}
        if match and match.shares:
            ranking["matched_words"] = matching_words(text, query)
        return cls.of(context, found.stored, found.marks, passage=text, **ranking)

    def text(self) -> str:
        sure = [] if self.confidence is None else [f"{self.confidence:.0%}"]
        line = self.line(self.passage, *sure)
        if not self.shares:
            return line
        shares = sorted(self.shares.items(), key=lambda share: -abs(share[1]))
        parts = ", ".join(f"{name} {value:+.2f}" for name, value in shares if round(value, 2))
        return f"{line}\n    score {self.score:.2f}: {parts}"


class ConflictView(ResultPart):
    id: str
    kind: str
    label: str
    current: dict[str, Any]
    rivals: dict[str, list[Any]]
    """By field, the conflicting values."""

    @classmethod
    def of(cls, record: Record) -> Self:
        fields, others = json.loads(record.body), conflicts_of(record)
        label = str(fields.get("title") or fields.get("content") or fields.get("name", ""))[:60]
        current = {name: fields.get(name) for name in others}
        return cls(id=record.id, kind=record.kind, label=label, current=current, rivals=others)


def _shorten(text: str, match: Match | None, query: str, place: int) -> str:
    """Few unsure hits after the first are relevant, so they show only enough to tell."""
    is_unsure = place > 0 and match is not None and match.confidence < UNSURE
    size = UNSURE_CHARACTERS if is_unsure else EXCERPT_CHARACTERS
    if len(text) > WHOLE_UP_TO:
        span = best_excerpt(text, match.span, query, size) if match else (0, size)
        return _excerpt(text, *span)
    if is_unsure and len(text) > size:
        return _excerpt(text, 0, max(text.rfind(" ", 0, size), HEADING_CHARACTERS))
    return text


def _excerpt(text: str, start: int, end: int) -> str:
    """The span, after the note's first line, which usually says what the note is about."""
    closing = " …" if end < len(text) else ""
    if start <= HEADING_CHARACTERS:
        return text[:end].rstrip() + closing
    heading = text[:HEADING_CHARACTERS].strip().partition("\n")[0]
    return f"{heading} … {text[start:end].strip()}{closing}"
