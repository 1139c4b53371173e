"""Merges an export, or another machine's sync file, into the store."""

from collections.abc import Callable, Iterator
from pathlib import Path

from byheart.domain.kinds import kind_named
from byheart.domain.records import Record, project_of
from byheart.errors import InvalidInput, NotAllowed
from byheart.memory.context import Context
from byheart.sync.apply import Arrival
from byheart.sync.format import Line, Unreadable, read_header, read_lines
from byheart.sync.report import MergeReport, SkippedLine, is_counted
from byheart.sync.scoped_store import ScopedStore, restore_paths
from byheart.sync.validation import as_record, is_intact, local_space

BATCH_LINES = 1000
BATCH_CHARACTERS = 4_000_000

_Batch = list[tuple[int, Line]]


def import_export(
    context: Context,
    path: Path,
    *,
    dry_run: bool = False,
    progress: Callable[[int], object] | None = None,
) -> MergeReport:
    """Merge one export into the store. `progress` is given the characters read so far."""
    loader = Loader(context, dry_run=dry_run, progress=progress)
    loader.read(path)
    return loader.finish()


class Loader:
    """Merges exports into the store. Call `read` for each file, then `finish`."""

    def __init__(
        self,
        context: Context,
        *,
        dry_run: bool = False,
        progress: Callable[[int], object] | None = None,
    ) -> None:
        self.report = MergeReport()
        self._context = context
        self._arrival = Arrival(context, dry_run=dry_run)
        self._progress = progress
        self._known_projects = {project.id for project in context.engine.projects.all()}

    def read(self, path: Path) -> None:
        exporter = read_header(path).owner
        for batch in self._batches(path):
            self._context.engine.gate.wait_until_idle()
            self._merge(list(self._new_records(path, exporter, batch)))
            self.report.skipped.sort(key=lambda skipped: (skipped.file, skipped.line))

    def finish(self) -> MergeReport:
        self.report.conflicts = list(dict.fromkeys(self.report.conflicts))
        self._arrival.finish()
        self.report.count_erased(self._arrival.quoting)
        return self.report

    def _batches(self, path: Path) -> Iterator[_Batch]:
        batch: _Batch = []
        done = flushed = 0
        for number, length, line in read_lines(path):
            done += length
            if isinstance(line, Unreadable):
                self.report.skip(SkippedLine(str(path), number, line.reason))
            else:
                batch.append((number, line))
            if len(batch) == BATCH_LINES or done - flushed > BATCH_CHARACTERS:
                yield batch
                batch, flushed = [], done
                if self._progress:
                    self._progress(done)
        yield batch

    def _new_records(self, path: Path, exporter: str, batch: _Batch) -> Iterator[Record]:
        stored = self._context.engine.store.get([line.id for _, line in batch])
        kinds = {id: record.kind for id, record in stored.items()}
        for number, line in batch:
            here = stored.get(line.id)
            try:
                if kinds.setdefault(line.id, line.kind) != line.kind:
                    raise InvalidInput("`id` is that of a record of another kind.")
                if here and here.revision == line.revision and is_intact(line):
                    self.report.unchanged += is_counted(line.kind) and not line.erased
                    continue
                self._check_allowed(
                    line, local_space(line.space, exporter, self._context.caller.owner)
                )
                if here and line.kind != "project" and not self._context.access.may_see(here.space):
                    raise NotAllowed("`id` is that of somebody else's record.")
                record = as_record(self._context, line, exporter)
                [record] = restore_paths([record], [here] if here else [])
                if not self._context.caller.operator:
                    ScopedStore(self._context).admit([record])
            except (InvalidInput, NotAllowed) as error:
                self.report.skip(SkippedLine(str(path), number, str(error)))
                continue
            if record.kind == "project":
                self._known_projects.add(record.id)
            yield record

    def _check_allowed(self, line: Line, space: str) -> None:
        context = self._context
        if not kind_named(line.kind).syncs:
            raise InvalidInput(f"A record of kind `{line.kind}` stays on its machine.")
        if not context.access.may_see(line.id if line.kind == "project" else space):
            raise NotAllowed("`space` is neither a project that you may write to, nor your scope.")
        if line.kind == "project":
            return
        context.check_writable(space)
        if (project := project_of(space)) and project not in self._known_projects:
            if not context.engine.store.get([project]):
                raise InvalidInput(f"No earlier line describes the project {project}.")
            self._known_projects.add(project)

    def _merge(self, records: list[Record]) -> None:
        report, changes = self.report, self._arrival.apply(records)
        report.count(changes)
        changed = {change.new.id for change in changes}
        unchanged = [
            record.id
            for record in records
            if is_counted(record.kind) and not record.erased and record.id not in changed
        ]
        report.unchanged += len(unchanged)
        stored = self._context.engine.store.get(unchanged)
        report.erased_here += sum(record.erased for record in stored.values())
