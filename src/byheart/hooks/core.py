"""Answers a hook of any client: decides what its event delivers, and what is captured."""

import re
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TypeVar

from byheart.errors import ByheartError
from byheart.history import resuming
from byheart.history.lessons import Lessons
from byheart.history.turns import open_turn_log
from byheart.hooks import capture, corrections, earlier_work, notes, prompts, triggers
from byheart.hooks.activity import record_event
from byheart.hooks.authorship import is_from_the_model
from byheart.hooks.briefing import SLIP_HEADING, STOP_HEADING, brief, slip_items, stop_items
from byheart.hooks.events import HookEvent, Reply
from byheart.hooks.journal import (
    Journal,
    JournalTransaction,
    JournalUnavailable,
    Wording,
    journal_keys,
    work_source,
)
from byheart.hooks.messages import extract_own_words
from byheart.hooks.notes import DeliveryItem, count_tokens, wrap
from byheart.hooks.rules import find_rules
from byheart.memory.context import Context
from byheart.memory.engine import Engine
from byheart.memory.search import SearchHit
from byheart.memory.usage import count_use
from byheart.relay.failures import record_failure
from byheart.runtime.background import Worker

DELIVERY_TOKENS = 1500
WITH_A_BRIEFING_TOKENS = 3100
"""Clients cut an answer at 10,000 characters."""
MODEL_SECONDS = 2
CAPTURE_SECONDS = 1
CATCH_UP_SECONDS = 0.5
_ANSWER_LEAVES_SECONDS = 0.02

_STOPPED = (
    "byheart stopped this call once, because a saved rule covers it. If the call keeps to the "
    "rule, make it again: it will not be stopped twice."
)
_HEADINGS = {
    "guard": "Rules that cover this call:",
    "command": "Notes on this command:",
    "file": "Notes on this file:",
    "error": "Notes on this error:",
    "subtree": "Notes on this part of the project:",
    "fix": "What mended this error before:",
    "slip": f"{SLIP_HEADING}:",
    "stopped": f"{STOP_HEADING}:",
    "answer": "The last answer of the conversation in which work stopped:",
    "prompt": "Notes that may bear on this prompt:",
    "pointer": prompts.POINTER_HEADING,
    **earlier_work.HEADINGS,
    "captured": "Saved from the user's words (do not save it again; `forget` undoes it):",
}
_ONLY_IF_UNSEEN = (
    "prompt",
    "pointer",
    "subtree",
    "fix",
    "slip",
    "stopped",
    "answer",
    "work",
    "reverted",
)
_QUOTED_ID = re.compile(r"\b[mc]_[0-9a-z]{12}\b")
NOTHING_TO_TELL = "byheart: memory is on, and has nothing to tell about this folder yet."

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class _Offer:
    found: SearchHit | DeliveryItem
    """A note, or earlier work that is already worded."""
    reason: str
    confidence: float | None = None
    triggers: str = ""
    """The note's triggers that matched, one on each line."""


class BackgroundWriter:
    """Writes that a hook does not wait for. They are finished before the engine closes."""

    def __init__(self, engine: Engine) -> None:
        self._model = engine.model
        self._writer = Worker("capture", must_finish=True)
        self._loader = Worker("model")
        self.unannounced: dict[str, list[str]] = {}
        engine.on_close(self._writer.close)

    def write(self, client: str, step: Callable[[], T], *, at_once: bool = False) -> Future[T]:
        # Waiting for an idle moment instead would block a hook that waits for a later write.
        due = time.monotonic() + (0 if at_once else _ANSWER_LEAVES_SECONDS)

        def run() -> T:
            time.sleep(max(0, due - time.monotonic()))
            try:
                return step()
            except Exception as error:
                cause = str(error) if isinstance(error, ByheartError) else type(error).__name__
                record_failure(client, f"Nothing was captured. {cause}")
                raise

        return self._writer.submit(run)

    def model_is_ready(self) -> bool:
        model = self._model
        if model.on_disk and not model.loaded:
            wait([self._loader.submit(model.load)], MODEL_SECONDS)
        return model.loaded


def respond(context: Context, event: HookEvent, deadline: float) -> Reply:
    """The reply to one event.

    `deadline` is the Unix time after which the hook no longer listens.
    """
    try:
        return _respond(context, event, deadline, context.services.journal)
    except JournalUnavailable as error:
        record_failure(event.client, f"{error} Until then, guards advise and do not stop.")
        # A stop that is not on record could be repeated for ever.
        advising = replace(event, can_stop=False)
        return _respond(context, advising, deadline, context.services.fallback_journal)


