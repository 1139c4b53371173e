"""The files that instruct agents: CLAUDE.md, AGENTS.md, each client's rules, and auto-memory."""

import os
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from byheart import limits
from byheart.errors import InvalidInput
from byheart.exchange.importing.fields import Note
from byheart.exchange.importing.pipeline import Run
from byheart.exchange.importing.readers import markdown, transcripts
from byheart.exchange.importing.readers.fragments import Fragment, fragments
from byheart.exchange.importing.readers.rule_places import (
    NAMES,
    globs_of,
    governed_folder,
    is_the_users,
    rule_files_in,
)
from byheart.exchange.importing.reading import Row, Where
from byheart.exchange.importing.revising import FILE_TAG, RULE_FILE_TAG, follow_file, notes_tagged
from byheart.files import expanded
from byheart.front_matter import Page
from byheart.memory.context import Scope
from byheart.memory.drafts import masked
from byheart.memory.triggers import named_triggers

INCLUDE_DEPTH = 5

_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_INCLUDE = re.compile(r"(?<!\S)@([\w~./-]*[\w/])|#\[\[file:([^\[\]\n]+)\]\]")
_INDEX_LINE = re.compile(r"\[[^\]\n]*\]\([^)\s]+\.md\)")


@dataclass(frozen=True, slots=True)
class _Reach:
    """Where a file's rules apply."""

    folder: str = ""
    globs: tuple[str, ...] = ()


@dataclass(slots=True)
class _File:
    page: Page
    pieces: list[Fragment]
    reaches: list[_Reach] = field(default_factory=list)
    """Several, where several files include it."""


def rules(run: Run, path: Path) -> None:
    folder = path if path.is_dir() else path.parent
    if is_the_users(folder):
        files = _Files(run, None, "user", None)
    else:
        # The files of another checkout go to its project, unless one was named.
        there = run.places.named(str(folder))
        root = there.working_tree if there and there.working_tree else folder
        is_checkout = there and there.workspace and there.workspace.type != "directory"
        is_own = is_checkout and not run.context.caller.project
        files = _Files(run, str(root) if is_own else None, None, root)
    files.read(rule_files_in(path, run) if path.is_dir() else [path])
    if path.is_dir():
        files.retire_deleted()


def auto_memory(run: Run, path: Path) -> None:
    folder = path if path.is_dir() else path.parent
    project = _project_of(run, folder.parent)
    if project is None and not run.context.caller.project:
        raise InvalidInput(f"Cannot tell whose {folder} is. Import it with --project.")

    def adjust(file: Path, _: Page, row: Row) -> bool:
        row["project"] = project
        return file.name != "MEMORY.md"

    markdown.read_files(run, path, adjust)
    if (index := folder / "MEMORY.md").is_file() and path in (folder, index):
        _Files(run, project, None, None, is_index=True).read([index])


