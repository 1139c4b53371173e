"""Writing what a caller may see to a file, or to a folder for people to read."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from byheart.errors import InvalidInput
from byheart.exchange.choosing import Choice, every_project
from byheart.exchange.lines import read_header, write_export
from byheart.exchange.markdown import write_markdown
from byheart.exchange.veiling import veiled
from byheart.memory.context import Context
from byheart.memory.copies import note_copy
from byheart.records import Record


def chosen_records(context: Context, *, everything: bool) -> Iterator[Record]:
    """Those of the caller's project and own scope, or all that the caller may see."""
    own = [context.project.id, *context.project.former_ids] if context.project else []
    projects = every_project(context) if everything else own
    if not (everything or own):
        context.notice("No project is known here, so only your user scope is in it. See --all.")
    return (veiled(context, one) for one in Choice(context, projects, episodes=True).records())


def export(context: Context, path: Path, *, everything: bool, markdown: bool) -> Counter[str]:
    """How many of each kind were written, without the tombstones."""
    counts: Counter[str] = Counter()

    def records() -> Iterator[Record]:
        for record in chosen_records(context, everything=everything):
            counts[record.kind] += not record.erased
            yield record

    if markdown:
        write_markdown(path, records())
    else:
        _refuse_other_file(path)
        write_export(path, context.caller.owner, records())
    note_copy(context.engine.settings.home, path)
    return +counts


def _refuse_other_file(path: Path) -> None:
    if path.is_dir():
        raise InvalidInput(f"{path} is a folder. Give a file name, or add --markdown.")
    if path.exists() and not (path.is_file() and _is_export_or_empty(path)):
        raise InvalidInput(f"{path} exists, and is not an earlier export. Give another name.")


def _is_export_or_empty(file: Path) -> bool:
    try:
        return not file.stat().st_size or bool(read_header(file))
    except InvalidInput:
        return False
