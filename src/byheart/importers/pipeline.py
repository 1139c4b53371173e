"""An import run: finds each record's project, writes notes in batches, and links them."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from byheart.domain.records import Record, derived_id, project_of
from byheart.domain.sessions import Session
from byheart.domain.work import Issue, Task
from byheart.errors import ByheartError, InvalidInput, NotAllowed
from byheart.history.turns import Activity, save_imported
from byheart.importers import revisions
from byheart.importers.fields import ImportedNote, note_from
from byheart.importers.input import REFUSALS, InputProgress, Row, Where
from byheart.memory import edit, usage
from byheart.memory.context import Caller, Context, Scope
from byheart.memory.drafts import Draft, draft, sanitize
from byheart.memory.usage import Links
from byheart.memory.write import id_for_source, remember_silently
from byheart.projects.names import is_path
from byheart.runtime.files import expand_home
from byheart.search import Filter
from byheart.sessions.lookup import sessions_of
from byheart.work.board import (
    CONTENT_CHARACTERS,
    NumberedItems,
    for_writing,
    safe_feature,
    safe_text,
    safe_title,
)
from byheart.work.status import read_status, update_status


class Destinations:
    """Finds the context for each project that a source names."""

    def __init__(self, context: Context, *, dry_run: bool) -> None:
        self._context = context.as_caller(dry_run=dry_run)
        self._contexts: list[Context] = []
        self.default = self._for(self._context.caller)
        self._known: dict[str, Context | None] = {}

    def named(self, project: str) -> Context | None:
        """A context in that project. None for the home folder and `/`, which are no projects."""
        if project not in self._known:
            self._known[project] = self._find(project)
        if found := self._known[project]:
            found.authorise(writes=True)
        return found

    def forget_spaces(self) -> None:
        """Between batches, since a project may have been merged or deleted meanwhile."""
        for context in self._contexts:
            context.cached_spaces = {}

    def _find(self, project: str) -> Context | None:
        caller = self._context.caller
        if not is_path(project) or "\0" in project:  # which is then refused as a name
            return self._for(replace(caller, project=project))
        if caller.folder is None:  # a remote caller's folders are not this machine's
            name = PureWindowsPath(project).name
            return self._for(replace(caller, project=name)) if name else None
        folder = expand_home(project)
        there = self._for(replace(caller, folder=folder, project=None))
        if folder.is_absolute() and os.path.isdir(folder):  # noqa: PTH112 (Path raises for a long name)
            return there if there.workspace or there.policy == "off" else None
        if not (name := PureWindowsPath(project).name):
            return None
        # The folder is gone or on another machine. Its policy still holds.
        there.project = there.workspace = None
        by_name = self._for(replace(caller, project=self._once_at(folder) or name))
        if folder.is_absolute():
            if "confined" in there.restrictions - by_name.restrictions:
                raise NotAllowed(f"{folder} is confined and gone, so nothing could keep it local.")
            by_name.restrictions = by_name.restrictions | there.restrictions
        return by_name

    def _once_at(self, folder: Path) -> str | None:
        """The id of the known project that had this folder, or has the nearest one above it."""
        above = [
            (len(checkout.path), project.id)
            for project in self._context.engine.projects.all()
            for checkout in project.checkouts
            if folder == Path(checkout.path)
            or (checkout.git_stamp and folder.is_relative_to(checkout.path))
        ]
        return max(above)[1] if above else None

    def _for(self, caller: Caller) -> Context:
        context = self._context.as_caller(**vars(caller))
        context.cached_spaces = {}  # finding the space for every note takes a fifth of an import
        self._contexts.append(context)
        return context


class Relation(NamedTuple):
    """A link between two imported notes, by their sources."""

    source: str
    other: str
    replaces: bool


def apply_relations(spaces: Mapping[str, Context], relations: Sequence[Relation]) -> int:
    """Link or supersede the notes. Returns how many relations have no two notes in one space."""
    joined = 0
    for space, context in spaces.items():
        for batch in usage.batches(relations, 1000):
            joined += _apply_in(context, space, batch)
    return max(0, len(relations) - joined)


def _apply_in(context: Context, space: str, relations: Sequence[Relation]) -> int:
    ids = {end: id_for_source(space, end) for relation in relations for end in relation[:2]}
    notes, now = context.load(ids.values()), context.now.astimezone(UTC)
    partners, joined = defaultdict(list), 0
    for source, other, replaces in relations:
        one, two = notes.get(ids[source]), notes.get(ids[other])
        if not one or not two or one is two:
            continue
        joined += 1
        if not replaces:
            partners[one.id].append(two.id)
            partners[two.id].append(one.id)
        elif two.id not in one.memory.supersedes:
            with suppress(InvalidInput):  # one of them was replaced here, which stands
                edit.supersede(context, [two.id], one.id)

    def add_links(id: str, links: Links) -> Links:
        for partner in partners[id]:
            links = links if partner in links.pruned else links.joined(partner, now, used=False)
        return links

    usage.revise(context.engine, Links, list(partners), add_links)
    return joined


BATCH_NOTES = 2000
BATCH_CHARACTERS = 4_000_000
_LIKE_A_NAME = re.compile(r"\w[^:/\\]*[/\\]")
"""A relative path, which its writer may have meant as a name."""

Progress = Callable[[float], object]
"""Is called with the share of the input that has been read, from 0 to 1."""

_Waiting = tuple[Where, Draft]


class ImportRun(InputProgress):
    """One import. Readers add what they find, and it is written in batches."""

    def __init__(
        self, context: Context, system: str, scope: Scope, dry_run: bool, progress: Progress | None
    ) -> None:
        super().__init__()
        self.context = context
        self.dry_run = dry_run
        self.archived = 0
        self.places = Destinations(context, dry_run=dry_run)
        self._system = system
        self.scope = scope
        self._progress = progress
        self._waiting: dict[Context, list[_Waiting]] = defaultdict(list)
        self._turns: dict[Context, list[Activity]] = defaultdict(list)
        self._count = self._characters = 0
        self._spaces: dict[str, Context] = {}
        self._relations: list[Relation] = []
        self.destinations = Counter[str]()

    @cached_property
    def now(self) -> datetime:
        return self.context.now

    def add_row(self, row: Row, key: object = None) -> None:
        note = note_from(row, self.now)
        if note.project and _LIKE_A_NAME.match(note.project):
            self.context.notice(
                "A `project` with a slash is read as a folder, so `Web/API` and `Mobile/API` are "
                "both the project `API`. To keep them apart, write them without the slash."
            )
        self.add(note, key)

    def add(self, note: ImportedNote, key: object = None) -> None:
        """`key` is the record's id in its system. Without one, the text tells it from others."""
        context, made = self.make_draft(note)
        if not made.memory.source:
            made = made.with_fields(source=self.source(key or made.memory.text))
        self.queue(context, made)

    def add_turns(self, context: Context, turns: list[Activity]) -> None:
        """Queue turns, to be written after the episodes that they belong to."""
        if not self.dry_run:
            self._turns[context] += turns

    def relate(self, key: object, other: object, *, replaces: bool = False) -> None:
        self._relations.append(Relation(self.source(key), self.source(other), replaces))

    def source(self, key: object) -> str:
        """A record's `source`: a digest of its key, since it outlives the note's erasure."""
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
                "Give `project` with a folder or a name, or `scope=user`."
            )
        return default, self.scope

    def make_draft(self, note: ImportedNote) -> tuple[Context, Draft]:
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
        while self._turns:
            save_imported(*self._turns.popitem())
        self.places.forget_spaces()
        self._count = self._characters = 0
        self.report_progress(self.share_done)

    def report_progress(self, share: float) -> None:
        if self._progress:
            self._progress(share)

    def finish(self) -> None:
        """After the last flush: make the links, index the notes, and say what was left out."""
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
        if has_news and (lost := apply_relations(self._spaces, self._relations)):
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
        context.engine.gate.wait_until_idle()
        try:
            results = remember_silently(context, drafts, dry_run=self.dry_run)
        except InvalidInput as error:  # such as a repeat whose tags pass the limit once merged
            if len(waiting) == 1:
                self.skip(error, waiting[0][0])
            else:
                self._write(context, waiting[: len(waiting) // 2])
                self._write(context, waiting[len(waiting) // 2 :])
            return
        here = context.load([result.stored.id for result in results if result.action == "known"])
        for (where, made), saved in zip(waiting, results, strict=True):
            old = here.get(saved.stored.id) if saved.action == "known" else None
            if saved.action == "created":
                report.added += 1
                self.destinations[_project_name(context) if project_of(made.space) else ""] += 1
            elif saved.action == "updated":
                report.updated += 1
            elif old:
                try:
                    revisions.follow(self, context, old, made)
                except REFUSALS as error:
                    self.skip(error, where)
            else:
                report.unchanged += 1


def add_item(run: ImportRun, project: str, key: str, item: Issue | Task) -> str:
    """Add an issue or task once, with its number if that is free. Returns its record's id."""
    context = _context(run, project)
    board, kind = for_writing(context), "issue" if isinstance(item, Issue) else "task"
    items: NumberedItems[Any] = board.issues if isinstance(item, Issue) else board.tasks
    id = derived_id(kind, board.space, run.source(key))
    safe: dict[str, Any] = {
        "title": safe_title(context, item.title),
        "feature_id": safe_feature(context, item.feature_id),
    }
    if isinstance(item, Issue):
        safe["content"] = safe_text(context, "content", item.content, CONTENT_CHARACTERS)

    def step() -> None:
        items.catch_up()
        if id in items.records:
            run.report.unchanged += 1
            return
        if item.number < 1 or items.id_of(item.number) in items.records:
            safe["number"] = next(items.free_numbers())
            if item.number > 0:
                context.notice("Some issues have a new number, since theirs was taken here.")
        if not run.dry_run:
            body = item.model_copy(update=safe)
            record = Record.create(id, kind, board.space, context.caller.owner, body)
            context.engine.store.write([record])
        run.report.added += 1

    board.atomically(step)
    return id


def parent_fields(run: ImportRun, project: str, parent_id: str | None) -> dict[str, Any]:
    """The fields that make a task the child of the one with this record, or of its parent."""
    tasks = for_writing(_context(run, project)).tasks
    tasks.catch_up()
    if (named := tasks.bodies.get(parent_id or "")) is None:
        return {}
    number = named.parent or named.number
    return {"parent": number, "parent_root": tasks.root_of(number)}


def add_status(run: ImportRun, project: str, fields: dict[str, Any]) -> None:
    context = _context(run, project)
    for_writing(context)
    if read_status(context)[0]:
        run.report.unchanged += 1
        return
    if not run.dry_run:
        update_status(context, fields)
    run.report.added += 1


def add_session(run: ImportRun, project: str | None, session: Session) -> None:
    context, scope = run.place(project)
    safe = sanitize(context, {"session": session.id, "title": session.name})
    if scope == "project" and not run.dry_run:
        roster = sessions_of(context, context.require_project().id)
        if not roster.get(safe["session"]):
            named = session.model_copy(update={"id": safe["session"], "name": safe["title"]})
            roster.save([named], context.caller.owner)


def _project_name(context: Context) -> str:
    """The project's name, even if a dry run has not registered it."""
    if context.project:
        return context.project.name
    return context.workspace.root.name if context.workspace else str(context.caller.project)


def _context(run: ImportRun, project: str) -> Context:
    context, scope = run.place(project)
    if scope == "user":
        raise InvalidInput("Issues, tasks and status need a project. Import again with `project`.")
    return context
