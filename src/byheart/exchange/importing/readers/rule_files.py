"""The files that instruct agents: CLAUDE.md, AGENTS.md, Cursor's rules, and auto-memory."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from byheart import limits
from byheart.errors import InvalidInput
from byheart.exchange.importing.fields import Note
from byheart.exchange.importing.pipeline import Run
from byheart.exchange.importing.readers import markdown, transcripts
from byheart.exchange.importing.readers.fragments import Fragment, fragments
from byheart.exchange.importing.reading import Row, Where
from byheart.exchange.importing.revising import FILE_TAG, RULE_FILE_TAG, follow_file, notes_tagged
from byheart.files import expanded
from byheart.front_matter import Page
from byheart.memory.context import Scope
from byheart.memory.drafts import masked
from byheart.memory.triggers import named_triggers

NAMES = ("claude.md", "claude.local.md", "agents.md", "gemini.md")
AT_THE_TOP = (".claude/CLAUDE.md", ".cursorrules")
RULE_FOLDERS = (".claude/rules", ".cursor/rules")
USER_FOLDERS = (".claude", ".codex", ".gemini", ".cursor")
INCLUDE_DEPTH = 5

_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_INCLUDE = re.compile(r"(?<!\S)@([\w~./-]*[\w/])")
_INDEX_LINE = re.compile(r"\[[^\]\n]*\]\([^)\s]+\.md\)")
_CHOICE = re.compile(r"\{([^{}]*)\}")


def rule_files_in(folder: Path, run: Run | None = None) -> list[Path]:
    if folder.parts[-2:] in [Path(name).parts for name in RULE_FOLDERS]:
        found, folders = [], [folder]
    elif _is_the_users(folder):
        found = [one for one in sorted(folder.iterdir()) if one.name.lower() in NAMES]
        folders = [folder / "rules"]
    else:
        found = [
            one
            for one in markdown.files_under(folder, *NAMES, run=run)
            if one.name.lower() in NAMES
        ]
        found += [folder / name for name in AT_THE_TOP]
        folders = [folder / name for name in RULE_FOLDERS]
    for rules in filter(Path.is_dir, folders):
        found += markdown.files_under(rules, ".md", ".mdc", run=run)
    return list(filter(Path.is_file, found))


def rules(run: Run, path: Path) -> None:
    folder = path if path.is_dir() else path.parent
    if _is_the_users(folder):
        files = _Files(run, None, "user", None)
    else:
        # The files of another checkout go to its project, unless one was named.
        there = run.places.named(str(folder))
        root = there.working_tree if there and there.working_tree else folder
        is_checkout = there and there.workspace and there.workspace.type != "directory"
        is_own = is_checkout and not run.context.caller.project
        files = _Files(run, str(root) if is_own else None, None, root)
    run.each(run.files(rule_files_in(path, run) if path.is_dir() else [path]), files.read)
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
        run.each([index], _Files(run, project, None, None, is_index=True).read)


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
        self._seen: set[Path] = set()

    def read(self, path: Path) -> None:
        self._read(path, self._subtree(path), 0)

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

    def _read(self, path: Path, subtree: str | None, depth: int) -> None:
        run, path = self._run, path.resolve()
        if path in self._seen:
            return
        if self._root and not path.is_relative_to(self._root):
            raise InvalidInput(f"{path} is outside the project. Import it by name if you want it.")
        self._seen.add(path)
        page, tag = (
            markdown.page_of(run, path),
            masked(self._context, FILE_TAG + markdown.name_of(path, self._tree)),
        )
        globs = [one for glob in page.names("globs") + page.names("paths") for one in _spelt(glob)]
        shared: dict[str, Any] = {
            "tags": (tag,) if self._is_index else (tag, RULE_FILE_TAG),
            "subtree": subtree,
            "created_at": markdown.changed_at(path),
        }
        if (page.text("alwaysapply") or "").lower() != "true":
            narrow = (f"file:{glob}" for glob in globs if glob.strip("*/."))
            shared["triggers"] = named_triggers(narrow, "", guard=False) or None
        drafts, places, repeats = [], {}, Counter[str]()
        includes: list[tuple[Where, str, bool]] = []

        def take(piece: Fragment) -> None:
            run.where = (str(path), page.body_line + piece.line, "line")
            names = _INCLUDE.findall(_CODE.sub("", piece.text))
            is_bare = not _INCLUDE.sub("", piece.text).strip()
            includes.extend((run.where, name, is_bare) for name in names)
            if is_bare or (self._is_index and _INDEX_LINE.match(piece.text)):
                return
            title = (piece.headings or page.text("description") or "")[: limits.LABEL_CHARACTERS]
            fields = {**shared, "title": title or None}
            _, made = run.drafted(Note(piece.text, fields, self._project, self._scope))
            repeats[content := made.memory.content] += 1
            made = made.with_fields(source=run.source(f"{repeats[content]} {content}" + tag))
            drafts.append(made)
            places[made.memory.source] = run.where

        run.each(fragments(page.body), take)
        space = self._context.space_for_writing(self._placed)
        for made in follow_file(run, self._context, space, tag, drafts):
            run.where = places[made.memory.source]
            run.queue(self._context, made)

        def include(found: tuple[Where, str, bool]) -> None:
            run.where, name, is_bare = found
            file = path.parent / expanded(name)
            if not os.path.isfile(file):  # noqa: PTH113
                if is_bare:
                    raise InvalidInput(f"includes {name}, which is not there.")
            elif (
                file.suffix.lower() not in ("", ".md", ".mdc", ".markdown", ".txt")
                or file.name[0] == "."
            ):
                run.left_out["included files that are not prose"] += 1
            elif depth == INCLUDE_DEPTH:
                raise InvalidInput(f"includes {name}, past the limit of {INCLUDE_DEPTH} deep.")
            else:
                self._read(file, subtree, depth + 1)

        run.each(includes, include)

    def _subtree(self, path: Path) -> str | None:
        root = self._tree
        if not root or path.name.lower() not in NAMES or not path.is_relative_to(root):
            return None
        return (
            "/".join(one for one in path.parent.relative_to(root).parts if one != ".claude") or None
        )


def _is_the_users(folder: Path) -> bool:
    """Not all that is below them: agents keep worktrees and plugins there."""
    own = [(Path.home() / name).resolve() for name in USER_FOLDERS]
    return any(folder == one or folder.is_relative_to((one / "rules").resolve()) for one in own)


def _spelt(glob: str) -> Iterator[str]:
    """`*.{ts,tsx}` as `*.ts` and `*.tsx`."""
    if glob.count("{") <= 3 and (choice := _CHOICE.search(glob)):
        for option in choice[1].split(",")[: limits.TRIGGERS]:
            yield from _spelt(glob[: choice.start()] + option.strip() + glob[choice.end() :])
    else:
        yield glob


def _project_of(run: Run, folder: Path) -> str | None:
    """The folder's name is a path that cannot be decoded, so known paths are encoded instead."""
    known = [one.path for project in run.context.engine.projects.all() for one in project.checkouts]
    for path in (str(run.places.default.working_tree), *known):
        if re.sub(r"[^A-Za-z0-9]", "-", path) == folder.name:
            return path
    began = (transcripts.folder_of(run, file) for file in sorted(folder.glob("*.jsonl")))
    return next(filter(None, began), None)
