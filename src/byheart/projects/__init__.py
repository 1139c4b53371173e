"""Which project a folder or a name means."""

from byheart.projects.detection import DetectionRules, Workspace, detect
from byheart.projects.project import Project
from byheart.projects.registry import Projects

__all__ = ["DetectionRules", "Project", "Projects", "Workspace", "detect"]