class _Files:
    """Rule files that go to one place. Those of a project may include nothing outside `root`."""

    def __init__(
        self,
        run: Run,
        project: str | None,
        scope: Scope | None,
        root: Path | None,
        is_index: bool = False,
    ) -> None:
        self._run, self._project, self._scope, self._root = run, project, scope, root
        self._is_index = is_index
        self._context, placed = run.place(project, scope)
        self._placed: Scope = placed
        self._tree = self._context.working_tree if placed == "project" else None
        self._files: dict[Path, _File] = {}

    def read(self, paths: list[Path]) -> None:
        run = self._run
        run.each(run.files(paths), lambda path: self._open(path, _Reach(self._folder(path)), 0))
        run.each(run.files(list(self._files)), self._save)

    def retire_deleted(self) -> None:
        self._run.flush()
        context, space = self._context, self._context.space_for_writing(self._placed)
        notes = notes_tagged(context, space, RULE_FILE_TAG)
        for tag in {tag for one in notes for tag in one.memory.tags if tag.startswith(FILE_TAG)}:
            file = expanded(tag.removeprefix(FILE_TAG))
            file = self._tree / file if self._tree else file
            is_ours = file.is_absolute() and file.is_relative_to(self._root or Path.home())
            if is_ours and not file.exists():
                follow_file(self._run, context, space, tag, [])

    def _open(self, path: Path, reach: _Reach, depth: int) -> None:
        """Read a file and those that it includes, which apply where it does."""
        run, path = self._run, path.resolve()
        if self._root and not path.is_relative_to(self._root):
            raise InvalidInput(f"{path} is outside the project. Import it by name if you want it.")
        if path not in self._files:
            page = markdown.page_of(run, path)
            self._files[path] = _File(page, fragments(page.body))
        file = self._files[path]
        if globs := globs_of(file.page):
            base = f"/{reach.folder}" if reach.folder else ""
            reach = _Reach(reach.folder, tuple(base * (one[0] == "/") + one for one in globs))
        if reach in file.reaches:
            return
        file.reaches.append(reach)

        def include(found: tuple[Where, str, bool]) -> None:
            run.where, name, is_bare = found
            bases = filter(None, (path.parent, self._root and governed_folder(path)))
            named = next(filter(os.path.isfile, (base / expanded(name) for base in bases)), None)
            is_first = len(file.reaches) == 1
            if not named:
                if is_bare and is_first:
                    raise InvalidInput(f"includes {name}, which is not there.")
            elif (
                named.suffix.lower() not in ("", ".md", ".mdc", ".markdown", ".txt")
                or named.name[0] == "."
            ):
                run.left_out["included files that are not prose"] += is_first
            elif depth == INCLUDE_DEPTH:
                raise InvalidInput(f"includes {name}, past the limit of {INCLUDE_DEPTH} deep.")
            else:
                self._open(named, reach, depth + 1)

        includes = {
            claude or kiro: (_where(path, file, piece), _only_includes(piece))
            for piece in file.pieces
            for claude, kiro in _INCLUDE.findall(_CODE.sub("", piece.text))
        }
        run.each([(where, name, is_bare) for name, (where, is_bare) in includes.items()], include)

    def _save(self, path: Path) -> None:
        run, file = self._run, self._files[path]
        tag = masked(self._context, FILE_TAG + markdown.name_of(path, self._tree))
        globs = dict.fromkeys(f"file:{glob}" for reach in file.reaches for glob in reach.globs)
        folder = os.path.commonpath([reach.folder for reach in file.reaches])
        shared: dict[str, Any] = {
            "tags": (tag,) if self._is_index else (tag, RULE_FILE_TAG),
            "subtree": Path(folder).as_posix() if folder else None,
            "created_at": markdown.changed_at(path),
            "triggers": named_triggers(globs, "", guard=False) or None,
        }
        drafts, places, repeats = [], {}, Counter[str]()

        def take(piece: Fragment) -> None:
            run.where = _where(path, file, piece)
            if _only_includes(piece) or (
                self._is_index and _INDEX_LINE.match(piece.body.removeprefix("- "))
            ):
                return
            title, text = _titled(piece, path, file.page)
            fields = {**shared, "title": title or None}
            _, made = run.drafted(Note(text, fields, self._project, self._scope))
            repeats[content := made.memory.content] += 1
            made = made.with_fields(source=run.source(f"{repeats[content]} {content}" + tag))
            drafts.append(made)
            places[made.memory.source] = run.where

        run.each(file.pieces, take)
        space = self._context.space_for_writing(self._placed)
        for made in follow_file(run, self._context, space, tag, drafts):
            run.where = places[made.memory.source]
            run.queue(self._context, made)

    def _folder(self, path: Path) -> str:
        root, folder = self._tree, governed_folder(path)
        if not (root and folder and folder.is_relative_to(root)):
            return ""
        return "/".join(folder.relative_to(root).parts)


def _where(path: Path, file: _File, piece: Fragment) -> Where:
    return str(path), file.page.body_line + piece.line, "line"


def _only_includes(piece: Fragment) -> bool:
    return not _INCLUDE.sub("", piece.body).strip("-*+ \n")


def _titled(piece: Fragment, path: Path, page: Page) -> tuple[str, str]:
    """A title from the piece's headings, and its text. No heading is cut off to fit."""
    # A file's name in its own heading would bring its rules again whenever it is read.
    names = "|".join(map(re.escape, (path.name, *NAMES)))
    own_name = re.compile(
        rf"(?i)(?:^|[\s(])[`*]{{0,3}}(?:\S{{0,80}}/)?(?:{names})[`*)]*(?:\s*[-–—:|](?=\s))?"
    )
    headings = [own_name.sub("", one).strip() for one in piece.headings]
    headings = [one for one in headings if one]
    if not headings:
        return (page.text("description") or "")[: limits.LABEL_CHARACTERS], piece.text
    overflow: list[str] = []
    while len(" > ".join(headings)) > limits.LABEL_CHARACTERS:
        overflow.insert(0, headings.pop())
    return " > ".join(headings), "\n\n".join([*overflow, piece.text])


def _project_of(run: Run, folder: Path) -> str | None:
    """The folder's name is a path that cannot be decoded, so known paths are encoded instead."""
    known = [one.path for project in run.context.engine.projects.all() for one in project.checkouts]
    for path in (str(run.places.default.working_tree), *known):
        if re.sub(r"[^A-Za-z0-9]", "-", path) == folder.name:
            return path
    began = (transcripts.folder_of(run, file) for file in sorted(folder.glob("*.jsonl")))
    return next(filter(None, began), None)
