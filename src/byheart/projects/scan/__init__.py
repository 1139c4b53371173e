"""What a project's own files say about it. Nothing in the project is run or written."""

from byheart.projects.scan.facts import Command, Facts, Folder, Manifest, Sighted
from byheart.projects.scan.survey import glance, scan

__all__ = ["Command", "Facts", "Folder", "Manifest", "Sighted", "glance", "scan"]
