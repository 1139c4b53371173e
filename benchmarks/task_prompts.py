"""How often a task gets a note that bears on it, and a prompt that needs none gets one."""

import argparse
import tempfile
from pathlib import Path
from statistics import median

from capture import share
from task_sets import read_task_sets

import byheart
from byheart.hooks import prompts
from byheart.hooks.notes import open_deliverable
from byheart.memory.context import Context
from byheart.settings import load_settings


def search(notes: list[dict], rows: list[dict]) -> None:
    """Give each row its candidates, and the ids of those that bear on it."""
    with (
        tempfile.TemporaryDirectory() as folder,
        byheart.open(
            Path(folder, "memory.db"), "tasks", home=Path(folder), models=load_settings().models
        ) as memory,
    ):
        ids = {note["id"]: memory.remember(note["text"]).id for note in notes}
        for row in rows:
            before = row["before"] or {"prompt": "", "answer": ""}
            query = prompts.build_query(row["text"], before["prompt"], before["answer"])
            sources = open_deliverable(Context(memory._app.services, memory._caller))
            row["found"] = prompts.find_candidates(sources, query, lambda: True)
            row["answers"] = {ids[id] for id in row["notes"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, help="a folder of sets as `task_sets.py` reads them")
    parser.add_argument("--sweep", action="store_true", help="try other thresholds")
    arguments = parser.parse_args()
    rows = []
    for notes, asked in read_task_sets(arguments.tasks).values():
        search(notes, asked)
        rows += asked
    for fit in (0, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6) if arguments.sweep else (prompts.LEAST_FIT,):
        right, wrong = [], []
        for row in rows:
            given = {hit.stored.id for hit in prompts.keep_likely(row["found"], fit)}
            if row["answers"]:
                right.append(bool(given & row["answers"]))
            else:
                wrong.append(bool(given))
        print(f"From a fit of {fit}: {share(sum(right), len(right))} of tasks get a right note,")
        print(f"  and {share(sum(wrong), len(wrong))} of the other prompts get any.")
    first = [(row["found"][0].match, row["answers"]) for row in rows if row["found"]]
    right = [match for match, answers in first if match.id in answers]
    needless = [match for match, answers in first if not answers]
    print(f"Median confidence of a right first hit: {median(m.confidence for m in right):.0%}")
    for label, matches in (("a right first hit", right), ("no answer", needless)):
        poor = sum(not match.fits for match in matches)
        print(f"Nothing fits well, with {label}: {share(poor, len(matches))}")


if __name__ == "__main__":
    main()
