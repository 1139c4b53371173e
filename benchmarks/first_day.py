"""How soon a project's past is searchable by meaning, and what that costs a recall meanwhile.

Usage: python benchmarks/first_day.py DATA/agent-history [--commits 2000] [--turns 2000]

The commits and turns of all recorded projects (`earlier_work_replay.py` has their format) become
one git log and Claude Code's transcripts. A conversation starts, `byheart import claude-code` runs,
and an MCP client recalls until `byheart embed` returns.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice, takewhile
from pathlib import Path
from uuid import uuid4

import hooks
import numpy as np
from earlier_work_replay import Event, read_events
from interfaces import BYHEART, mcp_on_stdio, timed
from lived_in import Change, write_log

from byheart.relay import daemons
from byheart.settings import load_settings

PAUSE_SECONDS = 0.2
RECALLS_AT_REST = 100
QUERY_WORDS = 12


def write_transcripts(folder: Path, project: Path, events: list[Event], turns: int) -> None:
    sessions: dict[str, list[str]] = defaultdict(list)
    start = datetime.now(UTC) - timedelta(days=30)
    said = (event for event in events if event["kind"] in ("prompt", "answer"))
    for number, event in enumerate(said):
        if (turns := turns - (event["kind"] == "prompt")) < 0:
            break
        role = "user" if event["kind"] == "prompt" else "assistant"
        line = {
            "type": role,
            "uuid": str(uuid4()),
            "sessionId": event["session"],
            "cwd": str(project),
            "timestamp": (start + timedelta(minutes=number)).isoformat(),
            "message": {"role": role, "content": [{"type": "text", "text": event["text"]}]},
        }
        sessions[event["session"]].append(json.dumps(line) + "\n")
    folder.mkdir(parents=True)
    for session, lines in sessions.items():
        (folder / f"{session}.jsonl").write_text("".join(lines))


def pooled_events(data: Path) -> Iterator[Event]:
    for number, file in enumerate(sorted(data.glob("*.jsonl.xz"))):
        for event in read_events(file):
            yield event | {"session": f"{number}-{event.get('session')}"}


def bring_the_past(transcripts: Path) -> float:
    """Returns the seconds until all of it has vectors."""
    started = time.perf_counter()
    hooks.run({"session_id": uuid4().hex, **hooks.payloads(0, "")["start"]})
    subprocess.run([BYHEART, "import", "claude-code", transcripts], check=True)
    subprocess.run([BYHEART, "embed"], check=True)
    return time.perf_counter() - started


def paced(queries: list[str], goes_on: Callable[[str], bool]) -> Iterator[str]:
    for query in takewhile(goes_on, cycle(queries)):
        time.sleep(PAUSE_SECONDS)
        yield query


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--commits", type=int, default=2000)
    parser.add_argument("--turns", type=int, default=2000)
    given = parser.parse_args()
    events = list(pooled_events(given.data))
    prompts = [event["text"].split() for event in events if event["kind"] == "prompt"]
    queries = [" ".join(words[:QUERY_WORDS]) for words in prompts if words[QUERY_WORDS:]][::10]
    commits = [event for event in events if event["kind"] == "commit"][-given.commits :]
    changes = [
        Change(one["text"], datetime.fromisoformat(one["time"]), one["changed"]) for one in commits
    ]
    with tempfile.TemporaryDirectory() as scratch:
        project, transcripts = Path(scratch, "shop"), Path(scratch, "transcripts")
        os.environ.update(
            BYHEART_MODELS=str(load_settings().models), BYHEART_HOME=scratch + "/home"
        )
        write_log(project, changes)
        write_transcripts(transcripts / "shop", project, events, given.turns)
        try:
            with chdir(project), mcp_on_stdio() as call, ThreadPoolExecutor(1) as pool:

                def recall(query: str) -> None:
                    call("recall", query=query)

                recall("warm up")
                past = pool.submit(bring_the_past, transcripts)
                busy = timed(recall, paced(queries, lambda _: not past.done()))
                print(f"{len(changes):,} commits and the turns took {past.result():.1f} s")
                rest = timed(recall, islice(paced(queries, bool), RECALLS_AT_REST))
        finally:
            daemons.stop_all()
    for name, times in (("meanwhile", busy), ("at rest", rest)):
        print("recall {}: {:.1f} / {:.1f} ms".format(name, *np.percentile(times, [50, 95])))


if __name__ == "__main__":
    main()
