"""Markdown folders, in which each file is one note: basic-memory, decision records, any other."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from datetime import UTC, datetime
from pathlib import Path

from byheart.errors import InvalidInput
from byheart.importers.fields import ImportedNote, field_called, note_from
from byheart.importers.input import Row
from byheart.importers.pipeline import ImportRun
from byheart.projects.ignoring import IgnoreRules, is_ignored
from byheart.text.front_matter import MarkdownFile, read_page
from byheart.text.secrets import PRIVATE_PART, drop_private

_STATUS = r"(?:status|state|estado|estatus|statut|état|zustand|状态|狀態|状態|ステータス|状況)"
_STATUS_NAME = re.compile(
    rf"(?:\d[\d.]* )?(?:(?:adr|decision|current)[ _-])?{_STATUS}(?: .{{0,20}})?"
)
_STATED = re.compile(rf"(?:^|[|·•;,—] ?)\W*(?:\w+ )?{_STATUS} ?[:：=–—-]\s*(.*)")
_RETIRED = re.compile(
    r"\b(?:super[sc]eded|deprecated|rejected|withdrawn|obsoleted?|replaced|retired|abandoned|revoked"
    r"|reverted|reversed|declined|cancell?ed|outdated|overturned|dropped|archived|not accepted"
    r"|no longer|(?:reemplazad|sustituid|substituíd|superad|obsolet|rechazad|retirad|descartad"
    r"|derogad|deprecad)[ao]|ersetzt|abgelöst|veraltet|überholt|abgelehnt|verworfen|zurückgezogen"
    r"|obsolet|obsolète|caduque?|(?:remplacé|rejeté|déprécié|abandonné|retiré|refusé|annulé)e?)\b"
    r"|废弃|弃用|废止|作废|过时|否决|拒绝|撤[回销]|[已被].{0,30}(?:取代|替代|替换)"
    r"|廃止|非推奨|却下|棄却|破棄|撤回|取り下げ|不採用|置換済|置き換え(?:済|られ|$)|置換$|により置"
)
_ACCEPTED = re.compile(
    r"\W*(?:accepted|approved|active|adopted|implemented|proposed|draft|amended|aceptad|aprobad"
    r"|propuest|akzeptiert|angenommen|accepté|approuvé|已?(?:接受|采纳|通过|批准)|承認|採用|採択)"
)
_SUCCESSOR = re.compile(
    r"(?:^|[(,;.:→>—–|-] ?|\b(?:now|later|then|but|been|is) )"
    r"(?:super[sc]eded|replaced|obsoleted|deprecated)(?: by\b| on\b| in favou?r\b|\W*$| ?\(?\d)"
)
_IN_PART = re.compile(
    r"\bpart(?:ly|ially|ial)\b|\bin part\b|parcial|teilweise|partiel|en partie|部分|一部"
    r"|\bnot super"
)
_NO_ONE = re.compile(r"\W*(?:n/?a|none|null|nil|no|false|nothing|tbd)?\W*")
_SUCCESSOR_FIELD = re.compile(r"\W*(?:super[sc]eded|replaced)[ _-]?by\b ?[:：|]?(.*)")
_STRUCK_OUT = re.compile(r"~~+[^~]*+~~+|<(s|del|strike)>[^<]*+</\1>")
_BADGE = re.compile(r"!\[[^\]]*+\]\([^)\s]*/badge/status-([\w%]+)[^)]*+\)")
_MARKUP = re.compile(r"[*`]|(?<!\w)_+|_+(?!\w)|\]\([^()]*+\)|\[|</?\w++>")
_STRUCK = "∅"
_LONGEST_LINE = 400
_HEAD_LINES = 40


def is_retired(page: MarkdownFile) -> bool:
    """Superseded, deprecated or rejected as a whole. One superseded in part still holds."""
    fields = [f"{key}: {', '.join(page.names(key))}" for key in page.fields]
    body = re.sub(r"(?s)<!--.*?(?:-->|\Z)|```.*?(?:```|\Z)", "", page.body)
    lines = [_strip_markup(line) for line in body.splitlines() if line.strip()]
    sections = [place for place, line in enumerate(lines) if line.startswith("##")]
    head = lines[: min(next(iter(sections), _HEAD_LINES), _HEAD_LINES)]
    stated = [_strip_markup(line) for line in fields]
    if any(map(_names_successor, stated + head)) or any(map(_is_banner, head)):
        return True
    status = next(_statuses(stated), None) or next(_statuses(lines), [])
    return _says_retired(status)


def _strip_markup(line: str) -> str:
    line = _BADGE.sub(r"status: \1", line[:_LONGEST_LINE].casefold())
    return " ".join(_MARKUP.sub("", _STRUCK_OUT.sub(_STRUCK, line)).split())


def _statuses(lines: list[str]) -> Iterator[list[str]]:
    """The lines of each statement of a status: in a section, a table or a labelled line."""
    for place, line in enumerate(lines):
        cells = _cells(line)
        column = next((n for n, cell in enumerate(cells) if _STATUS_NAME.fullmatch(cell)), None)
        below = lines[place + 1 : place + 9]
        if len(cells) > 1 and column is not None:
            is_header = len(below) > 1 and not below[0].strip("|-: ")
            beside = cells[column + 1 : column + 2]
            is_value = any(_RETIRED.search(cell) or _ACCEPTED.match(cell) for cell in beside)
            rows = [_cells(row) for row in _until(below[1:], r"[^|]*$")]
            # Several rows are a history if they have dates, and else a table of other things.
            is_record = len(rows) == 1 or any(re.search(r"\d{4}", "".join(row)) for row in rows)
            if not is_header or is_value:
                yield beside
            elif is_record:
                yield rows[-1][column : column + 1]
        elif (stated := _STATED.search(line)) and stated[1]:
            yield [re.split(r"[|·•]", stated[1])[0]]
        elif _STATUS_NAME.fullmatch(line.strip("#>-:： ")):
            yield _until([text for text in below if text.strip("-=")], "#")


def _cells(line: str) -> list[str]:
    return [cell.strip(" :：") for cell in line.strip("|").split("|")]


def _until(lines: list[str], start: str) -> list[str]:
    return lines[: next((n for n, line in enumerate(lines) if re.match(start, line)), None)]


def _says_retired(status: list[str]) -> bool:
    whole = [line for line in status if not _IN_PART.search(line)]
    if not whole or _IN_PART.search(status[0]):
        return False
    first, *later = whole
    if _STRUCK in first and not re.search(r"[^\W\d]", first):
        return not (later and _ACCEPTED.match(later[0])) or _says_retired(later)
    # "Accepted, replaces the deprecated one" is about another record.
    if _ACCEPTED.match(first) or re.match(r"\W*(?:super[sc]edes|replaces)", first):
        is_retired = bool(_SUCCESSOR.search(first)) and not re.search(r"super[sc]edes", first)
    else:
        is_retired = bool(_RETIRED.search(first))
    return is_retired or any(map(_opens_with_retirement, later))


def _opens_with_retirement(line: str) -> bool:
    if field := _SUCCESSOR_FIELD.match(line):
        return not _NO_ONE.fullmatch(field[1])
    found = _RETIRED.match(re.sub(r"^[\W\d]*", "", line))
    rest = found.string[found.end() :] if found else ""
    return bool(found) and bool(re.match(r"$| ?[^\w\s]| \d| (?:by|on|in fav|por|durch|par)", rest))


def _names_successor(line: str) -> bool:
    field = _SUCCESSOR_FIELD.match(line)
    return bool(field and not _NO_ONE.fullmatch(field[1]) and not _IN_PART.search(line))


def _is_banner(line: str) -> bool:
    """A remark above the first section, or a title that is struck out or labelled."""
    if _IN_PART.search(line):
        return False
    if line.startswith("# "):
        labels = re.findall(r"\(([^()]*)\)|(\w+)\]", line)
        is_struck = _STRUCK in line and not re.search(r"[^\W\d]", line.replace("adr", ""))
        return is_struck or any(_opens_with_retirement(label or other) for label, other in labels)
    if about_itself := re.search(r"this (?:adr|decision|record) (?:is|was|has been) (.*)", line):
        return bool(_RETIRED.match(about_itself[1].removeprefix("now ")))
    return line.startswith(">") and _opens_with_retirement(line)


_NOT_ENTERED = frozenset(["node_modules", "venv", "vendor", "site-packages", "__pycache__"])
_GENERATED = re.compile(
    r"<!-- byheart:begin -->.*?(?:<!-- byheart:end -->|\Z)"
    r"|\A.*<!-- Written by `byheart install`[^\n]*\s*\Z"
    r"|<claude-mem-context>.*?(?:</claude-mem-context>|\Z)"
    r"|<!-- aivectormemory-steering -->"
    r"(?:(?:(?!<!-- /?aivectormemory-).)*+<!-- /aivectormemory-steering -->|.*?(?=<!--|\Z))",
    re.DOTALL,
)
_PRIVATE_LINE = re.compile(rf"(?m)^[-* ]*+{re.escape(PRIVATE_PART)}$")
_HEADING = re.compile(r"\s*+# ++(.+)\n*")
_LINK = re.compile(r"\[\[([^\[\]|#\n]++)[^\[\]\n]*+\]\]|\]\(([^():\s#]+)\.md[)#]")
_HASHTAGS = re.compile(r"(?<!\S)(?:#[^\W\d][\w/-]*+)++(?!:\w)")
_CODE = re.compile(r"(?s)```.*?(?:```|\Z)|`[^`\n]*+`")
_BASIC_MEMORY_IGNORES = "node_modules/ venv/ env/ build/ dist/ __pycache__/ .*"
_DATE = re.compile(r"(?im)^[-*# ]*+date\b[* ]*+[:\n][*\s]*+(.+)")
_RETIRED_FOLDER = re.compile(r"(?i)_?(?:superseded|deprecated|rejected|withdrawn|obsolete)")
_NOT_DECISIONS = re.compile(
    r"(?i)readme|index|[\W_\d]*+(?:(?:m?adr|decisions?|records?|n+|x+)[\W_\d]*+)*+"
    r"(?:template|plantilla|vorlage|modèle)(?:[-_.](?:bare|minimal|short|full|long))*"
)

Adjust = Callable[[Path, MarkdownFile, Row], bool]
"""Changes the fields that a file gave. False leaves the file out."""


def files_under(folder: Path, *endings: str, run: ImportRun | None = None) -> Iterator[Path]:
    for here, names in folders_under(folder, run):
        paths = (here / name for name in names if name.lower().endswith(endings))
        yield from filter(Path.is_file, paths)


def folders_under(
    folder: Path,
    run: ImportRun | None,
    is_left_out: Callable[[Path], bool] = lambda _: False,
    packages: Collection[str] = _NOT_ENTERED,
) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with its sorted entries. Skips hidden folders, packages and links."""

    def refuse(error: OSError) -> None:
        if run:
            run.context.notice(f"Left out the folder {error.filename}: {error.strerror}.")

    for here, folders, names in os.walk(folder, onerror=refuse):
        yield Path(here), sorted([*folders, *names])
        visible = (name for name in folders if name[0] != "." and name not in packages)
        folders[:] = sorted(name for name in visible if not is_left_out(Path(here, name)))


