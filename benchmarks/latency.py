"""Time the main operations through each interface, at several sizes of store.

    python benchmarks/latency.py DATA/locomo DATA/til-filler --sizes 100,10000,100000

The first folder gives the short texts. The second gives the long ones, and fills the stores with
notes, turns and commits, as `lived_in.py` describes. `BYHEART_MODEL` and `BYHEART_MODELS` choose
the model. Whatever a run saves it forgets again.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import chdir, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from uuid import uuid4

import hooks
import lived_in
import numpy as np
from interfaces import BYHEART, INTERFACES, Call, McpClient, timed
from prompts import read

import byheart
from byheart.relay import daemons, link
from byheart.relay.failures import recent_failures
from byheart.settings import load_settings

SHORT_CALLS, LONG_CALLS, PROCESSES, STARTS = 100, 20, 12, 3
LONG_BYTES = 1000
MODEL, HOOK = "model alone", "hook"
FIRST_ANSWER = "import sys, byheart; byheart.open().recall(sys.argv[1]); import os; os._exit(0)"

Cell = tuple[str, str, list[float]]
"""An operation, an interface, and the milliseconds of each call."""


@dataclass(frozen=True)
class Texts:
    """By length. The queries and the notes are the same through every interface."""

    queries: dict[str, list[str]]
    notes: dict[str, list[str]]


def draw_texts(short: Path, long: Path, seed: int) -> Texts:
    sample = random.Random(seed).sample
    pages = (row["text"].encode() for row in read(long / "corpus.jsonl"))
    openings = [page[:LONG_BYTES].decode(errors="ignore") for page in pages if page[LONG_BYTES:]]
    asked, saved = np.array_split(sample(openings, 2 * LONG_CALLS), 2)
    queries = sample([row["query"] for row in read(short / "queries.jsonl")], SHORT_CALLS)
    notes = sample([row["text"] for row in read(short / "corpus.jsonl")], SHORT_CALLS)
    return Texts(
        {"short": queries, "long": asked.tolist()}, {"short": notes, "long": saved.tolist()}
    )


def model_cells(texts: Texts) -> Iterator[Cell]:
    with byheart.open() as memory:
        encode = memory._app.engine.model.load().encode
        for length, queries in texts.queries.items():
            yield f"recall, {length}", MODEL, timed(partial(encode, query=True), queries)
        for length, notes in texts.notes.items():
            yield f"remember, {length}", MODEL, timed(encode, notes)


def operation_times(call: Call, texts: Texts, most: int) -> Iterator[tuple[str, list[float]]]:
    answers: list[object] = []

    def remember(note: str) -> None:
        answers.append(call("remember", content=note))

    call("recall", query="warm up")
    for length, queries in texts.queries.items():
        yield f"recall, {length}", timed(lambda text: call("recall", query=text), queries[:most])
    yield "list 20", timed(lambda _: call("list_memories", offset=50), range(most))
    for length, notes in texts.notes.items():
        yield f"remember, {length}", timed(remember, notes[:most])
    ids = list(dict.fromkeys(re.findall(r"\bm_\w{12}", str(answer))[0] for answer in answers))
    yield "show", timed(lambda id: call("show", id=id), ids[:most])
    yield "forget, just saved", timed(lambda id: call("forget", id=id), ids[:PROCESSES])
    call("forget", memory_ids=ids[PROCESSES:])


def work_times(call: Call, interface: str) -> Iterator[tuple[str, list[float]]]:
    with byheart.open() as memory:
        [commit], [session] = (
            memory.call("timeline", kind=kind, limit=1).entries for kind in ("commit", "session")
        )
    tools = {
        "why a file is so": partial(call, "recall", query="why is src/part7/file47.py so"),
        "briefing": partial(call, "recall", mode="briefing"),
        "deliveries": partial(call, "deliveries"),
    }
    if interface not in ("MCP, HTTP", "REST"):  # a server cannot see the caller's checkout
        tools["show a commit"] = partial(call, "show", id=commit.id)
    others = {
        "timeline": partial(call, "timeline"),
        "timeline, searched": partial(call, "timeline", query="branch"),
        "open a session": partial(call, "timeline_entry", id=session.id),
        "last seven days": partial(call, "recent_activity"),
    }
    for row, action in (tools if "MCP" in interface else tools | others).items():
        action()
        yield row, timed(lambda act: act(), [action] * PROCESSES)


def hook_cells(texts: Texts) -> Iterator[Cell]:
    def run(moment: str, prompt: str) -> None:
        hooks.run({"session_id": uuid4().hex, **hooks.payloads(0, prompt)[moment]})

    with closing(link.connect_or_start()):
        for moment in ("prompt", "start", "command", "error"):
            run(moment, "warm up")
        for length, queries in texts.queries.items():
            yield f"recall, {length}", HOOK, timed(partial(run, "prompt"), queries[:LONG_CALLS])
        for moment in ("start", "command", "error"):
            yield f"notes on `{moment}`", HOOK, timed(partial(run, moment), [""] * LONG_CALLS)


def start_cells(queries: list[str]) -> Iterator[Cell]:
    def run(*words: str) -> None:
        subprocess.run(words, check=True, capture_output=True)

    def ask_in_a_new_window(query: str) -> None:
        client = McpClient()
        client.tools()
        client.call("recall", query=query)
        client.process.stdin.close()

    yield "`--help`", "command", timed(partial(run, BYHEART), ["--help"] * PROCESSES)
    yield "cold start", "Python", timed(partial(run, sys.executable, "-c", FIRST_ANSWER), queries)
    cold = []
    for query in queries:
        daemons.stop_all()
        cold += timed(ask_in_a_new_window, [query])
    yield "cold start", "MCP, stdio", cold
    yield "another window", "MCP, stdio", timed(ask_in_a_new_window, queries)


def measure(texts: Texts, interfaces: list[str]) -> Iterator[Cell]:
    yield from model_cells(texts)
    for name in interfaces:
        if name == HOOK:
            yield from hook_cells(texts)
            continue
        with INTERFACES[name]() as call:
            most = PROCESSES if name == "command" else SHORT_CALLS
            yield from ((row, name, took) for row, took in operation_times(call, texts, most))
            yield from ((row, name, took) for row, took in work_times(call, name))
    assert not recent_failures(3600), recent_failures(3600)  # a hook exits 0 whatever happens
    yield from start_cells(texts.queries["short"][:STARTS])


def prepare(home: Path, notes: Path, size: int) -> Path:
    """Make the store in this folder the current one, filled and indexed. Returns its project."""
    os.environ["BYHEART_HOME"] = str(home)
    if not home.exists():
        lived_in.build(home, notes, size)
    return home / lived_in.PROJECT


def main() -> None:
    columns = [MODEL, *INTERFACES, HOOK]
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("short", type=Path)
    parser.add_argument("long", type=Path)
    parser.add_argument("--sizes", default="100,10000,100000")
    parser.add_argument("--through", action="append", choices=columns[1:], help="Default: all.")
    parser.add_argument("--stores", type=Path, help="A folder that keeps the stores between runs.")
    parser.add_argument("--seed", type=int, default=0, help="Draws other texts.")
    arguments = parser.parse_args()
    texts, settings = draw_texts(arguments.short, arguments.long, arguments.seed), load_settings()
    os.environ.update(BYHEART_MODELS=str(settings.models), BYHEART_SCHEDULE_DELAY_SECONDS="3600")
    table: dict[str, dict[int, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    for size in map(int, arguments.sizes.split(",")):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(arguments.stores or scratch, f"{Path(settings.model).name}-{size}")
            with chdir(prepare(folder.absolute(), arguments.long, size)):
                try:
                    for row, column, took in measure(texts, arguments.through or columns[1:]):
                        cell = "{:,.1f} / {:,.1f}".format(*np.percentile(took, [50, 95]))
                        table[row][size][column] = cell
                        print(f"{size:,}: {row}: {column}: {cell}", file=sys.stderr)
                finally:
                    daemons.stop_all()
    print("| p50 / p95 ms | Memories |", " | ".join(columns), "|")
    print("|---" + "|--:" * (len(columns) + 1) + "|")
    for row, by_size in table.items():
        for size, cells in by_size.items():
            print(f"| {row} | {size:,} |", " | ".join(cells.get(one, "") for one in columns), "|")


if __name__ == "__main__":
    main()
