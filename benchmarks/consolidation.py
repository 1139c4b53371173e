"""Time a weekly consolidation, its peak memory, and the recalls that are made during one.

    python benchmarks/consolidation.py DATA/til-filler --sizes 10000,100000

Stores are filled as `filling.py` describes: a few hundred notes meet the model, and the rest take
their vectors with noise. So the clusters are artificial, and at 100,000, where eps is smallest, the
noise may leave none. Each run has a new process, and loads the model and the index itself.
"""

import argparse
import resource
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from filling import fill
from quality_sets import Document, read_lines

import byheart
from byheart.memory.embed_queue import EmbedQueue

EMBEDDED = 400
SECONDS_BETWEEN_RECALLS = 0.2


def opened(home: Path) -> byheart.Client:
    return byheart.open(home=home, store=home / "memory.db", project="benchmark")


def build(home: Path, texts: list[str], size: int) -> None:
    with opened(home) as memory:
        fill(memory, texts, size, embedded=EMBEDDED)


def weekly(home: Path, queries: list[str]) -> str:
    EmbedQueue.wake = lambda *_: None  # new summaries are embedded after a run, and not timed here
    milliseconds, finished = [], threading.Event()

    def ask() -> None:
        while queries and not finished.wait(SECONDS_BETWEEN_RECALLS):
            started = time.perf_counter()
            memory.recall(queries[len(milliseconds) % len(queries)])
            milliseconds.append(1000 * (time.perf_counter() - started))

    with opened(home) as memory:
        if queries:
            memory.recall(queries[0])
        (asking := threading.Thread(target=ask)).start()
        wall, cpu = time.perf_counter(), time.process_time()
        result = memory.call("consolidate_memories", time_horizon="weekly")
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        finished.set()
        asking.join()
    if result.errors:
        raise SystemExit(result.errors[0])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / 1e6 if sys.platform == "darwin" else peak / 1e3
    recalls = "{:.0f} / {:.0f}".format(*np.percentile(milliseconds, [50, 100])) if queries else ""
    counts = f"{result.clusters_created} | {result.memories_compressed}"
    return f"{wall:.1f} | {cpu:.1f} | {megabytes:.0f} | {counts} | {recalls}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="a folder that holds corpus.jsonl")
    parser.add_argument("--sizes", default="10000,100000")
    arguments = parser.parse_args()
    texts = [one.text for one in read_lines(arguments.data / "corpus.jsonl", Document)]
    titles = [text.partition("\n")[0] for text in texts]
    print(
        "| Memories | Run | s | CPU s | Peak MB | Clusters | Summaries | Recall ms, p50 / worst |"
    )
    print("|--:|---|--:|--:|--:|--:|--:|--:|")
    for size in map(int, arguments.sizes.split(",")):
        with (
            tempfile.TemporaryDirectory(prefix="byheart-consolidation-") as home,
            ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as processes,
        ):
            processes.submit(build, Path(home), texts, size).result()
            for name, queries in (("first", []), ("second, with recalls", titles)):
                row = processes.submit(weekly, Path(home), queries).result()
                print(f"| {size:,} | {name} | {row} |", flush=True)


if __name__ == "__main__":
    main()
