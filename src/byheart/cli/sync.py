"""Commands that import, back up, restore and migrate."""

import sys
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from byheart.cli.calls import call_request, check_reply, json_option, project_option, show, tell
from byheart.cli.options import complete_paths
from byheart.relay import daemons, link

if TYPE_CHECKING:
    from byheart.daemon.host import Host
    from byheart.migration import Migration


@click.command()
@click.argument("target", required=False, shell_complete=complete_paths)
@json_option
def backup(target: str | None, as_json: bool) -> None:
    """Copy the whole store to a file or folder, by default beside the store."""
    from byheart.settings import load_settings
    from byheart.sync.backup import back_up

    path = back_up(load_settings(), target)
    show({"path": str(path)} if as_json else f"Backed up to {path}.")


@click.command()
@json_option
def salvage(as_json: bool) -> None:
    """Rebuild a damaged store from what can still be read. The old file is kept."""
    from byheart.settings import load_settings
    from byheart.sync import backup

    saved = backup.salvage(load_settings())
    show(vars(saved) if as_json else saved.text())


@click.command("restore-backup")
@click.argument("file", shell_complete=complete_paths)
@json_option
def restore_backup(file: str, as_json: bool) -> None:
    """Replace the whole store with a backup. What it replaces is kept beside the store."""
    from byheart.runtime.files import expand_home
    from byheart.settings import load_settings
    from byheart.sync.backup import restore

    kept = restore(load_settings(), expand_home(file).resolve())
    show({"replaced": str(kept)} if as_json else f"Restored {file}. What it replaced is in {kept}.")


MAX_EMBEDDED_INLINE = 100
"""For more than this many notes, the daemon is started, and the command does not wait."""


@click.command("import")
@click.argument("source", required=False)
@click.argument("path", required=False, shell_complete=complete_paths)
@click.option("--dry-run", is_flag=True, help="Say what would happen, and write nothing.")
@click.option(
    "--scope",
    type=click.Choice(["project", "user"]),
    default="project",
    help="Where notes go that name no project.",
)
@project_option
@json_option
def import_(source: str | None, as_json: bool, **arguments: Any) -> None:
    """Import another program's memory, rule files, notes or past conversations.

    Without SOURCE, list what is on this machine, and the names of all sources.
    """
    if source is None:
        with closing(link.host_in_process()) as host:
            request = call_request("importable", {"project": arguments["project"]})
            tell(check_reply(host.answer(request)), as_json)
        return
    data = import_source(source, quiet=as_json, **arguments)
    if as_json:
        show(data)
    if data["skipped_count"]:
        raise SystemExit(1)


def import_source(source: str, *, quiet: bool, **arguments: Any) -> dict[str, Any]:
    """Import with a progress bar, and print the counts unless `quiet`. Returns them."""
    # Always in this process: so it can show progress, and never holds up the daemon.
    with closing(link.host_in_process()) as host:
        with host.app.engine.embed_queue.held():
            reply = _with_progress(host, source=source, **arguments)
            data: dict[str, Any] = reply["data"] if quiet else tell(reply, as_json=False)
            written = 0 if data["dry_run"] else data["added"] + data["updated"]
            is_handed_over = written and _hand_over(start=written > MAX_EMBEDDED_INLINE)
            if is_handed_over:
                host.app.engine.embed_queue.close()
        if not is_handed_over:
            host.app.finish_embedding()
    if written > MAX_EMBEDDED_INLINE and not quiet:
        rest = "follows in the background" if is_handed_over else "needs `byheart embed` to finish"
        show(f"Note: Keywords find them now. Search by meaning {rest}.", err=True)
    return data


def _with_progress(host: "Host", **arguments: Any) -> dict[str, Any]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Importing", total=1)
        request = call_request("import_from", arguments)
        return check_reply(host.answer(request, lambda share: bar.update(task, completed=share)))


def _hand_over(*, start: bool) -> bool:
    """Whether the daemon took on the embedding."""
    reply = daemons.ask({**link.origin(), "kind": "embed_in_background"}, start=start)
    return reply is not None and "error" not in reply


@click.command()
@click.argument("source", metavar="FROM", shell_complete=complete_paths)
@click.argument("target", metavar="TO", shell_complete=complete_paths)
@click.option("--everyone", is_flag=True, help="Also other people's user scopes and episodes.")
@click.option("--from-mirror", is_flag=True, help="FROM is gone: take this machine's copy of it.")
@json_option
def migrate(source: str, target: str, everyone: bool, from_mirror: bool, as_json: bool) -> None:
    """Copy the store FROM into the store TO, and verify it. Each is a path or a URL.

    FROM is left as it is. To resume, or to bring later changes over, run it again.
    """
    from dataclasses import fields

    from byheart import migration
    from byheart.settings import load_settings

    def progress(count: int) -> None:
        if sys.stderr.isatty():
            click.echo(f"{count:,} records\r", nl=False, err=True)

    options = {"everyone": everyone, "from_mirror": from_mirror}
    done = migration.migrate(load_settings(), source, target, progress=progress, **options)
    if as_json:
        data = {field.name: getattr(done, field.name) for field in fields(done)}
        show({**data, "verified": not done.unverified, "next_step": _next_step(done)})
    else:
        show(_describe_migration(done))
    if done.unverified:
        raise SystemExit(1)


@click.command()
@click.argument("name")
def adopt(name: str) -> None:
    """Take over what you saved here while `owner` was NAME."""
    from byheart import migration
    from byheart.settings import load_settings

    daemons.stop_all()  # one may still be saving under that name
    done = migration.adopt(load_settings(), name)
    if done.unverified:
        ids = ", ".join(done.unverified_ids)
        raise click.ClickException(f"Some records did not arrive, such as {ids}. Run this again.")
    show("\n".join([f"What was {name}'s here is now {done.owner}'s.", *done.notices]))


def _describe_migration(done: "Migration") -> str:
    names = {"memory": "memories", "issue": "issues", "task": "tasks", "project": "projects"}
    counts = ", ".join(f"{name} {done.counts[kind]:,}" for kind, name in names.items())
    remarks = {
        "Episodes and confined notes, which stay in this machine's mirror": done.kept_local,
        "Edited in both stores, see `byheart conflicts`": done.conflicts,
        "Erased in the target, since they or what they quote had been forgotten": done.erased,
        "Not copied, since they were forgotten in the target": done.forgotten,
        "Other people's records, which only `--everyone` copies": done.left_behind,
    }
    lines = [
        f"Copied {done.source} to {done.target}, and read back: {counts}.",
        f"Records written: {done.written:,}. Already there: {done.unchanged:,}.",
        *(f"{remark}: {count:,}." for remark, count in remarks.items() if count),
        *(f"Note: {notice}" for notice in done.notices),
    ]
    return "\n".join([*lines, _next_step(done)])


def _next_step(done: "Migration") -> str:
    from byheart.relay.home import config_file
    from byheart.stores import sqlite_path

    if done.unverified:
        return (
            f"NOT verified: {done.unverified:,} records are missing, were erased, differ, or have "
            f"the id of somebody else's, such as {', '.join(done.unverified_ids)}. "
            f"Keep using {done.source}, and run this again."
        )
    path = sqlite_path(done.target)
    value = str(path) if path else "that URL, with its password,"
    step = f"To use it, set `store` to {value} in {config_file()}, then run `byheart stop`."
    return step if path else f'{step} On your other machines, also set owner = "{done.owner}".'
