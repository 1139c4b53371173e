"""Notes on a codebase, and prompts that give an agent tasks in it.

A set is a folder. `notes.jsonl` has `id` and `text`. `prompts.jsonl` has `id`, `text`, `notes` (the
ids that bear on it, or none) and `before` (null, or the `prompt` and `answer` of the turn before).
`questions.jsonl` has queries as an agent puts them to `recall`, with `id`, `text` and `notes`.
"""

import json
from pathlib import Path
from typing import Any

from quality_sets import Case, Document, Question


def read_rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text("utf-8-sig").split("\n") if line.strip()]


def read_task_sets(folder: Path) -> dict[str, tuple[list[dict[str, Any]], list[dict[str, Any]]]]:
    """The notes and the prompts of each set in the folder."""
    sets = {
        path.parent.name: (read_rows(path.with_name("notes.jsonl")), read_rows(path))
        for path in sorted(folder.glob("*/prompts.jsonl"))
    }
    if not sets:
        raise SystemExit(f"No folder in {folder} has a prompts.jsonl.")
    return sets


def read_task_cases(folder: Path) -> dict[str, list[Case]]:
    """Each set as one store, with its questions and the prompts that make sense alone."""
    cases = {}
    for name, (notes, prompts) in read_task_sets(folder).items():
        documents = [Document(id=note["id"], store=name, text=note["text"]) for note in notes]
        questions = [
            Question(id=row["id"], store=name, query=row["text"], relevant=row["notes"])
            for row in prompts + read_rows(folder / name / "questions.jsonl")
            if not row.get("before")
        ]
        cases[name] = [Case(documents, questions)]
    return cases
