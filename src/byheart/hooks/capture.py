"""Keeps the turns of a conversation as episodes, and the user's lasting rules as notes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from byheart import limits
from byheart.domain.records import CAPTURED_RULE, derived_id
from byheart.hooks.rules import StatedRule, rules_in
from byheart.hooks.turns import is_chatter, is_client_notice, own_words, shortened
from byheart.memory import erase, write
from byheart.memory.context import Context
from byheart.memory.drafts import Draft, draft, mask_value
from byheart.memory.stored import StoredMemory
from byheart.memory.triggers import guards_in
from byheart.search import Filter

Role = Literal["user", "assistant"]

_ERASED_AT_ONCE = 1000


@dataclass(frozen=True, slots=True)
class Turn:
    text: str
    role: Role
    session: str
    time: datetime | None = None
    source: str | None = None
    """By default it follows from the rest, so that a hook and an importer keep one copy."""


@dataclass(frozen=True, slots=True)
class Captured:
    """What was new. A source that was captured before, even if erased since, adds nothing."""

    episodes: list[StoredMemory] = field(default_factory=list)
    notes: list[StoredMemory] = field(default_factory=list)


def may_capture(context: Context) -> bool:
    privacy = context.engine.privacy
    has_project = context.project or context.working_tree or context.caller.project
    return bool(has_project) and privacy.may_capture(context.restrictions, context.project)


def capture_turn(
    context: Context,
    text: str,
    role: Role,
    session: str,
    time: datetime | None = None,
    source: str | None = None,
) -> Captured:
    return capture_turns(context, [Turn(text, role, session, time, source)])


def capture_turns(context: Context, turns: Sequence[Turn]) -> Captured:
    """All in one commit. Secrets are masked; chatter, bulk and recalled text are left out."""
    if not may_capture(context):
        return Captured()
    drafts: dict[str, list[Draft]] = {}
    for turn in turns:
        said = mask_value(context, own_words(turn.text))
        if episode := _episode(context, turn, said):
            # Not from the episode, whose cut middle may have held the start of something pasted.
            has_rules = turn.role == "user" and context.engine.privacy.may_capture_rules
            rules = rules_in(said) if has_rules else []
            made = [episode, *(_note(context, rule, episode) for rule in rules)]
            drafts.setdefault(_id_of(episode), made)
    known = context.engine.store.get(drafts)
    fresh = [one for id, made in drafts.items() if id not in known for one in made]
    saved = write.remember_silently(context, fresh) if fresh else []
    new = [one.stored for one in saved if one.action == "created"]
    return Captured(
        [one for one in new if one.memory.form == "episode"],
        [one for one in new if one.memory.form == "note"],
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
    for id, _ in episodes.select(Filter(none_of=("pinned",)), newest_first=False):
        citing = Filter(all_of=(f"cites:{id}",))
        if not any(indexes[space].count(citing) for space in context.spaces(episodes=True)):
            doomed.append(id)
        if len(doomed) == surplus:
            break
    erase.forget(context, doomed)


def _note(context: Context, rule: StatedRule, episode: Draft) -> Draft:
    source = derived_id(CAPTURED_RULE, episode.memory.source or "", rule.text)
    everywhere = rule.everywhere and context.policy != "confined"
    return draft(
        context,
        rule.text,
        scope="user" if everywhere else "project",
        type="Learning",
        tags=(rule.kind, "captured"),
        triggers=guards_in(rule.text),
        created_at=episode.memory.created_at,
        source=source,
        cites=(_id_of(episode),),
    )


def episode_draft(context: Context, turn: Turn) -> Draft | None:
    """None if the turn says nothing worth keeping."""
    return _episode(context, turn, mask_value(context, own_words(turn.text)))


def _episode(context: Context, turn: Turn, said: str) -> Draft | None:
    if is_chatter(text := shortened(said)) or (turn.role == "assistant" and is_client_notice(text)):
        return None
    return draft(
        context,
        text,
        form="episode",
        type="Conversation",
        tags=(turn.role,),
        session=turn.session[: limits.LABEL_CHARACTERS],
        created_at=turn.time and turn.time.astimezone(UTC),
        source=turn.source or derived_id("turn", turn.session, turn.role, text),
    )


def _id_of(episode: Draft) -> str:
    return write.id_for_source(episode.space, episode.memory.source or "")
