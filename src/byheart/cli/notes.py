"""Commands that save, find and erase notes."""

import sys
from collections.abc import Callable
from typing import Any

import click

from byheart.cli.calling import ask, json_option, project_option, run, show, text_or_stdin

Command = Callable[..., None]


def _split_tags(context: object, option: object, given: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(tag for tags in given for tag in tags.split(","))


tags_option = click.option(
    "-t", "--tag", "--tags", "tags", multiple=True, callback=_split_tags, help="One or more: a,b."
)
type_option = click.option("--type", help="Decision, Error, Learning, Pattern, Task and others.")

_SELECTION_OPTIONS = (
    tags_option,
    type_option,
    click.option("--scope", metavar="project|user|all", help="Default: all."),
    click.option("--session", help="Only this session's."),
    click.option("--date", help="Saved within: today, last week, May 2024, 2024-05-08."),
    click.option("--since", help="Saved on or after this date."),
    click.option("--until", help="Saved on or before this date."),
    click.option("--pinned", is_flag=True, help="Only pinned notes."),
    click.option("--episodes", is_flag=True, help="Also captured conversation."),
    click.option("--archived", is_flag=True, help="The archive instead."),
    project_option,
    json_option,
)


def selection_options(command: Command) -> Command:
    for option in reversed(_SELECTION_OPTIONS):
        command = option(command)
    return command


@click.command()
@click.argument("content", nargs=-1)
@tags_option
@type_option
@click.option("--scope", metavar="project|user", help="A user note holds in every project.")
@click.option("--title", help="A short name for it.")
@click.option("--supersedes", multiple=True, metavar="ID", help="A note that this one replaces.")
@click.option("--anchor", "anchors", multiple=True, help="Code that it depends on: PATH#SYMBOL.")
@click.option("--session", help="The conversation or thread that it belongs to.")
@click.option("--created-at", help="When it happened, if not now.")
@click.option("--pin", "pinned", is_flag=True, default=None, help="Show it in every briefing.")
@click.option(
    "--trigger",
    "triggers",
    multiple=True,
    help="Deliver it on 'command:make seed', 'file:*.sql' or 'error:ECONNRESET'.",
)
@click.option(
    "--guard", is_flag=True, help="Stop the first matching call, with this as the reason."
)
@click.option("--subtree", metavar="FOLDER", help="It applies only here, from the project's root.")
@project_option
@json_option
def remember(content: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Save a note, given here or on standard input."""
    run("remember", as_json, content=text_or_stdin(content, "content"), **options)


@click.command()
@click.argument("query", nargs=-1)
@click.option(
    "-k", "-n", "--top-k", "--limit", "top_k", type=int, help="How many hits. Default: 5."
)
@click.option("--mode", metavar="hybrid|semantic|associative")
@click.option("--effort", metavar="normal|deep", help="Deep also runs a cross-encoder.")
@click.option("--as-of", metavar="DATE", help="What held then, in the words that it had.")
@click.option("--explain", is_flag=True, help="Show each signal's share in each hit.")
@selection_options
def recall(query: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Find notes by meaning and keyword.

    A QUERY of - is read from standard input. Put -- before one that starts with a dash.
    """
    filtered = any(options[name] for name in ("tags", "type", "session", "date", "since", "until"))
    text = (
        ""
        if not query and (filtered or options["pinned"] or options["as_of"])
        else text_or_stdin(query, "query")
    )
    run("recall", as_json, query=text, **options)


@click.command()
@click.argument("ids", nargs=-1)
@click.option("-y", "--yes", is_flag=True, help="Erase what a filter matches without asking.")
@click.option("--dry-run", is_flag=True, help="Only show what a filter matches.")
@click.option("--project-data", is_flag=True, help="Erase the whole project: all that it holds.")
@selection_options
def forget(ids: tuple[str, ...], yes: bool, dry_run: bool, as_json: bool, **options: Any) -> None:
    """Erase notes for good, by id or by a filter, or a whole project."""
    project = options.pop("project")
    if options.pop("project_data"):
        if ids or any(options.values()):
            raise click.UsageError("--project-data takes no ids and no filter.")
        _forget_project(project, yes, dry_run, as_json)
        return
    if ids and (dry_run or any(options.values())):
        raise click.UsageError("Give ids or a filter, not both. --dry-run goes with a filter.")
    if not ids and not any(options.values()):
        raise click.ClickException("The filter is empty. Give ids, or a filter such as --tag.")
    if dry_run:
        run("preview_forget", as_json, project=project, **options)
        return
    if not ids:
        preview = ask("preview_forget", project=project, **options)
        ids = tuple(preview["data"]["ids"])
        if not ids:
            raise click.ClickException("No memory matches the filter, so nothing was erased.")
        if not yes:
            show(preview["text"], err=True)
            click.confirm("Erase for good?", abort=True, err=True)
    done = run("forget", as_json, memory_ids=ids, project=project)
    may_ask = not (yes or as_json) and sys.stdin.isatty()
    if done["retired"] and may_ask and click.confirm("Erase those too?", err=True):
        run("forget", as_json, memory_ids=done["retired"], project=project)
    if done["not_found"]:
        if not as_json:
            show("Note: It takes ids, which `byheart recall` and `byheart list` show.", err=True)
        raise SystemExit(1)


def _forget_project(project: str | None, yes: bool, dry_run: bool, as_json: bool) -> None:
    if dry_run:
        run("delete_project", as_json, project=project)
        return
    preview = ask("delete_project", project=project)
    if not yes:
        show(preview["text"], err=True)
        click.confirm("Erase for good?", abort=True, err=True)
    run("delete_project", as_json, project=project, confirm=preview["data"]["project_id"])


@click.command("list")
@click.option("-n", "--limit", type=int, help="How many. Default: 20.")
@click.option("--offset", type=int, help="How many to skip.")
@selection_options
def list_notes(as_json: bool, **options: Any) -> None:
    """List notes, newest first."""
    run("list_memories", as_json, **options)


@click.command("show")
@click.argument("id")
@json_option
def show_note(id: str, as_json: bool) -> None:
    """Show one note in full."""
    run("show", as_json, id=id)


@click.command()
@click.argument("id")
@json_option
def pin(id: str, as_json: bool) -> None:
    """Show a note in every briefing, and never archive it."""
    run("pin", as_json, id=id)


@click.command()
@click.argument("id")
@json_option
def unpin(id: str, as_json: bool) -> None:
    """Take a note's pin away."""
    run("pin", as_json, id=id, pinned=False)
