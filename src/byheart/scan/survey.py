"""Gathers a project's facts: its layout, endpoints, tables and environment variables."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from byheart.errors import InvalidInput
from byheart.projects.git import readable
from byheart.scan.facts import (
    ASIDE,
    FILE_NAMES,
    FOLDER_NAMES,
    FRAMEWORK_FILES,
    CodeFact,
    Facts,
    FolderFacts,
    ManifestFacts,
    ProjectCommand,
    frameworks_among,
    language_of,
    libraries_among,
)
from byheart.scan.manifests import read_manifests, runner_commands, script_commands
from byheart.scan.tree import ScanTree

FILES_READ = 5_000
CHARACTERS_READ = 25_000_000

_LIKELY = re.compile(
    r"rout|url|api|controller|handler|endpoint|view|server|app\.|main\.|model|schema|entit|migrat"
    r"|config|settings",
    re.I,
)
_COMMENT = re.compile(r"""[ \t]*(?:#(?!\[)|//|/?\*|--|>>>)|.*\s(?:#|//) """)
_VERBS = "get|post|put|patch|delete"
_PATH = r"""["'`](?P<name>/[^"'`\s]{0,200})["'`]"""
_ANY_PATH = r"""["'](?P<name>[^"'\s]{0,200})["']"""
_NAME = r"""["'](?P<name>\w+)["']"""
_VARIABLE = r"(?P<name>[A-Z][A-Z0-9_]+)\b"


@dataclass(frozen=True, slots=True)
class _Syntax:
    """How files of one kind declare something. Patterns start with a literal, for speed."""

    files: str
    pattern: str


_SCRIPT = r"\.[cm]?[jt]sx?$"
_ENDPOINTS = (
    _Syntax(r"\.py$", rf"@\w+\.(?P<verb>{_VERBS}|route|websocket)\(\s*{_PATH}(?P<rest>[^\n]*)"),
    _Syntax(r"urls(?:/\w+)?\.py$", rf"(?<![\w.])(?:re_path|path|url)\(\s*r?{_ANY_PATH}"),
    _Syntax(
        _SCRIPT, rf"(?:app|[rR]outer|routes|server|fastify)\.(?P<verb>{_VERBS})\(\s*{_PATH}\s*,"
    ),
    _Syntax(r"\.ts$", rf"@(?P<verb>Get|Post|Put|Patch|Delete)\({_ANY_PATH}"),
    _Syntax(
        r"\.go$",
        rf'\.(?:HandleFunc|Handle|(?P<verb>(?i:{_VERBS})))\(\s*"(?P<inline>[A-Z]+ )?'
        r'(?P<name>/[^"\s]*)",(?P<rest>[^\n]*)',
    ),
    _Syntax(r"\.rs$", rf"#\[(?P<verb>{_VERBS})\({_PATH}"),
    _Syntax(r"\.rs$", rf"\.route\(\s*{_PATH},\s*(?:\w+::)*(?P<verb>{_VERBS})?"),
    _Syntax(
        r"\.(?:java|kt)$",
        rf"@(?:(?P<verb>(?i:{_VERBS}))|Request)Mapping\((?:\w+ *= *)?\{{?{_ANY_PATH}",
    ),
    _Syntax(r"\.cs$", rf"(?:\[Http|\.Map)(?P<verb>(?i:{_VERBS}))\({_ANY_PATH}"),
    _Syntax(r"\.php$", rf"Route::(?P<verb>{_VERBS})\(\s*{_ANY_PATH}"),
    _Syntax(r"routes\.rb$|router\.ex$", rf"\n *(?:(?P<verb>{_VERBS})|match) {_ANY_PATH}"),
    _Syntax(r"routes\.rb$", r"\n *(?P<verb>resources?) :(?P<name>\w+)"),
)
_TABLES = (
    _Syntax("", r"""CREATE TABLE (?:IF NOT EXISTS )?["`]?(?P<name>[\w.]+)["`]?\s*\("""),
    _Syntax(r"\.sql$", r"""create table (?:if not exists )?["`]?(?P<name>[\w.]+)["`]?\s*\("""),
    _Syntax(r"\.py$", r"class (?P<name>\w+)\((?:\w+, )*(?:models|db)\.Model\b"),
    _Syntax(r"\.py$", rf"__tablename__ = {_NAME}"),
    _Syntax(r"\.rb$", r"""create_table[ (][:"'](?P<name>\w+)"""),
    _Syntax(r"\.prisma$", r"model (?P<name>\w+) \{"),
    _Syntax(
        _SCRIPT, rf"(?:pgTable|mysqlTable|sqliteTable|createTable|mongoose\.model)\(\s*{_NAME}"
    ),
    _Syntax(r"\.(?:java|kt|ts)$", r"@Entity\b[^{]{0,300}?class (?P<name>\w+)"),
    _Syntax(r"\.php$", rf"Schema::create\({_NAME}"),
    _Syntax(r"\.py$", rf"op\.create_table\(\s*{_NAME}"),
    _Syntax(r"\.exs$", r'create table\([:"](?P<name>\w+)'),
    _Syntax(r"\.cs$", r"DbSet<(?P<name>\w+)>"),
)
_DROPPED = (
    _Syntax("", r"""DROP TABLE (?:IF EXISTS )?["`]?(?P<name>[\w.]+)"""),
    _Syntax("", r"""ALTER TABLE ["`]?(?P<name>[\w.]+)["`]? RENAME TO ["`]?(?P<new>\w+)"""),
    _Syntax(r"\.rb$", r"""drop_table[ (][:"'](?P<name>\w+)"""),
    _Syntax(r"\.rb$", r"""rename_table[ (][:"'](?P<name>\w+)\W+(?P<new>\w+)"""),
    _Syntax("", r"""RENAME TABLE ["`]?(?P<name>[\w.]+)["`]? TO ["`]?(?P<new>\w+)"""),
    _Syntax(r"\.sql$", r"""drop table (?:if exists )?["`]?(?P<name>[\w.]+)"""),
    _Syntax(r"\.sql$", r"""alter table ["`]?(?P<name>[\w.]+)["`]? rename to ["`]?(?P<new>\w+)"""),
    _Syntax(r"\.php$", rf"Schema::drop(?:IfExists)?\({_NAME}"),
    _Syntax(r"\.php$", rf"Schema::rename\({_NAME}\W+(?P<new>\w+)"),
    _Syntax(_SCRIPT, rf"dropTable(?:IfExists)?\(\s*{_NAME}"),
    _Syntax(_SCRIPT, rf"renameTable\(\s*{_NAME}\W+(?P<new>\w+)"),
    _Syntax(r"\.py$", rf"op\.drop_table\(\s*{_NAME}"),
    _Syntax(r"\.py$", rf"op\.rename_table\(\s*{_NAME}\W+(?P<new>\w+)"),
    _Syntax(r"\.exs$", r'drop(?:_if_exists)?[ (]table\([:"](?P<name>\w+)'),
    _Syntax(r"\.exs$", r'rename[ (]table\([:"](?P<name>\w+)"?\), to: table\([:"](?P<new>\w+)'),
)
_VARIABLES = (
    _Syntax(r"\.py$", rf"""os\.(?:environ(?:\.get\(|\[)|getenv\()["']{_VARIABLE}"""),
    _Syntax(_SCRIPT, rf"process\.env\.{_VARIABLE}"),
    _Syntax(r"\.go$", rf'os\.(?:Getenv|LookupEnv)\("{_VARIABLE}'),
    _Syntax(r"\.rb$", rf"""ENV(?:\[|\.fetch\()["']{_VARIABLE}"""),
    _Syntax(r"\.rs$", rf'env::var(?:_os)?\("{_VARIABLE}'),
    _Syntax(r"\.(?:java|kt|php|c)$", rf"""env\(["']{_VARIABLE}"""),
)
_STEP = (
    r"\n[ \t]*(?:-- *(?:\+goose |\+migrate |migrate:)|def (?:self\.)?|(?:module\.)?exports\."
    r"|(?:(?:public|export|async|const|function) )*(?=\w+ ?[(:=]))"
)
_UNDO = re.compile(rf"(?s){_STEP}[dD]own(?:grade)?\b.*?(?={_STEP}[uU]p(?:grade)?\b|\Z)")
"""A migration's undo step."""
_DOTENV_NAME = re.compile(r"^(?:export )?([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)*)[ \t]*=", re.M)
_QUOTED = re.compile(r"""=[ \t]*(?:"(?:\\.|[^"\\])*"|'[^']*')""", re.S)
_FILE_ROUTE = re.compile(r"(?:^|/)(?:pages(/api/.+?)(?:/index)?|app(/.+)/route)\.[jt]s$")


def read_code(tree: ScanTree, facts: Facts) -> None:
    """Add what the source files declare. Of a very large tree, the likeliest are read."""
    sources = [
        file
        for file in tree.files
        if (language_of(file) or file.endswith(".prisma")) and not ASIDE.search(file)
    ]
    sources.sort(key=lambda file: not _LIKELY.search(file))
    tables: dict[str, str] = {}
    variables = {
        name: file
        for file in sorted(tree.dotenvs, reverse=True)
        for name in _DOTENV_NAME.findall(_QUOTED.sub("=", tree.read(file)))
    }
    budget = CHARACTERS_READ
    for number, file in enumerate(sources):
        if number == FILES_READ or budget <= 0:
            facts.gaps.append(
                f"Read the likeliest {number:,} of {len(sources):,} source files for endpoints, "
                "tables and variables. Scan a subfolder to read more of it."
            )
            break
        text = tree.read(file)
        budget -= len(text)
        found = sorted(_matches(_ENDPOINTS, file, text), key=re.Match.start)
        facts.endpoints += [CodeFact(name, file) for name in dict.fromkeys(map(_endpoint, found))]
        if route := _FILE_ROUTE.search(file):
            facts.endpoints.append(CodeFact(route[1] or route[2], file))
        _follow_tables(tables, file, text)
        for match in _matches(_VARIABLES, file, text):
            variables.setdefault(match["name"], file)
    facts.tables = [CodeFact(*entry) for entry in tables.items()]
    facts.variables = [CodeFact(*entry) for entry in variables.items()]


def _matches(syntaxes: tuple[_Syntax, ...], file: str, text: str) -> Iterator[re.Match[str]]:
    for syntax in syntaxes:
        if re.search(syntax.files, file):
            for match in re.finditer(syntax.pattern, text):
                at = match.start("name")
                line_start = max(text.rfind("\n", 0, at) + 1, at - 300)
                if not _COMMENT.match(text, line_start, at):
                    yield match


def _endpoint(match: re.Match[str]) -> str:
    parts = match.groupdict("")
    verb = (parts.get("verb") or parts.get("inline", "")).strip()
    if verb.startswith("resource"):
        return f"{verb} {parts['name']}"
    if verb in ("", "route") and (methods := re.search(r"[mM]ethods.*", parts.get("rest", ""))):
        verb = "|".join(re.findall(rf"(?i)(?:{_VERBS})\b", methods[0]))
    return f"{verb.replace('route', 'get').upper()} {parts['name'] or '/'}".strip()


def _follow_tables(tables: dict[str, str], file: str, text: str) -> None:
    """Migrations come in order, so a table that a later one drops or renames is gone."""
    if re.search(r"[._/]down\.sql$", file):
        return
    # Elsewhere a drop may be a part of what the program does.
    migrates = file.endswith((".sql", ".go", ".rb")) or re.search(r"(?i)migrat|alembic", file)
    forward = _UNDO.sub("", text) if migrates else text
    changes = [(match, True) for match in _matches(_TABLES, file, forward)]
    if migrates:
        changes += [(match, False) for match in _matches(_DROPPED, file, forward)]
    for match, creates in sorted(changes, key=lambda change: change[0].start()):
        if creates:
            tables.setdefault(match["name"], file)
        elif tables.pop(match["name"], None) and (new := match.groupdict().get("new")):
            tables[new] = file


FOLDERS = 30
_ENTRY = re.compile(
    r"(?:^|/)(?:main\.(?:go|rs|py|c|cpp)|__main__\.py|manage\.py|[aw]sgi\.py|config\.ru"
    r"|Program\.cs|\w*Application\.(?:java|kt))$"
    r"|^(?:src/)?(?:main|index|server|app|cli)\.(?:[jt]sx?|py)$|^(?:public/)?index\.php$"
)
_INCIDENTAL = re.compile(r"(?:^|/)(?:\.github|migrat\w+|generators|views|templates|public|static)/")
_IN_BROWSERS = (None, "JavaScript", "TypeScript", "Vue", "Svelte")


class Layout:
    """The folders of a tree, with how many source files of each language they hold."""

    def __init__(self, tree: ScanTree) -> None:
        self._tree = tree
        self._counts: dict[str, Counter[str | None]] = defaultdict(Counter)
        for file in tree.files:
            self._counts[file[: file.rfind("/") + 1]][language_of(file)] += 1
        for folder, own in [(folder, own.copy()) for folder, own in self._counts.items()]:
            while folder:
                folder = _parent(folder)
                self._counts[folder].update(own)
        self._children: dict[str, list[str]] = defaultdict(list)
        for folder in sorted(filter(None, self._counts)):
            if not folder.removeprefix(_parent(folder)).startswith("."):
                self._children[_parent(folder)].append(folder)

    def languages(self, folder: str = "") -> dict[str, int]:
        return {name: count for name, count in self._counts[folder].most_common() if name}

    def main_folders(self) -> list[FolderFacts]:
        """The top folders, and the children of each that holds much of the code."""
        much = sum(self.languages().values()) * 0.25
        chosen, waiting = [], list(self._children[""])
        while waiting:
            folder = waiting.pop()
            own, below = self._counts[folder], self._children[folder]
            if len(below) != 1 or self._counts[below[0]] != own:  # not a mere step on the way
                chosen.append(folder)
                if sum(self.languages(folder).values()) <= much or ASIDE.search(folder):
                    continue
            waiting += below
        chosen.sort(
            key=lambda folder: (-sum(self.languages(folder).values()), -self._size(folder), folder)
        )
        return [self._folder(folder) for folder in sorted(chosen[:FOLDERS])]

    def places(self) -> dict[str, list[FolderFacts]]:
        places = {}
        for area, names in FOLDER_NAMES.items():
            wanted, folders = set(names.split()), list[str]()
            for folder in sorted(self._counts):
                parent = _parent(folder)
                if (
                    folder.removeprefix(parent)[:-1].lower() in wanted
                    and self._fits(area, folder)
                    and not (folders and folder.startswith(folders[-1]))
                ):
                    folders.append(folder)
            named = re.compile(FILE_NAMES[area]).fullmatch
            files = [
                file
                for file in self._tree.files
                if named(file, file.rfind("/") + 1)
                and not file.startswith(tuple(folders))
                and not ASIDE.search(file)
                and not _INCIDENTAL.search(file)
            ]
            folders.sort(key=self._size, reverse=True)
            files.sort(key=lambda file: file.count("/"))
            places[area] = [
                *map(self._folder, folders),
                *(FolderFacts(file, 0, None) for file in files),
            ]
        return places

    def entry_points(self) -> list[CodeFact]:
        files = [file for file in self._tree.files if _ENTRY.search(file)]
        files.sort(key=lambda file: file.count("/"))
        return [CodeFact("", file) for file in files if not ASIDE.search(file)]

    def _fits(self, area: str, folder: str) -> bool:
        """`views` full of Python is no front end, and `views/settings` is no configuration."""
        if ASIDE.search(_parent(folder)) or _INCIDENTAL.search(_parent(folder)):
            return False
        return area != "frontend" or self._folder(folder).language in _IN_BROWSERS

    def _size(self, folder: str) -> int:
        return self._counts[folder].total()

    def _folder(self, folder: str) -> FolderFacts:
        size = self._size(folder)
        common = (name for name, count in self.languages(folder).items() if count * 4 >= size)
        return FolderFacts(folder, size, next(common, None))


def _parent(folder: str) -> str:
    return folder[: folder.rfind("/", 0, -1) + 1]


IGNORED = ("node_modules", "vendor", "target", "build", "dist")
GLANCED_FILES = 1000
GLANCED_MANIFESTS = 5
GAPS_TOLD = 10
_KEY_FILE = re.compile(
    r"(?i)(?:readme|contributing|architecture|changelog|agents|claude)(?:\.\w+)?"
    r"|makefile|justfile|dockerfile|\.github/workflows/[^/]+"
)

_HEADING = re.compile(r"(?m)^([#=]+ [^\n]*|[^\n]+\n[=~-]{3,})$")
_ABOUT = re.compile(r"(?i)\W*(?:about|overview|introduction|description|summary|what is)\b")

T = TypeVar("T")


def scan(root: Path, *, ignore: Sequence[str] = IGNORED) -> Facts:
    """Gather the facts of the project at `root`. `ignore` adds to `.gitignore`."""
    if not root.is_dir():
        raise InvalidInput(f"There is no folder {readable(root)}. Give the project's folder.")
    tree = ScanTree(root.resolve(), ignore)
    layout, manifests = Layout(tree), read_manifests(tree)
    top = [manifest for manifest in manifests if "/" not in manifest.file]
    own = {manifest.name for manifest in manifests}
    needed = [name for manifest in manifests for name in manifest.dependencies if name not in own]
    for_work = [
        name for manifest in manifests for name in manifest.dev_dependencies if name not in own
    ]
    frameworks = _frameworks(tree, manifests)
    libraries = libraries_among(needed + for_work)
    for area, names in frameworks.items():
        libraries[area] = names + libraries.get(area, [])
    declared = [entry for manifest in manifests for entry in manifest.entry_points]
    files = {entry.file for entry in declared}
    title, opening = _readme(tree)
    facts = Facts(
        name=_first(manifest.name for manifest in top) or title or readable(tree.root.name),
        description=_first(manifest.description for manifest in top) or opening,
        version=_first(manifest.version for manifest in top),
        file_count=len(tree.files),
        languages=layout.languages(),
        frameworks=frameworks["backend"] + frameworks["frontend"],
        libraries=libraries,
        manifests=manifests,
        dependencies=_unique(needed),
        dev_dependencies=[name for name in _unique(for_work) if name not in needed],
        entry_points=declared
        + [entry for entry in layout.entry_points() if entry.file not in files],
        commands=_commands(tree, manifests),
        layout=layout.main_folders(),
        key_files=[manifest.file for manifest in top]
        + list(filter(_KEY_FILE.fullmatch, tree.files)),
        places=layout.places(),
        gaps=tree.gaps,
    )
    read_code(tree, facts)
    if (untold := len(facts.gaps) - GAPS_TOLD) > 1:  # the last may be about the scan as a whole
        facts.gaps[GAPS_TOLD - 1 : -1] = [f"{untold:,} more files could not be read."]
    return facts


def detect_language(
    root: Path, *, ignore: Sequence[str], below: bool
) -> tuple[str | None, str | None]:
    """The main language and framework, from the shallowest files. Without `below`, the top ones."""
    tree = ScanTree(root, ignore, enough=GLANCED_FILES if below else 0)
    languages = Counter(filter(None, map(language_of, tree.files))).most_common(1)
    frameworks = _frameworks(tree, read_manifests(tree, GLANCED_MANIFESTS)).values()
    return _first(name for name, _ in languages), _first(name for its in frameworks for name in its)


def _frameworks(tree: ScanTree, manifests: list[ManifestFacts]) -> dict[str, list[str]]:
    """Frameworks by area. Development dependencies count only for the front end."""
    needed = [name for manifest in manifests for name in manifest.dependencies]
    built_with = needed + [name for manifest in manifests for name in manifest.dev_dependencies]
    configured = [
        framework
        for stem, framework in FRAMEWORK_FILES.items()
        if tree.first(*(f"{stem}.{end}" for end in ("js", "mjs", "cjs", "ts", "json")))
    ]
    return {
        "backend": frameworks_among(needed).get("backend", []),
        "frontend": _unique(configured + frameworks_among(built_with).get("frontend", [])),
    }


def _commands(tree: ScanTree, manifests: list[ManifestFacts]) -> list[ProjectCommand]:
    """A member of a workspace adds only what the root does not offer."""
    commands: dict[str, ProjectCommand] = {}
    for command in [
        *runner_commands(tree),
        *(command for manifest in manifests for command in manifest.commands),
    ]:
        folder = command.file.rpartition("/")[0]
        if command.line not in commands:
            line = f"cd {folder} && {command.line}" if folder else command.line
            commands[line] = ProjectCommand(command.purpose, line, command.file)
    return [*script_commands(tree), *commands.values()]


def _readme(tree: ScanTree) -> tuple[str | None, str | None]:
    """A README's title if it is a name, and the first prose under it or a heading like "About"."""
    file = _first(file for file in tree.files if re.fullmatch(r"(?i)readme(?:\.\w+)?", file))
    text = tree.read(file)[:10_000] if file else ""
    title = re.match(r"\s*(?:[#=] +([\w.-]+) *\n|([\w.-]+)\n[=-]{3})", text)
    name = title and (title[1] or title[2])
    opening, *sections = _HEADING.split(re.sub(r"(?ms)^```.*?^```", "", text))
    headed = list(zip(sections[::2], sections[1::2], strict=True))
    own = [body for heading, body in headed[:1] if not heading.startswith("##")]
    about = [body for heading, body in headed if _ABOUT.match(heading)]
    for paragraph in re.split(r"\n\s*\n", "\n\n".join([opening, *own, *about])):
        prose = " ".join(re.sub(r"(?<!!)\[([^][]+)]\([^)]*\)", r"\1", paragraph).split())
        is_pointer = re.search(r":\s*(?:\[|<?http)|^(?:See|Please)\b", paragraph.strip())
        if prose[:1].isalpha() and prose.count(" ") >= 3 and not is_pointer:
            return name, prose if len(prose) <= 400 else prose[:400].rpartition(" ")[0] + " …"
    return name, None


def _first(values: Iterable[str | None]) -> str | None:
    return next(filter(None, values), None)


def _unique(values: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(values))
