"""How often a prompt gets the note that answers it, and how often it gets one that it should not.

Usage: python benchmarks/prompts.py TIL_FILLER_FOLDER [--cache FOLDER] [--split tuning]
"""

import argparse
import json
import tempfile
from pathlib import Path

from capture import share
from encoding_cache import CachedModel

import byheart
from byheart.hooks import prompts
from byheart.hooks.notes import open_deliverable
from byheart.memory.context import Context
from byheart.settings import load_settings

PROMPTS = Path(__file__).parents[1] / "tests/hooks/data/prompts.jsonl"


def read(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


def search(rows: list[dict], documents: list[dict], cache: Path | None) -> None:
    """Give each row the notes that it gets, and the ids of those that answer it."""
    with (
        tempfile.TemporaryDirectory() as folder,
        byheart.open(
            Path(folder, "memory.db"), "til", home=Path(folder), models=models()
        ) as memory,
    ):
        engine = memory._app.engine
        if cache:
            engine.model._open = CachedModel(engine.settings, cache)._open
        items = ({"content": one["text"], "created_at": one["time"]} for one in documents)
        saved = memory.remember_many(items)
        names = {note.id: one["id"] for note, one in zip(saved, documents, strict=True)}
        for row in rows:
            context = Context(memory._app.services, memory._caller)
            query = prompts.build_query(row["text"])
            found = prompts.find_candidates(open_deliverable(context), query, lambda: True)
            row["given"] = prompts.keep_likely(found, prompts.find_least_fit(query, engine.model))
            row["answers"] = {id for id, name in names.items() if name in row["notes"]}


def models() -> Path:
    return load_settings().models


def line(label: str, rows: list[dict]) -> str:
    def part(*kinds: str) -> str:
        chosen = [row for row in rows if row["kind"] in kinds]
        given = 0
        for row in chosen:
            ids = {one.stored.id for one in row["given"]}
            given += bool(ids & row["answers"] if row["kind"] == "answered" else ids)
        return f"{share(given, len(chosen)):>16}"

    columns = [("answered",), ("removed", "unanswered"), ("removed",), ("unanswered",)]
    return f"{label:10}" + "".join(part(*kinds) for kinds in columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cache", type=Path, help="Keeps vectors between runs.")
    parser.add_argument("--split")
    options = parser.parse_args()
    rows = read(PROMPTS)
    removed = {id for row in rows if row["kind"] == "removed" for id in row["notes"]}
    documents = [one for one in read(options.folder / "corpus.jsonl") if one["id"] not in removed]
    rows = [row for row in rows if options.split in (None, row["split"])]
    search(rows, documents, options.cache)
    headings = ("got its note", "rest injected", "note removed", "no note")
    print(" " * 10 + "".join(f"{heading:>16}" for heading in headings))
    for field in ("split", "language"):
        for value in dict.fromkeys(row[field] for row in rows):
            print(line(value, [row for row in rows if row[field] == value]))


if __name__ == "__main__":
    main()
