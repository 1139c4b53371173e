"""Commands for the notes that a team keeps in git."""

import unicodedata
from pathlib import Path

import click

from byheart.cli.calls import ask, json_option, project_option, run, show, show_notices, tell


@click.command()
@click.argument("names", nargs=-1, metavar="[NOTE]...")
@click.option("--list", "only_list", is_flag=True, help="Only list those that await approval.")
@click.option("-y", "--yes", is_flag=True, help="Do not show each one and ask.")
@project_option
@json_option
def approve(
    names: tuple[str, ...], only_list: bool, yes: bool, project: str | None, as_json: bool
) -> None:
    """Read team notes, and allow hooks to deliver them until they change."""
    reply = ask("unapproved", names=names, project=project)
    if only_list or not reply["data"]["notes"]:
        tell(reply, as_json)
        return
    show_notices(reply["data"]["notices"])
    if digests := [note["digest"] for note in reply["data"]["notes"] if yes or _confirm_note(note)]:
        run("approve", as_json, digests=digests, project=project)


@click.command()
@click.argument(
    "folder", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@json_option
def check(folder: Path, as_json: bool) -> None:
    """Fail if a team note is stale, malformed or holds a secret. For CI and pre-commit."""
    from byheart.projects.detection import detect
    from byheart.team.sharing import check_notes

    workspace = detect(folder)
    count, faults = check_notes(workspace.root if workspace else folder)
    summary = f"Team notes: {count:,}. Problems: {len(faults):,}."
    data = {"notes": count, "problems": [vars(fault) for fault in faults]}
    show(data if as_json else "\n".join([*(fault.text() for fault in faults), summary]))
    raise SystemExit(1 if faults else 0)


def _confirm_note(note: dict[str, str]) -> bool:
    """Characters that a terminal hides are spelled out, since an agent would read them."""
    text = "".join(map(_escape_hidden, note["content"].rstrip()))
    show(f"\n{note['path']}\n{text}\n", err=True)
    return click.confirm(
        "Allow this note to be added to your agent's context automatically?", err=True
    )


def _escape_hidden(letter: str) -> str:
    is_hidden = unicodedata.category(letter) == "Cf" or "SELECTOR" in unicodedata.name(letter, "")
    return ascii(letter)[1:-1] if is_hidden else letter