def _respond(context: Context, event: HookEvent, deadline: float, journal: Journal) -> Reply:
    if context.policy == "off" or not journal.admits(event.conversation, event.client):
        return Reply()
    # This holds even if the answer is lost.
    if event.moment in ("start", "compacted") or event.may_be_first:
        with journal.record_for(event.conversation, event.client) as log:
            log.begin(afresh=event.moment == "compacted")
    offers = _find_offers(context, event)
    asks_to_save = _should_ask_to_save(context, event)
    offers += [
        _Offer(DeliveryItem(line.id, line.text), reason, line.confidence)
        for line, reason in earlier_work.find_lines(context, event)
    ]
    with journal.record_for(event.conversation, event.client) as log:
        reply = _deliver(context, event, log, offers)
        if asks_to_save:  # outside the wrapper, which holds data and no requests
            reply = replace(reply, context=f"{reply.context}\n{corrections.REQUEST}".lstrip())
        if reply.context:
            tokens = count_tokens(reply.context)
            log.record_answer(_project_id(context), reply.context, tokens, stopped=reply.stop)
        if time.time() > deadline:  # or a guard would count as given, and never be
            raise ByheartError("The answer came too late to be delivered.")
    return reply


def _should_ask_to_save(context: Context, event: HookEvent) -> bool:
    """Whether the user's prompt is likely a lasting correction, of which no rule is captured."""
    if event.moment != "prompt" or not event.can_inject or event.agent:
        return False
    if not (capture.may_capture(context) and context.engine.privacy.may_capture_rules):
        return False
    prompt = extract_own_words(event.text)
    return (
        corrections.is_likely_correction(prompt, context.engine.model)
        and not find_rules(prompt)
        and not is_from_the_model(event.text, event.transcript, context.working_tree)
    )


def _find_offers(context: Context, event: HookEvent) -> list[_Offer]:
    if event.moment == "prompt":
        return _for_prompt(context, event)
    if event.moment in ("before_tool", "after_tool"):
        return _for_tool(context, event)
    if event.moment in ("answered", "summarised", "ended"):
        # Nobody waits for these, and the next conversation may begin at once.
        wait(_capture(context, event, at_once=True), CAPTURE_SECONDS)
    return []


def _for_prompt(context: Context, event: HookEvent) -> list[_Offer]:
    prompt = extract_own_words(event.text)
    offers: list[_Offer] = []
    if event.can_inject:
        by_meaning = context.services.hook_writer.model_is_ready
        found = prompts.notes_for_prompt(context, event.session, prompt, by_meaning)
        offers += [_Offer(note, reason) for note, reason in found]
        if resuming.asks_where_we_were(prompt):
            offers += _offer_last_conversation(context, event.session)
        # Those that another conversation has made since this one's briefing.
        offers += [_Offer(item, "slip") for item in slip_items(context, event.session)]
    if find_rules(prompt):  # it is announced in this answer
        wait(_capture(context, event, at_once=True), CAPTURE_SECONDS)
    else:
        _capture(context, event)
    return offers


def _offer_last_conversation(context: Context, session: str) -> list[_Offer]:
    offers = [_Offer(item, "stopped") for item in stop_items(context, session)]
    for conversation in resuming.find_conversations(context, session)[:1]:
        if answer := resuming.quote_last_answer(conversation):
            item = DeliveryItem(conversation.last.id, f"- {answer}", "answer")
            offers.append(_Offer(item, "answer"))
    return offers


def _for_tool(context: Context, event: HookEvent) -> list[_Offer]:
    has_failed = event.moment == "after_tool" and event.run.shows_failure
    error = (event.run.output or "failed") if has_failed else ""
    offers = []
    if event.can_inject or event.can_stop:
        sources = notes.open_deliverable(context)
        call = triggers.ToolCall(context, event, error)
        for fired in triggers.find_triggered(sources, call):
            memory = fired.found.stored.memory
            matched = "\n".join(
                trigger.spelling
                for trigger in memory.triggers
                if call.reason(trigger, memory) == fired.reason
            )
            for found in notes.deliverable(sources, [fired.found]):
                # A guard whose note was superseded shows the new note, and stops nothing.
                is_lifted = fired.reason == "guard" and found.stored.id != fired.found.stored.id
                reason = "command" if is_lifted else fired.reason
                offers.append(_Offer(found, reason, triggers=matched))
    wants_fix = has_failed and event.command and context.engine.settings.earlier_work
    if wants_fix and (fix := Lessons(context).find_fix(event.run)):
        offers.append(_Offer(notes.episode_item(context, fix), "fix"))
    if event.moment == "after_tool" and (event.command or event.files):
        _capture(context, event)
    return offers


def _capture(context: Context, event: HookEvent, *, at_once: bool = False) -> list[Future[None]]:
    if not capture.may_capture(context):
        return []
    writer, now = context.services.hook_writer, context.now

    def step() -> None:
        if _is_repeated(context, event, now):
            return
        if saved := record_event(context, event, now):
            writer.unannounced.setdefault(event.conversation, []).extend(note.id for note in saved)

    return [writer.write(event.client, step, at_once=at_once)]


def _is_repeated(context: Context, event: HookEvent, now: datetime) -> bool:
    """Whether the call was captured already, as when it comes by a command and by MCP."""
    if not event.call:
        return False
    parts = (event.conversation, event.call, event.command, *event.files)
    try:
        return not context.services.journal.is_new_call(now, *parts)
    except JournalUnavailable:  # `respond` reports it
        return not context.services.fallback_journal.is_new_call(now, *parts)


