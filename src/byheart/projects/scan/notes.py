"""The facts of a scan as notes, one a topic. Paths are quoted, so that the notes are anchored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, get_args

from byheart.projects.areas import Area
from byheart.projects.scan.facts import Facts, Folder, Purpose, Sighted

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
            self._path(one.file) + (f" ({one.name})" if one.name else "")
            for one in facts.entry_points
        ]
        yield _line("Entry points", entries, PLACES_LISTED)
        yield _line("Key files", list(map(self._path, facts.key_files)), PLACES_LISTED)

    def commands(self, *purposes: Purpose) -> Iterator[str]:
        for purpose in purposes or get_args(Purpose):
            offered = [one for one in self._facts.commands if one.purpose == purpose]
            # Unquoted, or each would become a trigger, and this note would precede every build.
            lines = [f"{one.line} ({self._path(one.file)})" for one in offered]
            yield _line(purpose.capitalize(), lines, PLACES_LISTED)

    def layout(self) -> Iterator[str]:
        facts = self._facts
        yield from (f"- {self._place(folder)}" for folder in facts.layout)
        members = [self._path(one.file) for one in facts.manifests if "/" in one.file]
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

    def _by_file(self, heading: str, sighted: list[Sighted]) -> Iterator[str]:
        ordered = sorted(sighted, key=lambda one: one.file)
        files = {
            file: [one.name for one in its] for file, its in groupby(ordered, lambda it: it.file)
        }
        fullest = sorted(files, key=lambda file: -len(files[file]))
        yield f"{heading}:" if files else ""
        for file in fullest[:FILES_LISTED]:
            yield _line(f"- {self._path(file)}", files[file])
        yield _line(
            "- Elsewhere", [name for file in fullest[FILES_LISTED:] for name in files[file]]
        )

    def _place(self, folder: Folder) -> str:
        if not folder.files:
            return self._path(folder.path)
        size = f"{folder.files:,} file{'s' if folder.files > 1 else ''}"
        return f"{self._path(folder.path)} ({', '.join(filter(None, [size, folder.language]))})"

    def _path(self, file: str) -> str:
        return f"`{self._within}{file}`"


def _line(label: str, items: Sequence[str], most: int = NAMES_LISTED) -> str:
    more = f", and {len(items) - most:,} more" if len(items) > most else ""
    return f"{label}: {', '.join(items[:most])}{more}" if items else ""
