"""Turns: what was asked, what was done for it, and the answer.

The words of a turn are episodes. What was done is a record attached to the turn's first episode,
so it is as private as episodes are, and is erased with that one. A turn's id is that episode's.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from byheart.domain.records import Body, Record, attached_id, episode_space
from byheart.history.summaries import summarise_outcome, summarise_request
from byheart.memory.context import Context
from byheart.memory.engine import Engine
from byheart.memory.stored import atomically
from byheart.stores import Follower

if TYPE_CHECKING:
    from byheart.app import Services

KIND = "turn"


class FailedCommand(Body):
    command: str
    error: str
    """The line that names the cause."""
    worked: str = ""
    """What made it work, if anything did."""


class Activity(Body):
    """The body of a record of kind `turn`. It names episodes, and quotes none."""

    id: str
    session: str
    started_at: datetime
    active_at: datetime
    client: str = ""
    worktree: str = ""
    branch: str = ""
    commit: str = ""
    """The last commit that the turn made, abbreviated as git printed it."""
    read: tuple[str, ...] = ()
    """From the root of the working tree. A file that was also edited is only in `edited`."""
    edited: tuple[str, ...] = ()
    failures: tuple[FailedCommand, ...] = ()
    follows: str = ""
    """For a follow-up such as "now commit it": the earlier turn that names the subject."""
    answers: tuple[str, ...] = ()
    """The ids of episodes. A prompt such as "yes" starts no turn, so there may be several."""
    summary: str = ""
    """The id of the episode that holds the client's summary, if it compacted in this turn."""
    is_answered: bool = False
    """False while the agent works, and if it was interrupted."""
    ends_session: bool = False

    @property
    def episodes(self) -> list[str]:
        """The ids of those that hold its words."""
        return list(filter(None, (self.id, *self.answers, self.summary)))


@dataclass(frozen=True)
class Turn:
    """An activity with the words of its episodes, as far as they have not been erased."""

    activity: Activity
    request: str
    answers: tuple[str, ...]
    earlier_request: str = ""
    """That of the turn which it follows."""

    @property
    def id(self) -> str:
        return self.activity.id

    @cached_property
    def title(self) -> str:
        """The request in one line."""
        earlier = self.earlier_request and summarise_request(self.earlier_request)
        return summarise_request(self.request, earlier)

    @property
    def answer(self) -> str:
        """The last answer that says more than "done"."""
        return self._answer_and_outcome[0]

    @property
    def outcome(self) -> str:
        """The answer in one line. It may be empty."""
        return self._answer_and_outcome[1]

    @cached_property
    def _answer_and_outcome(self) -> tuple[str, str]:
        for answer in reversed(self.answers):
            if outcome := summarise_outcome(answer):
                return answer, outcome
        return "".join(self.answers[-1:]), ""


class TurnLog(Follower[Activity]):
    """One person's turns in one project. `version` rises with every change."""

    def __init__(self, engine: Engine, space: str) -> None:
        super().__init__(engine.store, space, KIND, Activity)
        self.space = space
        self._sessions: dict[str, dict[str, Activity]] = defaultdict(dict)

    def on_change(self, id: str, old: Activity | None, new: Activity | None) -> None:
        if old:
            del self._sessions[old.session][old.id]
            if not self._sessions[old.session]:
                del self._sessions[old.session]
        if new:
            self._sessions[new.session][new.id] = new

    def get(self, id: str) -> Activity | None:
        return self.bodies.get(attached_id(KIND, id))

    def all(self) -> list[Activity]:
        """Oldest first."""
        with self.lock:
            return sorted(self.bodies.values(), key=_start_of)

    def in_session(self, session: str) -> list[Activity]:
        """Oldest first."""
        with self.lock:
            return sorted(self._sessions.get(session, {}).values(), key=_start_of)

    def sessions(self) -> list[list[Activity]]:
        """The turns of each session, the most recently active session first."""
        with self.lock:
            sessions = list(map(self.in_session, self._sessions))
        return sorted(sessions, key=lambda turns: turns[-1].active_at, reverse=True)


def open_turn_log(context: Context) -> TurnLog | None:
    """The caller's turns in their project, in sync with the store. None without a project."""
    if context.project is None:
        return None
    return find_turn_log(context.services, episode_space(context.caller.owner, context.project.id))


def find_turn_log(services: "Services", space: str) -> TurnLog:
    logs = services.turn_logs
    log = logs.get(space) or logs.setdefault(space, TurnLog(services.engine, space))
    log.catch_up()
    return log


def load_turns(context: Context, activities: Iterable[Activity]) -> list[Turn]:
    """The turns in the same order, without those whose request has been erased."""
    activities = list(activities)
    ids = {id for turn in activities for id in (turn.id, turn.follows, *turn.answers) if id}
    texts = {id: episode.memory.content for id, episode in context.load(ids).items()}
    return [
        Turn(
            turn,
            texts[turn.id],
            tuple(texts[id] for id in turn.answers if id in texts),
            texts.get(turn.follows, ""),
        )
        for turn in activities
        if turn.id in texts
    ]


def save_activities(context: Context, build: Callable[[TurnLog], Iterable[Activity]]) -> None:
    """Store what `build` makes of the log. It is called again if another process wrote first."""

    def save() -> None:
        if (log := open_turn_log(context)) is None:
            return
        records = []
        for activity in build(log):
            id = attached_id(KIND, activity.id)
            if (known := log.records.get(id)) is None:
                records.append(Record.create(id, KIND, log.space, context.caller.owner, activity))
            elif not known.erased and activity != log.get(activity.id):
                records.append(known.revised(activity))
        if records:
            context.engine.store.write(records)

    atomically(context.engine, save)


def save_imported(context: Context, turns: Iterable[Activity]) -> None:
    """A turn that hooks or an earlier import followed as far stays as it is."""
    by_id = {turn.id: turn for turn in sorted(turns, key=lambda turn: turn.active_at)}

    def find_newer(log: TurnLog) -> Iterable[Activity]:
        for id in context.load(by_id):  # without those whose request has been erased
            if (known := log.get(id)) is None or known.active_at < by_id[id].active_at:
                yield by_id[id]

    save_activities(context, find_newer)


def _start_of(turn: Activity) -> datetime:
    return turn.started_at
