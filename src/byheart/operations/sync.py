"""Operations that export, sync and import. Those that take a path are never MCP tools."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field

from byheart.memory.context import Context, Scope
from byheart.operations.registry import Command, Result, operation
from byheart.operations.views import ConflictView, ResultPart
from byheart.runtime.files import expand_home

if TYPE_CHECKING:
    from byheart.sync.report import MergeReport


SKIPS_SHOWN = 20


class Exported(Result):
    path: str
    counts: dict[str, int]
    """By kind of record."""

    def text(self) -> str:
        names = {"memory": "memories", "issue": "issues", "task": "tasks", "project": "projects"}
        counts = ", ".join(f"{name} {self.counts.get(kind, 0):,}" for kind, name in names.items())
        return f"Exported to {self.path}: {counts}."


class SkippedLineView(ResultPart):
    file: str
    line: int
    reason: str
    unit: str


class Merged(Result):
    added: int
    updated: int
    erased: int
    erased_ids: list[str] = []
    """The first thousand."""
    unchanged: int
    erased_here: int = 0
    """Those of the unchanged that this store has erased, and that stay erased."""
    conflicts: list[str]
    skipped: list[SkippedLineView]
    skipped_count: int
    dry_run: bool = False

    @classmethod
    def of(cls, report: "MergeReport", **more: Any) -> Self:
        return cls(**asdict(report), **more)

    def text(self) -> str:
        counts = f"added {self.added:,}, updated {self.updated:,}, erased {self.erased:,}"
        return self.describe(counts, SKIPS_SHOWN)

    def describe(self, counts: str, skips_shown: int) -> str:
        lines = [f"Dry run, nothing written: {counts}." if self.dry_run else f"{counts}."]
        if named := self.erased_ids[:SKIPS_SHOWN]:
            more = f" and {self.erased - len(named):,} more" if self.erased > len(named) else ""
            lines.append(f"{'To erase' if self.dry_run else 'Erased'}: {', '.join(named)}{more}.")
        if self.conflicts:
            lines.append(
                f"Conflicting edits of {len(self.conflicts):,} were kept. See `byheart conflicts`."
            )
        shown = self.skipped[:skips_shown]
        lines += [
            f"Skipped {skipped.file}, {skipped.unit} {skipped.line}: {skipped.reason}"
            for skipped in shown
        ]
        if self.skipped_count > len(shown):
            lines.append(f"And {self.skipped_count - len(shown):,} more were skipped.")
        return "\n".join(lines)


class Synced(Merged):
    file: str
    written: bool
    other_files: list[str]

    def text(self) -> str:
        own = f"Wrote {self.file}." if self.written else f"{self.file} is up to date."
        if not self.other_files:
            own += " No other machine has written to the folder yet."
        return f"{super().text()}\n{own}"


class Conflicts(Result):
    conflicts: list[ConflictView]

    def text(self) -> str:
        lines = []
        for conflict in self.conflicts:
            lines.append(f"{conflict.id} {conflict.kind} {_quote(conflict.label)}")
            for name, values in conflict.rivals.items():
                lines.append(f"  {name}, current: {_quote(conflict.current[name])}")
                lines += [f"  {name}, version {n}: {_quote(v)}" for n, v in enumerate(values, 1)]
        step = "Keep the current one with `byheart resolve ID`, or another with `--take NUMBER`."
        return "\n".join([*lines, step]) if lines else "No conflicts."


class Resolved(Result):
    id: str

    def text(self) -> str:
        return f"resolved {self.id}"


@operation(
    None,
    read_only=True,
    needs_tree=True,
    slow=True,
    commands=[
        Command(
            "export",
            "path",
            "Write this project and your user scope to FILE, losing nothing.",
            spell={"path": "FILE", "everything": "--all"},
            help={
                "everything": "Every project, not only this one",
                "markdown": "Write FILE as a folder for people to read",
            },
        )
    ],
)
def export(
    context: Context, path: Path, everything: bool = False, markdown: bool = False
) -> Exported:
    """Write this project and the user's scope, or everything, to a file or a Markdown folder."""
    from byheart.sync.export import export_to

    path = resolve_path(context, path)
    counts = export_to(context, path, everything=everything, markdown=markdown)
    return Exported(path=str(path), counts=counts)


