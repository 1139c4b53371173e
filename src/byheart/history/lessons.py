"""Keeps a project's slips and fixes as episodes, and finds those that are worth saying."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter, ValidationError

from byheart.domain import facets
from byheart.domain.records import derived_id, episode_space
from byheart.history.cache import HistoryCache
from byheart.history.commands import CommandRun
from byheart.history.fixes import Cause, Fix, FixWatcher, find_cause, format_fix
from byheart.history.slips import Slip, SlipWatcher, find_slip, format_slip, is_disproved
from byheart.history.turns import FailedCommand
from byheart.memory import write
from byheart.memory.context import Context
from byheart.memory.drafts import draft
from byheart.memory.search import newest
from byheart.memory.stored import StoredMemory, atomically
from byheart.search import UNARCHIVED, Filter

MOST_SLIPS_TOLD = 8
SLIP_LIFE = timedelta(days=180)
"""Since it was last made. An agent that heeds a slip never shows that it has been mended."""
UNPROVABLE_SLIP_LIFE = timedelta(days=30)
_SLIPS_READ = 100
_SESSIONS_COUNTED = 3


@dataclass(frozen=True, slots=True)
class KnownSlip:
    stored: StoredMemory
    slip: Slip
    sessions: tuple[str, ...]
    """The last few in which it was made."""


@dataclass(slots=True)
class Watchers:
    """The failures of one conversation that wait for their remedy. Most never get one."""

    slips: SlipWatcher = field(default_factory=SlipWatcher)
    fixes: FixWatcher = field(default_factory=FixWatcher)


_WATCHERS = TypeAdapter(tuple[Watchers], config={"defer_build": True})


@contextmanager
def open_watchers(context: Context, conversation: str) -> Iterator[Watchers]:
    """The conversation's watchers.

    They are kept on disk, since another process may answer the conversation's next hook.
    """
    cache = HistoryCache(context.engine.settings.home)
    space = episode_space(context.caller.owner, context.project.id) if context.project else None
    saved = cache.load_watchers(space, conversation) if space else None
    watchers = _WATCHERS.validate_json(saved)[0] if saved else Watchers()
    before = _WATCHERS.dump_json((watchers,))
    yield watchers
    if (after := _WATCHERS.dump_json((watchers,))) != before:
        space = context.space_for_writing("project", episode=True)
        cache.save_watchers(space, conversation, after, context.now.timestamp())


class Lessons:
    """The slips and fixes of the caller's project, for the length of one call."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def find_slips(self) -> list[KnownSlip]:
        """The slips with a remedy, or that were made twice. The most often made come first."""
        now = self._context.now
        useful = [
            known
            for known in self._slips.values()
            if known.slip.has_remedy or len(known.sessions) > 1
            if not known.stored.memory.archived_at
            if now - known.stored.memory.updated_at
            < (SLIP_LIFE if known.slip.can_be_disproved else UNPROVABLE_SLIP_LIFE)
        ]
        useful.sort(key=lambda known: (len(known.sessions), known.stored.memory.updated_at))
        return useful[::-1][:MOST_SLIPS_TOLD]

    def find_fix(self, ran: CommandRun) -> StoredMemory | None:
        """What mended this failure before: a fix for its cause, or the remedy of the slip."""
        ran = ran.mask()
        if slip := find_slip(ran):
            known = self._slips.get(slip.key)
            is_useful = known and known.slip.has_remedy and not known.stored.memory.archived_at
            return known.stored if known and is_useful else None
        if (cause := find_cause(ran.output)) is None:
            return None
        filter = UNARCHIVED.having(facets.tag(_tag_of(cause)))
        return next(iter(self._read(filter, 1)), None)

    def learn(
        self, ran: CommandRun, watchers: Watchers, session: str, when: datetime
    ) -> list[FailedCommand]:
        """Save what a masked run teaches. Returns the failures that it has found a remedy for."""
        slips = watchers.slips.observe(ran)
        for slip in slips:
            self._save_slip(slip, session, when)
        for known in list(self._slips.values()):
            memory = known.stored.memory
            is_later = not memory.archived_at and when >= memory.updated_at
            if is_later and is_disproved(known.slip, ran):
                self._revise(known, archived_at=when)
        fixes = [] if find_slip(ran) else watchers.fixes.observe(ran)
        for fix in fixes:
            self._save_fix(fix, session, when)
        return [
            *(
                FailedCommand(command=s.command, error=s.error, worked=s.worked or s.after)
                for s in slips
                if s.has_remedy
            ),
            *(
                FailedCommand(
                    command=fix.command,
                    error=fix.cause.line,
                    worked="; ".join(fix.steps) or fix.worked,
                )
                for fix in fixes
            ),
        ]

    @cached_property
    def _slips(self) -> dict[str, KnownSlip]:
        episodes = self._read(Filter().having(facets.tag("slip")), _SLIPS_READ)
        return {known.slip.key: known for known in filter(None, map(_read_slip, episodes[::-1]))}

    def _read(self, filter: Filter, count: int) -> list[StoredMemory]:
        context = self._context
        if context.project is None:
            return []
        space = episode_space(context.caller.owner, context.project.id)
        return newest(context, [space], filter, count)

    def _save_slip(self, slip: Slip, session: str, when: datetime) -> None:
        if (known := self._slips.get(slip.key)) is None:
            fields = {"tags": ("slip",), "slip": asdict(slip), "made_in": [session]}
            saved = self._save(format_slip(slip), slip.key, session, when, **fields)
            if saved.action == "created":
                self._slips[slip.key] = KnownSlip(saved.stored, slip, (session,))
            return
        memory = known.stored.memory
        if memory.archived_at and when < memory.archived_at:  # from an older transcript
            return
        # A command stays together with the form that replaced it.
        kept = slip if slip.has_remedy and not known.slip.has_remedy else known.slip
        self._revise(
            known,
            content=memory.content if kept is known.slip else format_slip(kept),
            slip=asdict(kept),
            made_in=list(dict.fromkeys([*known.sessions, session]))[-_SESSIONS_COUNTED:],
            updated_at=max(when, memory.updated_at),
            archived_at=None,
        )

    def _revise(self, known: KnownSlip, **fields: Any) -> None:
        """Update a slip without adding to its history, which a daily slip would fill."""
        context, id = self._context, known.stored.id

        def revise() -> None:
            self._slips.pop(known.slip.key, None)
            if stored := context.load([id]).get(id):
                memory = stored.memory.model_copy(update=fields)
                revised = StoredMemory(stored.record.revised(memory), memory)
                self._slips[known.slip.key] = _read_slip(revised) or known
                if revised.record.body != stored.record.body:
                    context.engine.store.write([revised.record])

        atomically(context.engine, revise)
        context.engine.embed_queue.wake_debounced([known.stored.space])

    def _save_fix(self, fix: Fix, session: str, when: datetime) -> None:
        text = format_fix(fix)
        self._save(text, text, session, when, tags=("fix", _tag_of(fix.cause)))

    def _save(
        self, text: str, key: str, session: str, when: datetime, **fields: Any
    ) -> write.SaveResult:
        fields |= {"session": session, "source": derived_id("fix", session, key)}
        episode = draft(
            self._context, text, form="episode", type="Error", created_at=when, **fields
        )
        return write.remember_silently(self._context, [episode])[0]


_SLIP = TypeAdapter(tuple[Slip, tuple[str, ...]], config={"defer_build": True})


def _read_slip(stored: StoredMemory) -> KnownSlip | None:
    """None for an episode that somebody has only tagged as a slip."""
    extra = stored.memory.model_extra or {}
    try:
        return KnownSlip(stored, *_SLIP.validate_python((extra.get("slip"), extra.get("made_in"))))
    except ValidationError:
        return None


def _tag_of(cause: Cause) -> str:
    return derived_id("cause", cause.key)
