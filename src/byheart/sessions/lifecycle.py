"""Starts and merges sessions, keeps them active, and stores chunks in them."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, TypeVar, get_args

from byheart.domain.importance import base_importance
from byheart.domain.sessions import ChildType, Session, child_id, main_id
from byheart.errors import InvalidInput, NotAllowed, StoreError
from byheart.memory import search, write
from byheart.memory.context import Context
from byheart.memory.drafts import Draft, made_safe
from byheart.memory.stored import StoredMemory, atomically
from byheart.memory.usage import last_touched, strength, usage_of
from byheart.projects.git import readable
from byheart.sessions.lookup import ProjectSessions, SessionHandle, at_folder, find, roster_of

ACTIVITY_STEP = timedelta(minutes=1)
"""A session's record is rewritten no more often than this."""

T = TypeVar("T")


def main_session(context: Context) -> SessionHandle:
    return start(context, main_id(context.require_project().id), name="main", type="main")


def home_of(context: Context, id: str | None, folder: str | None = None) -> Context:
    """The call in the session's project. For a new session, that of `folder` or the current one."""
    found = find(context, id) if id else None
    if found and found.context is not context and context.workspace:
        if context.policy == "confined":  # a namesake elsewhere must not draw its text out
            found = None
        elif found.session.name == id:  # which may be the same by chance, unlike a derived id
            context.notice(
                f"Stored in the project {found.project.name}, which has this session. "
                "To start one of that name in another, pass `project`."
            )
    return found.context if found else at_folder(context, "project", folder)


def named_or_main(context: Context, id: str | None) -> SessionHandle:
    opened = start(context, id) if id else main_session(context)
    context.session_key = opened.key
    return opened


def child_of(parent: SessionHandle, type: ChildType, name: str) -> SessionHandle:
    """Asking twice gives the same session."""
    if not name.strip():
        raise InvalidInput("feature_name: is empty. Name the work, such as `login`.")
    name = made_safe(parent.context, {"title": f"{type}-{name.strip()}"})["title"]
    id = child_id(parent.project.id, parent.session.id, type, name)
    return start(parent.context, id, name=name, type=type, parent=parent.session.id)


def start(context: Context, id: str, **fields: Any) -> SessionHandle:
    """The session of this id in the context's project, made with `fields` if it is new."""
    project = context.require_project()
    roster, now = roster_of(context, project.id), context.now.astimezone(UTC)

    def create() -> Session:
        if known := roster.get(id):
            return known
        if made_safe(context, {"session": id})["session"] != id:
            raise InvalidInput("session_id: looks like a secret, so it is not stored. Use another.")
        tree = context.working_tree
        defaults: dict[str, Any] = {
            "name": id,
            "type": context.engine.settings.default_session_type,
            "working_dir": readable(tree) if tree else context.shown(project).canonical_path,
        }
        session = Session(id=id, created_at=now, last_active=now, **defaults | fields)
        roster.save([session], context.caller.owner)
        return session

    return touch_session(
        SessionHandle(context, project, roster, roster.get(id) or _alone(context, roster, create))
    )


def touch_session(opened: SessionHandle) -> SessionHandle:
    """Note that the session is in use, which also wakes one that had expired."""
    now, session = opened.context.now.astimezone(UTC), opened.session
    is_fresh = now - session.last_active < ACTIVITY_STEP
    is_current = is_fresh and opened.roster.status(session, now) == "active"
    if is_current or not opened.context.caller.may_write:
        return opened
    try:
        return change_session(opened, last_active=now)
    except (
        StoreError,
        NotAllowed,
    ) as error:  # a store that can only be read must still be searched
        opened.context.notice(
            f"The session's activity was not recorded. {opened.context.told([str(error)])[0]}"
        )
        return opened


def change_session(opened: SessionHandle, **fields: Any) -> SessionHandle:
    def step() -> Session:
        session = _as_stored(opened).model_copy(update=fields)
        opened.roster.save([session], opened.context.caller.owner)
        return session

    return replace(opened, session=_alone(opened.context, opened.roster, step))


