"""Kills eight writers of one store at random moments, and checks that nothing is lost or doubled.

Usage: python benchmarks/kills.py [--kills 500] [--kills-a-store 50] [--seed 1]

Needs `fork`. Each worker reports when a call begins and when it is acknowledged, so its last
report says what the kill interrupted. The seed fixes the choices, not the system's scheduling.
"""

import argparse
import json
import logging
import os
import random
import re
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count
from multiprocessing import connection, get_context
from pathlib import Path

import byheart
from byheart.domain.records import Memory
from byheart.importers import pipeline

ACTIVITIES = ("writing", "importing", "consolidating", "re-embedding")
WRITERS = 8
ROWS_A_FILE = 60
ROWS_A_COMMIT = 15
SUBJECTS = (
    "The invoice export rounds totals half-even before tax",
    "Deploys to staging wait for the nightly database migration",
    "Session cookies expire after an hour without a request",
    "Thumbnails are resized by the image worker queue",
)
KEY = re.compile(r"\bk\d+x\d+\b")

Changes = dict[str, str | None]
"""For each note's key, its text after a call, or None once it is forgotten."""
Allowed = dict[str, set[str | None]]
"""For each key, what the store may hold: both outcomes, where a kill left the call open."""
Call = tuple[Changes, Callable[[], object]]


@dataclass
class Life:
    """One worker, from its start to its kill."""

    number: int
    activity: str
    calls_before_kill: int
    unfinished: Changes
    """What a killed worker was saving. This one saves it again, as its user would."""
    open_call: Changes | None = None
    began: float = 0
    kill_at: float | None = None


def text_of(key: str) -> str:
    return f"{random.choice(SUBJECTS)}, says {key}."


def writing(memory, life: Life, models: list[Path]) -> Iterator[Call]:
    ids: dict[str, str] = {}

    def saving(key: str, text: str) -> Call:
        return {key: text}, lambda: ids.update({key: memory.remember(text).id})

    yield from (saving(key, text) for key, text in life.unfinished.items())
    for number in count():
        luck, key = random.random(), f"k{life.number}x{number}"
        if luck < 0.7 or not ids:
            yield saving(key, text_of(key))
            continue
        id = ids.pop(key := random.choice(list(ids)))
        if luck < 0.85:
            text = f"Edited: {text_of(key)}"
            yield {key: text}, lambda id=id, text=text: memory.call("edit", id=id, content=text)
        else:
            yield {key: None}, lambda id=id: memory.forget(id)


def importing(memory, life: Life, models: list[Path]) -> Iterator[Call]:
    keys, rows = (f"k{life.number}x{number}" for number in count()), life.unfinished
    file = Path(f"{life.number}.jsonl")
    while True:
        rows = rows or {(key := next(keys)): text_of(key) for _ in range(ROWS_A_FILE)}
        file.write_text("".join(json.dumps({"content": text}) + "\n" for text in rows.values()))
        yield rows, lambda: memory.call("import_from", source="jsonl", path=file)
        rows = {}


def consolidating(memory, life: Life, models: list[Path]) -> Iterator[Call]:
    # The lease of the worker that was killed has two minutes left, which nobody waits for here.
    memory._app.engine.clock = lambda: datetime.now(UTC) + timedelta(minutes=3 * life.number)

    def consolidate() -> None:
        if errors := memory.call("consolidate_memories", time_horizon="monthly").errors:
            raise RuntimeError(errors)

    while True:
        if memory.call("list_memories").total:
            yield {}, consolidate


def re_embedding(memory, life: Life, models: list[Path]) -> Iterator[Call]:
    while True:
        with byheart.open(model=str(random.choice(models))) as other:
            if other.call("embed", seconds=0).waiting:
                yield {}, lambda: other.call("embed", seconds=600)


CALLS = dict(zip(ACTIVITIES, (writing, importing, consolidating, re_embedding), strict=True))


