"""Finds the team notes that are malformed, stale or hold a secret. It reads only the tree."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from byheart.memory.anchors.checking import check
from byheart.memory.secrets import mask_secrets
from byheart.team.folder import File, Folder


@dataclass(frozen=True)
class Fault:
    path: str
    kind: Literal["malformed", "stale", "secret"]
    detail: str

    def text(self) -> str:
        return f"{self.path}: {self.kind}: {self.detail}"


def check_notes(root: Path) -> tuple[int, list[Fault]]:
    """How many files there are, and what is wrong with them."""
    folder = Folder(root)
    with closing(folder.edits):
        files, faults = folder.files(), list[Fault]()
    # A superseded note is history, which is expected to differ from the code.
    retired = {id for file in files if file.note for id in file.note.memory.supersedes}
    for file in files:
        faults += _secrets(file)
        if file.note is None:
            faults.append(Fault(file.path, "malformed", file.problem))
        elif file.id in file.note.memory.supersedes:
            faults.append(Fault(file.path, "malformed", "supersedes itself. Name another note."))
        elif file.id not in retired:
            verdicts = [check(folder.tree, anchor) for anchor in file.note.memory.anchors]
            remarks = dict.fromkeys(verdict.remark for verdict in verdicts if verdict.stale)
            faults += [Fault(file.path, "stale", remark) for remark in remarks]
    return len(files), faults


def _secrets(file: File) -> Iterator[Fault]:
    text = file.data.decode("utf-8-sig", "replace")
    safe, kinds = mask_secrets(text)
    if kinds:
        pairs = enumerate(zip(text.split("\n"), safe.split("\n"), strict=False), 1)
        line = next(number for number, (one, other) in pairs if one != other)
        detail = f"line {line} holds one ({', '.join(kinds)}). Remove it, and revoke it."
        yield Fault(file.path, "secret", detail)
