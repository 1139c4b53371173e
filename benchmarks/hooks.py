"""The time that each hook takes, as a client runs it, beside that of starting Python.

Usage: python benchmarks/hooks.py TIL_FILLER_FOLDER [--notes 10000] [--episodes 0]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from filling import fill
from interfaces import BYHEART, timed
from prompts import PROMPTS, read

import byheart
from byheart.hooks.capture import Message, capture_messages
from byheart.memory.context import Context
from byheart.relay import daemons
from byheart.relay.failures import recent_failures
from byheart.settings import load_settings

RUNS = 60
HOOK = [BYHEART, "hook", "claude-code"]
COMMANDS = [
    "cd api && make seed",
    "git status",
    "git rebase -i main",
    "npm install && npm run build",
    "uv run pytest tests/test_api.py -x 2>&1 | tail -20",
    "rg TODO src",
]
ERROR = "Exit code 1\n" + "  at load (src/app.js:1)\n" * 50 + "Error: connect ECONNREFUSED ::1:5432"


def payloads(number: int, prompt: str) -> dict[str, dict]:
    """Each run is a new conversation, so whatever matches is delivered and logged."""
    bash = {"tool_name": "Bash", "tool_input": {"command": COMMANDS[number % len(COMMANDS)]}}
    file = {"tool_name": "Read", "tool_input": {"file_path": "config/routes.rb"}}
    return {
        "start": {"hook_event_name": "SessionStart", "source": "startup"},
        "command": {"hook_event_name": "PreToolUse", **bash},
        "file": {"hook_event_name": "PreToolUse", **file},
        "error": {"hook_event_name": "PostToolUseFailure", **bash, "error": ERROR},
        "prompt": {"hook_event_name": "UserPromptSubmit", "prompt": prompt},
    }


def run(payload: dict, command: list[str] = HOOK) -> None:
    subprocess.run(command, input=json.dumps(payload).encode(), capture_output=True, check=True)


def measure(texts: list[str], notes: int, episodes: int) -> dict[str, list[float]]:
    with byheart.open() as memory:
        fill(memory, texts, notes, embedded=100)
        memory.remember("Run make seed only with DB=scratch", guard=True)
        turns = [
            Message(f"{texts[n % len(texts)][:300]} {n}", "assistant", "s") for n in range(episodes)
        ]
        capture_messages(Context(memory._app.services, memory._caller), turns)
    times = {"first, with no resident": timed(run, [payloads(0, "")["command"]])}
    run(payloads(0, "load the model")["prompt"])
    nothing = partial(run, command=[sys.executable, "-c", ""])
    for number, row in enumerate(read(PROMPTS)[:RUNS]):
        times.setdefault("python -c pass", []).extend(timed(nothing, [{}]))
        for name, payload in payloads(number, row["text"]).items():
            time.sleep(0.05)  # an agent's events are never closer than this
            times.setdefault(name, []).extend(timed(run, [{"session_id": f"s{number}", **payload}]))
    assert not recent_failures(3600), recent_failures(3600)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--notes", type=int, default=10_000)
    parser.add_argument("--episodes", type=int, default=0)
    options = parser.parse_args()
    texts = [one["text"][:900] for one in read(options.folder / "corpus.jsonl")]
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(BYHEART_MODELS=str(load_settings().models), BYHEART_HOME=f"{folder}/home")
        Path(folder, "shop").mkdir()
        os.chdir(Path(folder, "shop"))
        try:
            times = measure(texts, options.notes, options.episodes)
        finally:
            daemons.stop_all()
    print(f"{options.notes:,} notes, {options.episodes:,} episodes; ms, median / 95th percentile")
    for name, values in times.items():
        print("{:24}{:7.1f} /{:7.1f}".format(name, *np.percentile(values, [50, 95])))
    print(f"{'goal for a command':24}{2 * np.median(times['python -c pass']) + 10:7.1f}")


if __name__ == "__main__":
    main()
