"""Keeps prompts and answers as episodes, and the user's lasting rules as notes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from byheart import limits
from byheart.domain import facets
from byheart.domain.records import CAPTURED_RULE, CAPTURED_TAG, derived_id
from byheart.hooks.messages import (
    LONGEST_MESSAGE,
    LONGEST_SUMMARY,
    extract_own_words,
    is_chatter,
    is_client_notice,
    keep_ends,
    read_summary,
    starts_work,
)
from byheart.hooks.rules import StatedRule, find_rules
from byheart.memory import erase, write
from byheart.memory.context import Context
from byheart.memory.drafts import Draft, draft, mask_value
from byheart.memory.stored import StoredMemory
from byheart.memory.triggers import guards_in
from byheart.projects.git import readable
from byheart.search import Filter
from byheart.text.secrets import mask_secrets

Role = Literal["user", "assistant", "summary"]

_ERASED_AT_ONCE = 1000


@dataclass(frozen=True, slots=True)
class Message:
    text: str
    role: Role
    session: str
    time: datetime | None = None
    opens_session: bool = False
    """Then even "continue" is kept, since the work that follows needs a turn."""


@dataclass(frozen=True, slots=True)
class Captured:
    """What was new. A message that was captured before, even if erased since, adds nothing."""

    episodes: list[StoredMemory] = field(default_factory=list)
    notes: list[StoredMemory] = field(default_factory=list)
    id: str | None = None
    """That of the last message's episode, new or not, unless it has been erased."""


def may_capture(context: Context) -> bool:
    privacy = context.engine.privacy
    has_project = context.project or context.working_tree or context.caller.project
    return bool(has_project) and privacy.may_capture(context.restrictions, context.project)


def filter_paths(context: Context, paths: Iterable[str | None]) -> list[str]:
    """Of paths from the root of the working tree, those that a turn may keep, masked.

    An agent that works at the root can reach into a folder whose policy forbids capture.
    """
    root, privacy = context.working_tree, context.engine.privacy

    def is_allowed(path: str) -> bool:
        if root is None or not privacy.policies.restricts_anything:
            return True
        folder, owner = (root / path).parent, context.caller.owner
        held = privacy.policies.of_call(folder, context.workspace, context.project, owner)
        return privacy.may_capture(held, context.project)

    return [mask_secrets(readable(path))[0] for path in paths if path and is_allowed(path)]


def capture_message(
    context: Context, text: str, role: Role, session: str, time: datetime | None = None
) -> Captured:
    return capture_messages(context, [Message(text, role, session, time)])


def capture_messages(context: Context, messages: Sequence[Message]) -> Captured:
    """Save the messages in one commit.

    Secrets are masked; chatter, bulk and recalled text are left out.
    """
    if not may_capture(context):
        return Captured()
    drafts: dict[str, list[Draft]] = {}
    for message in messages:
        said = _read_words(context, message)
        if episode := _draft_episode(context, message, said):
            # Not from the episode, whose cut middle may have held the start of something pasted.
            has_rules = message.role == "user" and context.engine.privacy.may_capture_rules
            rules = find_rules(said) if has_rules else []
            made = [episode, *(_draft_note(context, rule, episode) for rule in rules)]
            drafts.setdefault(id_of(episode), made)
    known = context.engine.store.get(drafts)
    fresh = [each for id, made in drafts.items() if id not in known for each in made]
    saved = write.remember_silently(context, fresh) if fresh else []
    new = [result.stored for result in saved if result.action == "created"]
    last = next(reversed(drafts), None)
    return Captured(
        [stored for stored in new if stored.memory.form == "episode"],
        [stored for stored in new if stored.memory.form == "note"],
        None if last in known and known[last].erased else last,
    )


def bound_episodes(context: Context) -> None:
    """Past `episodes_kept`, erase the oldest episodes that no note was taken from."""
    indexes, kept = context.engine.indexes, context.engine.settings.episodes_kept
    episodes = indexes[context.space_for_writing("project", episode=True)]
    if (count := episodes.count(Filter())) <= kept:
        return
    # A twentieth more than needed, since each erasure rewrites the index.
    surplus = min(count - kept + kept // 20, _ERASED_AT_ONCE)
    doomed: list[str] = []
    for id, _ in episodes.select(Filter().without(facets.PINNED), newest_first=False):
        citing = Filter().having(facets.cites(id))
        if not any(indexes[space].count(citing) for space in context.spaces(episodes=True)):
            doomed.append(id)
        if len(doomed) == surplus:
            break
    erase.forget(context, doomed)


def _draft_note(context: Context, rule: StatedRule, episode: Draft) -> Draft:
    source = derived_id(CAPTURED_RULE, episode.memory.source or "", rule.text)
    everywhere = rule.everywhere and context.policy != "confined"
    return draft(
        context,
        rule.text,
        scope="user" if everywhere else "project",
        type="Learning",
        tags=(rule.kind, CAPTURED_TAG),
        triggers=guards_in(rule.text),
        created_at=episode.memory.created_at,
        source=source,
        cites=(id_of(episode),),
    )


def draft_episode(context: Context, message: Message) -> Draft | None:
    """None if the message says nothing worth keeping."""
    return _draft_episode(context, message, _read_words(context, message))


def _read_words(context: Context, message: Message) -> str:
    read = read_summary if message.role == "summary" else extract_own_words
    return str(mask_value(context, read(message.text)))


def _draft_episode(context: Context, message: Message, said: str) -> Draft | None:
    text = keep_ends(said, LONGEST_SUMMARY if message.role == "summary" else LONGEST_MESSAGE)
    if is_chatter(text) and not (message.opens_session and starts_work(text)):
        return None
    if message.role == "assistant" and is_client_notice(text):
        return None
    return draft(
        context,
        text,
        form="episode",
        type="Conversation",
        tags=(message.role,),
        session=message.session[: limits.LABEL_CHARACTERS],
        created_at=message.time and message.time.astimezone(UTC),
        # The same for a hook and an importer, so that they keep one copy.
        source=derived_id("turn", message.session, message.role, text),
    )


def id_of(episode: Draft) -> str:
    return write.id_for_source(episode.space, episode.memory.source or "")
