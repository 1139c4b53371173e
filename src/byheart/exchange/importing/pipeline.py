"""What every reader feeds: records become drafts, and are written a batch at a time."""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from functools import cached_property

from byheart.delivery.capture import Turn, episode_draft, may_capture
from byheart.errors import ByheartError, InvalidInput, NotAllowed
from byheart.exchange.importing import relating, revising
from byheart.exchange.importing.fields import Note, note_from
from byheart.exchange.importing.places import Places
from byheart.exchange.importing.reading import REFUSALS, Reading, Row, Where
from byheart.memory.bulk import Bulk
from byheart.memory.context import Context, Scope
from byheart.memory.drafts import Draft, draft
from byheart.memory.writing import remember_silently
from byheart.records import derived_id
from byheart.search import Filter

BATCH_NOTES = 2000
BATCH_CHARACTERS = 4_000_000

Progress = Callable[[float], object]
"""Is told the share of the input that has been read, from 0 to 1."""

_Waiting = tuple[Where, Draft]


class Run(Reading):
    def __init__(
        self, context: Context, system: str, scope: Scope, dry_run: bool, progress: Progress | None
    ) -> None:
        super().__init__()
        self.context = context
        self.dry_run = dry_run
        self.archived = 0
        self.bulk = Bulk(context.engine)
        self.places = Places(context, dry_run=dry_run)
        self._system = system
        self.scope = scope
        self._progress = progress
        self._waiting: dict[Context, list[_Waiting]] = defaultdict(list)
        self._count = self._characters = 0
        self._spaces: dict[str, Context] = {}
        self._relations: list[relating.Relation] = []

    @cached_property
    def now(self) -> datetime:
        return self.context.now

    def add_row(self, row: Row, key: object = None) -> None:
        self.add(note_from(row, self.now), key)

    def add(self, note: Note, key: object = None) -> None:
        """`key` is the record's id in its system. Without one, the text tells it from others."""
        context, made = self.drafted(note)
        if not made.memory.source:
            made = made.with_fields(source=self.source(key or made.memory.text))
        self.queue(context, made)

    def add_turn(self, turn: Turn, folder: str) -> None:
        """Only as an episode: what was said long ago makes no rule and no guard."""
        try:
            context = self.places.named(folder)
        except NotAllowed:
            context = None
        if context is None or not may_capture(context):
            self.left_out["turns outside a project, or where a folder's policy forbids"] += 1
        elif episode := episode_draft(context, turn):
            self.queue(context, episode)

    def relate(self, key: object, other: object, *, replaces: bool = False) -> None:
        self._relations.append(relating.Relation(self.source(key), self.source(other), replaces))

    def source(self, key: object) -> str:
        """A digest, since it outlives the note's erasure."""
        return derived_id(self._system, str(key))

    def place(self, project: str | None, scope: Scope | None = None) -> tuple[Context, Scope]:
        if scope == "user":
            return self.places.default, "user"
        if project and (context := self.places.named(project)):
            return context, "project"
        default = self.places.default
        if self.scope == "project" and not (default.caller.project or default.workspace):
            raise ByheartError(
                "These notes name no project, and this folder is in none. "
                "Pass --project with a folder or a name, or --scope user."
            )
        return default, self.scope

    def drafted(self, note: Note) -> tuple[Context, Draft]:
        context, scope = self.place(note.project, note.scope)
        return context, draft(context, note.content, scope=scope, **note.fields)

    def queue(self, context: Context, made: Draft) -> None:
        self._waiting[context].append((self.where, made))
        self._spaces[made.space] = context
        self._count += 1
        self._characters += len(made.memory.content)
        if self._count >= BATCH_NOTES or self._characters > BATCH_CHARACTERS:
            self.flush()

    def flush(self) -> None:
        for context, waiting in self._waiting.items():
            self._write(context, waiting)
        self._waiting.clear()
        self._count = self._characters = 0
        self.tell(self.share_done)

    def tell(self, share: float) -> None:
        if self._progress:
            self._progress(share)

    def finish(self) -> None:
        """For after the last flush."""
        context, engine = self.context, self.context.engine
        for description, count in self.left_out.items():
            context.notice(f"Left out {description}: {count:,}.")
        report = self.report
        counts = (report.added, report.updated, report.erased, report.unchanged, self.archived)
        if not (any(counts) or report.skipped or self.left_out):
            context.notice("The source holds no records.")
        if self.dry_run:
            return
        has_news = report.added or report.updated
        if has_news and (lost := relating.apply(self._spaces, self._relations)):
            context.notice(f"Left out links whose two notes are not in one project: {lost:,}.")
        for space in self._spaces:
            count = engine.indexes[space].count(Filter())  # so the next recall has nothing to index
            if space.startswith("episodes:") and count > engine.settings.episodes_kept:
                context.notice(
                    f"A project now has {count:,} episodes, so the oldest will be erased as new "
                    "ones are captured. Raise `episodes_kept` to keep them."
                )

    def _write(self, context: Context, waiting: list[_Waiting]) -> None:
        drafts, report = [made for _, made in waiting], self.report
        context.engine.backlog.give_way()
        try:
            results = remember_silently(context, drafts, dry_run=self.dry_run, bulk=self.bulk)
        except InvalidInput as error:  # such as a repeat whose tags pass the limit once merged
            if len(waiting) == 1:
                self.skip(error, waiting[0][0])
            else:
                self._write(context, waiting[: len(waiting) // 2])
                self._write(context, waiting[len(waiting) // 2 :])
            return
        here = context.load([one.stored.id for one in results if one.action == "known"])
        for (where, made), saved in zip(waiting, results, strict=True):
            old = here.get(saved.stored.id) if saved.action == "known" else None
            if saved.action == "created":
                report.added += 1
            elif saved.action == "updated":
                report.updated += 1
            elif old:
                try:
                    revising.follow(self, context, old, made)
                except REFUSALS as error:
                    self.skip(error, where)
            else:
                report.unchanged += 1
