"""What the `folders` setting says of a folder, and of a project."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from byheart.projects.git import readable
from byheart.projects.project import Project
from byheart.projects.registry import Projects
from byheart.settings import Policy

_CLOSED = ("confined", "off")


def policy_at(folders: Mapping[Path, Policy], place: str | Path) -> Policy:
    """The rule of the nearest folder around it."""
    path = Path(place).resolve()
    real = {folder.resolve(): policy for folder, policy in folders.items()}
    above = [folder for folder in real if path.is_relative_to(folder)]
    return real[max(above, key=lambda folder: len(folder.parts))] if above else "on"


def closed_folders(folders: Mapping[Path, Policy]) -> list[Path]:
    return [path for path, rule in folders.items() if rule in _CLOSED]


def confined_among(
    folders: Mapping[Path, Policy], projects: Projects, unsaved: Iterable[Project] = ()
) -> set[str]:
    """The ids, former ones too, of the projects with any folder that is confined or off."""
    if not (closed := closed_folders(folders)):
        return set()
    present = [path for path in closed if path.is_dir()]
    named = (projects.resolve(path, create=False) for path in present)
    around = {readable(tree.main_root) for path in present if (tree := projects.workspace(path))}
    confined = [project for project in named if project] + [
        project
        for project in (*projects.all(), *unsaved)
        for seen in project.checkouts
        if seen.path in around or policy_at(folders, seen.path) in _CLOSED
    ]
    return {id for project in confined for id in (project.id, *project.former_ids)}
