"""Stores a scan's facts as notes, one a topic, which the next scan brings up to date."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC
from itertools import groupby
from pathlib import Path
from typing import Literal, get_args

from byheart.domain import facets
from byheart.domain.importance import IMPORTANCE, Importance
from byheart.domain.records import Memory, Record
from byheart.errors import InvalidInput
from byheart.memory import search
from byheart.memory.anchors.notes import add_anchors
from byheart.memory.context import Context
from byheart.memory.drafts import Draft, draft
from byheart.memory.stored import StoredMemory, atomically
from byheart.memory.write import id_for_source
from byheart.projects.git import readable
from byheart.scan.facts import Area, CodeFact, Facts, FolderFacts, Purpose
from byheart.search import Filter
from byheart.sessions.lookup import SessionHandle

NAMES_LISTED = 60
PLACES_LISTED = 15
FILES_LISTED = 25

_SUBJECTS: dict[Area, str] = {
    "api": "API endpoints and routes",
    "database": "Database schema",
    "frontend": "Front end",
    "backend": "Back end",
    "security": "Authentication and security",
    "testing": "Tests",
    "config": "Configuration",
}


@dataclass(frozen=True, slots=True)
class Topic:
    """The text of one note that a scan writes."""

    name: str
    importance: Literal["low", "medium", "high"]
    text: str
    """Empty if the scan found nothing to say."""


def topics(facts: Facts, areas: Sequence[Area], within: str = "") -> list[Topic]:
    """The overview, the commands and each area. `within` is put before every path."""
    writer = _Writer(facts, within)
    found = [
        writer.topic("overview", "high", "Overview", writer.overview()),
        writer.topic("commands", "high", "Commands to build, test and run", writer.commands()),
    ]
    for area in dict.fromkeys(areas):
        if area == "architecture":
            found.append(writer.topic(area, "high", "Architecture and layout", writer.layout()))
        else:
            found.append(writer.topic(area, "medium", _SUBJECTS[area], writer.area(area)))
    return found


class _Writer:
    """Words the facts of a scan, a topic at a time."""

    def __init__(self, facts: Facts, within: str) -> None:
        self._facts = facts
        self._within = within

    def topic(
        self, name: str, importance: Literal["medium", "high"], subject: str, lines: Iterator[str]
    ) -> Topic:
        body = "\n".join(filter(None, lines))
        return Topic(name, importance, body and f"{subject}: {self._facts.name}\n{body}")

    def overview(self) -> Iterator[str]:
        facts = self._facts
        yield facts.description or ""
        total = sum(facts.languages.values())
        shares = {name: count / total for name, count in facts.languages.items()}
        languages = [f"{name} ({share:.0%})" for name, share in shares.items() if share >= 0.02]
        yield _line("Languages, by source files", languages)
        yield _line("Frameworks", facts.frameworks)
        entries = [
            self._path(entry.file) + (f" ({entry.name})" if entry.name else "")
            for entry in facts.entry_points
        ]
        yield _line("Entry points", entries, PLACES_LISTED)
        yield _line("Key files", list(map(self._path, facts.key_files)), PLACES_LISTED)

    def commands(self, *purposes: Purpose) -> Iterator[str]:
        for purpose in purposes or get_args(Purpose):
            offered = [command for command in self._facts.commands if command.purpose == purpose]
            # Unquoted, or each would become a trigger, and this note would precede every build.
            lines = [f"{command.line} ({self._path(command.file)})" for command in offered]
            yield _line(purpose.capitalize(), lines, PLACES_LISTED)

    def layout(self) -> Iterator[str]:
        facts = self._facts
        yield from (f"- {self._place(folder)}" for folder in facts.layout)
        members = [
            self._path(manifest.file) for manifest in facts.manifests if "/" in manifest.file
        ]
        yield _line("Packages within", members, PLACES_LISTED)
        yield _line("Dependencies", facts.dependencies)

    def area(self, area: Area) -> Iterator[str]:
        facts = self._facts
        yield _line("Uses", facts.libraries.get(area, []))
        yield _line("Where", list(map(self._place, facts.places[area])), PLACES_LISTED)
        if area == "api":
            heading = "Routes as each file spells them, without the prefix they are mounted at"
            yield from self._by_file(heading, facts.endpoints)
        elif area == "database":
            yield from self._by_file("Tables and models, by where they are created", facts.tables)
        elif area == "config":
            yield from self._by_file("Environment variables", facts.variables)
        elif area == "testing":
            yield from self.commands("test")

    def _by_file(self, heading: str, declared: list[CodeFact]) -> Iterator[str]:
        ordered = sorted(declared, key=lambda fact: fact.file)
        files = {
            file: [fact.name for fact in its]
            for file, its in groupby(ordered, lambda fact: fact.file)
        }
        fullest = sorted(files, key=lambda file: -len(files[file]))
        yield f"{heading}:" if files else ""
        for file in fullest[:FILES_LISTED]:
            yield _line(f"- {self._path(file)}", files[file])
        yield _line(
            "- Elsewhere", [name for file in fullest[FILES_LISTED:] for name in files[file]]
        )

    def _place(self, folder: FolderFacts) -> str:
        if not folder.files:
            return self._path(folder.path)
        size = f"{folder.files:,} file{'s' if folder.files > 1 else ''}"
        return f"{self._path(folder.path)} ({', '.join(filter(None, [size, folder.language]))})"

    def _path(self, file: str) -> str:
        return f"`{self._within}{file}`"


def _line(label: str, items: Sequence[str], most: int = NAMES_LISTED) -> str:
    more = f", and {len(items) - most:,} more" if len(items) > most else ""
    return f"{label}: {', '.join(items[:most])}{more}" if items else ""


TAG = "scan"
_RESCANNED = "rescanned"
_EMPTIED = "archived: the scan no longer finds it"

Outcome = Literal["created", "updated", "unchanged", "archived", "kept", "forgotten"]
"""`kept`: someone edited or archived the note. `forgotten`: someone erased it."""


@dataclass(frozen=True, slots=True)
class TopicNote:
    """What a scan did to the note of one topic."""

    topic: str
    outcome: Outcome
    stored: StoredMemory | None


def scan_into(
    opened: SessionHandle, folder: Path, areas: Sequence[Area], least: Importance
) -> list[TopicNote]:
    """Scan `folder` and bring its notes up to date, for topics of at least this importance."""
    from byheart.scan.survey import scan

    context, settings = opened.context, opened.context.engine.settings
    place, is_own = _place(context, folder)
    facts = scan(folder, ignore=settings.ignore_patterns)
    for gap in facts.gaps:
        context.notice(gap)
    wanted = {
        f"{TAG}:{place}:{topic.name}": topic
        for topic in topics(facts, areas, place if is_own else f"{readable(folder)}/")
        if IMPORTANCE[topic.importance] >= IMPORTANCE[least]
    }
    drafts = [
        draft(
            context,
            topic.text,
            type="Context",
            tags=(TAG, topic.name),
            session=opened.session.id,
            importance=IMPORTANCE[topic.importance],
            source=source,
        )
        for source, topic in wanted.items()
        if topic.text
    ]
    # A note that quotes many paths would otherwise be delivered whenever one of them is opened.
    quiet = [Draft(note.space, note.memory.model_copy(update={"triggers": ()})) for note in drafts]
    fresh = {note.memory.source: note.memory for note in add_anchors(context, quiet).drafts}

    def write() -> list[TopicNote]:
        earlier = _existing_notes(opened, list(wanted))
        noted = [
            TopicNote(topic.name, *step)
            for source, topic in wanted.items()
            if (step := _reconcile(opened, source, earlier.get(source), fresh.get(source)))
        ]
        written = ("created", "updated", "archived")
        context.engine.store.write(
            [note.stored.record for note in noted if note.stored and note.outcome in written]
        )
        return noted

    noted = atomically(context.engine, write)
    context.engine.embed_queue.wake([opened.project.id])
    return noted


def _place(context: Context, folder: Path) -> tuple[str, bool]:
    """A name for the folder that holds in every clone, and whether it is in this project."""
    projects = context.engine.projects
    if (workspace := projects.workspace(folder)) is None:
        raise InvalidInput("The home folder and / cannot be scanned. Give a project's folder.")
    inside = "".join(f"{readable(part)}/" for part in folder.relative_to(workspace.root).parts)
    if projects.resolve(folder, create=False) != context.project:
        return f"{readable(folder)}/", False
    return inside, True


def _existing_notes(opened: SessionHandle, sources: list[str]) -> dict[str | None, Record]:
    """Earlier scans' notes, by source. Those of a merged project are found by their tag."""
    context, space = opened.context, opened.project.id
    ids = {id_for_source(space, source): source for source in sources}
    found: dict[str | None, Record] = {
        ids[id]: record for id, record in context.engine.store.get(ids).items()
    }
    for note in search.newest(context, [space], Filter().having(facets.tag(TAG)), None):
        if (known := found.get(note.memory.source)) is None or known.erased:
            found[note.memory.source] = note.record
    return found


