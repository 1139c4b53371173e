"""Finds a feature's `tasks.md` files, and ticks a task's checkbox in them."""

import itertools
import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from byheart import limits
from byheart.domain.work import Task, TaskStatus
from byheart.memory.context import Context

_LEAD = r"(?:\A|(?<=[\r\n]))[ \t>]*+"
_BULLET = r"(?:[-*+]|\d+[.)])[ \t]+"
# Fences and comments are matched too, so that the examples inside them are passed over.
_PIECES = re.compile(
    rf"{_LEAD}(?:"
    rf"(?:{_BULLET})?(?P<fence>(?P<tick>[`~])(?P=tick){{2,}}+)(?:(?<=~)|(?![^\r\n]*`))"
    rf".*?(?:[\r\n][ \t>]*+(?P=fence)(?P=tick)*[ \t]*(?=[\r\n]|\Z)|\Z)"
    r"|<!--.*?(?:-->|\Z)"
    rf"|{_BULLET}\[(?P<mark>[ xX~-])\]\*?[ \t]+(?P<label>[^\r\n]*))",
    re.S,
)
_NUMBER = re.compile(r"(\d+(?:\.\d+)++|\d+(?=[.)])|t\d{3,}\b)[.):]? *(?:\[(?:p|us\d+)] *)*")
"""`1.2`, or spec-kit's `T001` with its marks, such as `[P]`."""
_EMPHASIS = re.compile("[*_`]")


class _Label(NamedTuple):
    """A checkbox's text or a task's title, split into its leading number and its words."""

    number: str
    words: str

    @classmethod
    def of(cls, text: str) -> Self:
        plain = " ".join(_EMPHASIS.sub("", text).casefold().split()).rstrip(".")
        number = _NUMBER.match(plain)
        return cls(number[1], plain[number.end() :]) if number else cls("", plain)

    def whole(self) -> str:
        return f"{self.number} {self.words}".strip()


_MATCHES: tuple[Callable[[_Label, _Label], bool], ...] = (
    lambda task, box: task.whole() == box.whole(),
    lambda task, box: task.number == box.number != "",
    lambda task, box: task.words == box.words and not (task.number and box.number),
)
"""From the surest to the least sure."""


@dataclass(frozen=True, slots=True)
class CheckboxEdit:
    """The bytes to write at an offset of a file."""

    offset: int
    data: bytes
    """Empty if the box is right already."""


def edit_for(
    data: bytes, titles: tuple[str, ...], place: tuple[int, int], status: TaskStatus
) -> CheckboxEdit:
    """Raises LookupError unless one box is the task's, and UnicodeError for damaged UTF-16.

    `place` is the task's index among those with its title, and their count.
    """
    encoding = json.detect_encoding(data)
    text = data.decode(encoding, "surrogateescape")
    box = _find([piece for piece in _PIECES.finditer(text) if piece["mark"]], titles, place)
    old, new = box["mark"], "x" if status == "completed" else " "
    if old.lower() == new or (old, status) == ("-", "in_progress"):  # Kiro's mark for it
        return CheckboxEdit(0, b"")
    start, end = (len(text[:at].encode(encoding, "surrogateescape")) for at in box.span("mark"))
    return CheckboxEdit(data.index(old.encode(), start, end), new.encode())


def _find(
    boxes: list[re.Match[str]], titles: tuple[str, ...], place: tuple[int, int]
) -> re.Match[str]:
    labels = [_Label.of(box["label"]) for box in boxes]
    index, namesakes = place
    problem = "no checkbox has its number or title"
    for is_match, task in itertools.product(_MATCHES, map(_Label.of, titles)):
        found = [box for box, label in zip(boxes, labels, strict=True) if is_match(task, label)]
        if len(found) == namesakes:
            return found[index]
        if found:
            problem = "it is not clear which checkbox is this task's"
    raise LookupError(problem)


SPEC_FOLDERS = (
    ".kiro/specs",
    ".cursor/specs",
    ".windsurf/specs",
    ".trae/specs",
    "docs/specs",
    "specs",
)


def task_files(context: Context, feature_id: str) -> dict[Path, str]:
    """Each real file, and its name from the top of the tree. A remote caller has none."""
    tree = context.working_tree
    files: dict[Path, str] = {}
    for name in (f"{folder}/{feature_id}/tasks.md" for folder in SPEC_FOLDERS):
        if tree is None or not os.path.isfile(f"{tree}/{name}"):  # noqa: PTH113 (never raises)
            continue
        real = (tree / name).resolve()
        if any(real.is_relative_to(tree / folder) for folder in SPEC_FOLDERS):
            files.setdefault(real, name)
        else:
            context.notice(f"{name} was not changed: it leads outside the spec folders.")
    return files


def mark(
    context: Context, files: dict[Path, str], task: Task, old_title: str, place: tuple[int, int]
) -> list[str]:
    """Tick or clear the task's box. Returns the files that changed, and says why others did not."""
    changed = []
    for path, name in files.items():
        try:
            # One byte is written in place, so the file keeps its mode, its links and whatever
            # other agents tick at the same moment.
            with path.open("r+b", buffering=0) as file:
                if os.fstat(file.fileno()).st_size > limits.MEMORY_BYTES:
                    raise ValueError("it is past the limit of 1 MB")
                edit = edit_for(file.readall(), (task.title, old_title), place, task.status)
                if edit.data:
                    file.seek(edit.offset)
                    file.write(edit.data)
                    changed.append(name)
        except (OSError, LookupError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            context.notice(f"{name} was not changed: {cause}. Edit it yourself.")
    return changed
