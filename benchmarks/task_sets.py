"""Notes on a codebase, and prompts that give an agent tasks in it.

A set is a folder. `notes.jsonl` has `id` and `text`. `prompts.jsonl` has `id`, `text`, `notes` (the
ids that bear on it, or none) and `before` (null, or the `prompt` and `answer` of the turn before).
"""

import json
from pathlib import Path
from typing import Any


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