def page_of(run: ImportRun, path: Path) -> MarkdownFile:
    """Read a file with generated blocks blanked, so that the other lines keep their numbers."""
    page = read_page(run.text(path))
    body, count = _GENERATED.subn(lambda block: "\n" * block[0].count("\n"), page.body)
    if count:
        run.left_out["generated blocks"] += count
    # Before the page is split into notes, since a private part may span several.
    public = drop_private(body, keep_lines=True)
    if public != body:
        run.left_out["private parts"] += public.count(PRIVATE_PART) - body.count(PRIVATE_PART)
        public = _PRIVATE_LINE.sub("", public)
    return MarkdownFile(page.fields, public, page.body_line, page.problem)


def name_of(path: Path, tree: Path | None) -> str:
    """A name for the file that is the same in every clone and worktree of its project."""
    for start, base in (("", tree), ("~/", Path.home().resolve())):
        if base and path.is_relative_to(base):
            return start + path.relative_to(base).as_posix()
    return path.as_posix()


def changed_at(path: Path) -> datetime:
    return datetime.fromtimestamp(path.stat().st_mtime, UTC)


def read_folder(run: ImportRun, path: Path) -> None:
    read_files(run, path, _keep_retiring_status)


def _keep_retiring_status(_: Path, page: MarkdownFile, row: Row) -> bool:
    """Front matter is left out, and without its status a rejected page would read as current."""
    status = next((page.text(name) for name in page.fields if name.casefold() == "status"), None)
    if status and row["content"] and _says_retired([_strip_markup(status)]):
        row["content"] = f"Status: {status}\n\n{row['content']}"
    return True


