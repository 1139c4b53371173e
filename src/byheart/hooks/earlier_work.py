"""Tells the memory of work what a conversation does, and asks it what to deliver."""

from collections.abc import Iterable
from functools import partial

from byheart.history import delivery
from byheart.history.delivery import WorkLine
from byheart.history.resuming import asks_where_we_were
from byheart.hooks.capture import may_capture
from byheart.hooks.events import HookEvent
from byheart.hooks.journal import JournalUnavailable, journal_keys
from byheart.hooks.messages import extract_own_words
from byheart.memory.context import Context, in_tree

HEADINGS = {"work": delivery.HEADING, "reverted": delivery.REVERT_HEADING}


def wait_for_log(context: Context, event: HookEvent) -> None:
    """Wait for the git log if a commit may answer this event. A daemon has read it already."""
    if event.can_inject and (event.moment == "prompt" or event.files):
        delivery.wait_for_log(context)


def find_lines(context: Context, event: HookEvent) -> list[tuple[WorkLine, str]]:
    """Each line with the reason that the journal records."""
    lines = _find_lines(context, event)
    if lines and context.project is None and may_capture(context):
        context.require_project(captured=True)  # so that the journal lists them under it
    return lines


def _find_lines(context: Context, event: HookEvent) -> list[tuple[WorkLine, str]]:
    session = event.session
    if event.moment in ("before_tool", "after_tool"):
        paths = list(filter(None, (in_tree(context, file) for file in event.files)))
        if event.moment == "after_tool":
            delivery.note_tool_call(
                context, session, paths, event.writes, event.command, event.text
            )
        reverts = delivery.find_reverts(context, paths) if event.can_inject else []
        return [(line, "reverted") for line in reverts]
    if event.agent:  # a subagent's prompt and answer are not the session's
        return []
    if event.moment == "prompt" and event.can_inject:
        prompt = extract_own_words(event.text)
        if asks_where_we_were(prompt):  # the last session answers that
            return []
        lines = delivery.find_for_prompt(
            context, session, prompt, partial(_find_dismissed, context, event)
        )
        return [(line, "work") for line in lines]
    if event.moment in ("start", "compacted"):
        delivery.start_session(context, session)
    elif event.moment == "answered":
        delivery.note_answer(context, session, event.text)
    return []


def _find_dismissed(context: Context, event: HookEvent, ids: Iterable[str]) -> set[str]:
    keys = journal_keys(context)
    try:
        with context.services.journal.record_for(event.conversation, event.client) as log:
            return {id for id in ids if log.is_dismissed(keys, id, "work")}
    except JournalUnavailable:  # the hook reports it, and goes on with a journal in memory
        return set()
