"""How often a save names the note that it reverses, and how often another save names any.

Each subfolder of FOLDER is one project, with `notes.jsonl` (id, text) and `saves.jsonl` (text,
and `reverses`: a note's id, or null). Each save is judged alone, against the notes.

Usage: python benchmarks/reversals.py FOLDER [--mistakes]
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

from capture import share

import byheart


def read_rows(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def measure(memory: byheart.Client, folder: Path, show_mistakes: bool) -> Counter[str]:
    notes = read_rows(folder / "notes.jsonl")
    saved = memory.remember_many({"content": note["text"]} for note in notes)
    stored = {note["id"]: made for note, made in zip(notes, saved, strict=True)}
    counts: Counter[str] = Counter()
    for save in read_rows(folder / "saves.jsonl"):
        new = memory.remember(save["text"])
        if old := stored.get(save["reverses"]):
            is_right = old.id in [hit.id for hit in new.near]
            marks = " ".join(memory.recall(old.content, 1)[0].marks)
            counts.update(reversals=1, named=is_right, marked=new.id in marks)
        else:
            is_right = not new.near
            counts.update(others=1, asked=not is_right)
        if show_mistakes and not is_right:
            print("missed:" if old else "asked about:", save["text"])
        memory.forget(new.id)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mistakes", action="store_true")
    options = parser.parse_args()
    counts: Counter[str] = Counter()
    for saves in sorted(options.folder.glob("*/saves.jsonl")):
        with tempfile.TemporaryDirectory() as home, byheart.open(home=home, project="p") as memory:
            counts += measure(memory, saves.parent, options.mistakes)
    print("Reversals whose save names the older note:", share(counts["named"], counts["reversals"]))
    print("... whose older note is recalled marked:", share(counts["marked"], counts["reversals"]))
    print("Other saves that name a note:", share(counts["asked"], counts["others"]))


if __name__ == "__main__":
    main()
