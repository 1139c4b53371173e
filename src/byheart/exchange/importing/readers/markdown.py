"""Markdown folders, in which each file is one note: basic-memory, decision records, any other."""

import os
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from byheart.errors import InvalidInput
from byheart.exchange.importing.fields import Note, field_called, note_from
from byheart.exchange.importing.pipeline import Run
from byheart.exchange.importing.readers.decision_status import is_retired
from byheart.exchange.importing.reading import Row
from byheart.front_matter import Page, read_page
from byheart.memory.secrets import PRIVATE_PART, drop_private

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
_OBSERVATION_TAG = re.compile(r"(?<!\S)#([^\W\d][\w/-]*)")
_DATE = re.compile(r"(?im)^[-*# ]*+date\b[* ]*+[:\n][*\s]*+(.+)")
_RETIRED_FOLDER = re.compile(r"(?i)_?(?:superseded|deprecated|rejected|withdrawn|obsolete)")
_NOT_DECISIONS = re.compile(
    r"(?i)readme|index|[\W_\d]*+(?:(?:m?adr|decisions?|records?|n+|x+)[\W_\d]*+)*+"
    r"(?:template|plantilla|vorlage|modèle)(?:[-_.](?:bare|minimal|short|full|long))*"
)

Adjust = Callable[[Path, Page, Row], bool]
"""Changes the fields that a file gave. False leaves the file out."""


def files_under(folder: Path, *endings: str, run: Run | None = None) -> Iterator[Path]:
    for here, names in folders_under(folder, run):
        paths = (here / name for name in names if name.lower().endswith(endings))
        yield from filter(Path.is_file, paths)


def folders_under(
    folder: Path, run: Run | None, is_left_out: Callable[[Path], bool] = lambda _: False
) -> Iterator[tuple[Path, list[str]]]:
    """Each with its entries, in order. Hidden folders, packages and links are not entered."""

    def refuse(error: OSError) -> None:
        if run:
            run.context.notice(f"Left out the folder {error.filename}: {error.strerror}.")

    for here, folders, names in os.walk(folder, onerror=refuse):
        yield Path(here), sorted([*folders, *names])
        visible = (one for one in folders if one[0] != "." and one not in _NOT_ENTERED)
        folders[:] = sorted(one for one in visible if not is_left_out(Path(here, one)))


def page_of(run: Run, path: Path) -> Page:
    """Generated blocks become blank lines, so that the other lines keep their numbers."""
    page = read_page(run.text(path))
    body, count = _GENERATED.subn(lambda block: "\n" * block[0].count("\n"), page.body)
    if count:
        run.left_out["generated blocks"] += count
    # Before the page is split into notes, since a private part may span several.
    public = drop_private(body, keep_lines=True)
    if public != body:
        run.left_out["private parts"] += public.count(PRIVATE_PART) - body.count(PRIVATE_PART)
        public = _PRIVATE_LINE.sub("", public)
    return Page(page.fields, public, page.body_line, page.problem)


def name_of(path: Path, tree: Path | None) -> str:
    """The same in every clone and worktree, for a file of the project."""
    for start, base in (("", tree), ("~/", Path.home().resolve())):
        if base and path.is_relative_to(base):
            return start + path.relative_to(base).as_posix()
    return path.as_posix()


def changed_at(path: Path) -> datetime:
    return datetime.fromtimestamp(path.stat().st_mtime, UTC)


def folder(run: Run, path: Path) -> None:
    read_files(run, path, lambda *_: True)


def basic_memory(run: Run, path: Path) -> None:
    def adjust(_: Path, page: Page, row: Row) -> bool:
        observations = (line for line in page.body.splitlines() if line.startswith("- ["))
        row["tags"] += [tag for line in observations for tag in _OBSERVATION_TAG.findall(line)]
        if row.get("type") == "note":
            del row["type"]
        return True

    read_files(run, path, adjust)


def decisions(run: Run, path: Path) -> None:
    def adjust(file: Path, page: Page, row: Row) -> bool:
        row["type"] = "Decision"
        stated = _DATE.search(page.body)
        row.setdefault("date", stated[1] if stated else "")
        if is_retired(page) or _RETIRED_FOLDER.fullmatch(file.parent.name):
            row["archived_at"] = changed_at(file).timestamp()
        return not _NOT_DECISIONS.fullmatch(file.stem)

    read_files(run, path, adjust)


def read_files(run: Run, path: Path, adjust: Adjust) -> None:
    keys: dict[str, str] = {}
    links: list[tuple[str, str]] = []
    tree = run.places.default.working_tree if run.scope == "project" else None

    def take(file: Path) -> None:
        if path.is_dir() and not file.resolve().is_relative_to(path):
            raise InvalidInput("is a link that leaves the folder. Import its target by name.")
        page, key = page_of(run, file), name_of(file, tree)
        row = _row(file, page)
        if not adjust(file, page, row) or not row["content"]:
            run.left_out["empty files, indexes and templates"] += 1
            return
        note: Note = note_from(row, run.now)
        note.fields.setdefault("created_at", changed_at(file))
        run.add(note, key)
        for name in filter(None, (file.stem, row["title"], page.text("permalink"))):
            keys[_folded(name)] = key
        links.extend((key, wiki or plain) for wiki, plain in _LINK.findall(page.body))

    run.each(
        run.files(
            list(files_under(path, ".md", ".markdown", run=run)) if path.is_dir() else [path]
        ),
        take,
    )
    for key, target in links:
        if other := keys.get(_folded(target)):
            run.relate(key, other)


def _row(file: Path, page: Page) -> Row:
    wanted = ("created_at", "updated_at", "type", "pinned")
    row: Row = {name: page.text(name) for name in page.fields if field_called(name) in wanted}
    title, body = page.text("title") or page.text("name"), page.body.strip("\n")
    if (heading := _HEADING.match(body)) and title in (None, heading[1].strip()):
        title, body = heading[1].strip(), body[heading.end() :] or body
    tags = [tag.removeprefix("#") for tag in page.names("tags")]
    return {**row, "title": title or file.stem, "content": body.rstrip(), "tags": tags}


def _folded(name: str) -> str:
    return name.rpartition("/")[2].strip().casefold()
