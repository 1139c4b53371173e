"""Walks through the notes that want a look."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click

from byheart.cli.calling import ask, json_option, project_option, run, show
from byheart.cli.changes import edited_text, printed_on_failure
from byheart.errors import ByheartError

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
