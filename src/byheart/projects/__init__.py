"""Which project a folder or a name means."""

from byheart.projects.detection import Workspace, detect
from byheart.projects.project import Project
from byheart.projects.registry import Projects

__all__ = ["Project", "Projects", "Workspace", "detect"]