def _reconcile(
    opened: SessionHandle, source: str, record: Record | None, new: Memory | None
) -> tuple[Outcome, StoredMemory | None] | None:
    """What becomes of a topic's stored note, given the new one. None if there is no note."""
    context, space = opened.context, opened.project.id
    if record is None:
        if new is None:
            return None
        id = id_for_source(space, source)
        return "created", StoredMemory(
            Record.create(id, "memory", space, context.caller.owner, new), new
        )
    if record.erased:
        return "forgotten", None
    old, now = StoredMemory.read(record), context.now.astimezone(UTC)
    if _was_changed_by_user(old.memory):
        return "kept", old
    if new is None:
        archived = old.memory.archived_at
        return None if archived else ("archived", old.changed(_EMPTIED, now, archived_at=now))
    fields = {"content": new.content, "anchors": new.anchors, "archived_at": None}
    if all(getattr(old.memory, name) == value for name, value in fields.items()):
        return "unchanged", old
    memory = old.changed(_RESCANNED, now, **fields).memory
    memory = memory.model_copy(update={"triggers": old.memory.triggers})
    return "updated", replace(old, record=record.revised(memory), memory=memory)


def _was_changed_by_user(memory: Memory) -> bool:
    def last_change_of(field: str) -> str | None:
        return next(
            (version.change for version in reversed(memory.history) if field in version.fields),
            None,
        )

    archived_by_user = memory.archived_at and last_change_of("archived_at") != _EMPTIED
    return bool(archived_by_user) or last_change_of("content") not in (None, _RESCANNED)
