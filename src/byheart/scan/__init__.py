"""What a project's own files say about it. Nothing in the project is run or written."""

from byheart.scan.facts import CodeFact, Command, Facts, FolderFacts, ManifestFacts
from byheart.scan.survey import glance, scan

__all__ = ["CodeFact", "Command", "Facts", "FolderFacts", "ManifestFacts", "glance", "scan"]
