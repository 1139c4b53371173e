"""Sessions and chunks as AIMem's tools show them. Times are in the caller's zone."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self, get_args

from byheart.domain.importance import IMPORTANCE, Importance, base_importance
from byheart.domain.sessions import Session, SessionType
from byheart.history.resuming import is_running
from byheart.history.turns import load_turns
from byheart.memory import search
from byheart.memory.context import Context
from byheart.memory.search import SearchHit
from byheart.memory.stored import StoredMemory
from byheart.memory.usage import last_touched, strength, usage_of
from byheart.operations.views import ResultPart
from byheart.sessions.lookup import ProjectSessions, SessionHandle, Status, turns_of

SUMMARY_CHARACTERS = 160
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
_WORD = re.compile(r"\w{4,}")


class SessionView(ResultPart):
    id: str
    session_id: str
    """The same, under the name by which other tools take it."""
    project_id: str
    name: str
    type: SessionType
    parent_session_id: str | None
    merged_into: str | None
    created_at: datetime
    last_active: datetime
    status: Status
    working_dir: str | None
    metadata: dict[str, str]

    @classmethod
    def of(
        cls, context: Context, project_sessions: ProjectSessions, session: Session, **more: Any
    ) -> Self:
        zone, folder = (
            context.caller.zone,
            project_sessions.working_dir(session, context.caller.owner),
        )
        name, metadata = session.name, session.metadata
        status = project_sessions.status(session, context.now)
        if name == session.id and (turns := turns_of(context, session.id)):
            name = next((turn.title for turn in load_turns(context, turns[:1])), "") or name
            about = {"client": turns[-1].client, "branch": turns[-1].branch}
            metadata = {key: value for key, value in about.items() if value} | metadata
            if is_running(turns[-1], context.now) and not session.merged_into:
                status = "active"
        return cls(
            id=session.id,
            session_id=session.id,
            project_id=project_sessions.project_id,
            name=name,
            type=session.type,
            parent_session_id=session.parent,
            merged_into=session.merged_into,
            created_at=session.created_at.astimezone(zone),
            last_active=session.last_active.astimezone(zone),
            status=status,
            working_dir=folder if context.caller.sees_paths else None,
            metadata=metadata,
            **more,
        )

    def line(self) -> str:
        name = "" if self.name == self.id else self.name
        parent = f"child of {self.parent_session_id}" if self.parent_session_id else ""
        state = f"merged into {self.merged_into}" if self.merged_into else self.status
        parts = [self.id, f"{self.last_active:%Y-%m-%d %H:%M}", state, name, parent]
        return "  ".join(filter(None, parts))


@dataclass(frozen=True, slots=True)
class WeighedChunk:
    """A memory of a session, with its strength as AIMem's `relevance`."""

    stored: StoredMemory
    relevance: float
    used_at: datetime

    @property
    def size(self) -> int:
        return len(self.stored.memory.content.encode())


def held_in(opened: SessionHandle, *facets: str) -> list[WeighedChunk]:
    """The session's own memories, oldest first."""
    spaces = opened.context.spaces("project", episodes=opened.is_conversation)
    memories = search.newest(opened.context, spaces, opened.own(*facets), None)
    return weigh_chunks(opened.context, memories[::-1])


def weigh_chunks(context: Context, memories: list[StoredMemory]) -> list[WeighedChunk]:
    usage = usage_of(context, [stored.id for stored in memories])
    return [
        WeighedChunk(
            stored,
            round(strength(stored.memory, usage[stored.id], context.now), 3),
            last_touched(stored.memory, usage[stored.id]),
        )
        for stored in memories
    ]


def average_relevance(chunks: list[WeighedChunk]) -> float:
    return round(sum(chunk.relevance for chunk in chunks) / len(chunks), 3) if chunks else 0.0


def importance_of(stored: StoredMemory) -> Importance:
    weight = base_importance(stored.memory)
    levels: tuple[Importance, ...] = get_args(Importance)
    return min(levels, key=lambda level: abs(IMPORTANCE[level] - weight))


def key_sentence(text: str) -> str:
    """The sentence whose words the text repeats most, and of equals the first."""
    if len(text) > SUMMARY_CHARACTERS:
        counts = Counter(_WORD.findall(text.lower()))

        def centrality(sentence: str) -> int:
            words = set(_WORD.findall(sentence[:SUMMARY_CHARACTERS].lower()))
            return sum(min(counts[word], 3) - 1 for word in words)

        text = max(filter(str.strip, _SENTENCE_END.split(text)), key=centrality, default="")
    text = " ".join(text.split())
    return text if len(text) <= SUMMARY_CHARACTERS else f"{text[: SUMMARY_CHARACTERS - 1]}…"


class Chunk(ResultPart):
    """A memory as AIMem's tools return it."""

    id: str
    session_id: str | None
    content: str
    """At most `chunk_size` bytes: of a longer memory, the part that matched."""
    summary: str
    relevance: float
    score: float | None
    """How well it fits the query, from 0 to 1."""
    timestamp: datetime
    ttl: datetime
    """From when `cleanup_session` by `ttl` may archive it. It never expires by itself."""
    importance: Importance
    truncated: bool
    marks: list[str]

    @classmethod
    def of(cls, context: Context, weighed: WeighedChunk, found: SearchHit | None = None) -> Self:
        memory, settings, zone = weighed.stored.memory, context.engine.settings, context.caller.zone
        match = found.match if found else None
        content = _window(memory.text, match.span if match else (0, 0), settings.chunk_size)
        return cls(
            id=weighed.stored.id,
            session_id=memory.session,
            content=content,
            summary=key_sentence(content),
            relevance=weighed.relevance,
            score=round(match.confidence, 3) if match else None,
            timestamp=memory.created_at.astimezone(zone),
            ttl=(memory.updated_at + settings.ttl_default).astimezone(zone),
            importance=importance_of(weighed.stored),
            truncated=len(content) < len(memory.text),
            marks=found.marks if found else [],
        )

    @classmethod
    def each(cls, context: Context, found: list[SearchHit]) -> list[Self]:
        weighed = weigh_chunks(context, [hit.stored for hit in found])
        return [cls.of(context, *pair) for pair in zip(weighed, found, strict=True)]


def _window(text: str, span: tuple[int, int], size: int) -> str:
    """At most `size` bytes, around the span."""
    data = text.encode()
    start, end = (len(text[:at].encode()) for at in span)
    start = max(0, min(start - max(size - (end - start), 0) // 2, len(data) - size))
    return data[start : start + size].decode(errors="ignore")
