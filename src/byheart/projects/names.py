"""Project names: validating them, and finding the projects that have one."""

import re
import unicodedata
from collections.abc import Callable, Sequence

from byheart import limits
from byheart.errors import InvalidInput
from byheart.projects.project import Project

_PATH = re.compile(r"~|\.\.?$|[A-Za-z]:$|.*[/\\]", re.S)
_ID = re.compile(r"p_[0-9a-hjkmnp-tv-z]{12}")


def is_path(text: str) -> bool:
    return _PATH.match(text) is not None


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def check_name(text: str) -> str:
    name = " ".join(text.split())
    unfit = any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name[:1000])
    if unfit or not 0 < len(name) <= limits.LABEL_CHARACTERS:
        raise InvalidInput(
            f"A project's name is 1 to {limits.LABEL_CHARACTERS} printable characters. "
            "Give such a name, or a folder."
        )
    return name


def fold_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def projects_called(name: str, projects: Sequence[Project]) -> list[Project]:
    """The projects of this name, or else those with a folder, a remote or a past of this name."""
    wanted = fold_name(name)
    return [project for project in projects if fold_name(project.name) == wanted] or [
        project for project in projects if wanted in _other_names(project)
    ]


def project_called(
    name: str, projects: Sequence[Project], as_seen: Callable[[Project], Project]
) -> Project | None:
    """The only project of this name, if any. Several are an error."""
    found = list(map(as_seen, projects_called(name, projects)))
    if len(found) > 1:
        choices = ", ".join(
            f"{project.id} ({project.canonical_path or 'no folder'})" for project in found[:10]
        )
        raise InvalidInput(
            f"{len(found)} projects are called `{name}`: {choices}. "
            "Give the folder or the id of one as `project`."
        )
    return found[0] if found else None


def _other_names(project: Project) -> set[str]:
    places = [place for seen in project.checkouts for place in (seen.path, seen.remote) if place]
    last_parts = (place.replace("\\", "/").rpartition("/")[2] for place in places)
    return set(map(fold_name, (*last_parts, *project.former_names)))
