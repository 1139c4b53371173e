"""The project that each imported record goes to, and the policy that holds there."""

import os
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from byheart.errors import NotAllowed
from byheart.files import expanded
from byheart.memory.context import Caller, Context
from byheart.projects import Project
from byheart.projects.names import is_path
from byheart.records import derived_id


class _Rehearsal(Context):
    """Registers no project."""

    def require_project(self, *, captured: bool = False) -> Project:
        if self.project is None and (self.caller.project or self.workspace):
            id = derived_id("p", "dry run", str(self.caller.project or self.working_tree))
            return Project(id=id, name="new", created_at=self.now)
        return self.project or super().require_project(captured=captured)


class Places:
    def __init__(self, context: Context, *, dry_run: bool) -> None:
        self._context = context
        self._kind = _Rehearsal if dry_run else Context
        self.default = self._for(context.caller)
        self._known: dict[str, Context | None] = {}

    def named(self, project: str) -> Context | None:
        """The call as if made there. None for the home folder and `/`, which are no projects."""
        if project not in self._known:
            self._known[project] = self._find(project)
        if found := self._known[project]:
            found.authorise(writes=True)
        return found

    def _find(self, project: str) -> Context | None:
        caller = self._context.caller
        if not is_path(project) or "\0" in project:  # which is then refused as a name
            return self._for(replace(caller, project=project))
        if caller.folder is None:  # a remote caller's folders are not this machine's
            name = PureWindowsPath(project).name
            return self._for(replace(caller, project=name)) if name else None
        folder = expanded(project)
        there = self._for(replace(caller, folder=folder, project=None))
        if folder.is_absolute() and os.path.isdir(folder):  # noqa: PTH112 (Path raises for a long name)
            return there if there.workspace or there.policy == "off" else None
        if not (name := PureWindowsPath(project).name):
            return None
        # The folder is gone or on another machine. Its policy still holds.
        there.project = there.workspace = None
        by_name = self._for(replace(caller, project=self._once_at(folder) or name))
        if folder.is_absolute():
            if "confined" in there.restrictions - by_name.restrictions:
                raise NotAllowed(f"{folder} is confined and gone, so nothing could keep it local.")
            by_name.restrictions = by_name.restrictions | there.restrictions
        return by_name

    def _once_at(self, folder: Path) -> str | None:
        """The id of the known project that had this folder, or has the nearest one above it."""
        above = [
            (len(one.path), project.id)
            for project in self._context.engine.projects.all()
            for one in project.checkouts
            if folder == Path(one.path) or (one.git_stamp and folder.is_relative_to(one.path))
        ]
        return max(above)[1] if above else None

    def _for(self, caller: Caller) -> Context:
        context = self._kind(self._context.engine, caller)
        context.notices = self._context.notices
        return context
