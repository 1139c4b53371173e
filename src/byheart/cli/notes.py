"""Commands that save, find, change and erase notes."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import click

from byheart.cli.calls import ask, json_option, run, show, tell, text_or_stdin
from byheart.cli.declared import build_group, extend, parameters_of
from byheart.cli.wording import reword, spell_arguments
from byheart.errors import ByheartError, InvalidInput

tags = build_group("tags", "List, rename, merge and remove tags.")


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
    filters = ("tags", "type", "session", "date", "since", "until", "pinned", "as_of")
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


Note = dict[str, Any]

_REVIEW_LIMIT = 1000


@extend("review")
@click.option("-n", "--limit", type=int, default=_REVIEW_LIMIT, help="At most this many.")
@click.option("--list", "only_list", is_flag=True, help="Only show the queue.")
def review(only_list: bool, as_json: bool, **options: Any) -> None:
    if only_list or as_json:
        run("review_queue", as_json, **options)
        return
    items, session = (
        ask("review_queue", **options)["data"]["items"],
        _Review(options["project"], set()),
    )
    for number, item in enumerate(items, 1):
        if session.changed.isdisjoint(note["id"] for note in item["memories"]):
            show(f"\n[{number}/{len(items)}] {item['kind']}: {item['reason']}")
            if not session.ask_about(item["kind"], item["memories"]):
                return
    show("\nDone." if items else "Nothing to review.")


@dataclass
class _Review:
    """An interactive review: asks what to do about each item of the queue, and does it."""

    project: str | None
    changed: set[str]
    """Later items about these notes are out of date."""

    def ask_about(self, kind: str, notes: list[Note]) -> bool:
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
                "share": lambda notes: self._apply("share", [], ids=[notes[0]["id"]]),
                "decline": lambda notes: self._apply("decline_proposal", [], id=notes[0]["id"]),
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
        return self._apply(
            "confirm", [], id=notes[0]["id"], beside=[other["id"] for other in notes[1:]]
        )

    def _edit(self, notes: list[Note]) -> bool:
        note = _choose_note(notes, "Edit which")
        seen = {"content": self._current_text(note)}
        text = edit_in_editor(seen["content"])
        return bool(text) and self._apply("edit", [note], id=note["id"], content=text, seen=seen)

    def _merge(self, notes: list[Note]) -> bool:
        seen = {note["id"]: self._current_text(note) for note in notes}
        text = edit_in_editor("\n\n".join(reversed(seen.values())))
        if text is None and not click.confirm("  Merge with both texts as they are?"):
            return False
        return self._apply("merge", notes, ids=list(seen), content=text, seen=seen)

    def _supersede(self, notes: list[Note]) -> bool:
        if len(notes) > 1:
            kept = _choose_note(notes, "Which one holds", default=1)
            others = [note for note in notes if note is not kept]
            return self._apply(
                "supersede", others, ids=[other["id"] for other in others], by=kept["id"]
            )
        text = click.prompt("  What holds now", "", show_default=False).strip()
        return bool(text) and self._apply(
            "remember", notes, content=text, supersedes=[notes[0]["id"]]
        )

    def _archive(self, notes: list[Note]) -> bool:
        note = _choose_note(notes, "Archive which")
        return self._apply("archive", [note], ids=[note["id"]])

    def _forget(self, notes: list[Note]) -> bool:
        note = _choose_note(notes, "Forget which")
        return click.confirm("  Erase for good?") and self._apply("forget", [note], id=note["id"])

    def _current_text(self, note: Note) -> str:
        """The queue was read when the review began."""
        text: str = ask("show", id=note["id"], project=self.project)["data"]["content"]
        return text

    def _apply(self, operation: str, changed: list[Note], **arguments: Any) -> bool:
        with print_on_failure(arguments.get("content")):
            run(operation, False, project=self.project, **arguments)
        self.changed.update(note["id"] for note in changed)
        return True


def _choose_note(notes: list[Note], question: str, default: int | None = None) -> Note:
    if len(notes) == 1:
        return notes[0]
    number: int = click.prompt(f"  {question}", default, type=click.IntRange(1, len(notes)))
    return notes[number - 1]
