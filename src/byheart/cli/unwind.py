"""Writes tapes as Markdown files. The command writes them, since a server takes no paths."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from byheart.cli.calling import ask, json_option, project_option, show

PAGE = 200


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("-n", "--count", type=click.IntRange(min=1), help="Only the newest. Default: all.")
@click.option("--force", is_flag=True, help="Replace files that differ from their tape.")
@project_option
@json_option
def unwind(
    folder: Path, count: int | None, force: bool, project: str | None, as_json: bool
) -> None:
    """Write this project's tapes and notes to DIR, one Markdown file each."""
    files: dict[str, list[str]] = {"written": [], "unchanged": [], "kept": []}
    try:
        for tape in _tapes(count, project):
            name = f"{tape['createdAt'][:10]}-{tape['id']}.md"
            files[_write(folder / Path(name).name, _markdown(tape), force)].append(name)
    except OSError as error:
        raise click.ClickException(
            f"Cannot write {error.filename}: {error.strerror}. Choose another folder."
        ) from None
    counts = [f"{len(names):,} {outcome}" for outcome, names in files.items() if names]
    show(files if as_json else f"{', '.join(counts)} in {folder}" if counts else "No tapes found.")
    if files["kept"]:
        show("Note: files that differ from their tape were kept. --force replaces them.", err=True)


def _tapes(count: int | None, project: str | None) -> Iterator[dict[str, Any]]:
    offset: int | None = 0
    while offset is not None and offset != count:
        wanted = min(PAGE, count - offset) if count else PAGE
        page = ask("unwind", count=wanted, offset=offset, project=project)["data"]
        for notice in page["notices"]:
            show(f"Note: {notice}", err=True)
        yield from page["tapes"]
        offset = page["nextOffset"]


def _markdown(tape: dict[str, Any]) -> bytes:
    """JSON values are YAML too, and no text can break out of one."""
    names = ("id", "project", "sessionId", "tags", "createdAt", "updatedAt")
    header = "".join(f"{name}: {json.dumps(tape[name], ensure_ascii=False)}\n" for name in names)
    return f"---\n{header}---\n\n{tape['text']}\n".encode()


def _write(file: Path, content: bytes, force: bool) -> str:
    if file.exists() and file.read_bytes() == content:
        return "unchanged"
    if file.exists() and not force:
        return "kept"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    return "written"
