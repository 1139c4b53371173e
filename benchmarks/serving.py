"""Count the recalls that `byheart serve` answers, for one client and then for many at once.

    python benchmarks/serving.py DATA/locomo --size 10000 --clients 50 --seconds 60

The folder's `corpus.jsonl` fills the store, as `filling.py` describes, and its `queries.jsonl`
gives the queries. Each client keeps one connection, and asks again as soon as it has its answer.
The clients share the machine with the server, so they speak bare HTTP, which costs the least.
"""

import argparse
import asyncio
import json
import os
import random
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from filling import fill
from interfaces import BYHEART
from prompts import read

import byheart

PROJECT = "shop"


@dataclass(frozen=True)
class Surface:
    path: str
    request: Callable[[str], object]
    count_hits: Callable[[Any], int]


SURFACES = {
    "REST": Surface(
        "/api/v1/recall", lambda query: {"query": query}, lambda answer: len(answer["memories"])
    ),
    "MCP": Surface(
        "/mcp",
        lambda query: {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": "recall", "arguments": {"query": query}},
        },
        lambda answer: len(re.findall(r"^m_", answer["result"]["content"][0]["text"], re.M)),
    ),
}


@dataclass
class Load:
    port: int
    token: str
    surface: Surface
    queries: Sequence[str]
    milliseconds: list[float] = field(default_factory=list)
    errors: int = 0

    async def run(self, clients: int, seconds: float) -> float:
        """Returns the recalls a second. A broken connection ends the benchmark."""
        started = time.perf_counter()
        await asyncio.gather(*(self._client(seed, started + seconds) for seed in range(clients)))
        return len(self.milliseconds) / (time.perf_counter() - started)

    async def _client(self, seed: int, until: float) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        chance = random.Random(seed)
        while (started := time.perf_counter()) < until:
            writer.write(self._request(chance.choice(self.queries)))
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            if head.startswith(b"HTTP/1.1 200") and self.surface.count_hits(json.loads(body)):
                self.milliseconds.append(1000 * (time.perf_counter() - started))
            else:
                self.errors += 1
        writer.close()

    def _request(self, query: str) -> bytes:
        body = json.dumps(self.surface.request(query))
        return (
            f"POST {self.surface.path} HTTP/1.1\r\nHost: localhost\r\n"
            f"Authorization: Bearer {self.token}\r\nContent-Type: application/json\r\n"
            "Accept: application/json, text/event-stream\r\nMCP-Protocol-Version: 2025-11-25\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}"
        ).encode()


def measure(queries: Sequence[str], clients: int, seconds: float) -> None:
    create = [BYHEART, "token", "create", f"load-{os.getpid()}", "--project", PROJECT]
    token = subprocess.run(create, check=True, capture_output=True, text=True).stdout.strip()
    serve = [BYHEART, "serve", "--port", "0", "--quiet"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = int(re.search(r":(\d+)", server.stdout.readline())[1])
            print("| Surface | Clients | Recalls a second | Median ms | 99th percentile | Errors |")
            print("|---|---|---|---|---|---|")
            for name, surface in SURFACES.items():
                asyncio.run(Load(port, token, surface, queries).run(1, 5))  # to load the model
                for count in (1, clients):
                    load = Load(port, token, surface, queries)
                    rate = asyncio.run(load.run(count, seconds))
                    median, worst = np.percentile(load.milliseconds, [50, 99])
                    cells = f"{rate:.0f} | {median:.1f} | {worst:.1f} | {load.errors}"
                    print(f"| {name} | {count} | {cells} |", flush=True)
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--size", type=int, default=10_000)
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--home", type=Path, help="Keep the store here, and fill it only if new.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = given.home or Path(scratch, "home")
        os.environ["BYHEART_HOME"] = str(home)
        if not home.exists():
            with byheart.open(project=PROJECT) as memory:
                fill(memory, [row["text"] for row in read(given.data / "corpus.jsonl")], given.size)
        queries = [row["query"] for row in read(given.data / "queries.jsonl")]
        measure(queries, given.clients, given.seconds)


if __name__ == "__main__":
    main()
