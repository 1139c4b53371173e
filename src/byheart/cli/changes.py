"""Commands that change notes, and show or undo their changes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from byheart.cli import completing
from byheart.cli.calling import ask, json_option, run, show, text_or_stdin
from byheart.cli.exchanging import restore_backup
from byheart.errors import ByheartError


def edited_text(text: str) -> str | None:
    """The text as it comes back from the user's editor. None if it is unchanged or emptied."""
    result = (click.edit(f"{text}\n", extension=".md", require_save=False) or "").strip()
    return result if result and result != text.strip() else None


@contextmanager
def printed_on_failure(typed: str | None) -> Iterator[None]:
    """The editor's file is gone by the time its text is refused."""
    try:
        yield
    except ByheartError:
        if typed:
            show(f"Your text, which was not saved:\n{typed}\n", err=True)
        raise


@click.command()
@click.argument("id")
@click.argument("content", nargs=-1)
@click.option("--title", help="An empty one removes it.")
@click.option("-t", "--tags", help="In place of its tags: a,b.")
@click.option("--type", help="Decision, Error, Learning, Pattern, Task and others.")
@click.option("--anchor", "anchors", multiple=True, help="Code that it depends on: PATH#SYMBOL.")
@click.option("--trigger", "triggers", multiple=True, help="In place of its triggers; '' for none.")
@click.option("--guard", "guards", multiple=True, help="In place of its guards; '' for none.")
@click.option("--subtree", metavar="FOLDER", help="It applies only here. An empty one removes it.")
@json_option
def edit(id: str, content: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Correct a note. With no new text or option, $EDITOR opens it.

    A CONTENT of - is read from standard input.
    """
    text = text_or_stdin(content, "content") if content else None
    if text is not None or any(value not in (None, ()) for value in options.values()):
        run("edit", as_json, id=id, content=text, **options)
        return
    before = ask("show", id=id)["data"]["content"]
    if (text := edited_text(before)) is None:
        raise click.ClickException("The text is empty or as it was, so nothing was changed.")
    with printed_on_failure(text):
        run("edit", as_json, id=id, content=text, seen={"content": before})


@click.command()
@click.argument("id")
@click.argument("beside", nargs=-1)
@json_option
def confirm(id: str, beside: tuple[str, ...], as_json: bool) -> None:
    """Say that a note still holds, also BESIDE those that it resembles."""
    run("confirm", as_json, id=id, beside=beside)


@click.command()
@click.argument("ids", nargs=-1, required=True)
@click.option("--by", required=True, metavar="ID", help="The note that holds in their place.")
@json_option
def supersede(ids: tuple[str, ...], by: str, as_json: bool) -> None:
    """Retire notes in favour of a saved one. See also remember --supersedes."""
    run("supersede", as_json, ids=ids, by=by)


@click.command()
@click.argument("ids", nargs=-1, required=True)
@click.option("--content", help="The merged text. Default: their texts, joined.")
@json_option
def merge(ids: tuple[str, ...], content: str | None, as_json: bool) -> None:
    """Put one new note in place of several."""
    run("merge", as_json, ids=ids, content=content)


@click.command()
@click.argument("id")
@json_option
def history(id: str, as_json: bool) -> None:
    """Show how a note changed, and what came before and after it."""
    run("history", as_json, id=id)


@click.command()
@click.argument("id")
@json_option
def undo(id: str, as_json: bool) -> None:
    """Reverse the latest edit, supersession, merge or archiving of a note."""
    run("undo", as_json, id=id)


@click.command()
@click.argument("ids", nargs=-1, required=True)
@json_option
def archive(ids: tuple[str, ...], as_json: bool) -> None:
    """Put notes aside, to be restored at any time."""
    if run("archive", as_json, ids=ids)["not_found"]:
        raise SystemExit(1)


@click.command()
@click.argument(
    "ids", nargs=-1, required=True, metavar="IDS...|FILE", shell_complete=completing.paths
)
@json_option
def restore(ids: tuple[str, ...], as_json: bool) -> None:
    """Take notes out of the archive, or replace the store with a backup FILE."""
    if len(ids) == 1 and not (ids[0].startswith("m_") and ids[0].isidentifier()):
        restore_backup(ids[0], as_json)
    elif run("restore", as_json, ids=ids)["not_found"]:
        raise SystemExit(1)
