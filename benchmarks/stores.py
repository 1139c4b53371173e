"""Time recall and remember on each database against SQLite, in turns within one run.

    python benchmarks/stores.py DATA/locomo [--size 10000] [--stores postgres,redis,team]

The folder's `corpus.jsonl` fills a SQLite store, as `filling.py` describes, which is then migrated
to a real server of each kind on this machine. Each query and each note goes to every store before
the next does, in a changing order, so that all meet the same noise. `team` is
`byheart serve`.
"""

import argparse
import os
import random
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from filling import fill
from prompts import read

import byheart
from byheart.migration import migrate
from byheart.settings import load_settings

sys.path.append(str(Path(__file__).parents[1] / "scripts"))
from databases import SERVERS

WARM_UP = 5


def in_turns(clients: dict[str, byheart.Client], call: str, texts: list[str]) -> dict[str, list]:
    times, chance = defaultdict(list), random.Random(0)
    for text in texts:
        for kind in chance.sample(list(clients), len(clients)):
            started = time.perf_counter()
            answer = getattr(clients[kind], call)(text)
            times[kind].append(1000 * (time.perf_counter() - started))
            assert not any("database" in notice for notice in answer.notices), answer.notices
    return {kind: np.percentile(taken[WARM_UP:], [50, 95]) for kind, taken in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--size", type=int, default=10_000)
    parser.add_argument("--calls", type=int, default=200)
    parser.add_argument("--stores", default=",".join(SERVERS))
    options = parser.parse_args()
    texts = [row["text"] for row in read(options.data / "corpus.jsonl")]
    queries = [row["query"] for row in read(options.data / "queries.jsonl")]
    os.environ.setdefault("BYHEART_MODELS", str(load_settings().models))
    with ExitStack() as running:
        home = Path(running.enter_context(tempfile.TemporaryDirectory()))
        os.environ["BYHEART_HOME"] = str(home)
        stores, moves = {"sqlite": str(home / "memory.db")}, {"sqlite": "-"}
        with byheart.open(stores["sqlite"], "bench") as memory:
            fill(memory, texts, options.size)
        for kind in options.stores.split(","):
            server = running.enter_context(closing(SERVERS[kind]()))
            stores[kind], started = server.new_database(), time.perf_counter()
            assert not migrate(load_settings(), stores["sqlite"], stores[kind]).unverified
            moves[kind] = f"{time.perf_counter() - started:.1f}"
        clients = {k: running.enter_context(byheart.open(at, "bench")) for k, at in stores.items()}
        sample, count = random.Random(0).sample, options.calls + WARM_UP
        recalls = in_turns(clients, "recall", sample(queries, count))
        remembers = in_turns(clients, "remember", sample(texts, count))
    print(
        f"{options.size:,} memories. Milliseconds, p50 / p95, and each as a multiple of SQLite's."
    )
    print("| Store | recall | multiple | remember | multiple | migrate, s |\n" + "|---" * 6 + "|")
    for kind in stores:
        cells = [
            "{:.2f} / {:.2f}".format(*figures)
            for times in (recalls, remembers)
            for figures in (times[kind], times[kind] / times["sqlite"])
        ]
        print(f"| {kind} | {' | '.join(cells)} | {moves[kind]} |")


if __name__ == "__main__":
    main()
