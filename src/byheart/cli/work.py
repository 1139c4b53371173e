"""Commands for status, issues and tasks, and for wrapping up."""

from collections.abc import Callable
from typing import Any

import click

from byheart.cli.calls import json_option, project_option, run, text_or_stdin

Command = Callable[..., None]


def _everywhere(command: Command) -> Command:
    return project_option(json_option(command))


def _paged(command: Command) -> Command:
    command = click.option("--archived", is_flag=True, help="List the archive instead.")(command)
    command = click.option("-n", "--limit", type=int, help="How many to list. Default: 50.")(
        command
    )
    return click.option("--offset", type=int, help="How many to skip.")(command)


def _number(word: str | None) -> str | None:
    """As lists print it, or bare."""
    return word and word.strip("#[]")


@click.command()
@click.option("--task", "current_task", help="What is being worked on.")
@click.option("--next", "next_step", help="What comes next.")
@click.option("--blocked", "block_reason", metavar="REASON", help="Why the work cannot go on.")
@click.option("--unblocked", is_flag=True, help="It can go on again.")
@click.option("--progress", multiple=True, help="What is done. Repeat it for each entry.")
@click.option("--change", "recent_changes", multiple=True, help="A recent change. Likewise.")
@click.option("--pending", multiple=True, help="Something still to do. Likewise.")
@_everywhere
def status(as_json: bool, project: str | None, unblocked: bool, **fields: Any) -> None:
    """Show or update where the work stands in this worktree. An empty value clears a field."""
    state = {name: value for name, value in fields.items() if value not in (None, ())}
    if unblocked and state.get("block_reason"):
        raise click.UsageError("Give --blocked or --unblocked, not both.")
    if unblocked or "block_reason" in state:
        state["is_blocked"] = bool(state.get("block_reason"))
    run("status", as_json, state=state, project=project)


@click.command()
@click.argument(
    "action", default="list", type=click.Choice(["create", "update", "archive", "list", "delete"])
)
@click.argument("words", nargs=-1, metavar="[TITLE|NUMBER]")
@click.option("--title")
@click.option("--status", metavar="pending|in_progress|completed")
@click.option("--content", help="The details, or - to read them from standard input.")
@click.option("--feature", "feature_id", help="The feature whose tasks it follows.")
@_paged
@_everywhere
def track(action: str, words: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Create, update, archive, list or delete issues. `list NUMBER` shows one in full."""
    if options["content"] == "-":
        options["content"] = text_or_stdin(("-",), "content")
    if action != "create":
        options["issue_id"] = _number(" ".join(words) or None)
    elif words and options["title"]:
        raise click.UsageError("Give the title once.")
    elif words:
        options["title"] = " ".join(words)
    run("track", as_json, action=action, **options)


@click.command()
@click.argument(
    "action",
    default="list",
    type=click.Choice(["create", "batch_create", "update", "list", "delete", "archive"]),
)
@click.argument("subject", required=False, metavar="[FEATURE|NUMBER]")
@click.argument("titles", nargs=-1)
@click.option("--title", help="A new title.")
@click.option("--status", metavar="pending|in_progress|completed|skipped")
@_paged
@_everywhere
def task(
    action: str, subject: str | None, titles: tuple[str, ...], as_json: bool, **options: Any
) -> None:
    """Plan a feature's tasks, and update them along with its tasks.md.

    `create FEATURE` takes one TITLE for each task, or - for a JSON list on standard input.
    `update` and `delete` take a NUMBER; `list` and `archive` take a FEATURE.
    """
    if action in ("create", "batch_create"):
        action = "batch_create"
        options["tasks"] = text_or_stdin(titles, "tasks") if titles == ("-",) else titles
    elif titles:
        raise click.UsageError("Only create takes titles. Rename a task with --title.")
    if action in ("update", "delete"):
        options["task_id"] = _number(subject)
    else:
        options["feature_id"] = subject
    run("task", as_json, action=action, **options)


@click.command("auto-save")
@click.argument("preferences", nargs=-1, required=True)
@click.option("-t", "--tags", "extra_tags", help="Besides `preference`: a,b.")
@json_option
def auto_save(as_json: bool, **arguments: Any) -> None:
    """Save preferences that hold in every project, one to an argument."""
    run("auto_save", as_json, **arguments)


@click.command()
@click.argument("action", default="generate", type=click.Choice(["generate", "diff"]))
@click.option("--lang", metavar="en|zh-TW|ja|de|fr|es")
@click.option("--sections", metavar="header,tools,deps", help="Default: all.")
@_everywhere
def readme(as_json: bool, **arguments: Any) -> None:
    """Print a README drafted from the project's files, or what its own lacks."""
    run("readme", as_json, **arguments)
