"""Which project a folder or a name means."""

from byheart.projects.detection import Rules, Workspace, detect
from byheart.projects.project import Project
from byheart.projects.registry import Projects

__all__ = ["Project", "Projects", "Rules", "Workspace", "detect"]
