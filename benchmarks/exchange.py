"""Time and peak memory of export, import, sync and backup. Each step is a process of its own.

Usage: python benchmarks/exchange.py [SIZE...]
No model is on disk, so embedding, which goes on behind an import, is not in the figures.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from byheart.app import App

WORDS = [f"{one}{other}" for one in ("de", "re", "con", "sub", "pro") for other in range(2000)]


def opened(root: Path, machine: str):
    from byheart.client import Client
    from byheart.memory.context import Caller
    from byheart.settings import Settings

    return Client(App(Settings(home=root / machine)), Caller("me", root, "bench"))


def fill(client, size: int) -> None:
    from byheart.domain.records import Memory, Record, new_id

    engine, chance = client._app.engine, random.Random(size)
    space, now = engine.projects.resolve("bench", create=True).id, engine.clock()
    for start in range(0, size, 1000):
        texts = (" ".join(chance.choices(WORDS, k=20)) for _ in range(min(1000, size - start)))
        notes = (Memory(content=text, created_at=now, updated_at=now) for text in texts)
        engine.store.write([Record.create(new_id("m"), "memory", space, "me", n) for n in notes])


def back_up(client, _: Path) -> None:
    from byheart.sync.backup import back_up

    back_up(client._app.engine.settings, None)


def bring_in(client, root: Path) -> None:
    client.call("import_from", source="byheart", path=root / "x.jsonl")


def sync(client, root: Path) -> None:
    assert not client.call("sync", folder=root / "shared").skipped


STEPS = [
    ("export", "a", lambda client, root: client.call("export", path=root / "x.jsonl")),
    ("import", "b", bring_in),
    ("import again", "b", bring_in),
    ("first sync, sending", "a", sync),
    ("first sync, receiving", "c", sync),
    ("sync, reading the answer", "a", sync),
    ("sync with nothing new", "a", sync),
    (None, "a", lambda client, _: fill(client, 1)),
    ("sync, sending one note", "a", sync),
    ("sync, receiving one note", "c", sync),
    ("backup", "a", back_up),
]


def run_step(number: int, root: Path) -> None:
    from byheart import catalog
    from byheart.sync import folder  # noqa: F401  (imports are not timed)

    _, machine, step = STEPS[number]
    with opened(root, machine) as client:
        catalog.all_operations()
        wall, cpu = time.perf_counter(), time.process_time()
        step(client, root)
        print(time.perf_counter() - wall, time.process_time() - cpu)


def child(*arguments: object) -> tuple[list[float], float]:
    command = [sys.executable, __file__, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    unit = 1e6 if sys.platform == "darwin" else 1e3
    return list(map(float, output.split())), usage.ru_maxrss / unit


def main(sizes: list[int]) -> None:
    print("| Memories | Step | Seconds | CPU seconds | Peak MB |\n|--:|---|--:|--:|--:|")
    for size in sizes:
        with tempfile.TemporaryDirectory() as root:
            child("--fill", size, root)
            for number, (name, _, _) in enumerate(STEPS):
                (wall, cpu), peak = child("--step", number, root)
                if name:
                    print(
                        f"| {size:,} | {name} | {wall:.3f} | {cpu:.3f} | {peak:.0f} |", flush=True
                    )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--fill", size, root]:
            with opened(Path(root), "a") as client:
                fill(client, int(size))
        case ["--step", number, root]:
            run_step(int(number), Path(root))
        case sizes:
            main(list(map(int, sizes)) or [10_000, 100_000])
