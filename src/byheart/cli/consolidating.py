"""Commands that run consolidation, and that show and pause its schedules."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

from byheart.cli.calling import ask, json_option, project_option, run, tell
from byheart.errors import ByheartError

HORIZONS = click.Choice(["daily", "weekly", "monthly", "quarterly", "yearly"], case_sensitive=False)
POLL_SECONDS = 0.2

_DOING = {
    "decay": "Scoring",
    "cluster": "Clustering",
    "associate": "Linking",
    "compress": "Summarising",
    "forget": "Archiving",
}


@click.command()
@click.argument("horizon", type=HORIZONS, default="weekly")
@click.option("--dry-run", is_flag=True, help="Only show what would change.")
@click.option("--full-forgetting", is_flag=True, help="Archive idle notes of any kind.")
@click.option("--everywhere", is_flag=True, help="Every project, not only this one.")
@project_option
@json_option
def consolidate(horizon: str, as_json: bool, **options: Any) -> None:
    """Score, link, summarise and archive memories now. Nothing is erased."""
    reply = _with_progress(lambda: ask("consolidate_memories", time_horizon=horizon, **options))
    raise SystemExit(1 if tell(reply, as_json)["errors"] else 0)


@click.command()
@click.argument("action", type=click.Choice(["pause", "resume"]), required=False)
@click.argument("horizon", type=HORIZONS, required=False)
@json_option
def schedule(action: str | None, horizon: str | None, as_json: bool) -> None:
    """Show when consolidation runs and has run, or pause or resume that."""
    if action:
        run(f"{action}_consolidation", as_json, time_horizon=horizon)
    else:
        run("scheduler_status", as_json)


def _with_progress(work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    import threading

    from rich.console import Console
    from rich.progress import Progress

    command, finished = click.get_current_context(), threading.Event()
    progress = Progress(console=Console(stderr=True), transient=True)
    if not progress.console.is_terminal:
        return work()

    def watch() -> None:
        task = progress.add_task("Reading", total=1)
        with command.scope(cleanup=False), suppress(ByheartError):  # `work` reports the same
            while not finished.wait(POLL_SECONDS):
                if (state := ask("consolidation_progress")["data"])["phase"]:
                    doing = _DOING[state["phase"]]
                    progress.update(task, description=f"{doing:12}", completed=state["share"])

    ask("consolidation_progress")  # so that both threads find the same engine open
    watcher = threading.Thread(target=watch)
    with progress:
        watcher.start()
        try:
            return work()
        finally:
            finished.set()
            watcher.join()
