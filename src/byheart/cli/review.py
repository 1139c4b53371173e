"""`byheart review`: walks through the notes that need a decision."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click

from byheart.cli.calls import ask, run, show
from byheart.cli.declared import extend
from byheart.cli.notes import edit_in_editor, print_on_failure
from byheart.errors import ByheartError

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
