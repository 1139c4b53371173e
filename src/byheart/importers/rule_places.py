"""Where each client keeps its rule files, and to which files a rule applies."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from byheart import limits
from byheart.clients import CLIENTS
from byheart.importers import markdown
from byheart.importers.fields import json_object, texts_of
from byheart.importers.pipeline import ImportRun
from byheart.memory.anchors.tree import WorkingTree
from byheart.text.front_matter import MarkdownFile

NAMES = ("claude.md", "claude.local.md", "agents.md", "agents.override.md", "gemini.md")
"""In any folder, and in any letter case."""
USER_FOLDERS = tuple(
    dict.fromkeys(folder for client in CLIENTS.values() for folder in client.user_folders)
)

_IN_A_PROJECT = tuple(
    # The longest first, since `.qwen/QWEN.md` also ends in `QWEN.md`.
    sorted(
        dict.fromkeys(place for client in CLIENTS.values() for place in client.own_rules),
        key=lambda place: -place.count("/"),
    )
)
"""Files, or folders of them. Each applies to the folder that holds it."""
_IN_A_USER_FOLDER = (
    "rules",
    "steering",
    "instructions",
    "copilot-instructions.md",
    "qwen.md",
    "user_rules",
    "user_rules.md",
    "memories/global_rules.md",
)
_NOT_RULES = (".clinerules/workflows/", ".clinerules/hooks/", ".clinerules/skills/")

_GLOB_FIELDS = ("globs", "paths", "applyto", "filematchpattern")
_ALWAYS = {"alwaysapply": "true", "trigger": "always_on", "inclusion": "always"}
_CHOICE = re.compile(r"\{([^{}]*)\}|[@+]\(([^()]*)\)|\[([^\[\]/]+)\]")
_MOST_CHOICES = 4
_LARGEST_CLASS = 6


def rule_files_in(folder: Path, run: ImportRun | None = None) -> list[Path]:
    if folder in _user_folders():
        entries = {entry.name.lower(): entry for entry in folder.iterdir()}
        places = [entries.get(name, folder / name) for name in (*NAMES, *_IN_A_USER_FOLDER)]
    elif is_the_users(folder) or any(folder.match(place) for place in _IN_A_PROJECT):
        places = [folder]
    else:
        places = list(_places_in_project(folder, run))
    found: list[Path] = []
    for place in places:
        is_folder = place.is_dir()
        found += (
            markdown.files_under(place, ".md", ".mdc", ".txt", run=run) if is_folder else [place]
        )
    return [
        file
        for file in found
        if file.is_file() and not any(part in file.as_posix() for part in _NOT_RULES)
    ]


def is_the_users(folder: Path) -> bool:
    """Whether it holds the user's own rules. Clients keep worktrees and plugins nearby too."""
    for own in _user_folders():
        if folder.is_relative_to(own):
            inside = folder.relative_to(own).parts
            if not inside or inside[0].lower() in (*_IN_A_USER_FOLDER, "memories"):
                return True
        elif (own / "rules").is_symlink() and folder.is_relative_to((own / "rules").resolve()):
            return True
    return False


def governed_folder(file: Path) -> Path | None:
    """The folder to which a project's rule file applies. None for a file of any other name."""
    for above in (file, *file.parents):
        for place in _IN_A_PROJECT:
            if above.match(place):
                return above.parents[place.count("/")]
    return file.parent if file.name.lower() in NAMES else None


def globs_of(page: MarkdownFile) -> list[str]:
    """The files that its front matter limits a rule file to, as patterns with only `*` and `!`."""
    if any((page.text(key) or "").strip("\"'").lower() == on for key, on in _ALWAYS.items()):
        return []
    globs = (glob for key in _GLOB_FIELDS for glob in page.names(key))
    expanded = (
        choice.replace("?", "*")
        for glob in globs
        for choice in _expand_choices(glob, _MOST_CHOICES)
    )
    kept = [glob for glob in dict.fromkeys(expanded) if glob.strip("!*/.")]
    return kept if any(glob[0] != "!" for glob in kept) else []


def _expand_choices(glob: str, choices: int) -> Iterator[str]:
    """`*.{ts,tsx}` as `*.ts` and `*.tsx`, and `*.[ch]` as `*.c` and `*.h`."""
    if not (choice := _CHOICE.search(glob)):
        yield glob
        return
    options = re.split("[,|]", choice[1] or choice[2] or "")
    if letters := choice[3]:
        # A whole name in brackets is more often a route's folder, as in `app/[id]/page.tsx`.
        is_route = glob[: choice.start()][-1:] in ("", "/") and "-" not in letters
        is_plain = letters.isalnum() and len(letters) <= _LARGEST_CLASS and not is_route
        options = list(letters) if is_plain else ["*"]
    if not choices:
        yield re.sub(r"[{\[(].*[}\])]", "*", glob)
        return
    for option in options[: limits.TRIGGERS if choices == _MOST_CHOICES else _LARGEST_CLASS * 2]:
        yield from _expand_choices(
            glob[: choice.start()] + option.strip() + glob[choice.end() :], choices - 1
        )


def _places_in_project(root: Path, run: ImportRun | None) -> Iterator[Path]:
    """A client's own folder counts even where git ignores it: people keep private rules there."""
    tree = WorkingTree(root)
    names = (*NAMES, *(name.lower() for name in _gemini_names(root, run)))

    def is_ignored(folder: Path) -> bool:
        return tree.is_ignored(f"{folder.relative_to(root).as_posix()}/")

    for folder, entries in markdown.folders_under(root, run, is_ignored):
        yield from (folder / name for name in entries if name.lower() in names)
        yield from (folder / place for place in _IN_A_PROJECT if place.partition("/")[0] in entries)
    for glob in _setting(root / "opencode.json", run, "instructions"):
        if not re.match(r"[/~]|\w+:|.*\.\.|$", glob):
            files = root.glob(re.sub(r"(?<=[^/])\*\*+|\*\*+(?=[^/])", "*", glob))
            yield from sorted(file for file in files if not is_ignored(file.parent))


def _gemini_names(root: Path, run: ImportRun | None) -> list[str]:
    files = (folder / ".gemini/settings.json" for folder in (root, Path.home()))
    return [name for file in files for name in _setting(file, run, "context", "fileName")]


def _setting(file: Path, run: ImportRun | None, *keys: str) -> list[str]:
    """The names that a client's settings give to further rule files."""
    found: list[str] = []

    def read(file: Path) -> None:
        assert run
        run.where = (str(file), 1, "line")
        text = run.text(file)
        value: object = text if f'"{keys[-1]}"' in text else {}
        for key in keys:
            value = json_object(value, str(file)).get(key)
        found.extend([value] if isinstance(value, str) else texts_of(value))

    if run and file.is_file():
        run.each([file], read)
    return found


def _user_folders() -> list[Path]:
    named = (Path(os.path.expandvars(name)).expanduser() for name in USER_FOLDERS)
    return [folder.resolve() for folder in named if folder.is_absolute()]
