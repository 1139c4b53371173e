"""Commands for projects, sessions, scans and tapes."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from byheart.cli.calls import ask, json_option, project_option, run, show, show_notices
from byheart.cli.declared import build_group, extend
from byheart.cli.options import complete_paths
from byheart.cli.wording import spell_arguments

project = build_group("project", "List, add, rename and merge projects.")
session = build_group("session", "List, start and merge sessions.")


@extend("project merge", project)
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
def merge_projects(source: str, into: str, yes: bool, as_json: bool) -> None:
    if not yes:
        click.confirm(f"Merge {source} into {into}? This cannot be undone.", abort=True, err=True)
    run("merge_projects", as_json, source=source, into=into)


@extend("session list", session)
def list_sessions(project: str | None, as_json: bool, **options: Any) -> None:
    spell_arguments(project_id="--project")
    run("list_project_sessions", as_json, project_id=project or ".", **options)


@extend("session start", session)
@click.option("--parent", help="A session's id. Default: the main session.")
def start_session(parent: str | None, project: str | None, as_json: bool, **options: Any) -> None:
    spell_arguments(parent_session_id="--parent")
    parent = parent or ask("get_or_create_project_session", project=project)["data"]["id"]
    run("create_feature_session", as_json, parent_session_id=parent, project=project, **options)


@click.command()
@click.argument("folder", default=".", shell_complete=complete_paths)
@click.option(
    "--focus",
    multiple=True,
    help="Any of architecture, api, database, frontend, backend, security, testing and config, "
    "with commas between. Default: all.",
)
@click.option("--show", is_flag=True, help="Print the notes too.")
@json_option
def scan(folder: str, focus: tuple[str, ...], show: bool, as_json: bool) -> None:
    """Store notes on a project's languages, commands, layout, endpoints and schema."""
    from byheart.scan.facts import AREAS

    spell_arguments(project_path="FOLDER", project="FOLDER", focus_areas="--focus")
    areas = ",".join(focus or AREAS)
    run("auto_store_project", as_json, project_path=folder, focus_areas=areas, silent=not show)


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
        show_notices(page["notices"])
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
