"""What byheart's hooks add to a tool call in the real Claude Code, which npm installs.

Usage: python benchmarks/tool_calls.py [--rounds 20] [--tools Read Write Bash]

A scripted model answers at once, so the time between two of its requests is one whole call. Each
set-up has a conversation and a home of its own, and they take turns.
"""

import argparse
import itertools
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from byheart.settings import load_settings

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.front_doors import BYHEART, git
from support.mock_model import MockModel
from support.real_clients import claude, install_programs, scratch_environment

CALLS_A_TURN = 10
SETTLE_SECONDS = 0.05
"""No model answers sooner, and what a hook left to do in the background is done by then."""
SET_UPS = ("no hooks", "hooks that run `true`", "Python at each hook", "as installed")


def set_up(name: str, user: Path) -> None:
    """Changes what `byheart install` wrote."""
    settings = user / ".claude/settings.json"
    if name != "as installed":
        shutil.rmtree(user / ".claude/skills/byheart-hooks")
    if name == "no hooks":
        settings.unlink()
    elif name == "hooks that run `true`":
        settings.write_text(re.sub(r'"command": ".*"', '"command": "true"', settings.read_text()))


def make_call(tool: str, file: Path) -> tuple[str, dict]:
    if tool == "Read":
        file.write_text("total = price * count\n" * 100)
        return tool, {"file_path": str(file)}
    if tool == "Write":
        return tool, {"file_path": str(file), "content": "total = price * count\n"}
    return tool, {"command": f"ls -d . # {file.name}"}


@contextmanager
def conversation(name: str, user: Path) -> Iterator[Callable[[str], list[float]]]:
    """Gives a function that runs a turn of calls to one tool, and returns their milliseconds."""
    (project := user / "shop").mkdir(parents=True)
    git(project, "init")
    files = (project / f"part_{number}.py" for number in itertools.count())
    with MockModel() as model, ExitStack() as stack:
        environment = scratch_environment(install_programs(), model, user)
        environment["BYHEART_MODELS"] = str(load_settings().models)

        def byheart(*words: str) -> str:
            options = {"env": environment, "cwd": project, "text": True}
            return subprocess.check_output([BYHEART, *words], **options)

        stack.callback(byheart, "stop")
        byheart("install", "claude-code", "--yes", "--no-check")
        byheart("remember", "Run make seed only with DB=scratch", "--guard")
        set_up(name, user)
        say = stack.enter_context(claude(environment, patience=3600, cwd=project))

        def turn(tool: str) -> list[float]:
            asked, answered = [], []

            def on_request() -> None:
                asked.append(time.perf_counter())
                time.sleep(SETTLE_SECONDS)
                answered.append(time.perf_counter())

            model.on_request = on_request
            model.calls = [make_call(tool, next(files)) for _ in range(CALLS_A_TURN)]
            say("Go on with the next files.")
            results = json.dumps(json.loads(model.requests[-1])["messages"])
            assert '"is_error": true' not in results and "byheart stopped" not in results
            model.requests.clear()
            say("/clear")  # or each request would be longer than the last
            return [1000 * (end - start) for start, end in zip(answered, asked[1:], strict=False)]

        yield turn
        assert not (user / ".byheart/hook-failures.log").exists()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--tools", nargs="+", default=["Read", "Write", "Bash"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        turns = {
            name: stack.enter_context(conversation(name, Path(folder, str(number))))
            for number, name in enumerate(SET_UPS)
        }
        print(f"{'ms a call':32}{'median':>8}{'added':>8}")
        for tool in options.tools:
            rounds = [[turn(tool) for turn in turns.values()] for _ in range(options.rounds + 1)]
            medians = np.median(rounds[1:], axis=(0, 2))  # the first warms everything up
            for name, median in zip(SET_UPS, medians, strict=True):
                print(f"{tool:7}{name:25}{median:8.1f}{median - medians[0]:8.1f}", flush=True)


if __name__ == "__main__":
    main()
