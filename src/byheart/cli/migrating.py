"""`byheart migrate` and `byheart adopt`: from one store, or one owner, to another."""

import sys
from typing import TYPE_CHECKING

import click

from byheart.cli import completing
from byheart.cli.calling import json_option, show

if TYPE_CHECKING:
    from byheart.exchange.migrating import Migration


@click.command()
@click.argument("source", metavar="FROM", shell_complete=completing.paths)
@click.argument("target", metavar="TO", shell_complete=completing.paths)
@click.option("--everyone", is_flag=True, help="Also other people's user scopes and episodes.")
@click.option("--from-mirror", is_flag=True, help="FROM is gone: take this machine's copy of it.")
@json_option
def migrate(source: str, target: str, everyone: bool, from_mirror: bool, as_json: bool) -> None:
    """Copy the store FROM into the store TO, and verify it. Each is a path or a URL.

    FROM is left as it is. To resume, or to bring later changes over, run it again.
    """
    from dataclasses import fields

    from byheart.exchange import migrating
    from byheart.settings import load_settings

    def progress(count: int) -> None:
        if sys.stderr.isatty():
            click.echo(f"{count:,} records\r", nl=False, err=True)

    options = {"everyone": everyone, "from_mirror": from_mirror}
    done = migrating.migrate(load_settings(), source, target, progress=progress, **options)
    if as_json:
        data = {one.name: getattr(done, one.name) for one in fields(done)}
        show({**data, "verified": not done.unverified, "next_step": _next_step(done)})
    else:
        show(_told(done))
    if done.unverified:
        raise SystemExit(1)


@click.command()
@click.argument("name")
def adopt(name: str) -> None:
    """Take over what you saved here while `owner` was NAME."""
    from byheart.exchange import migrating
    from byheart.relay import residents
    from byheart.settings import load_settings

    residents.stop_all()  # one may still be saving under that name
    done = migrating.adopt(load_settings(), name)
    if done.unverified:
        ids = ", ".join(done.unverified_ids)
        raise click.ClickException(f"Some records did not arrive, such as {ids}. Run this again.")
    show("\n".join([f"What was {name}'s here is now {done.owner}'s.", *done.notices]))


def _told(done: "Migration") -> str:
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