def _deliver(
    context: Context, event: HookEvent, log: JournalTransaction, offers: list[_Offer]
) -> Reply:
    offers = [offer for offer in offers if not _is_dismissed(context, log, offer)]
    if guards := _choose_guards(context, log, offers):
        return Reply(f"{_STOPPED}\n{wrap(guards)}", stop=True)
    if not event.can_inject:
        return Reply()
    briefing = _give_briefing(context, log, event) if log.briefing_due else ""
    ids = context.services.hook_writer.unannounced.pop(event.conversation, [])
    saved = list(context.load(ids).values()) if ids else []
    offers = [*(_Offer(SearchHit(note), "captured") for note in saved), *offers]
    lines = _choose_lines(context, log, offers, briefing)
    announcement = "\n".join(
        f"byheart saved: {note.memory.content} (undo: byheart forget {note.id})" for note in saved
    )
    return Reply("\n".join(filter(None, [briefing, wrap(lines)])), announcement=announcement)


def _is_dismissed(context: Context, log: JournalTransaction, offer: _Offer) -> bool:
    id = offer.found.stored.id if isinstance(offer.found, SearchHit) else offer.found.id
    if offer.reason == "slip":
        return id in log.dismissed_from_briefing(journal_keys(context))
    return log.is_dismissed(journal_keys(context), id, offer.reason, offer.triggers)


def _choose_guards(context: Context, log: JournalTransaction, offers: list[_Offer]) -> list[str]:
    """The rules that stop this call. Those that find no room come as advice when it is repeated."""
    due = {}
    for offer in offers:
        if offer.reason == "guard" and isinstance(offer.found, SearchHit):
            item = notes.item_of(context, offer.found)
            if not log.reasons("", mark := f"{item.id} {item.version}"):
                due[mark] = offer
    for mark in due:
        log.record(_project_id(context), "", mark, "guard")
    return _choose_lines(context, log, list(due.values()))


def _give_briefing(context: Context, log: JournalTransaction, event: HookEvent) -> str:
    log.set_briefing_due(False)
    shortfall = list(context.notices)
    dismissed = log.dismissed_from_briefing(journal_keys(context))
    briefing = brief(
        context,
        is_news=lambda item: not (item.id in dismissed or log.reasons(item.id, item.version)),
        session=event.session,
        for_subagent=bool(event.agent),
    )
    if not briefing.items and log.reasons(""):  # a resumed conversation, and nothing is new
        return ""
    log.record(_project_id(context), "", "", "briefing")
    for item in briefing.items:
        _record(context, log, item, "briefing")
    is_silent = event.agent or resuming.has_begun(context, event.session)
    text = briefing.text or ("" if is_silent else NOTHING_TO_TELL)
    return "\n".join(filter(None, [text, *(f"byheart: {notice}" for notice in shortfall)]))


def _choose_lines(
    context: Context, log: JournalTransaction, offers: list[_Offer], briefing: str = ""
) -> list[str]:
    """The lines of what this context lacks. What finds no room stays due for the next match."""
    groups: dict[str, list[str]] = {}
    room = min(DELIVERY_TOKENS, WITH_A_BRIEFING_TOKENS - count_tokens(briefing))
    for offer in offers:
        found, reason = offer.found, offer.reason
        longest = prompts.LONGEST_NOTE if reason == "prompt" else notes.WHOLE_UP_TO
        item = notes.item_of(context, found, longest) if isinstance(found, SearchHit) else found
        before = log.reasons(item.id, item.version)
        if isinstance(found, SearchHit) and reason == "pointer":
            item = prompts.point_to(context, found)
        elif isinstance(found, SearchHit) and prompts.is_cut(found):
            before -= {"pointer"}
        # A trigger's note comes again at its moment, even if the briefing has shown it.
        if before if reason in _ONLY_IF_UNSEEN else before & {reason, "guard"}:
            continue
        if (groups or briefing) and count_tokens(item.text) > room:
            continue
        room -= count_tokens(item.text)
        groups.setdefault(reason, []).append(item.text)
        confidence = offer.confidence
        if isinstance(found, SearchHit):
            confidence = round(found.match.confidence, 3) if found.match else None
            count_use(context, [] if reason == "pointer" else [found.stored])
        _record(context, log, item, reason, confidence, offer.triggers)
    return [line for reason, lines in groups.items() for line in (_HEADINGS[reason], *lines)]


def _record(
    context: Context,
    log: JournalTransaction,
    item: DeliveryItem,
    reason: str,
    confidence: float | None = None,
    matched: str = "",
) -> None:
    project = _project_id(context)
    sources = {project, item.id, *_QUOTED_ID.findall(item.text)}
    if item.id.startswith("work_"):
        sources.add(work_source(project))
    # A line on a turn quotes other episodes without naming them.
    is_on_turn = reason == "work" or item.version in ("stopped", "answer")
    if is_on_turn and (turns := open_turn_log(context)) and (own := turns.get(item.id)):
        for turn in [own] if reason == "work" else turns.in_session(own.session):
            sources.update(turn.episodes, [turn.follows])
    log.record(
        project, item.id, item.version, reason, confidence, Wording(item.text, sources, matched)
    )


def _project_id(context: Context) -> str:
    return context.project.id if context.project else ""
