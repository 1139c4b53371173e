"""The team notes of each working tree that an engine has seen."""

import threading
import time
from math import inf
from pathlib import Path

from byheart.domain.records import derived_id, new_id
from byheart.errors import InvalidInput
from byheart.memory.context import Context
from byheart.memory.engine import Engine
from byheart.memory.stored import SPACE_PREFIX
from byheart.projects import Workspace
from byheart.team.consent import Consent
from byheart.team.folder import NoteFile, NotesFolder
from byheart.team.view import TeamVectors, View

HOOK_PARSING_SECONDS = 1.0
"""Of the processor. What is left is parsed by the next hook."""


class TeamCheckout:
    """The team notes of one working tree, in two views: all, and only the approved ones."""

    def __init__(self, engine: Engine, root: Path, private: Path, vectors: TeamVectors) -> None:
        self.lock = threading.RLock()
        self.folder = NotesFolder(root)
        self.consent = Consent(private)
        self.vectors = vectors
        self.files: list[NoteFile] = []
        self.approved: set[NoteFile] = set()
        self._consent_version = -1
        self._generation = 0
        self._views = {
            approved_only: View(engine, SPACE_PREFIX + new_id("v"), vectors)
            for approved_only in (False, True)
        }

    def refresh(self, context: Context) -> None:
        """Raises InvalidInput if the folder, or what the user approved, cannot be read."""
        with self.lock:
            files = self.folder.files()
            self.consent.refresh(context.checkout.repository if context.checkout else None)
            if files is not self.files or self.consent.version != self._consent_version:
                self.files, self._consent_version = files, self.consent.version
                self.approved = set(filter(self.consent.approves, files))
                self._generation += 1

    def view(self, context: Context, *, approved_only: bool) -> View:
        """The view, up to date with the files. The approved one never parses another file."""
        view, project = self._views[approved_only], context.project
        # Each has its own lock, so that a hook never waits while a search parses strangers' files.
        with view.lock:
            with self.lock:
                self.refresh(context)
                files, approved, generation = self.files, self.approved, self._generation
            if view.generation != generation:
                seen = [file for file in files if not approved_only or file in approved]
                parsed = _parse_within(seen, HOOK_PARSING_SECONDS if approved_only else inf)
                view.hold(parsed, approved)
                view.held_back = len(files) - view.count
                view.generation = generation if len(parsed) == len(seen) else None
            view.match_originals(project.id if project else None)
        return view

    @property
    def spaces(self) -> list[str]:
        return [view.space for view in self._views.values()]

    def close(self) -> None:
        with self.lock:
            self.folder.edits.close()


class TeamCheckouts:
    """The open checkouts, each made on first use."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._open: dict[tuple[Path, str], TeamCheckout] = {}
        self._vectors: dict[Path, TeamVectors] = {}
        self._lock = threading.Lock()
        engine.on_close(self._close)

    def of(self, workspace: Workspace) -> TeamCheckout:
        clone = (workspace.repository and workspace.repository.stamp) or workspace.stamp
        with self._lock:
            if (key := (workspace.root, clone)) not in self._open:
                self._drop_removed()
                private = self._engine.settings.home / "team" / derived_id("clone", clone)
                if private not in self._vectors:
                    self._vectors[private] = TeamVectors(self._engine, private)
                vectors = self._vectors[private]
                self._open[key] = TeamCheckout(self._engine, workspace.root, private, vectors)
            return self._open[key]

    def _close(self) -> None:
        for checkout in self._open.values():
            checkout.close()

    def _drop_removed(self) -> None:
        for key in [key for key in self._open if not key[0].exists()]:
            (checkout := self._open.pop(key)).close()
            for space in checkout.spaces:
                self._engine.indexes.unmount(space)


def checkout_of(context: Context) -> TeamCheckout:
    if context.checkout is None:
        raise InvalidInput("Team notes live in a working tree. Run this inside one.")
    return context.services.team_checkouts.of(context.checkout)


def _parse_within(files: list[NoteFile], seconds: float) -> list[NoteFile]:
    deadline = time.thread_time() + seconds
    for count, file in enumerate(files):
        if not file.is_parsed:
            file.parse()
            if time.thread_time() > deadline:
                return files[: count + 1]
    return files
