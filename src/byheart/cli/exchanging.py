"""Commands that export, back up and sync."""

import click

from byheart.cli import completing
from byheart.cli.calling import json_option, project_option, run, show


@click.command()
@click.argument("file", shell_complete=completing.paths)
@click.option("--all", "everything", is_flag=True, help="Every project, not only this one.")
@click.option("--markdown", is_flag=True, help="Write FILE as a folder for people to read.")
@project_option
@json_option
def export(file: str, everything: bool, markdown: bool, project: str | None, as_json: bool) -> None:
    """Write this project and your user scope to FILE, losing nothing."""
    run("export", as_json, path=file, everything=everything, markdown=markdown, project=project)


@click.command()
@click.argument("folder", shell_complete=completing.paths)
@json_option
def sync(folder: str, as_json: bool) -> None:
    """Keep your machines in step through a FOLDER that they all see."""
    if run("sync", as_json, folder=folder)["skipped_count"]:
        raise SystemExit(1)


@click.command()
@json_option
def conflicts(as_json: bool) -> None:
    """List what was edited in different ways on two machines."""
    run("conflicts", as_json)


@click.command()
@click.argument("id")
@click.option("--take", type=int, metavar="NUMBER", help="Take this rival's values instead.")
@json_option
def resolve(id: str, take: int | None, as_json: bool) -> None:
    """Settle a conflict by keeping the current version."""
    run("resolve_conflict", as_json, id=id, take=take)


@click.command()
@click.argument("target", required=False, shell_complete=completing.paths)
@json_option
def backup(target: str | None, as_json: bool) -> None:
    """Copy the whole store to a file or folder, by default beside the store."""
    from byheart.exchange.backups import back_up
    from byheart.settings import load_settings

    path = back_up(load_settings(), target)
    show({"path": str(path)} if as_json else f"Backed up to {path}.")


@click.command()
@json_option
def salvage(as_json: bool) -> None:
    """Rebuild a damaged store from what can still be read. The old file is kept."""
    from byheart.exchange import salvaging
    from byheart.settings import load_settings

    saved = salvaging.salvage(load_settings())
    show(vars(saved) if as_json else saved.text())


def restore_backup(file: str, as_json: bool) -> None:
    from byheart.exchange.backups import restore
    from byheart.files import expanded
    from byheart.settings import load_settings

    kept = restore(load_settings(), expanded(file).resolve())
    show({"replaced": str(kept)} if as_json else f"Restored {file}. What it replaced is in {kept}.")
