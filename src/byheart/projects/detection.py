"""Finding the working tree that holds a folder."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from byheart.errors import InvalidInput
from byheart.projects.git import Repository, readable, repository_at
from byheart.projects.stamps import stamp
from byheart.settings import Settings

ProjectType = Literal["git", "workspace", "directory"]

MARKERS = (
    "package.json",
    "go.mod",
    "Cargo.toml",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "requirements.txt",
    "pyproject.toml",
    "Gemfile",
    "composer.json",
    "mix.exs",
)


@dataclass(frozen=True, slots=True)
class Workspace:
    """A working tree on this machine: a repository, a folder with a marker, or a plain folder."""

    root: Path
    """The top of the caller's working tree: for a linked worktree, its own."""
    markers: tuple[str, ...]
    stamp: str
    repository: Repository | None = None

    @property
    def type(self) -> ProjectType:
        return "git" if self.repository else "workspace" if self.markers else "directory"

    @property
    def main_root(self) -> Path:
        """As `root`, but for a linked worktree, the tree that it is linked to."""
        if self.repository and self.repository.folder.parent.name != "modules":
            return self.repository.main_root
        return self.root


@dataclass(frozen=True, slots=True)
class DetectionRules:
    """What marks a project's root, and how many answers are kept for how long."""

    git: bool = True
    markers: tuple[str, ...] = MARKERS
    cache_size: int = 1000
    cache_seconds: float = 2
    """Bounds how long a change that no watched file shows, such as a new marker, goes unseen."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        markers = tuple(dict.fromkeys(MARKERS + settings.workspace_markers))
        return cls(
            settings.git_detection,
            markers if settings.workspace_detection else (),
            settings.detection_cache_size,
            settings.detection_cache_timeout.total_seconds() if settings.detection_cache else 0,
        )


DEFAULT_RULES = DetectionRules()


def detect(folder: Path, rules: DetectionRules = DEFAULT_RULES) -> Workspace | None:
    """The working tree that holds `folder`. None for the home folder and the file system's root."""
    try:
        real = folder.expanduser().resolve(strict=True)
        if not real.is_dir():
            raise InvalidInput(f"`project` names the file {readable(folder)}. Give its folder.")
        return _workspace(enclosing_folders(real), rules)
    except InvalidInput:
        raise
    except (OSError, RuntimeError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidInput(
            f"Cannot open the folder {readable(folder)}: {cause}. "
            "Give an existing folder or a project's name as `project`."
        ) from None


def enclosing_folders(folder: Path) -> list[Path]:
    """The folder and its parents, short of home, the root and shared folders such as /tmp."""
    home = Path.home().resolve()
    folders: list[Path] = []
    for candidate in (folder, *folder.parents[:-1]):
        if candidate in (home, candidate.parent):
            break
        if folders and candidate.stat().st_mode & stat.S_ISVTX:
            break
        folders.append(candidate)
    return folders


def _workspace(folders: list[Path], rules: DetectionRules) -> Workspace | None:
    """The nearest repository, else the nearest folder with a marker, else the folder itself."""
    for root in folders if rules.git else ():
        if repository := repository_at(root):
            return Workspace(root, _markers(root, rules), stamp(root), repository)
    for root in folders:
        if markers := _markers(root, rules):
            return Workspace(root, markers, stamp(root))
    return Workspace(folders[0], (), stamp(folders[0])) if folders else None


def _markers(folder: Path, rules: DetectionRules) -> tuple[str, ...]:
    return tuple(name for name in rules.markers if os.access(f"{folder}/{name}", os.F_OK))
