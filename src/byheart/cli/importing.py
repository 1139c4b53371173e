"""The command that imports."""

from contextlib import closing
from typing import Any

import click

from byheart.cli import completing
from byheart.cli.calling import json_option, project_option, show, tell
from byheart.errors import ByheartError
from byheart.relay import link

EMBEDDED_AT_ONCE = 100
"""For more than this many notes, the resident is started, and the command does not wait."""


@click.command("import")
@click.argument("source", required=False)
@click.argument("path", required=False, shell_complete=completing.paths)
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
    # Always in this process: so it can show progress, and never holds up the resident.
    with closing(link.host_in_process()) as host:
        if source is None:
            tell(_ask(host, "importable", project=arguments["project"]), as_json)
            return
        with host.engine().backlog.held():
            data = tell(_with_progress(host, source=source, **arguments), as_json)
            written = 0 if data["dry_run"] else data["added"] + data["updated"]
            is_handed_over = written and _hand_over(start=written > EMBEDDED_AT_ONCE)
            if is_handed_over:
                host.engine().backlog.close()
        if not is_handed_over:
            host.finish()
        if written > EMBEDDED_AT_ONCE and not as_json:
            rest = "goes on behind" if is_handed_over else "needs `byheart embed` to finish"
            show(f"Note: Keywords find them now. Search by meaning {rest}.", err=True)
    if data["skipped_count"]:
        raise SystemExit(1)


def _ask(host: Any, operation: str, **arguments: Any) -> dict[str, Any]:
    reply: dict[str, Any] = host.answer(link.request("call", name=operation, arguments=arguments))
    if "error" in reply:
        raise ByheartError(reply["error"])
    return reply


def _with_progress(host: Any, **arguments: Any) -> dict[str, Any]:
    from rich.console import Console
    from rich.progress import Progress

    from byheart.operations.importing import Watcher

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Importing", total=1)
        host.engine().part(Watcher).progress = lambda share: bar.update(task, completed=share)
        return _ask(host, "import_from", **arguments)


def _hand_over(*, start: bool) -> bool:
    """Whether the resident took on the embedding."""
    connection = link.connect_or_start() if start else link.connect()
    if connection is None:
        return False
    with closing(connection):
        try:
            link.send(connection, link.request("embed_behind"))
            return "error" not in link.receive(connection)
        except ConnectionError:
            return False