def read_basic_memory(run: ImportRun, path: Path) -> None:
    def adjust(file: Path, page: MarkdownFile, row: Row) -> bool:
        for joined in _HASHTAGS.findall(_CODE.sub("", page.body)):
            row["tags"] += joined.split("#")[1:]
        if row.get("type") == "note":
            del row["type"]
        return _keep_retiring_status(file, page, row)

    def lines_of(file: Path) -> list[str]:
        return run.text(file).splitlines() if file.is_file() else []

    own = lines_of(basic_memory_config() / ".bmignore") or _BASIC_MEMORY_IGNORES.split()
    rules = [IgnoreRules("", [*own, *lines_of(path / ".gitignore")])]

    def is_left_out(entry: Path) -> bool:
        end = "/" * entry.is_dir()
        return is_ignored(rules, entry.relative_to(path).as_posix() + end, entry.name + end)

    read_files(run, path, adjust, is_left_out)


def basic_memory_config() -> Path:
    """The folder of basic-memory's settings."""
    if folder := os.environ.get("BASIC_MEMORY_CONFIG_DIR"):
        return Path(folder)
    base = os.environ.get("XDG_CONFIG_HOME")
    if base and (moved := Path(base, "basic-memory")).is_dir():
        return moved
    return Path.home() / ".basic-memory"


