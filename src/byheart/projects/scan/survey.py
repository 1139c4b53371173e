"""Gathers the facts of one project."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from byheart.errors import InvalidInput
from byheart.projects.git import readable
from byheart.projects.scan import catalog
from byheart.projects.scan.code import read_code
from byheart.projects.scan.commands import runner_commands
from byheart.projects.scan.facts import Command, Facts, Manifest
from byheart.projects.scan.layout import Layout
from byheart.projects.scan.manifests import read_manifests
from byheart.projects.scan.tree import Tree

IGNORED = ("node_modules", "vendor", "target", "build", "dist")
GLANCED_FILES = 1000
GLANCED_MANIFESTS = 5
GAPS_TOLD = 10
_KEY_FILE = re.compile(
    r"(?i)(?:readme|contributing|architecture|changelog|agents|claude)(?:\.\w+)?"
    r"|makefile|justfile|dockerfile|\.github/workflows/[^/]+"
)

T = TypeVar("T")


def scan(root: Path, *, ignore: Sequence[str] = IGNORED) -> Facts:
    """`ignore` adds to `.gitignore`."""
    if not root.is_dir():
        raise InvalidInput(f"There is no folder {readable(root)}. Give the project's folder.")
    tree = Tree(root.resolve(), ignore)
    layout, manifests = Layout(tree), read_manifests(tree)
    top = [manifest for manifest in manifests if "/" not in manifest.file]
    own = {manifest.name for manifest in manifests}
    needed = [name for one in manifests for name in one.dependencies if name not in own]
    for_work = [name for one in manifests for name in one.dev_dependencies if name not in own]
    frameworks = _frameworks(tree, manifests)
    libraries = catalog.libraries_among(needed + for_work)
    for area, names in frameworks.items():
        libraries[area] = names + libraries.get(area, [])
    declared = [entry for manifest in manifests for entry in manifest.entry_points]
    files = {entry.file for entry in declared}
    title, opening = _readme(tree)
    facts = Facts(
        name=_first(one.name for one in top) or title or readable(tree.root.name),
        description=_first(one.description for one in top) or opening,
        version=_first(one.version for one in top),
        file_count=len(tree.files),
        languages=layout.languages(),
        frameworks=frameworks["backend"] + frameworks["frontend"],
        libraries=libraries,
        manifests=manifests,
        dependencies=_unique(needed),
        dev_dependencies=[name for name in _unique(for_work) if name not in needed],
        entry_points=declared + [one for one in layout.entry_points() if one.file not in files],
        commands=_commands(tree, manifests),
        layout=layout.main_folders(),
        key_files=[one.file for one in top] + list(filter(_KEY_FILE.fullmatch, tree.files)),
        places=layout.places(),
        gaps=tree.gaps,
    )
    read_code(tree, facts)
    if (untold := len(facts.gaps) - GAPS_TOLD) > 1:  # the last may be about the scan as a whole
        facts.gaps[GAPS_TOLD - 1 : -1] = [f"{untold:,} more files could not be read."]
    return facts


def glance(root: Path, *, ignore: Sequence[str], below: bool) -> tuple[str | None, str | None]:
    """The main language and framework, from the shallowest files. Without `below`, the top ones."""
    tree = Tree(root, ignore, enough=GLANCED_FILES if below else 0)
    languages = Counter(filter(None, map(catalog.language_of, tree.files))).most_common(1)
    frameworks = _frameworks(tree, read_manifests(tree, GLANCED_MANIFESTS)).values()
    return _first(name for name, _ in languages), _first(name for its in frameworks for name in its)


def _frameworks(tree: Tree, manifests: list[Manifest]) -> dict[str, list[str]]:
    """A server framework that only tests need is not the project's. A front end is built away."""
    needed = [name for one in manifests for name in one.dependencies]
    built_with = needed + [name for one in manifests for name in one.dev_dependencies]
    configured = [
        framework
        for stem, framework in catalog.FRAMEWORK_FILES.items()
        if tree.first(*(f"{stem}.{end}" for end in ("js", "mjs", "cjs", "ts", "json")))
    ]
    return {
        "backend": catalog.frameworks_among(needed).get("backend", []),
        "frontend": _unique(configured + catalog.frameworks_among(built_with).get("frontend", [])),
    }


def _commands(tree: Tree, manifests: list[Manifest]) -> list[Command]:
    """A member of a workspace adds only what the root does not offer."""
    commands: dict[str, Command] = {}
    for command in [*runner_commands(tree), *(one for it in manifests for one in it.commands)]:
        folder = command.file.rpartition("/")[0]
        if command.line not in commands:
            line = f"cd {folder} && {command.line}" if folder else command.line
            commands[line] = Command(command.purpose, line, command.file)
    return list(commands.values())


def _readme(tree: Tree) -> tuple[str | None, str | None]:
    """Its title if that is a name, and its first paragraph of prose."""
    file = _first(one for one in tree.files if re.fullmatch(r"(?i)readme(?:\.\w+)?", one))
    text = tree.read(file)[:10_000] if file else ""
    title = re.match(r"\s*(?:[#=] +([\w.-]+) *\n|([\w.-]+)\n[=-]{3})", text)
    name = title and (title[1] or title[2])
    text = re.sub(r"(?ms)^```.*?^```|^[#=]+ [^\n]*|^[^\n]*\n[=~-]{3,}$", "", text)
    for paragraph in re.split(r"\n\s*\n", text):
        prose = " ".join(re.sub(r"(?<!!)\[([^][]+)]\([^)]*\)", r"\1", paragraph).split())
        if prose[:1].isalpha() and prose.count(" ") >= 3:
            return name, prose if len(prose) <= 400 else prose[:400].rpartition(" ")[0] + " …"
    return name, None


def _first(values: Iterable[str | None]) -> str | None:
    return next(filter(None, values), None)


def _unique(values: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(values))
