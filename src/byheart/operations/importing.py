"""Operations that bring in what other programs keep. They read local files, so are never tools."""

from collections.abc import Callable
from pathlib import Path

from byheart.memory.context import Context, Scope
from byheart.memory.engine import Engine
from byheart.operations.exchanging import Merged, placed
from byheart.operations.parts import Part
from byheart.operations.registry import Result, operation


class Watcher:
    """Lets a caller in the engine's own process follow the share of an import that is done."""

    def __init__(self, _: Engine) -> None:
        self.progress: Callable[[float], object] | None = None


class Find(Part):
    source: str
    path: str


class Importable(Result):
    found: list[Find]
    sources: list[str]

    def text(self) -> str:
        lines = [f"{one.source:20}{one.path}" for one in self.found]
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

    def text(self) -> str:
        counts = {
            "added": self.added,
            "updated": self.updated,
            "archived": self.archived,
            "erased": self.erased,
            "known already": self.unchanged,
            "skipped": self.skipped_count,
        }
        told = ", ".join(f"{name} {n:,}" for name, n in counts.items() if n or name == "added")
        return self.told(told, len(self.skipped))


@operation(None, read_only=True, needs_tree=True, slow=True)
def importable(context: Context) -> Importable:
    """List the memory of other programs, rule files and transcripts found on this machine."""
    from byheart.exchange.importing.sources import SOURCES, found_here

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
    from byheart.exchange.importing.sources import run_import

    progress, path = context.engine.part(Watcher).progress, path and placed(context, path)
    run = run_import(context, source, path, scope=scope, dry_run=dry_run, progress=progress)
    return Imported.of(run.report, dry_run=dry_run, archived=run.archived)