def read_decisions(run: ImportRun, path: Path) -> None:
    def adjust(file: Path, page: MarkdownFile, row: Row) -> bool:
        row["type"] = "Decision"
        stated = _DATE.search(page.body)
        row.setdefault("date", stated[1] if stated else "")
        if is_retired(page) or _RETIRED_FOLDER.fullmatch(file.parent.name):
            row["archived_at"] = changed_at(file).timestamp()
        return not _NOT_DECISIONS.fullmatch(file.stem)

    read_files(run, path, adjust)


def _is_package(entry: Path) -> bool:
    return entry.name in _NOT_ENTERED


def _pages_under(
    run: ImportRun, folder: Path, is_left_out: Callable[[Path], bool]
) -> Iterator[Path]:
    def leave_out(entry: Path) -> bool:
        if verdict := is_left_out(entry):
            run.left_out["ignored files and folders"] += 1
        return verdict

    for here, names in folders_under(folder, run, leave_out, packages=()):
        pages = (here / name for name in names if name.lower().endswith((".md", ".markdown")))
        yield from (page for page in pages if page.is_file() and not leave_out(page))


def read_files(
    run: ImportRun, path: Path, adjust: Adjust, is_left_out: Callable[[Path], bool] = _is_package
) -> None:
    named: dict[str, list[Path]] = defaultdict(list)
    """Files by their title, and by each ending of their path and their permalink."""
    links: list[tuple[Path, str]] = []
    tree = run.places.default.working_tree if run.scope == "project" else None

    def take(file: Path) -> None:
        if path.is_dir() and not file.resolve().is_relative_to(path):
            raise InvalidInput("The file links out of the folder. Import its target by name.")
        page, key = page_of(run, file), name_of(file, tree)
        row = _row(file, page)
        if not adjust(file, page, row) or not row["content"]:
            run.left_out["empty files, indexes and templates"] += 1
            return
        note: ImportedNote = note_from(row, run.now)
        note.fields.setdefault("created_at", changed_at(file))
        run.add(note, key)
        names = {_link_key(row["title"])}
        for whole in filter(None, (file.as_posix(), page.text("permalink"))):
            parts = _link_key(whole).split("/")
            names.update("/".join(parts[start:]) for start in range(len(parts)))
        for name in names:
            named[name].append(file)
        links.extend((file, wiki or plain) for wiki, plain in _LINK.findall(page.body))

    run.each(
        run.files(list(_pages_under(run, path, is_left_out)) if path.is_dir() else [path]), take
    )
    for file, target in links:
        beside = Path(os.path.normpath(file.parent / target)).as_posix()
        if found := named.get(_link_key(beside)) or named.get(_link_key(target)):
            topmost = min(found, key=lambda other: len(other.parts))
            run.relate(name_of(file, tree), name_of(topmost, tree))


def _row(file: Path, page: MarkdownFile) -> Row:
    wanted = ("created_at", "updated_at", "type", "pinned")
    row: Row = {name: page.text(name) for name in page.fields if field_called(name) in wanted}
    title, body = page.text("title") or page.text("name"), page.body.strip("\n")
    if (heading := _HEADING.match(body)) and title in (None, heading[1].strip()):
        title, body = heading[1].strip(), body[heading.end() :] or body
    tags = [tag.removeprefix("#") for tag in page.names("tags")]
    return {**row, "title": title or file.stem, "content": body.rstrip(), "tags": tags}


def _link_key(name: str) -> str:
    """The same for a path, a title and the permalink that is made of them."""
    bare = re.sub(r"\.(?:md|markdown)$", "", name.strip().casefold())
    return re.sub(r"[\s_-]+", "-", bare).lstrip("./")
