"""Records what a hook's event says of the work: its turns, its slips and its fixes."""

from collections.abc import Callable
from datetime import datetime

from byheart.history.lessons import Lessons, open_watchers
from byheart.history.recording import TurnRecorder
from byheart.history.turns import Activity, TurnLog, open_turn_log, save_activities
from byheart.hooks import capture
from byheart.hooks.authorship import is_from_the_model, was_never_typed
from byheart.hooks.events import HookEvent
from byheart.memory import erase
from byheart.memory.context import Context, in_tree
from byheart.memory.stored import StoredMemory
from byheart.projects.git import current_branch, readable
from byheart.text.secrets import mask_secrets


def record_event(context: Context, event: HookEvent, now: datetime) -> list[StoredMemory]:
    """Returns the notes that were made of the user's rules."""
    if context.project is None:  # an event that was ahead in the queue may have registered it
        context = context.as_caller()
    if event.moment == "after_tool":
        _record_tool(context, event, now)
    elif event.agent:  # its prompt is the model's, and its answer is not the turn's
        return []
    elif event.moment == "prompt":
        return _record_prompt(context, event, now)
    elif event.moment == "answered":
        _record_answer(context, event, now)
    elif event.moment == "summarised":
        if id := capture.capture_message(context, event.text, "summary", event.session).id:
            _update(context, event, lambda turns: turns.add_summary(id, now))
    elif event.moment == "ended":
        _update(context, event, TurnRecorder.end_session)
    return []


def _record_tool(context: Context, event: HookEvent, now: datetime) -> None:
    if event.command:
        ran = event.run.mask()
        with open_watchers(context, event.conversation) as watchers:
            mended = Lessons(context).learn(ran, watchers, event.session, now)
        _update(context, event, lambda turns: turns.add_command(ran, mended, now))
    elif not event.failed and (event.writes or not event.agent):  # a subagent reads widely
        paths = capture.filter_paths(context, (in_tree(context, file) for file in event.files))
        if event.writes:
            with open_watchers(context, event.conversation) as watchers:
                for path in paths:
                    watchers.fixes.observe_edit(path)
        _update(context, event, lambda turns: turns.add_files(paths, now, edited=event.writes))


def _record_prompt(context: Context, event: HookEvent, now: datetime) -> list[StoredMemory]:
    if is_from_the_model(event.text, event.transcript, context.working_tree):
        _update(context, event, lambda turns: turns.resume(now))
        return []
    opens = not ((log := open_turn_log(context)) and log.in_session(event.session))
    message = capture.Message(event.text, "user", event.session, opens_session=opens)
    captured = capture.capture_messages(context, [message])
    worktree, branch = readable(context.working_tree or ""), _find_branch(context)

    def begin(turns: TurnRecorder) -> None:
        if captured.id:
            turns.begin(captured.id, event.text, now, worktree, branch)
        else:
            turns.resume(now)

    _update(context, event, begin)
    return captured.notes


def _record_answer(context: Context, event: HookEvent, now: datetime) -> None:
    _erase_generated_request(context, event)
    captured = capture.capture_message(context, event.text, "assistant", event.session)
    branch = _find_branch(context)
    _update(context, event, lambda turns: turns.add_answer(captured.id, now, branch))
    if captured.episodes:
        capture.bound_episodes(context)


def _erase_generated_request(context: Context, event: HookEvent) -> None:
    """Take back a request, and its rules, that the transcript has since marked as generated.

    Nothing marks a prompt in time if it was scheduled in another transcript, or in other words.
    """
    if event.transcript and (log := open_turn_log(context)):
        latest = [turn.id for turn in log.in_session(event.session)[-1:] if not turn.is_answered]
        for request in context.load(latest).values():
            if was_never_typed(request.memory.content, event.transcript):
                erase.forget(context, [request.id])


def _update(context: Context, event: HookEvent, change: Callable[[TurnRecorder], None]) -> None:
    def build(log: TurnLog) -> list[Activity]:
        turns = TurnRecorder(event.session, event.client, log.in_session(event.session))
        change(turns)
        return list(turns.changed.values())

    save_activities(context, build)


def _find_branch(context: Context) -> str:
    return mask_secrets(current_branch(context.working_tree))[0] if context.working_tree else ""
