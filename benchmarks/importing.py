"""A large import, the embedding that follows it, and what that costs a recall.

Usage: python benchmarks/importing.py [--size 100000] [--model minilm] [--seconds 10] [DATA]
The notes are the short lines of the files in DATA, or of Python's own library, numbered.
"""

import argparse
import gc
import itertools
import json
import resource
import statistics
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import byheart


def sentences(folder: Path) -> Iterator[str]:
    for file in sorted(filter(Path.is_file, folder.glob("*"))):
        for line in map(str.strip, file.read_text("utf-8", "replace").splitlines()):
            if 60 <= len(line) <= 200 and line.count(" ") >= 9:
                yield line


def write_notes(file: Path, texts: list[str], size: int) -> None:
    with file.open("w", encoding="utf-8") as output:
        for number, text in zip(range(size), itertools.cycle(texts)):
            when = f"2025-{number % 12 + 1:02}-{number % 28 + 1:02}T10:00:00Z"
            note = {"content": f"{text} Case n{number}.", "tags": ["bench"], "created_at": when}
            print(json.dumps(note), file=output)


def timed(step) -> str:
    wall, cpu = time.perf_counter(), time.process_time()
    step()
    return f"{time.perf_counter() - wall:.1f} s ({time.process_time() - cpu:.1f} s of CPU)"


def recall_times(client, queries: list[str]) -> list[float]:
    times = []
    for query in queries:
        time.sleep(0.05)  # so that background work is under way again
        start = time.perf_counter()
        client.recall(query)
        times.append((time.perf_counter() - start) * 1000)
    return times


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data", nargs="?", type=Path, default=sysconfig.get_path("stdlib"))
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--model", default="minilm")
    parser.add_argument("--seconds", type=float, default=10)
    given = parser.parse_args()
    gc.set_threshold(50_000)  # as the command and the daemon do
    texts = list(sentences(given.data))
    queries = [" ".join(text.split()[:7]) for text in texts[:: max(1, len(texts) // 100)]][:100]
    with tempfile.TemporaryDirectory() as folder:
        write_notes(file := Path(folder, "notes.jsonl"), texts, given.size)
        Path(folder, "shop").mkdir()
        settings = {"home": Path(folder, "home"), "model": given.model}
        with byheart.open(project=Path(folder, "shop"), **settings) as client:
            engine, last = client._app.engine, f"n{given.size - 1}"

            def bring() -> None:
                assert not client.call("import_from", source="jsonl", path=file).skipped

            def bring_and_find() -> None:
                bring()
                assert last in client.recall(last)[0].content

            def waiting() -> int:
                return client.call("embed", seconds=0).waiting

            with engine.embed_queue.held():
                print(f"{f'import {given.size:,} and find the last':36}{timed(bring_and_find)}")
                peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
                print(f"{'peak memory, with the model':36}{peak:.0f} MB")
                print(f"{'import again':36}{timed(bring)}")
                before = waiting()
            start, cpu = time.perf_counter(), time.process_time()
            engine.embed_queue.wait(given.seconds)
            done, wall = before - waiting(), time.perf_counter() - start
            cores = (time.process_time() - cpu) / wall
            print(f"{'background embedding':36}{done / wall:.0f} a second, on {cores:.1f} cores")
            busy = recall_times(client, queries)
            assert waiting(), "embedding ended before the recalls did: raise --size"
            engine.embed_queue.close()
            for name, times in (
                ("while embedding", busy),
                ("at rest", recall_times(client, queries)),
            ):
                median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
                print(f"{f'recall {name}':36}p50 {median:.1f} ms, p95 {slow:.1f} ms")


if __name__ == "__main__":
    main()
