"""How often a task gets a note that bears on it, and a prompt that needs none gets one."""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from capture import share
from task_sets import read_task_sets

import byheart
from byheart.hooks import prompts
from byheart.hooks.notes import open_deliverable
from byheart.memory.context import Context
from byheart.settings import load_settings


def deliver(notes: list[dict], rows: list[dict]) -> Iterator[set[str]]:
    """For each row, the ids of the notes that it gets, whole or as pointers."""
    with (
        tempfile.TemporaryDirectory() as folder,
        byheart.open(
            Path(folder, "memory.db"), "tasks", home=Path(folder), models=load_settings().models
        ) as memory,
    ):
        ids = {memory.remember(note["text"]).id: note["id"] for note in notes}
        for row in rows:
            before = row["before"] or {"prompt": "", "answer": ""}
            query = prompts.build_query(row["text"], before["prompt"], before["answer"])
            sources = open_deliverable(Context(memory._app.services, memory._caller))
            found = prompts.find_candidates(sources, query, lambda: True)
            least_fit = prompts.find_least_fit(query, memory._app.engine.model)
            yield {ids[hit.stored.id] for hit in prompts.keep_likely(found, least_fit)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, help="a folder of sets as `task_sets.py` reads them")
    sets = read_task_sets(parser.parse_args().tasks)
    tasks = [row for _, asked in sets.values() for row in asked if row["notes"]]
    outcomes = defaultdict(list)
    for notes, asked in sets.values():
        rows = asked + [row for row in tasks if row not in asked]
        for row, given in zip(rows, deliver(notes, rows), strict=True):
            if row not in asked:
                outcomes["Another project's tasks that get any note"].append(bool(given))
            elif row["notes"]:
                outcomes["Tasks that get a right note"].append(bool(given & set(row["notes"])))
            else:
                outcomes["Prompts that need nothing, and get any note"].append(bool(given))
    for label, results in outcomes.items():
        print(f"{label}: {share(sum(results), len(results))}")


if __name__ == "__main__":
    main()
