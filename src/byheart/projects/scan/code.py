"""Endpoints, tables and environment variables, as source files commonly declare them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from byheart.projects.scan.catalog import ASIDE, language_of
from byheart.projects.scan.facts import Facts, Sighted
from byheart.projects.scan.tree import Tree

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
class _Form:
    """Each pattern starts with a literal, which the regex engine skips to quickly."""

    files: str
    pattern: str


_SCRIPT = r"\.[cm]?[jt]sx?$"
_ENDPOINTS = (
    _Form(r"\.py$", rf"@\w+\.(?P<verb>{_VERBS}|route|websocket)\(\s*{_PATH}(?P<rest>[^\n]*)"),
    _Form(r"urls(?:/\w+)?\.py$", rf"(?<![\w.])(?:re_path|path|url)\(\s*r?{_ANY_PATH}"),
    _Form(_SCRIPT, rf"(?:app|[rR]outer|routes|server|fastify)\.(?P<verb>{_VERBS})\(\s*{_PATH}\s*,"),
    _Form(r"\.ts$", rf"@(?P<verb>Get|Post|Put|Patch|Delete)\({_ANY_PATH}"),
    _Form(
        r"\.go$",
        rf'\.(?:HandleFunc|Handle|(?P<verb>(?i:{_VERBS})))\(\s*"(?P<inline>[A-Z]+ )?'
        r'(?P<name>/[^"\s]*)",(?P<rest>[^\n]*)',
    ),
    _Form(r"\.rs$", rf"#\[(?P<verb>{_VERBS})\({_PATH}"),
    _Form(r"\.rs$", rf"\.route\(\s*{_PATH},\s*(?:\w+::)*(?P<verb>{_VERBS})?"),
    _Form(
        r"\.(?:java|kt)$",
        rf"@(?:(?P<verb>(?i:{_VERBS}))|Request)Mapping\((?:\w+ *= *)?\{{?{_ANY_PATH}",
    ),
    _Form(r"\.cs$", rf"(?:\[Http|\.Map)(?P<verb>(?i:{_VERBS}))\({_ANY_PATH}"),
    _Form(r"\.php$", rf"Route::(?P<verb>{_VERBS})\(\s*{_ANY_PATH}"),
    _Form(r"routes\.rb$|router\.ex$", rf"\n *(?:(?P<verb>{_VERBS})|match) {_ANY_PATH}"),
    _Form(r"routes\.rb$", r"\n *(?P<verb>resources?) :(?P<name>\w+)"),
)
_TABLES = (
    _Form("", r"""CREATE TABLE (?:IF NOT EXISTS )?["`]?(?P<name>[\w.]+)["`]?\s*\("""),
    _Form(r"\.sql$", r"""create table (?:if not exists )?["`]?(?P<name>[\w.]+)["`]?\s*\("""),
    _Form(r"\.py$", r"class (?P<name>\w+)\((?:\w+, )*(?:models|db)\.Model\b"),
    _Form(r"\.py$", rf"__tablename__ = {_NAME}"),
    _Form(r"\.rb$", r"""create_table[ (][:"'](?P<name>\w+)"""),
    _Form(r"\.prisma$", r"model (?P<name>\w+) \{"),
    _Form(_SCRIPT, rf"(?:pgTable|mysqlTable|sqliteTable|createTable|mongoose\.model)\(\s*{_NAME}"),
    _Form(r"\.(?:java|kt|ts)$", r"@Entity\b[^{]{0,300}?class (?P<name>\w+)"),
    _Form(r"\.php$", rf"Schema::create\({_NAME}"),
    _Form(r"\.exs$", r'create table\([:"](?P<name>\w+)'),
    _Form(r"\.cs$", r"DbSet<(?P<name>\w+)>"),
)
_DROPPED = (
    _Form("", r"""DROP TABLE (?:IF EXISTS )?["`]?(?P<name>[\w.]+)"""),
    _Form("", r"""ALTER TABLE ["`]?(?P<name>[\w.]+)["`]? RENAME TO ["`]?(?P<new>\w+)"""),
    _Form(r"\.rb$", r"""drop_table[ (][:"'](?P<name>\w+)"""),
    _Form(r"\.rb$", r"""rename_table[ (][:"'](?P<name>\w+)\W+(?P<new>\w+)"""),
)
_VARIABLES = (
    _Form(r"\.py$", rf"""os\.(?:environ(?:\.get\(|\[)|getenv\()["']{_VARIABLE}"""),
    _Form(_SCRIPT, rf"process\.env\.{_VARIABLE}"),
    _Form(r"\.go$", rf'os\.(?:Getenv|LookupEnv)\("{_VARIABLE}'),
    _Form(r"\.rb$", rf"""ENV(?:\[|\.fetch\()["']{_VARIABLE}"""),
    _Form(r"\.rs$", rf'env::var(?:_os)?\("{_VARIABLE}'),
    _Form(r"\.(?:java|kt|php|c)$", rf"""env\(["']{_VARIABLE}"""),
)
_UNDO = re.compile(r"\n(?:-- *(?:\+goose |\+migrate |migrate:)[dD]own| *def (?:self\.)?down\b)")
_DOTENV_NAME = re.compile(r"^(?:export )?([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)*)[ \t]*=", re.M)
_QUOTED = re.compile(r"""=[ \t]*(?:"(?:\\.|[^"\\])*"|'[^']*')""", re.S)
_FILE_ROUTE = re.compile(r"(?:^|/)(?:pages(/api/.+?)(?:/index)?|app(/.+)/route)\.[jt]s$")


def read_code(tree: Tree, facts: Facts) -> None:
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
        facts.endpoints += [Sighted(name, file) for name in dict.fromkeys(map(_endpoint, found))]
        if route := _FILE_ROUTE.search(file):
            facts.endpoints.append(Sighted(route[1] or route[2], file))
        _follow_tables(tables, file, text)
        for match in _matches(_VARIABLES, file, text):
            variables.setdefault(match["name"], file)
    facts.tables = [Sighted(*entry) for entry in tables.items()]
    facts.variables = [Sighted(*entry) for entry in variables.items()]


def _matches(forms: tuple[_Form, ...], file: str, text: str) -> Iterator[re.Match[str]]:
    for form in forms:
        if re.search(form.files, file):
            for match in re.finditer(form.pattern, text):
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
    migrates = file.endswith((".sql", ".go", ".rb"))  # elsewhere a drop may be the undo step
    forward = _UNDO.split(text)[0] if migrates else text
    changes = [(match, True) for match in _matches(_TABLES, file, forward)]
    if migrates:
        changes += [(match, False) for match in _matches(_DROPPED, file, forward)]
    for match, creates in sorted(changes, key=lambda change: change[0].start()):
        if creates:
            tables.setdefault(match["name"], file)
        elif tables.pop(match["name"], None) and (new := match.groupdict().get("new")):
            tables[new] = file
