"""Mixed calls against one daemon: its memory, threads and open files must stay flat.

Usage: python benchmarks/soak.py [--calls 200000] [--notes 500] [--samples 10]

Needs Linux, for /proc. As many notes are forgotten as are saved, and episodes are capped, so only
tombstones grow. Hooks, commands and short MCP sessions speak to the socket as their programs do,
without the start of a process for each.
"""

import argparse
import json
import os
import random
import sys
import tempfile
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from byheart.relay import daemons, link
from byheart.relay.address import log_file
from byheart.relay.failures import recent_failures

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support.front_doors import McpClient
from support.tiny_model import write_tiny_model

WINDOWS = 4
FORGOTTEN_AT_ONCE = 25
CALLS_A_CONVERSATION = 40
MOST_GROWTH = {"RSS, MB": 8, "Threads": 2, "Open index files": 8, "Other open files": 2}
"""From the first half's highest sample to the second half's. Timers and segments come and go."""
SYLLABLES = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]


def sentence(length: int) -> str:
    return " ".join("".join(random.choices(SYLLABLES, k=2)) for _ in range(length))


def ask(kind: str, **fields) -> dict:
    with closing(link.connect()) as connection:
        link.send(connection, {**link.origin(), "kind": kind, **fields})
        reply = link.receive(connection)
    assert "error" not in reply, reply
    return reply