def work(life: Life, models: list[Path], seed: str, pipe: connection.Connection) -> None:
    class Complaints(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            os.write(2, f"A worker logged: {self.format(record)}\n".encode())
            # On a busy machine, a worker gives up waiting to save a snapshot. That costs only time.
            if not (record.args and isinstance(record.args[0], TimeoutError)):
                os._exit(1)

    logging.getLogger("byheart").addHandler(Complaints(logging.WARNING))
    random.seed(seed)
    with byheart.open() as memory:
        for changes, call in CALLS[life.activity](memory, life, models):
            pipe.send(changes)
            call()
            pipe.send("acknowledged")


@dataclass
class Run:
    models: list[Path]
    seed: int
    kills: Counter[str] = field(default_factory=Counter)
    acknowledged: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)
    notes_checked: int = 0
    lasted: dict[str, float] = field(default_factory=dict)
    numbers: Iterator[int] = field(default_factory=count)

    @property
    def kills_inside(self) -> int:
        return sum(self.kills[activity] for activity in ACTIVITIES)

    def is_done(self, kills: int) -> bool:
        """A call that is long is killed less often, so each activity must have had its share."""
        least = min(self.kills[activity] for activity in ACTIVITIES)
        return bool(self.problems) or (self.kills_inside >= kills and least >= kills / 8)


