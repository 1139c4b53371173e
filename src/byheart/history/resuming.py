"""Tells a new conversation where work in its worktree stopped."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice

from byheart.history.summaries import find_what_is_left, is_follow_up, shorten, summarise_request
from byheart.history.turns import Activity, Turn, load_turns, open_turn_log
from byheart.memory.context import Context
from byheart.projects.git import readable

RUNNING_FOR = timedelta(minutes=20)
"""After its last sign of life, for a conversation whose client reported no end."""
_PREFERRED_FOR = timedelta(days=1)
"""A conversation that has ended is picked up before a running one, unless it is older than this."""
_CONVERSATIONS = 4
_SESSIONS_READ = 12
_FIRST_TURNS_READ = 5
_LAST_TURNS_READ = 30
_FILES_NAMED = 5
_LONGEST_ANSWER = 1500

_ASKS_WHERE_WE_WERE = re.compile(
    r"(?i)\bwhere (?:were|are) we\b(?! \w+ing\b)|\bwhere was i\b"
    r"|\bwhere (?:did )?(?:we|you|i) (?:had )?(?:le(?:ft|ave) off|stop(?:ped)?\b|get to\b)"
    r"|\bwhat (?:were we|was i|were you) (?:last )?(?:doing|working on)"
    r"|\bwhat did (?:we|i|you) (?:do|work on) (?:last|yesterday)|\bcatch me up\b"
    r"|\b(?:continue|resume|pick up)\b.{0,30}\b(?:yesterday|last (?:time|session|conversation))"
    r"|wo waren wir|où en (?:étions|sommes|était)|d[oó]nde (?:nos quedamos|lo dejamos|est[aá]bamos)"
    r"|[做进進]行?到哪|どこまで(?:やった|進)"
)
_LONGEST_QUESTION = 160


@dataclass(frozen=True)
class Conversation:
    """The first and the latest turns of an earlier session in this worktree."""

    turns: Sequence[Turn]
    """Oldest first."""
    is_running: bool

    @property
    def last(self) -> Activity:
        return self.turns[-1].activity

    @property
    def task(self) -> Sequence[Turn]:
        """The last turn that names a subject, and the follow-ups to it."""
        return self._task_of(self.turns[-1])

    @property
    def first_task(self) -> Sequence[Turn]:
        """What a conversation begins with is usually what it is about."""
        subjects = (turn for turn in self.turns if not is_follow_up(turn.request))
        return self._task_of(next(subjects, self.turns[0]))

    def _task_of(self, member: Turn) -> Sequence[Turn]:
        subject = member.activity.follows or member.id
        return [turn for turn in self.turns if subject in (turn.id, turn.activity.follows)]


def asks_where_we_were(prompt: str) -> bool:
    return len(prompt) <= _LONGEST_QUESTION and bool(_ASKS_WHERE_WE_WERE.search(prompt))


def is_running(last: Activity, now: datetime) -> bool:
    """Whether the session of which this is the last turn may still be going on."""
    return not last.ends_session and now - last.active_at < RUNNING_FOR


def has_begun(context: Context, session: str) -> bool:
    """Whether the session has work of its own to go on with."""
    turns = log.in_session(session) if (log := open_turn_log(context)) else []
    return any(turn.is_answered or turn.edited or turn.read for turn in turns)


def find_conversations(context: Context, own_session: str) -> list[Conversation]:
    """The one to pick up, and then a few others, newest first.

    There are none for a session that has work of its own to go on with.
    """
    is_wanted = context.engine.settings.earlier_work and not has_begun(context, own_session)
    if not (is_wanted and context.working_tree and (log := open_turn_log(context))):
        return []
    worktree = readable(context.working_tree)
    sessions = (
        here
        for turns in log.sessions()
        if turns[-1].session != own_session
        if (here := [turn for turn in turns if turn.worktree == worktree])
    )
    read = (_read_conversation(context, turns) for turns in islice(sessions, _SESSIONS_READ))
    found: list[Conversation] = []
    for conversation in filter(None, read):
        is_recent = context.now - conversation.last.active_at < _PREFERRED_FOR
        is_first_ended = not conversation.is_running and all(other.is_running for other in found)
        found.insert(0 if is_recent and is_first_ended else len(found), conversation)
        if len(found) >= _CONVERSATIONS and not found[0].is_running:
            break
    return found[:_CONVERSATIONS]


def describe_stop(context: Context, conversation: Conversation) -> str:
    """What was asked, what came of it and what is left, in a few lines."""
    task, last = conversation.task, conversation.last
    about = [last.client, last.branch and f"branch {last.branch}", _mark(conversation)]
    time = _format_time(context, last.active_at)
    lines = [f"- {task[0].id} {time} [{'; '.join(filter(None, about))}]"]
    if (first := conversation.first_task)[0] is task[0]:
        lines.append(f"Asked: {task[0].title}")
    else:
        lines.append(f"Began with ({first[0].id}): {_join(first[0].title, _find_outcome(first))}")
        lines.append(f"Later asked: {task[0].title}")
    left = find_what_is_left("".join(task[-1].answers[-1:])) if last.is_answered else ""
    if outcome := _find_outcome(task):
        lines.append(f"Outcome: {outcome}")
    if len(task) > 1:
        closing = task[-1].outcome if task[-1].outcome != outcome else ""
        lines.append(f"Last asked: {_join(summarise_request(task[-1].request), closing)}")
    if left:
        lines.append(f"Left: {left}")
    elif not (last.is_answered or conversation.is_running):
        lines.append("Left: the last request got no final answer, so it may be unfinished.")
        for failure in [failure for failure in last.failures if not failure.worked][-1:]:
            lines.append(f"Last failure: `{failure.command}`: {failure.error}")
    activities = [turn.activity for turn in reversed(conversation.turns)]
    if edited := list(dict.fromkeys(path for turn in activities for path in turn.edited)):
        more = f" and {len(edited) - _FILES_NAMED} more" if edited[_FILES_NAMED:] else ""
        lines.append(f"Edited: {', '.join(edited[:_FILES_NAMED])}{more}")
    if commit := next((turn.commit for turn in activities if turn.commit), ""):
        lines.append(f"Last commit: {commit}")
    summary = next((turn.summary for turn in activities if turn.summary), "")
    if summary and context.load([summary]):
        lines.append(f"The client's summary of it: {summary}")
    return "\n".join(lines)


def describe_briefly(context: Context, conversation: Conversation) -> str:
    task = conversation.task if conversation.is_running else conversation.first_task
    mark = f" [{_mark(conversation)}]" if conversation.is_running else ""
    time = _format_time(context, conversation.last.active_at)
    return f"- {task[0].id} {time}{mark} {_join(task[0].title, _find_outcome(task))}"


def quote_last_answer(conversation: Conversation) -> str:
    answers = [answer for turn in conversation.task for answer in turn.answers]
    return shorten(answers[-1], _LONGEST_ANSWER) if answers else ""


def _read_conversation(context: Context, activities: list[Activity]) -> Conversation | None:
    """None if nothing was asked or done in it, as when it only asked where work had stopped."""
    first, later = activities[:_FIRST_TURNS_READ], activities[_FIRST_TURNS_READ:]
    turns = [
        turn
        for turn in load_turns(context, first + later[-_LAST_TURNS_READ:])
        if turn.activity.edited or not asks_where_we_were(turn.request)
    ]
    if not any(turn.activity.edited or not is_follow_up(turn.request) for turn in turns):
        return None
    return Conversation(turns, is_running(activities[-1], context.now))


def _find_outcome(task: Sequence[Turn]) -> str:
    """The outcome of the last turn that edited a file. A later one only commits or checks."""
    ranked = [*(turn for turn in reversed(task) if turn.activity.edited), *task[:1]]
    return next((turn.outcome for turn in ranked if turn.outcome), "")


def _join(request: str, outcome: str) -> str:
    return f"{request} → {outcome}" if outcome else request


def _mark(conversation: Conversation) -> str:
    return "may still be running" if conversation.is_running else ""


def _format_time(context: Context, moment: datetime) -> str:
    return f"{moment.astimezone(context.caller.zone):%Y-%m-%d %H:%M}"
