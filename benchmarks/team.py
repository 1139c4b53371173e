"""Time what team notes add to a recall and to a hook.

    python benchmarks/team.py DATA/locomo --notes 1000

DATA holds `corpus.jsonl` and `queries.jsonl`. The store is a throwaway one with 1,000 notes of its
own. Calls with and without the team's notes take turns, so that both meet the same load.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from filling import fill

import byheart
from byheart.memory.context import Context
from byheart.team.access import open_team_notes

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.hooks import Agents

CALLS = 200
OWN_NOTES = 1000


def milliseconds(action: Callable[..., object], *arguments: object, **more: object) -> float:
    started = time.thread_time()
    action(*arguments, **more)
    return (time.thread_time() - started) * 1000


def git(*words: object) -> None:
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
    subprocess.run(["git", *identity, *map(str, words)], check=True, capture_output=True)


def trees(scratch: Path, texts: list[str]) -> tuple[Path, Path]:
    """Two worktrees of one repository: one without team notes, and one with these."""
    bare, full = scratch / "bare", scratch / "full"
    git("init", "-b", "main", full)
    git("-C", full, "commit", "--allow-empty", "-m", "Start")
    git("-C", full, "worktree", "add", "--detach", bare)
    (notes := full / ".byheart/notes").mkdir(parents=True)
    for number, text in enumerate(texts):
        front = f"date: 2026-03-02\ntags: [topic{number % 20}]\ntriggers: ['command:job{number}']"
        (notes / f"note-{number}.md").write_text(f"---\n{front}\n---\n\n{text}\n", "utf-8")
    git("-C", full, "add", "-A")
    git("-C", full, "commit", "-m", "Share")
    return bare, full


def compare(name: str, pair: list[Callable[[str], object]], inputs: list[str]) -> None:
    times = [[milliseconds(action, text) for action in pair] for text in inputs]
    without, with_notes = map(median, zip(*times, strict=True))
    print(f"| {name} | {without:.2f} | {with_notes:.2f} | {with_notes - without:+.2f} |")


def measure(scratch: Path, texts: list[str], queries: list[str], count: int) -> None:
    bare, full = trees(scratch, [texts[-1 - number % len(texts)] for number in range(count)])
    with byheart.open(project=bare) as alone, byheart.open(project=full) as memory:
        fill(alone, texts, OWN_NOTES, embedded=100)
        memory.call("trust")
        while any("incomplete" in notice for notice in memory.recall("warm up").notices):
            time.sleep(0.5)
        print("| CPU time in ms, median | no team notes | with them | gain |\n|---|---|---|---|")
        compare("recall", [alone.recall, memory.recall], queries)
        agents = Agents()
        talks = [agents(str(tree), cwd=tree) for tree in (bare, full)]
        compare("hook before a command", [talk.run for talk in talks], ["make test"] * CALLS)
        agents.host.close()

        contexts = [Context(alone._app.services, alone._caller) for _ in range(CALLS)]
        looking = median(milliseconds(open_team_notes, context, "all") for context in contexts)
        print(f"\nFinding that there are none: {looking:.3f} ms")
        with (full / ".byheart/notes/note-0.md").open("a", encoding="utf-8") as file:
            file.write("Wombats dig.\n")
        print(f"Recall after an edit in place: {milliseconds(memory.recall, 'wombats'):.0f} ms")
        assert "Wombats" in memory.recall("wombats dig")[0].content
    with byheart.open(project=full) as memory:
        memory.recall("warm up", scope="user")
        print(f"First reading in a process: {milliseconds(memory.recall, queries[0]):.0f} ms")


def texts_in(file: Path, key: str) -> list[str]:
    return [json.loads(line)[key] for line in file.read_text("utf-8").splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--notes", type=int, default=1000)
    options = parser.parse_args()
    texts = texts_in(options.data / "corpus.jsonl", "text")
    queries = texts_in(options.data / "queries.jsonl", "query")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["BYHEART_HOME"] = f"{scratch}/home"
        measure(Path(scratch), texts, queries[:CALLS], options.notes)


if __name__ == "__main__":
    main()
