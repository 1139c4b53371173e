"""Builds a session's turns from what happens in it, the same way for hooks and for transcripts."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

from byheart.history.commands import CommandRun, show_command
from byheart.history.fixes import find_cause, guess_culprit
from byheart.history.summaries import is_follow_up
from byheart.history.turns import Activity, FailedCommand

_MOST_FILES = 100
_MOST_FAILURES = 10
_MOST_ANSWERS = 5
_ACTIVITY_STEP = timedelta(minutes=1)
"""A turn is not rewritten more often than this only to say that it is still going on."""


class TurnRecorder:
    """Each method but `begin` changes the latest turn, and does nothing before the first."""

    def __init__(self, session: str, client: str, earlier: Sequence[Activity] = ()) -> None:
        """`earlier` are the session's turns so far, oldest first."""
        self._session, self._client = session, client
        self._turns = {turn.id: turn for turn in earlier}
        self.current = earlier[-1] if earlier else None
        self.changed: dict[str, Activity] = {}

    def begin(self, id: str, request: str, when: datetime, worktree: str, branch: str) -> None:
        """`id` is that of the request's episode. A request that is made again keeps its turn."""
        before, follows = self.current, ""
        if before and is_follow_up(request):
            follows = before.follows or before.id
        self.current = self._turns.get(id) or Activity(
            id=id, session=self._session, client=self._client, started_at=when, active_at=when
        )
        # A coarse clock must not leave the order of two turns open.
        start = max(when, before.started_at + timedelta(microseconds=1)) if before else when
        self._change(
            when,
            started_at=start,
            follows="" if follows == id else follows,
            worktree=worktree,
            branch=branch,
            is_answered=False,
            ends_session=False,
        )

    def resume(self, when: datetime) -> None:
        """Reopen the latest turn, after a prompt that asks nothing new, such as "yes"."""
        self._change(when, is_answered=False, ends_session=False)

    def add_files(self, paths: Iterable[str], when: datetime, *, edited: bool) -> None:
        if turn := self.current:
            paths = tuple(paths)
            edits = tuple(dict.fromkeys(turn.edited + paths if edited else turn.edited))
            reads = tuple(path for path in dict.fromkeys(turn.read + paths) if path not in edits)
            self._change(when, edited=edits[:_MOST_FILES], read=reads[:_MOST_FILES])

    def add_command(self, ran: CommandRun, mended: list[FailedCommand], when: datetime) -> None:
        """`ran` is masked. `mended` are the earlier failures that it was the remedy for."""
        if (turn := self.current) is None:
            return
        failures = {failure.command: failure for failure in turn.failures}
        if not ran.shows_failure:
            for command in failures.keys() & set(map(show_command, ran.work)):
                if not failures[command].worked:
                    failures[command] = failures[command].model_copy(update={"worked": command})
        elif ran.work and (cause := find_cause(ran.output)):
            command = show_command(guess_culprit(ran.work, ran.output))
            failures.pop(command, None)
            failures[command] = FailedCommand(command=command, error=cause.line)
        failures |= {failure.command: failure for failure in mended}
        latest = tuple(failures.values())[-_MOST_FAILURES:]
        self._change(when, failures=latest, commit=ran.commit or turn.commit)

    def add_answer(self, id: str | None, when: datetime, branch: str) -> None:
        """`id` is None for an answer that was not worth an episode."""
        if turn := self.current:
            answers = (*(known for known in turn.answers if known != id), *filter(None, [id]))
            self._change(
                when,
                answers=answers[-_MOST_ANSWERS:],
                branch=branch or turn.branch,
                is_answered=True,
            )

    def add_summary(self, id: str, when: datetime) -> None:
        self._change(when, summary=id)

    def end_session(self) -> None:
        """Mark the session as ended.

        It keeps the time of the last work, since a window may be closed days later.
        """
        if self.current:
            self._change(self.current.active_at, ends_session=True)

    def _change(self, when: datetime, **fields: Any) -> None:
        if (turn := self.current) is None:
            return
        is_same = all(getattr(turn, name) == value for name, value in fields.items())
        if is_same and turn.id in self._turns and when - turn.active_at < _ACTIVITY_STEP:
            return
        turn = turn.model_copy(update={**fields, "active_at": max(when, turn.active_at)})
        self.current = self._turns[turn.id] = self.changed[turn.id] = turn