@operation(
    None,
    destructive=True,
    idempotent=True,
    needs_tree=True,
    slow=True,
    commands=[
        Command(
            "sync",
            "folder",
            "Keep your machines in sync through a FOLDER that they all see.",
            omit="project",
            fails_if="skipped_count",
        )
    ],
)
def sync(context: Context, folder: Path) -> Synced:
    """Merge what other machines wrote to a folder, and write this machine's file there."""
    from byheart.sync.folder import sync_folder

    done = sync_folder(context, resolve_path(context, folder))
    others = list(map(str, done.others))
    return Synced.of(done.report, file=str(done.file), written=done.written, other_files=others)


@operation("manage", read_only=True, slow=True, commands=[Command("conflicts", omit="project")])
def conflicts(context: Context) -> Conflicts:
    """List what was edited in different ways on two machines, with each version."""
    from byheart.sync.conflicts import in_conflict

    return Conflicts(conflicts=list(map(ConflictView.of, in_conflict(context))))


@operation("manage", commands=[Command("resolve", "id", omit="project")])
def resolve_conflict(
    context: Context,
    id: str,
    take: Annotated[int, Field(ge=0, description="A version's number; 0 keeps the current")] = 0,
) -> Resolved:
    """Resolve a conflict between the edits of two machines."""
    from byheart.sync.conflicts import resolve

    resolve(context, id, take)
    return Resolved(id=id)


def resolve_path(context: Context, path: Path) -> Path:
    assert context.caller.folder
    return (context.caller.folder / expand_home(path)).resolve()


def _quote(value: object) -> str:
    return "(not set)" if value is None else json.dumps(value, ensure_ascii=False)


class Find(ResultPart):
    source: str
    path: str


class Importable(Result):
    found: list[Find]
    sources: list[str]

    def text(self) -> str:
        lines = [f"{find.source:20}{find.path}" for find in self.found]
        return "\n".join(
            [
                *(lines or ["Found nothing to import in the usual places."]),
                "\nRun `byheart import SOURCE [PATH]`, first with --dry-run if you like.",
                f"Sources: {', '.join(self.sources)}.",
            ]
        )


class Imported(Merged):
    archived: int
    """Notes that are no longer in their rule file."""
    destinations: dict[str, int] = {}
    """How many new notes go to each project, by its name. An empty name is the user's scope."""

    def text(self) -> str:
        counts = {
            "added": self.added,
            "updated": self.updated,
            "archived": self.archived,
            "erased": self.erased,
            "known already": self.unchanged - self.erased_here,
            "erased here before": self.erased_here,
            "skipped": self.skipped_count,
        }
        told = ", ".join(f"{name} {n:,}" for name, n in counts.items() if n or name == "added")
        return self.describe(told, len(self.skipped))


@operation(None, read_only=True, needs_tree=True, slow=True)
def importable(context: Context) -> Importable:
    """List the memory of other programs, rule files and transcripts found on this machine."""
    from byheart.importers.sources import SOURCES, found_here

    found = [
        Find(source=name, path=str(path)) for name in SOURCES for path in found_here(context, name)
    ]
    return Importable(found=found, sources=list(SOURCES))


@operation(None, destructive=True, idempotent=True, needs_tree=True, slow=True)
def import_from(
    context: Context,
    source: str,
    path: Path | None = None,
    scope: Scope = "project",
    dry_run: bool = False,
) -> Imported:
    """Import a source, by default from its usual places. Notes that name a project keep it."""
    return import_file(context, source, path and resolve_path(context, path), scope, dry_run)


def import_file(
    context: Context, source: str, path: Path | None, scope: Scope, dry_run: bool
) -> Imported:
    """Import from a path that is resolved already, such as an upload's."""
    from byheart.importers.sources import run_import

    run = run_import(context, source, path, scope=scope, dry_run=dry_run, progress=context.progress)
    return Imported.of(
        run.report, dry_run=dry_run, archived=run.archived, destinations=run.destinations
    )
