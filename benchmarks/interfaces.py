"""Each way into byheart as one function, `call(operation, **arguments)`, for the timings.

All work on the home in `BYHEART_HOME` and the project of the current folder. A refusal raises.
"""

import http.client
import json
import os
import re
import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import byheart
from byheart.relay import link

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.front_doors import BYHEART, McpClient

T = TypeVar("T")
Call = Callable[..., object]

_COMMANDS = {"recall": "query", "remember": "content", "show": "id", "forget": "id"}


def timed(action: Callable[[T], object], inputs: Iterable[T]) -> list[float]:
    """In milliseconds."""
    milliseconds = []
    for one in inputs:
        started = time.perf_counter()
        action(one)
        milliseconds.append((time.perf_counter() - started) * 1000)
    return milliseconds


@contextmanager
def python() -> Iterator[Call]:
    with byheart.open() as memory:
        yield memory.call


@contextmanager
def mcp_on_stdio() -> Iterator[Call]:
    with closing(McpClient()) as client:
        client.tools()
        yield client.call


@contextmanager
def command() -> Iterator[Call]:
    """With the daemon up."""

    def call(operation: str, /, **arguments: Any) -> str:
        if list(arguments) == [_COMMANDS.get(operation)]:
            words = [operation, "--", *arguments.values()]
        else:
            words = ["call", operation, json.dumps(arguments)]
        return subprocess.run([BYHEART, *words], check=True, capture_output=True, text=True).stdout

    with closing(link.connect_or_start()):
        yield call


@contextmanager
def rest() -> Iterator[Call]:
    with _served() as post:
        yield lambda operation, /, **arguments: post(f"/api/v1/{operation}", arguments)


@contextmanager
def mcp_on_http() -> Iterator[Call]:
    def call(post: Callable[[str, object], Any], operation: str, /, **arguments: Any) -> str:
        params = {"name": operation, "arguments": arguments}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        result = post("/mcp", request)["result"]
        assert not result.get("isError"), result
        return result["content"][0]["text"]

    with _served() as post:
        yield partial(call, post)


@contextmanager
def _served() -> Iterator[Callable[[str, object], Any]]:
    """`byheart serve` on a free port of loopback, and one connection to it that stays open."""
    token = secrets.token_hex()
    headers = {
        "Authorization": f"Bearer {token}",
        "X-Project": Path.cwd().name,
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": "2025-11-25",
    }

    def post(connection: http.client.HTTPConnection, path: str, body: object) -> Any:
        connection.request("POST", path, json.dumps(body).encode(), headers)
        response = connection.getresponse()
        answer = json.load(response)
        assert response.status == 200, answer
        return answer

    words = [BYHEART, "serve", "--port", "0", "--quiet"]
    variables = {**os.environ, "BYHEART_SERVER_TOKEN": token}
    with subprocess.Popen(words, stdout=subprocess.PIPE, env=variables, text=True) as server:
        try:
            [address] = re.findall(r"http://(\S+)", server.stdout.readline())
            with closing(http.client.HTTPConnection(address)) as connection:
                yield partial(post, connection)
        finally:
            server.terminate()


INTERFACES = {
    "Python": python,
    "MCP, stdio": mcp_on_stdio,
    "MCP, HTTP": mcp_on_http,
    "REST": rest,
    "command": command,
}
