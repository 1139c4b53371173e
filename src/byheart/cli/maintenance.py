"""Commands that check and maintain an installation."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

from byheart.cli.calls import ask, json_option, run, show, tell
from byheart.cli.declared import extend
from byheart.errors import ByheartError

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check the store, the model and the rest, and say what to fix."""
    from byheart.doctor import examine

    findings = examine()
    healthy = all(finding.state != "problem" for finding in findings)
    if as_json:
        show({"healthy": healthy, "checks": [vars(finding) for finding in findings]})
    else:
        for finding in findings:
            click.secho(f"{finding.state:8}", fg=_COLOURS[finding.state], nl=False)
            show(f"{finding.check:12}{finding.detail}")
    raise SystemExit(0 if healthy else 1)


@click.command()
@json_option
def embed(as_json: bool) -> None:
    """Embed now whatever waits for a vector, as after a change of model."""
    from rich.console import Console
    from rich.progress import Progress

    reply = ask("embed", seconds=0)
    total = waiting = reply["data"]["waiting"]
    with Progress(console=Console(stderr=True), transient=True, disable=not total) as progress:
        task = progress.add_task("Embedding", total=total)
        while waiting:
            reply = ask("embed", seconds=1)
            before, waiting = waiting, reply["data"]["waiting"]
            progress.update(task, completed=total - waiting)
            if waiting == before:
                raise click.ClickException(
                    f"{waiting:,} keep losing their vectors to a process on another model. "
                    "Run `byheart stop`, and try again."
                )
    show(reply["data"] if as_json else reply["text"])


@click.command()
@json_option
def index(as_json: bool) -> None:
    """Wait until the search index is complete, as after a migration."""
    from rich.console import Console

    with Console(stderr=True).status("Indexing"):
        while not (reply := ask("build_index", seconds=10))["data"]["is_ready"]:
            pass
    show(reply["data"] if as_json else reply["text"])


@click.group()
def model() -> None:
    """Fetch or describe the models that search by meaning."""


@model.command()
@click.argument("name", required=False)
@click.option("--reranker", is_flag=True, help="Fetch the reranker; with NAME, fetch both.")
def fetch(name: str | None, reranker: bool) -> None:
    """Download a model, or check it and replace it if damaged.

    NAME is `default`, `minilm`, or a sentence-transformers model's name or folder. Without it,
    the model in the settings. Fetching a model does not switch to it.
    """
    from byheart.embedding import Model, Reranker
    from byheart.settings import load_settings

    settings = load_settings(model=name or None)
    wanted: list[Model | Reranker] = [Model(settings)] if name or not reranker else []
    if reranker:
        wanted.append(Reranker(settings))
    for each in wanted:
        each.fetch(verify=True)
        each.load()
        show(f"`{each.name}` is ready in {each.folder}")


@model.command("show")
@json_option
def describe(as_json: bool) -> None:
    """Say which models are in use, where they are kept, and whether they are there."""
    from byheart.embedding import Model, Reranker
    from byheart.settings import load_settings

    settings = load_settings()
    models: dict[str, Model | Reranker] = {"model": Model(settings), "reranker": Reranker(settings)}
    facts = {
        role: {
            "name": each.name,
            "repository": each.repository,
            "folder": str(each.folder),
            "on_disk": each.on_disk,
        }
        for role, each in models.items()
    }
    if as_json:
        show(facts)
        return
    for role, each in models.items():
        state = "on disk" if each.on_disk else f"missing or damaged: run `{each.fetch_command}`"
        show(f"{role:10}{each.repository or each.name}\n{'':10}{each.folder} ({state})")


@click.command()
@click.option("--all", "everything", is_flag=True, help="Also those left at their defaults.")
@json_option
def settings(everything: bool, as_json: bool) -> None:
    """Show the settings in force, and where each was set."""
    from byheart.settings.fields import format_value
    from byheart.settings.loading import read_settings
    from byheart.stores.addresses import describe_location

    reading = read_settings(dict(os.environ))
    rows = {
        name: {
            "value": describe_location(format_value(value)),
            "origin": reading.origins.get(name, "default"),
        }
        for name, value in reading.settings
        if everything or name in reading.origins or name in ("home", "store")
    }
    if as_json:
        show({"settings": rows, "notices": reading.notices})
        return
    show("\n".join(f"{name} = {row['value']}  ({row['origin']})" for name, row in rows.items()))
    for notice in reading.notices:
        show(f"Note: {notice}", err=True)


HORIZONS = click.Choice(["daily", "weekly", "monthly", "quarterly", "yearly"], case_sensitive=False)
POLL_SECONDS = 0.2

_PHASES = {
    "decay": "Scoring",
    "cluster": "Clustering",
    "associate": "Linking",
    "compress": "Summarising",
    "forget": "Archiving",
}


@extend("consolidate")
@click.argument("horizon", type=HORIZONS, default="weekly")
def consolidate(horizon: str, as_json: bool, **options: Any) -> None:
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
                    doing = _PHASES[state["phase"]]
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
