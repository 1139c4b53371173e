"""Live through a year with the default settings, and see what it does to recall.

    python benchmarks/year.py DATA --cache FOLDER

One store of each set is used, cut to `--size` documents, all saved on the first day. Each day the
schedules run and a few questions are asked, some far more often than others. After the year comes
a second one with no use, full forgetting, and the restoring of all that it archived.
"""

import argparse
import random
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import fmean

from encoding_cache import CachedModel
from quality_sets import STAMPED, Case, read_set, sampled, set_names, shrunk

import byheart
from byheart.memory.usage import links_of

QUESTIONS_A_DAY = 3
COLUMNS = (
    *("Set", "Notes", "Questions", "Runs", "Summaries", "Lost", "Most links"),
    *("R@10 before", "after", "after, associative", "Archived in full", "Restored", "R@10 then"),
)


def live(memory: byheart.Client, case: Case) -> Iterator[object]:
    engine, now = memory._app.engine, datetime(2027, 1, 1, 12, tzinfo=UTC)
    engine.clock = lambda: now
    notes = memory.remember_many(
        {"content": one.text, "session": one.session, "created_at": one.time}
        for one in case.documents
    )
    id_of = {one.id: note.id for one, note in zip(case.documents, notes, strict=True)}
    ids = sorted(set(id_of.values()))

    def recall_at_ten(mode: str = "hybrid") -> str:
        # A caller that may only read counts no uses, so that measuring changes nothing.
        reader = byheart.Client(memory._app, replace(memory._caller, may_write=False))
        shares = []
        for question in case.questions:
            found = {hit.id for hit in reader.recall(question.query, 10, mode=mode)}
            shares.append(fmean(id_of[id] in found for id in question.relevant))
        return f"{fmean(shares):.3f}"

    before, chance = recall_at_ten(), random.Random(0)
    popularity = [1 / rank for rank in range(1, len(case.questions) + 1)]
    for _ in range(365):
        memory._app.services.timetable.run_due()
        for question in chance.choices(case.questions, popularity, k=QUESTIONS_A_DAY):
            memory.recall(question.query)
        now += timedelta(days=1)
    runs = memory.call("scheduler_status").execution_stats
    if runs.failed_jobs:
        raise SystemExit(memory.call("consolidation_status").text())
    memory.call("embed", seconds=3600)
    yield from (len(ids), len(case.questions), runs.total_jobs)
    yield memory.call("list_memories", tags="compressed_cluster").total
    yield len(ids) - memory.call("list_memories").total
    yield max(len(links.to) for links in links_of(engine, ids).values())
    yield from (before, recall_at_ten(), recall_at_ten("associative"))
    now += timedelta(days=365)
    run = memory.call("consolidate_memories", time_horizon="yearly", full_forgetting=True)
    yield run.memories_archived
    memory.call("restore", ids=ids)
    yield memory.call("list_memories").total - (len(ids) - run.memories_archived)
    yield recall_at_ten()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="a folder that holds a folder for each set")
    parser.add_argument("--sets", nargs="+", help="default: all that have questions")
    parser.add_argument("--size", type=int, default=1500, help="the most documents in a store")
    parser.add_argument("--sample", type=int, default=250, help="about this many questions")
    parser.add_argument("--cache", type=Path, help="a folder that keeps embeddings between runs")
    arguments = parser.parse_args()
    print(f"| {' | '.join(COLUMNS)} |\n|---{'|--:' * (len(COLUMNS) - 1)}|")
    for name in arguments.sets or [one for one in set_names(arguments.data) if one != STAMPED]:
        whole = read_set(arguments.data, name)[0]
        case = sampled([next(shrunk([whole], arguments.size), whole)], arguments.sample)[0]
        with tempfile.TemporaryDirectory(prefix="byheart-year-") as folder:
            home = Path(folder)
            with byheart.open(home / "memory.db", "benchmark", home=home) as memory:
                model = memory._app.engine.model
                model._open = CachedModel(
                    memory._app.engine.settings, arguments.cache or home
                )._open
                print(f"| {name} | {' | '.join(map(str, live(memory, case)))} |", flush=True)


if __name__ == "__main__":
    main()
