"""Time remember and recall through each interface, at several sizes of store.

    python benchmarks/latency.py DATA/locomo --sizes 100,10000,100000

DATA holds `corpus.jsonl` and `queries.jsonl`. `BYHEART_MODEL` and `BYHEART_MODELS` choose the
model. Every store is a throwaway one, filled as `filling.py` describes.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from filling import fill

import byheart
from byheart.relay import residents
from byheart.settings import load_settings

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from kit import BYHEART, McpClient

CALLS = 200
COMMANDS = 15

FIRST_ANSWER = "import sys, byheart; byheart.open().recall(sys.argv[1]); import os; os._exit(0)"


def spread(action: Callable[[str], object], inputs: Sequence[str]) -> str:
    milliseconds = []
    for text in inputs:
        started = time.perf_counter()
        action(text)
        milliseconds.append((time.perf_counter() - started) * 1000)
    return "{:.1f} / {:.1f}".format(*np.percentile(milliseconds, [50, 95]))


def command(*words: str) -> None:
    subprocess.run(words, check=True, capture_output=True)


def measure(texts: list[str], queries: list[str], size: int) -> Iterator[tuple[str, str]]:
    notes = random.Random(0).sample(texts, CALLS)
    with byheart.open() as memory:
        fill(memory, texts, size)
    yield (
        "new process, first answer",
        spread(lambda query: command(sys.executable, "-c", FIRST_ANSWER, query), queries[:3]),
    )
    with byheart.open() as memory:
        encoder = memory._engine.model.load()
        memory.recall("warm up")
        yield "recall: model alone", spread(lambda text: encoder.encode(text, query=True), queries)
        yield "recall: library", spread(memory.recall, queries)
    client = McpClient()
    client.call("recall", query="warm up")
    yield "recall: MCP", spread(lambda query: client.call("recall", query=query), queries)
    yield "recall: CLI", spread(lambda q: command(BYHEART, "recall", "--", q), queries[:COMMANDS])
    yield "remember: model alone", spread(encoder.encode, notes)
    yield "remember: MCP", spread(lambda note: client.call("remember", content=note), notes)
    yield (
        "remember: CLI",
        spread(lambda note: command(BYHEART, "remember", f"Said: {note}"), notes[:COMMANDS]),
    )
    client.close()
    residents.stop_all()
    with byheart.open() as memory:
        memory.recall("warm up")
        yield "remember: library", spread(lambda note: memory.remember(f"{note} (2)"), notes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--sizes", default="0,100,10000,100000")
    arguments = parser.parse_args()

    def column(file: str, field: str) -> list[str]:
        with (arguments.data / file).open(encoding="utf-8") as lines:
            return [json.loads(line)[field] for line in lines]

    texts = column("corpus.jsonl", "text")
    queries = random.Random(0).sample(column("queries.jsonl", "query"), CALLS)
    os.environ["BYHEART_MODELS"] = str(load_settings().models)
    sizes, table = list(map(int, arguments.sizes.split(","))), {}
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["BYHEART_HOME"] = f"{folder}/home"
            os.chdir(folder)
            for row, value in measure(texts, queries, size):
                table.setdefault(row, []).append(value)
            os.chdir(Path(folder).parent)
    print("| p50 / p95 ms |", " | ".join(f"{size:,}" for size in sizes), "|")
    print("|---" * (len(sizes) + 1) + "|")
    for row, values in sorted(table.items()):
        print("|", row, "|", " | ".join(values), "|")


if __name__ == "__main__":
    main()
