"""Feeds each parser awkward text, looking for crashes and for time that grows faster than input.

Usage: python benchmarks/fuzz.py [--seconds 8] [--seed 1] [PARSER ...]

Half of each parser's processor time goes to short mixtures of its syntax. The other half goes to
one short piece repeated, which is what makes a pattern backtrack or a loop start over.
"""

import argparse
import logging
import os
import random
import sys
import tempfile
import time
import traceback
from contextlib import closing
from pathlib import Path

from byheart.daemon.host import Host

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support.fuzzing import PARSERS, Stalled, pieces, prepare, unstalled
from support.tiny_model import write_tiny_model

SIZES = (4_000, 32_000, 250_000, 1_000_000)
NOTICEABLE_SECONDS = 0.004
STEEP = 2.5
"""How much faster than its input the time must grow, for the next size to be tried."""
TOO_LONG_SECONDS = 3


def seconds(parse, text: str, host: Host) -> float:
    started = time.thread_time()
    try:
        with unstalled(TOO_LONG_SECONDS):
            parse(text, host)
    except Stalled:
        return TOO_LONG_SECONDS
    return time.thread_time() - started


def stalls(parse, opening: str, unit: str, ending: str, host: Host) -> bool:
    rate = 0.0
    for size in SIZES:
        taken = seconds(parse, opening + unit * (size // len(unit)) + ending, host)
        if taken >= TOO_LONG_SECONDS:
            return True
        if taken < NOTICEABLE_SECONDS * size / SIZES[0] / 8 or taken / size < rate * STEEP:
            return False
        rate = taken / size
    return False


def fuzz(name: str, budget: float, host: Host) -> tuple[int, int, dict[str, str]]:
    """How many short and long inputs were tried, and an input for each failure."""
    parse, families = PARSERS[name]
    stock, counts, failures = pieces(families), [0, 0], {}

    def some(*lengths: int) -> str:
        return "".join(random.choices(stock, k=random.choice(lengths)))

    for is_long in (False, True):
        until = time.thread_time() + budget / 2
        while time.thread_time() < until:
            counts[is_long] += 1
            parts = (some(0, 0, 1, 2), some(1, 1, 2, 2, 3), some(0, 1)) if is_long else ()
            text = some(1, 2, 3, 5, 8, 13, 21)
            try:
                if parts and stalls(parse, *parts, host):
                    failures[f"stalls on {parts[1]!r}"] = repr(parts)
                    until += TOO_LONG_SECONDS * (len(failures) < 3)
                elif not parts and seconds(parse, text, host) >= TOO_LONG_SECONDS:
                    failures["stalls"] = repr(text)
            except Exception as error:  # noqa: BLE001 - what is looked for
                frames = traceback.extract_tb(error.__traceback__)
                place = [one for one in frames if "site-packages" not in one.filename][-1]
                where = f"{Path(place.filename).name}:{place.lineno}"
                failures.setdefault(f"{type(error).__name__} at {where}", repr(parts or text))
    return *counts, failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parsers", nargs="*", default=list(PARSERS))
    parser.add_argument("--seconds", type=float, default=8, help="Of the processor, for each.")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    random.seed(options.seed)
    logging.basicConfig()
    for name in [name for name in os.environ if name.startswith("BYHEART_")]:
        del os.environ[name]
    failed = False
    with tempfile.TemporaryDirectory() as folder, closing(Host()) as host:
        os.environ["HOME"] = folder
        os.environ["BYHEART_MODEL"] = str(write_tiny_model(f"{folder}/model", 96, 1))
        Path(folder, "shop").mkdir()
        os.chdir(Path(folder, "shop"))
        prepare(host)
        print("| Parser | Short inputs | Long inputs | Failures |\n|---|--:|--:|---|")
        for name in options.parsers:
            short, long, failures = fuzz(name, options.seconds, host)
            told = "; ".join(f"{what}: {given}" for what, given in failures.items())
            print(f"| {name} | {short:,} | {long:,} | {told or 'none'} |", flush=True)
            failed |= bool(failures)
    sys.exit(failed)


if __name__ == "__main__":
    main()
