"""Commands that save, find, change and erase notes."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from byheart.cli.calls import ask, json_option, run, show, tell, text_or_stdin
from byheart.cli.declared import extend, parameters_of
from byheart.cli.wording import reword, spell_arguments
from byheart.errors import ByheartError, InvalidInput


@extend("remember")
def remember(content: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Without CONTENT, it is read from standard input."""
    reply = ask("remember", content=text_or_stdin(content), **options)
    if reply["data"]["near"]:  # the last line is advice, and the others quote notes
        notes, _, advice = reply["text"].rpartition("\n")
        reply["text"] = f"{notes}\n{reword(advice)}"
    tell(reply, as_json)


@extend("recall")
def recall(query: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """A QUERY of - is read from standard input. Put -- before one that starts with a dash."""
    filters = ("tags", "type", "session", "date", "since", "until", "pinned", "as_of", "ids")
    needs_no_query = options["mode"] == "briefing" or any(options[name] for name in filters)
    run(
        "recall",
        as_json,
        query=text_or_stdin(query) if query or not needs_no_query else "",
        **options,
    )


@click.command(params=parameters_of("list", omit=("limit", "offset")))
@click.argument("ids", nargs=-1)
@click.option("-y", "--yes", is_flag=True, help="Erase what a filter matches without asking.")
@click.option("--dry-run", is_flag=True, help="Only show what a filter matches.")
@click.option("--project-data", is_flag=True, help="Erase the whole project: all that it holds.")
@json_option
def forget(ids: tuple[str, ...], yes: bool, dry_run: bool, as_json: bool, **options: Any) -> None:
    """Erase notes for good, by id or by a filter, or a whole project."""
    spell_arguments(memory_ids="IDS", id="IDS")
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
            show(
                "Note: It takes ids, which `byheart recall` and `byheart list` show.",
                err=True,
            )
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


def edit_in_editor(text: str) -> str | None:
    """The text as it comes back from the user's editor. None if it is unchanged or emptied."""
    result = (click.edit(f"{text}\n", extension=".md", require_save=False) or "").strip()
    return result if result and result != text.strip() else None


@contextmanager
def print_on_failure(typed: str | None) -> Iterator[None]:
    """Print text that was refused, since the editor's file is gone by then."""
    try:
        yield
    except ByheartError:
        if typed:
            show(f"Your text, which was not saved:\n{typed}\n", err=True)
        raise


@extend("edit")
def edit(id: str, content: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """With no new text or option, $EDITOR opens it. A CONTENT of - is read from standard input."""
    project = options.pop("project")
    text = text_or_stdin(content) if content else None
    if text is not None or any(value not in (None, ()) for value in options.values()):
        run("edit", as_json, id=id, content=text, project=project, **options)
        return
    before = ask("show", id=id, project=project)["data"]["content"]
    if (text := edit_in_editor(before)) is None:
        raise click.ClickException("The text is empty or as it was, so nothing was changed.")
    with print_on_failure(text):
        run("edit", as_json, id=id, content=text, seen={"content": before}, project=project)


@extend("restore")
def restore(ids: tuple[str, ...], as_json: bool, **options: Any) -> None:
    for word in ids:
        if re.search(r"[./\\]", word) or os.path.isfile(word):  # noqa: PTH113 (never raises)
            raise InvalidInput(
                "`byheart restore` takes the ids of archived notes. To replace the whole store "
                f"with a backup, run `byheart restore-backup {word}`."
            )
    if run("restore", as_json, ids=ids, **options)["not_found"]:
        raise SystemExit(1)
