"""Commands for status, issues and tasks."""

from typing import Any

import click

from byheart.cli.calls import json_option, project_option, run, text_or_stdin
from byheart.cli.declared import extend
from byheart.cli.wording import spell_arguments


def _number(word: str | None) -> str | None:
    """The number of an issue or task, typed bare or as lists print it."""
    return word and word.strip("#[]")


@click.command()
@click.option("--task", "current_task", help="What is being worked on.")
@click.option("--next", "next_step", help="What comes next.")
@click.option("--blocked", "block_reason", metavar="REASON", help="Why the work cannot go on.")
@click.option("--unblocked", is_flag=True, help="It can go on again.")
@click.option("--progress", multiple=True, help="What is done. Repeat it for each entry.")
@click.option("--change", "recent_changes", multiple=True, help="A recent change. Likewise.")
@click.option("--pending", multiple=True, help="Something still to do. Likewise.")
@project_option
@json_option
def status(as_json: bool, project: str | None, unblocked: bool, **fields: Any) -> None:
    """Show or update where the work stands in this worktree. An empty value clears a field."""
    state = {name: value for name, value in fields.items() if value not in (None, ())}
    if unblocked and state.get("block_reason"):
        raise click.UsageError("Give --blocked or --unblocked, not both.")
    if unblocked or "block_reason" in state:
        state["is_blocked"] = bool(state.get("block_reason"))
    run("status", as_json, state=state, project=project)


@extend("track")
@click.argument(
    "action", default="list", type=click.Choice(["create", "update", "archive", "list", "delete"])
)
@click.argument("words", nargs=-1, metavar="[TITLE|NUMBER]")
def track(action: str, words: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """`create` takes a TITLE, and the others a NUMBER. `list NUMBER` shows one in full."""
    spell_arguments(issue_id="NUMBER", title="TITLE" if action == "create" else "--title")
    if options["content"] == "-":
        options["content"] = text_or_stdin(("-",))
    if action != "create":
        options["issue_id"] = _number(" ".join(words) or None)
    elif words and options["title"]:
        raise click.UsageError("Give the title once.")
    elif words:
        options["title"] = " ".join(words)
    run("track", as_json, action=action, **options)


@extend("task")
@click.argument(
    "action",
    default="list",
    type=click.Choice(["create", "batch_create", "update", "list", "delete", "archive"]),
)
@click.argument("subject", required=False, metavar="[FEATURE|NUMBER]")
@click.argument("titles", nargs=-1)
def task(
    action: str, subject: str | None, titles: tuple[str, ...], as_json: bool, **options: Any
) -> None:
    """`create FEATURE` takes one TITLE for each task, or - for a JSON list on standard input.
    `update` and `delete` take a NUMBER; `list` and `archive` take a FEATURE.
    """
    spell_arguments(task_id="NUMBER", feature_id="FEATURE", tasks="TITLES")
    if action in ("create", "batch_create"):
        action = "batch_create"
        options["tasks"] = text_or_stdin(titles) if titles == ("-",) else titles
    elif titles:
        raise click.UsageError("Only create takes titles. Rename a task with --title.")
    if action in ("update", "delete"):
        options["task_id"] = _number(subject)
    else:
        options["feature_id"] = subject
    run("task", as_json, action=action, **options)