class Load:
    """Each method that `MIX` names counts as one call. Each thread has a window of its own."""

    def __init__(self, notes: int) -> None:
        self.windows = [McpClient("--tools", "all") for _ in range(WINDOWS)]
        self.calls = Counter[str]()
        self._notes = notes
        self._own = threading.local()
        self._unused = list(self.windows)
        self._turn = threading.Lock()
        rule = {"content": "Run `make seed` only with DB=scratch", "guard": True}
        items = [rule, *({"content": sentence(12)} for _ in range(notes))]
        saved = self._command("remember_many", items=items)["memories"]
        self._ids = deque(one["id"] for one in saved[1:])

    def make(self, name: str) -> None:
        if name in ("remember_or_forget", "consolidation"):
            with self._turn:
                getattr(self, name)()
        else:
            getattr(self, name)()

    def recall(self) -> None:
        self._window().call("recall", query=sentence(4))

    def remember_or_forget(self) -> None:
        if len(self._ids) < self._notes + FORGOTTEN_AT_ONCE:
            self._ids.append(self._window().call("remember", content=sentence(12)).split()[1])
        else:
            oldest = [self._ids.popleft() for _ in range(FORGOTTEN_AT_ONCE)]
            self._window().call("forget", memory_ids=oldest)

    def other_tool(self) -> None:
        name, arguments = random.choice(
            [
                ("status", {"state": {"current_task": sentence(3)}}),
                ("status", {}),
                ("track", {"action": "list"}),
                ("recall", {"ids": [self._recent_id()]}),
                ("recall_by_tags", {"tags": [sentence(1)]}),
                ("search_context", {"searchQuery": sentence(3)}),
                ("consolidation_status", {}),
            ]
        )
        self._window().call(name, **arguments)

    def refused_call(self) -> None:
        if random.random() < 0.5:
            self._window().refusal("recall", top_k=-1)
        else:  # an unknown tool is an error of the protocol
            assert "error" in self._window().request("tools/call", {"name": sentence(2)})

    def tool_hook(self) -> None:
        command = random.choice(["make seed", f"git log {sentence(1)}", f"pytest {sentence(2)}"])
        bash = {"tool_name": "Bash", "tool_input": {"command": command}}
        event, fields = random.choice(
            [
                ("PreToolUse", bash),
                ("PreToolUse", {"tool_name": "Read", "tool_input": {"file_path": sentence(1)}}),
                ("PostToolUse", {**bash, "tool_response": {"stdout": sentence(20)}}),
                ("PostToolUseFailure", {**bash, "error": f"Exit code 1\nError: {sentence(4)}"}),
            ]
        )
        self._hook(event, **fields)

    def conversation_hook(self) -> None:
        event, fields = random.choice(
            [
                ("SessionStart", {"source": random.choice(["startup", "compact"])}),
                ("UserPromptSubmit", {"prompt": sentence(10)}),
                ("Stop", {"last_assistant_message": sentence(30)}),
            ]
        )
        self._hook(event, **fields)

    def command(self) -> None:
        name, arguments = random.choice(
            [
                ("show", {"id": self._recent_id()}),
                ("list_memories", {"limit": 3}),
                ("recall", {"query": sentence(3)}),
            ]
        )
        self._command(name, **arguments)

    def short_session(self) -> None:
        """Half of them hang up without waiting for their answer, as a killed client does."""
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
        hello["clientInfo"] = {"name": "soak", "version": "1"}
        call = {"name": "recall", "arguments": {"query": sentence(3)}}
        messages = [
            {"id": 1, "method": "initialize", "params": hello},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": call},
        ]
        with closing(link.connect()) as connection:
            link.send(
                connection, {**link.origin(), "kind": "mcp", "project_dir": None, "tools": ""}
            )
            assert "error" not in link.receive(connection)
            for message in messages:
                connection.sendall(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            lines, awaited = 0, random.choice((0, 2))
            while lines < awaited:
                chunk = connection.recv(1 << 16)
                assert chunk, "the daemon hung up"
                lines += chunk.count(b"\n")

    def consolidation(self) -> None:
        self._window().call("consolidate_memories", time_horizon="monthly")

    def memories(self) -> int:
        return self._command("verify_index")["total_storage"]

    def _window(self) -> McpClient:
        if not hasattr(self._own, "window"):
            self._own.window = self._unused.pop()
        return self._own.window

    def _recent_id(self) -> str:
        return self._ids[-random.randint(1, self._notes // 2)]

    def _command(self, name: str, **arguments) -> dict:
        return ask("call", name=name, arguments=arguments)["data"]

    def _hook(self, event: str, **fields) -> None:
        session = f"conversation{self.calls.total() // CALLS_A_CONVERSATION}"
        payload = json.dumps({"hook_event_name": event, "session_id": session, **fields}).encode()
        ask("hook", client="claude-code", payload=payload, deadline=time.time() + 600)


MIX = {
    "recall": 10,
    "remember_or_forget": 2,
    "other_tool": 24,
    "refused_call": 10,
    "tool_hook": 33,
    "conversation_hook": 2,
    "command": 18,
    "short_session": 1,
    "consolidation": 0.005,
}


def figures(pid: int) -> dict[str, float]:
    """The least of a few readings, since a thread that has answered takes a moment to end."""
    readings = []
    for _ in range(5):
        time.sleep(0.2)
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        status = {name: value for name, _, value in (line.partition(":") for line in lines)}
        megabytes = round(int(status["VmRSS"].split()[0]) / 1024, 1)
        files = [os.path.realpath(one) for one in Path(f"/proc/{pid}/fd").iterdir()]
        segments = sum("/index/" in file for file in files)
        readings.append((megabytes, int(status["Threads"]), segments, len(files) - segments))
    return dict(zip(MOST_GROWTH, map(min, zip(*readings, strict=True)), strict=True))


def soak(calls: int, notes: int, count: int) -> list[str]:
    """Prints the table, and returns what went wrong."""
    load, samples = Load(notes), []
    pid = ask("status")["pid"]
    print(f"| Calls | Memories | {' | '.join(MOST_GROWTH)} |\n|--:|--:|--:|--:|--:|--:|")
    pool = ThreadPoolExecutor(WINDOWS)
    for _ in range(count):
        names = random.choices(list(MIX), list(MIX.values()), k=calls // count)
        for name, _ in zip(names, pool.map(load.make, names), strict=True):
            load.calls[name] += 1
        memories = load.memories()
        samples.append(figures(pid))
        row = (load.calls.total(), memories, *samples[-1].values())
        print(f"| {' | '.join(f'{cell:,}' for cell in row)} |", flush=True)
    print("\n" + ", ".join(f"{name} {n:,}" for name, n in load.calls.most_common()))
    problems = [cause for _, _, cause in recent_failures(seconds=10**6)]
    problems += Path(log_file()).read_text().splitlines()
    if ask("status")["pid"] != pid:
        problems.append("The daemon was replaced.")
    for name, most in MOST_GROWTH.items():
        values = [sample[name] for sample in samples]
        if (growth := max(values[count // 2 :]) - max(values[: count // 2])) > most:
            problems.append(f"{name} grew by {growth:g}.")
    for window in load.windows:
        window.close()
    return problems


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=200_000)
    parser.add_argument("--notes", type=int, default=500)
    parser.add_argument("--samples", type=int, default=10)
    options = parser.parse_args()
    random.seed(1)
    for name in [name for name in os.environ if name.startswith("BYHEART_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["BYHEART_HOME"] = f"{folder}/home"
        os.environ["BYHEART_MODEL"] = str(write_tiny_model(f"{folder}/model", 96, 1))
        os.environ["BYHEART_EPISODES_KEPT"] = str(options.notes // 2)
        Path(folder, "shop").mkdir()
        os.chdir(Path(folder, "shop"))
        try:
            problems = soak(options.calls, options.notes, options.samples)
        finally:
            daemons.stop_all()
    print(f"{len(problems)} problems", *problems[:20], sep="\n")
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
