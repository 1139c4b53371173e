"""What anchors add to remember and recall, in a made-up tree.

python benchmarks/anchor_costs.py [--files 50000]
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import byheart

ROUNDS = 41
FILE_BYTES = 2000


def write_tree(root: Path, files: int) -> None:
    for number in range(files):
        file = root / f"package{number // 50}" / f"module{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        code = f"def handle_{number}(event):\n    return send(event, {number})\n"
        file.write_text(code + "print('and so on')\n" * (FILE_BYTES // 19))


def median_ms(call: Callable[[int], object]) -> float:
    """The caller's own processor time, without searches that run behind."""
    spans = []
    for number in range(ROUNDS):
        began = time.thread_time()
        call(number)
        spans.append(time.thread_time() - began)
    return 1000 * statistics.median(spans)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "tree")
        write_tree(root, parser.parse_args().files)
        time.sleep(2)  # a file that has just changed is read again at each check
        with byheart.open(project=root, home=Path(folder, "home")) as memory:
            notes = {
                "nothing": "Mind handler {} in the first package",
                "a path and a symbol": "Mind handle_{0} in package0/module{0}.py",
                "a symbol alone": "Mind handle_{} before the release",
            }
            figures = {
                f"remember, citing {name}": median_ms(
                    lambda number, name=name, text=text: memory.remember(
                        text.format(number), [name]
                    )
                )
                for name, text in notes.items()
            }
            began = time.monotonic()
            while not all(hit.anchors for hit in memory.recall(tags=["a symbol alone"])):
                time.sleep(0.1)
            figures["until all symbols are found behind"] = 1000 * (time.monotonic() - began)
            for name in list(notes)[:2]:
                figures[f"five hits, citing {name}"] = median_ms(
                    lambda _, name=name: memory.recall(tags=[name])
                )
    print("| Call | ms |\n|---|--:|")
    for name, figure in figures.items():
        print(f"| {name} | {figure:,.2f} |")


if __name__ == "__main__":
    main()
