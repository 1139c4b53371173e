"""Commands that save, find, change and erase notes."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import click

from byheart.cli.calls import ask, json_option, project_option, run, show, text_or_stdin
from byheart.cli.options import paths
from byheart.cli.sync import restore_backup
from byheart.errors import ByheartError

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
@click.argument("ids", nargs=-1, required=True, metavar="IDS...|FILE", shell_complete=paths)
@json_option
def restore(ids: tuple[str, ...], as_json: bool) -> None:
    """Take notes out of the archive, or replace the store with a backup FILE."""
    if len(ids) == 1 and not (ids[0].startswith("m_") and ids[0].isidentifier()):
        restore_backup(ids[0], as_json)
    elif run("restore", as_json, ids=ids)["not_found"]:
        raise SystemExit(1)


scope_option = click.option("--scope", metavar="project|user|all", help="Default: all.")


@click.group()
def tags() -> None:
    """List, rename, merge and remove tags."""


@tags.command("list")
@click.argument("search", required=False)
@click.option("--order", metavar="count|name")
@click.option("-n", "--limit", type=int, help="How many to list.")
@click.option("--offset", type=int, help="How many to skip.")
@scope_option
@project_option
@json_option
def list_tags(as_json: bool, **options: object) -> None:
    """List the tags, or those whose names hold SEARCH, with how many memories have each."""
    run("list_tags", as_json, **options)


@tags.command()
@click.argument("tag")
@click.argument("to")
@scope_option
@project_option
@json_option
def rename(as_json: bool, **options: object) -> None:
    """Rename TAG on every memory that has it."""
    run("rename_tag", as_json, **options)


@tags.command("merge")
@click.argument("tags", nargs=-1, required=True)
@click.option("--into", required=True, metavar="TAG")
@scope_option
@project_option
@json_option
def merge_tags(as_json: bool, **options: object) -> None:
    """Put one tag in place of TAGS."""
    run("merge_tags", as_json, **options)


@tags.command()
@click.argument("tags", nargs=-1, required=True)
@scope_option
@project_option
@json_option
def remove(as_json: bool, **options: object) -> None:
    """Take TAGS off every memory that has them. The memories stay."""
    run("remove_tags", as_json, **options)


Note = dict[str, Any]

_LONGEST_WALK = 1000


@click.command()
@click.option("--kind", "kinds", multiple=True, metavar="proposed|stale|conflict|duplicate|unused")
@click.option("--unused-days", type=int, help="When a note counts as unused. Default: 180.")
@click.option("-n", "--limit", type=int, default=_LONGEST_WALK, help="At most this many.")
@click.option("--list", "only_list", is_flag=True, help="Only show the queue.")
@project_option
@json_option
def review(only_list: bool, as_json: bool, **options: Any) -> None:
    """Walk through proposed, stale, conflicting, duplicate and long-unused notes."""
    if only_list or as_json:
        run("review_queue", as_json, **options)
        return
    items, walk = ask("review_queue", **options)["data"]["items"], _Walk(options["project"], set())
    for number, item in enumerate(items, 1):
        if walk.changed.isdisjoint(note["id"] for note in item["memories"]):
            show(f"\n[{number}/{len(items)}] {item['kind']}: {item['reason']}")
            if not walk.settle(item["kind"], item["memories"]):
                return
    show("\nDone." if items else "Nothing to review.")


@dataclass
class _Walk:
    project: str | None
    changed: set[str]
    """Later items about these notes are out of date."""

    def settle(self, kind: str, notes: list[Note]) -> bool:
        """Ask until something is done or skipped. Returns whether to go on."""
        for number, note in enumerate(notes, 1):
            text = note["content" if kind == "proposed" else "passage"]
            show(f"  {number}. {note['id']} {note['created_at'][:10]} {text}")
        actions: dict[str, Callable[[list[Note]], bool]] = {
            "confirm": self._confirm,
            "edit": self._edit,
            **({"merge": self._merge} if len(notes) > 1 else {}),
            "supersede": self._supersede,
            "archive": self._archive,
            "forget": self._forget,
            "next": lambda _: True,
            "quit": lambda _: True,
        }
        if kind == "proposed":
            actions = {
                "share": lambda notes: self._do("share", [], ids=[notes[0]["id"]]),
                "decline": lambda notes: self._do("decline_proposal", [], id=notes[0]["id"]),
                **{name: actions[name] for name in ("forget", "next", "quit")},
            }
        by_key = {name[0]: action for name, action in actions.items()}
        question = "  " + ", ".join(f"[{name[0]}]{name[1:]}" for name in actions)
        while True:
            keys = click.Choice(list(by_key), case_sensitive=False)
            key = click.prompt(question, "n", type=keys, show_choices=False, show_default=False)
            try:
                if by_key[key](notes):
                    return bool(key != "q")
            except ByheartError as error:
                show(f"  {error}", err=True)

    def _confirm(self, notes: list[Note]) -> bool:
        return self._do("confirm", [], id=notes[0]["id"], beside=[one["id"] for one in notes[1:]])

    def _edit(self, notes: list[Note]) -> bool:
        note = _chosen(notes, "Edit which")
        seen = {"content": self._current_text(note)}
        text = edited_text(seen["content"])
        return bool(text) and self._do("edit", [note], id=note["id"], content=text, seen=seen)

    def _merge(self, notes: list[Note]) -> bool:
        seen = {note["id"]: self._current_text(note) for note in notes}
        text = edited_text("\n\n".join(reversed(seen.values())))
        if text is None and not click.confirm("  Merge with both texts as they are?"):
            return False
        return self._do("merge", notes, ids=list(seen), content=text, seen=seen)

    def _supersede(self, notes: list[Note]) -> bool:
        if len(notes) > 1:
            kept = _chosen(notes, "Which one holds", default=1)
            others = [note for note in notes if note is not kept]
            return self._do("supersede", others, ids=[one["id"] for one in others], by=kept["id"])
        text = click.prompt("  What holds now", "", show_default=False).strip()
        return bool(text) and self._do("remember", notes, content=text, supersedes=[notes[0]["id"]])

    def _archive(self, notes: list[Note]) -> bool:
        note = _chosen(notes, "Archive which")
        return self._do("archive", [note], ids=[note["id"]])

    def _forget(self, notes: list[Note]) -> bool:
        note = _chosen(notes, "Forget which")
        return click.confirm("  Erase for good?") and self._do("forget", [note], id=note["id"])

    def _current_text(self, note: Note) -> str:
        """The queue was read when the walk began."""
        text: str = ask("show", id=note["id"], project=self.project)["data"]["content"]
        return text

    def _do(self, operation: str, changed: list[Note], **arguments: Any) -> bool:
        with printed_on_failure(arguments.get("content")):
            run(operation, False, project=self.project, **arguments)
        self.changed.update(note["id"] for note in changed)
        return True


def _chosen(notes: list[Note], question: str, default: int | None = None) -> Note:
    if len(notes) == 1:
        return notes[0]
    number: int = click.prompt(f"  {question}", default, type=click.IntRange(1, len(notes)))
    return notes[number - 1]
