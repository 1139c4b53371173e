"""The operation that scans a project and stores notes on it."""

import os
from pathlib import Path

from byheart.errors import InvalidInput
from byheart.files import expanded
from byheart.memory.context import Context
from byheart.operations.parts import Part
from byheart.operations.registry import Result, operation
from byheart.projects.areas import AREAS, Area
from byheart.sessions import finding, keeping, scanning
from byheart.sessions.chunks import Importance


class ScanNote(Part):
    topic: str
    outcome: scanning.Outcome
    id: str | None


class Scanned(Result):
    session_id: str
    count: int
    """The notes that now describe the project, whether new, updated or unchanged."""
    notes: list[ScanNote]

    def text(self) -> str:
        lines = (f"{one.outcome:9} {one.id or '-':14} {one.topic}" for one in self.notes)
        return "\n".join(lines) or "The scan found nothing to note."


class ScannedAloud(Scanned):
    analysis: dict[str, str]
    """The text of each topic."""

    def text(self) -> str:
        return "\n\n".join([*self.analysis.values(), super().text()])


@operation("sessions", idempotent=True, needs_tree=True, slow=True)
def auto_store_project(
    context: Context,
    project_path: str,
    session_id: str | None = None,
    focus_areas: list[Area] | None = None,
    importance_threshold: Importance = "medium",
    silent: bool = True,
) -> Scanned:
    """Scan a project and store notes on its languages, commands, layout, endpoints and schema.

    A second scan updates them. Default focus: architecture, api and database.
    """
    folder = Path(context.caller.folder or "", expanded(project_path))
    if not project_path.strip() or not os.path.isdir(folder):  # noqa: PTH112
        raise InvalidInput(f"project_path: there is no folder {project_path!r:.200}. Correct it.")
    folder = folder.resolve()
    finding.within(context, folder)  # the folder's own policy may forbid it
    context = keeping.home_of(context, session_id, None if context.caller.project else str(folder))
    opened = keeping.named_or_main(context, session_id)
    noted = scanning.scan_into(opened, folder, focus_areas or AREAS[:3], importance_threshold)
    notes = [
        ScanNote(topic=one.topic, outcome=one.outcome, id=one.stored.id if one.stored else None)
        for one in noted
    ]
    current = {
        one.topic: one.stored.memory.content
        for one in noted
        if one.stored and not one.stored.memory.archived_at
    }
    result = Scanned(session_id=opened.session.id, count=len(current), notes=notes)
    return result if silent else ScannedAloud(**dict(result), analysis=current)
