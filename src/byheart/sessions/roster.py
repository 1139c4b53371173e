"""The sessions of one project, held in memory. Their state follows from dates and is not stored."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from byheart.memory.engine import Engine
from byheart.projects.session import KIND, Session, main_id, record_id
from byheart.records import Record
from byheart.stores import Follower

Status = Literal["active", "inactive", "archived", "merged"]


class Roster(Follower[Session]):
    def __init__(self, engine: Engine, project_id: str) -> None:
        super().__init__(engine.store, project_id, KIND, Session)
        self._engine = engine
        self._main_id = main_id(project_id)
        self.project_id = project_id
        self._sessions: dict[str, Session] = {}
        self._absorbed: dict[str | None, set[str]] = defaultdict(set)
        self._latest: set[str] | None = None

    def on_change(self, id: str, old: Session | None, new: Session | None) -> None:
        self._latest = None
        if old:
            del self._sessions[old.id]
            self._absorbed[old.merged_into].discard(old.id)
        if new:
            self._sessions[new.id] = new
            self._absorbed[new.merged_into].add(new.id)

    def get(self, id: str) -> Session | None:
        """The session of this id, or the one that it was merged into."""
        with self.lock:
            seen, session = {id}, self._sessions.get(id)
            while session and (next_id := session.merged_into) and next_id not in seen:
                seen.add(next_id)
                session = self._sessions.get(next_id, session)
            return session

    def all(self) -> list[Session]:
        """The main session, then the most recently active."""
        with self.lock:
            return sorted(self._sessions.values(), key=self._precedence, reverse=True)

    def own_ids(self, id: str) -> list[str]:
        """The id, and those of the sessions merged into it."""
        with self.lock:
            ids = [id]
            for one in ids:
                ids += sorted(self._absorbed.get(one, set()) - {id})
            return ids

    def visible_ids(self, session: Session) -> list[str]:
        """Its own ids, and those of its ancestors."""
        ids, current = self.own_ids(session.id), session
        while self._engine.settings.session_hierarchy and current.parent:
            parent = self.get(current.parent)
            if parent is None or parent.id in ids:
                break
            ids, current = ids + self.own_ids(parent.id), parent
        return ids

    def status(self, session: Session, now: datetime) -> Status:
        settings, idle = self._engine.settings, now - session.last_active
        if session.merged_into:
            return "merged"
        if session.id == self._main_id:
            return "active"
        if settings.auto_cleanup_inactive and idle >= settings.inactive_threshold:
            return "archived"
        is_active = idle < settings.session_timeout and session.id in self._most_recent()
        return "active" if is_active else "inactive"

    def save(self, sessions: Sequence[Session], owner: str) -> None:
        """Call under `lock`, after `catch_up`, so that a rival's write is a Conflict."""
        records = []
        for session in sessions:
            id = record_id(self.project_id, session.id)
            known = self.records.get(id)
            new = Record.create(id, KIND, self.project_id, owner, session)
            records.append(known.revised(session) if known else new)
        self._engine.store.write(records)
        self.catch_up()

    def _most_recent(self) -> set[str]:
        with self.lock:
            if self._latest is None:
                unmerged = (self._sessions[id] for id in self._absorbed[None])
                most = self._engine.settings.max_sessions_per_project
                self._latest = {one.id for one in heapq.nlargest(most, unmerged, self._precedence)}
            return self._latest

    def _precedence(self, session: Session) -> tuple[bool, datetime, str]:
        return session.id == self._main_id, session.last_active, session.id


def roster_of(engine: Engine, project_id: str) -> Roster:
    """Level with the store."""
    rosters = engine.part(_rosters)
    if project_id not in rosters:
        rosters.setdefault(project_id, Roster(engine, project_id))
    rosters[project_id].catch_up()
    return rosters[project_id]


def _rosters(engine: Engine) -> dict[str, Roster]:
    return {}
