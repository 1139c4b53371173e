"""Commands that check and mend an installation."""

import click

from byheart.cli.calling import ask, json_option, show

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check the store, the model and the rest, and say what to mend."""
    from byheart.host.doctor import examine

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