class Crew:
    """Keeps eight workers on one store, replacing each that it kills."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.allowed: Allowed = defaultdict(lambda: {None})
        self._unfinished: dict[str, list[Changes]] = defaultdict(list)
        self._workers: dict[connection.Connection, tuple] = {}

    def kill_until(self, total: int) -> None:
        try:
            while not self.run.is_done(total):
                while len(self._workers) < WRITERS:
                    self._start()
                self._watch()
        finally:
            for pipe in list(self._workers):
                self._kill(pipe, counted=False)

    def _start(self) -> None:
        run, number = self.run, next(self.run.numbers)
        busy = Counter(life.activity for life, _ in self._workers.values())
        # One consolidation runs at a time. The others take turns, so that kills spread evenly.
        free = [one for one in ACTIVITIES if one != "consolidating" or not busy[one]]
        idle = [one for one in free if not busy[one]]
        activity = min(idle or free, key=lambda one: run.kills[one] + busy[one])
        calls = random.randint(0, 20) if activity == "writing" else random.choice((0, 0, 0, 1))
        waiting = self._unfinished[activity]
        life = Life(number, activity, calls, waiting.pop() if waiting else {})
        pipe, theirs = connection.Pipe(duplex=False)
        arguments = (life, run.models, f"{run.seed}:{number}", theirs)
        process = get_context("fork").Process(target=work, args=arguments)
        process.start()
        theirs.close()
        self._workers[pipe] = life, process

    def _watch(self) -> None:
        due = {pipe: life.kill_at for pipe, (life, _) in self._workers.items() if life.kill_at}
        first = min(due, key=due.get, default=None)
        if first and due[first] <= time.monotonic():
            return self._kill(first, counted=True)
        for pipe in connection.wait(self._workers, first and due[first] - time.monotonic()):
            if not self._hear(pipe):
                self.run.problems.append(f"A worker failed while {self._workers[pipe][0].activity}")
        return None

    def _hear(self, pipe: connection.Connection) -> bool:
        """False once the worker has ended."""
        run, life, now = self.run, self._workers[pipe][0], time.monotonic()
        try:
            report = pipe.recv()
        except (EOFError, OSError):
            return False
        if report == "acknowledged":
            self.allowed.update({key: {text} for key, text in life.open_call.items()})
            run.acknowledged[life.activity] += 1
            run.lasted[life.activity] = now - life.began
            life.open_call, life.unfinished = None, {}
            life.calls_before_kill -= 1
            return True
        life.open_call, life.began = report, now
        for key, text in report.items():
            self.allowed[key].add(text)
        if life.calls_before_kill <= 0 and not life.kill_at and life.activity in run.lasted:
            life.kill_at = now + random.uniform(0, run.lasted[life.activity])
        return True

    def _kill(self, pipe: connection.Connection, *, counted: bool) -> None:
        life, process = self._workers[pipe]
        process.kill()
        process.join()
        while self._hear(pipe):
            pass
        del self._workers[pipe]
        pipe.close()
        process.close()
        if counted:
            self.run.kills["between calls" if life.open_call is None else life.activity] += 1
        changes = life.open_call or life.unfinished
        if changes and all(text and not text.startswith("Edited") for text in changes.values()):
            self._unfinished[life.activity].append(changes)


def check(allowed: Allowed) -> list[str]:
    """What is wrong with the store and its index, as the last kill left them."""
    with byheart.open() as memory:
        store = memory._app.engine.store
        if problems := store.health(thorough=True).problems:
            return problems
        records = store.changes(None, ["memory"], None, limit=10**9).records
        memories = {one.id: one.read(Memory) for one in records if not one.erased}
        held, summaries = defaultdict(list), Counter()
        for id, one in memories.items():
            if one.form == "summary":
                summaries[one.cites] += 1
                forgotten = [key for key in KEY.findall(one.content) if allowed[key] == {None}]
                problems += [f"{id} quotes {key}, which was forgotten" for key in forgotten]
            else:
                held[KEY.search(one.content)[0]].append(one.content)
        problems += [f"{n} summaries of {cites}" for cites, n in summaries.items() if n > 1]
        for key in sorted({*allowed, *held}):
            text, *doubles = held.get(key, [None])
            if doubles:
                problems.append(f"{key} is doubled")
            elif text not in allowed.get(key, {None}):
                problems.append(
                    f"{key} is {text!r}, not one of {allowed.get(key)}"
                    if text
                    else f"{key} is lost"
                )
            elif text and text not in [hit.content for hit in memory.recall(key, top_k=10)]:
                problems.append(f"{key} is not found")
        memory.call("embed", seconds=600)
        if not (verified := memory.call("verify_index")).is_healthy:
            problems.append(f"The index does not verify: {verified.text()}")
    return problems


@contextmanager
def scratch_store(folder: Path) -> Iterator[None]:
    with tempfile.TemporaryDirectory(dir=folder) as home:
        os.environ["BYHEART_HOME"] = home
        yield


def warm_up(models: list[Path]) -> None:
    """Runs each activity once, so that a forked worker has nothing left to import."""
    with byheart.open() as memory:
        for activity, calls in CALLS.items():
            made = calls(memory, Life(0, activity, 0, {}), models)
            next(made)[1]()
            made.close()


def measure(folder: Path, kills: int, kills_a_store: int, seed: int) -> Run:
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
    from support.tiny_model import write_tiny_model

    widths = enumerate((96, 64, 64))
    run = Run([write_tiny_model(folder / f"model{n}", width, n) for n, width in widths], seed)
    os.environ["BYHEART_MODEL"] = str(run.models[0])
    pipeline.BATCH_NOTES = ROWS_A_COMMIT  # so that a small file takes several commits
    (folder / "shop").mkdir()
    os.chdir(folder / "shop")
    random.seed(seed)
    with scratch_store(folder):
        warm_up(run.models)
    while not run.is_done(kills):
        with scratch_store(folder):
            crew = Crew(run)
            crew.kill_until(min(run.kills_inside + kills_a_store, kills))
            run.problems += check(crew.allowed)
            run.notes_checked += len(crew.allowed)
        print(f"{run.kills_inside} kills", file=sys.stderr)
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--kills-a-store", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("BYHEART_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):  # and leaves it before removal
        run = measure(Path(folder), options.kills, options.kills_a_store, options.seed)
    print("| Killed while | Kills | Calls acknowledged |\n|---|--:|--:|")
    for activity in (*ACTIVITIES, "between calls"):
        print(f"| {activity} | {run.kills[activity]:,} | {run.acknowledged[activity]:,} |")
    print(
        f"\n{run.notes_checked:,} notes checked, {len(run.problems)} problems",
        *run.problems,
        sep="\n",
    )
    sys.exit(bool(run.problems))


if __name__ == "__main__":
    main()
