"""The result of a scan. Paths are relative to its root, with forward slashes."""

from dataclasses import dataclass, field
from typing import Literal

Purpose = Literal["install", "build", "test", "lint", "run"]


@dataclass(frozen=True, slots=True)
class Command:
    purpose: Purpose
    line: str
    file: str
    """The file that declares or implies it."""


@dataclass(frozen=True, slots=True)
class Sighted:
    """An entry point, endpoint, table or variable, and where it is declared."""

    name: str
    file: str


@dataclass(frozen=True, slots=True)
class Folder:
    path: str
    files: int
    language: str | None


@dataclass(slots=True)
class Manifest:
    file: str
    name: str | None = None
    description: str | None = None
    version: str | None = None
    dependencies: list[str] = field(default_factory=list)
    dev_dependencies: list[str] = field(default_factory=list)
    entry_points: list[Sighted] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)


@dataclass(slots=True)
class Facts:
    name: str
    description: str | None
    version: str | None
    file_count: int
    languages: dict[str, int]
    """Files in each language, commonest first."""
    frameworks: list[str]
    libraries: dict[str, list[str]]
    """The well-known dependencies of each focus area."""
    manifests: list[Manifest]
    dependencies: list[str]
    dev_dependencies: list[str]
    entry_points: list[Sighted]
    commands: list[Command]
    layout: list[Folder]
    key_files: list[str]
    places: dict[str, list[Folder]]
    """The folders and files (`files` is 0) that belong to each focus area, by their names."""
    endpoints: list[Sighted] = field(default_factory=list)
    tables: list[Sighted] = field(default_factory=list)
    variables: list[Sighted] = field(default_factory=list)
    """The names of environment variables, never their values."""
    gaps: list[str] = field(default_factory=list)
    """What the scan could not read, or left unread."""