def merge(source: SessionHandle, target: SessionHandle) -> SessionHandle:
    """From now on the source's id means the target. No memory is rewritten."""
    context, roster = target.context, target.roster
    if source.project.id != target.project.id:
        raise InvalidInput("The sessions are in different projects. Merge the projects first.")
    if source.session.id == main_id(source.project.id) != target.session.id:
        raise InvalidInput("The main session always stays. Merge the other one into it.")

    def step() -> Session:
        old, kept = _as_stored(source), _as_stored(target)
        if old.id != kept.id:
            # Writing both makes a rival merge in the other direction fail, and not form a loop.
            kept = kept.model_copy(
                update={
                    "last_active": context.now.astimezone(UTC),
                    "parent": old.parent if old in roster.ancestors(kept) else kept.parent,
                }
            )
            old = old.model_copy(update={"merged_into": kept.id})
            roster.save([old, kept], context.caller.owner)
        return kept

    return replace(target, session=_alone(context, roster, step))


def _as_stored(opened: SessionHandle) -> Session:
    return opened.roster.get(opened.session.id) or opened.session


def _alone(context: Context, roster: ProjectSessions, step: Callable[[], T]) -> T:
    def locked() -> T:
        with roster.lock:
            roster.catch_up()
            return step()

    return atomically(context.engine, locked)


Importance = Literal["low", "medium", "high"]
IMPORTANCE: dict[str, float] = {"low": 0.5, "medium": 0.7, "high": 0.9}

SUMMARY_CHARACTERS = 160
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
_WORD = re.compile(r"\w{4,}")


@dataclass(frozen=True, slots=True)
class WeighedChunk:
    stored: StoredMemory
    relevance: float
    used_at: datetime

    @property
    def size(self) -> int:
        return len(self.stored.memory.content.encode())


def store(opened: SessionHandle, tape: Draft, *, silent: bool) -> StoredMemory:
    """Always a new tape, whatever it repeats. A silent one is embedded behind."""
    context = opened.context
    tape = Draft(tape.space, tape.memory.model_copy(update={"session": opened.session.id}))
    held = context.engine.indexes[tape.space].characters(opened.own())
    if held + len(tape.memory.content) > (most := context.engine.settings.max_session_size):
        raise InvalidInput(
            f"content: would take the session past `max_session_size` ({most:,}). "
            "Make room with cleanup_session, or start another session."
        )
    if silent:
        return write.remember_silently(context, [tape])[0].stored
    return write.remember(context, tape).stored


def held_in(opened: SessionHandle, *facets: str) -> list[WeighedChunk]:
    """The session's own memories, oldest first."""
    memories = search.newest(opened.context, [opened.project.id], opened.own(*facets), None)
    return weigh_chunks(opened.context, memories[::-1])


def weigh_chunks(context: Context, memories: list[StoredMemory]) -> list[WeighedChunk]:
    usage = usage_of(context, [one.id for one in memories])
    return [
        WeighedChunk(
            one,
            round(strength(one.memory, usage[one.id], context.now), 3),
            last_touched(one.memory, usage[one.id]),
        )
        for one in memories
    ]


def average_relevance(chunks: list[WeighedChunk]) -> float:
    return round(sum(one.relevance for one in chunks) / len(chunks), 3) if chunks else 0.0


def importance_of(stored: StoredMemory) -> Importance:
    weight = base_importance(stored.memory)
    levels: tuple[Importance, ...] = get_args(Importance)
    return min(levels, key=lambda level: abs(IMPORTANCE[level] - weight))


def summary_of(text: str) -> str:
    """The sentence whose words the text repeats most, and of equals the first."""
    if len(text) > SUMMARY_CHARACTERS:
        counts = Counter(_WORD.findall(text.lower()))

        def centrality(sentence: str) -> int:
            words = set(_WORD.findall(sentence[:SUMMARY_CHARACTERS].lower()))
            return sum(min(counts[word], 3) - 1 for word in words)

        text = max(filter(str.strip, _SENTENCE_END.split(text)), key=centrality, default="")
    text = " ".join(text.split())
    return text if len(text) <= SUMMARY_CHARACTERS else f"{text[: SUMMARY_CHARACTERS - 1]}…"
