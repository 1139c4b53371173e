"""`byheart demo`: the main job, in a store that is thrown away."""

import time

import click

NOTES = (
    "Run `make seed` only with DB=scratch: it drops every table first.",
    "We chose Dramatiq over Celery for background jobs, because its retries are simpler.",
    "The upload test fails with ERR_CONN_RESET behind the office proxy. Unset HTTPS_PROXY.",
    "Invoices round half-even, to match the accounting system.",
    "Use pnpm in this repository, never npm or yarn.",
    "部署之前必须先清空缓存，否则页面不会更新。",
)
QUESTIONS = (
    "is it safe to fill the database with sample data?",
    "which task queue do we use?",
    "how should I treat fractions of a cent on a bill?",
    "what package manager should I install dependencies with?",
    "ERR_CONN_RESET",
    "缓存",
)


@click.command()
def demo() -> None:
    """Save a few notes in a throwaway store, and find them by other words."""
    import tempfile
    from pathlib import Path

    import byheart
    from byheart.embedding import Model
    from byheart.settings import load_settings

    settings = load_settings()
    Model(settings).fetch()
    with (
        tempfile.TemporaryDirectory() as folder,
        byheart.open(
            Path(folder, "memory.db"),
            "demo",
            home=folder,
            models=settings.models,
            folders={},
            index="local",
        ) as memory,
    ):
        click.secho("Remembering", bold=True)
        for note in NOTES:
            memory.remember(note)
            click.echo(f"  {note}")
        click.secho("\nRecalling", bold=True)
        for question in QUESTIONS:
            started = time.perf_counter()
            hit = memory.recall(question, top_k=1)[0]
            milliseconds = (time.perf_counter() - started) * 1000
            click.secho(f"  {question}", fg="cyan")
            click.echo(f"    {hit.content}  ({hit.confidence:.0%} sure, {milliseconds:.0f} ms)")
    click.echo("\nThe store is gone again. Your own memory was not touched.")
