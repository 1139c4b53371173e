"""Projects: detecting them from a folder, naming them, and their privacy policies."""

from byheart.projects.detection import DetectionRules, Workspace, detect
from byheart.projects.project import Project
from byheart.projects.registry import Projects

__all__ = ["DetectionRules", "Project", "Projects", "Workspace", "detect"]
