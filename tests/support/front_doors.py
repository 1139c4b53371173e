"""The front doors, as tests use them."""

import json
import os
import queue
import shutil
import subprocess
import sys
import sysconfig
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from click.testing import CliRunner

from byheart.cli import commands

BYHEART = str(Path(sysconfig.get_path("scripts"), "byheart"))
REAL_MODELS = Path(os.environ.get("BYHEART_MODELS") or Path(__file__).parents[2] / ".models")
PATIENCE_SECONDS = 90


def cli(*words, stdin=None, status=0):
    """Run a command in this process, which is quick. Returns click's result."""
    result = CliRunner().invoke(commands, list(map(str, words)), stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def cli_json(*words, **more):
    return json.loads(cli(*words, "--json", **more).stdout)


def shell(*words, stdin=b"", **more):
    """Run the installed command in a process of its own."""
    return subprocess.run(
        [BYHEART, *words], input=stdin, capture_output=True, timeout=PATIENCE_SECONDS, **more
    )


def git(folder, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    command = ["git", *identity, "-C", str(folder), *map(str, words)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def contents(hits):
    return [hit.content for hit in hits]


def files_holding(folder, phrase):
    """Read by another process: closing a file here would drop this one's SQLite locks."""
    script = (
        "import sys, pathlib\n"
        "for file in pathlib.Path(sys.argv[1]).rglob('*'):\n"
        "    if file.is_file() and sys.argv[2].encode() in file.read_bytes(): print(file.name)"
    )
    command = [sys.executable, "-S", "-c", script, str(folder), phrase]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()


def assert_private(path):
    """Windows has no modes: there, a user's folder is closed to others."""
    assert os.name == "nt" or not Path(path).stat().st_mode & 0o077


def remove_tree(folder):
    """Windows does not delete a read-only file, and git's objects are."""
    for file in Path(folder).glob("**/objects/*/*"):
        file.chmod(0o600)
    shutil.rmtree(folder)


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return value


class Clock:
    def __init__(self):
        self.now = datetime(2026, 3, 2, 12, tzinfo=UTC)

    def __call__(self):
        return self.now

    def advance(self, **span):
        self.now += timedelta(**span)


class McpClient:
    """Speaks raw lines, so that tests can send what no SDK would. Every line must be JSON."""

    def __init__(self, *options, cwd=None, env=None, roots=None, handshake=True):
        self.process = subprocess.Popen(
            [BYHEART, "mcp", *map(str, options)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=cwd,
            env={**os.environ, **(env or {})},
        )
        self._roots = roots
        self._lines = queue.Queue()
        self._last_id = 0
        threading.Thread(target=self._read, daemon=True).start()
        if handshake:
            self.handshake()

    def handshake(self):
        hello = {
            "protocolVersion": "2025-11-25",
            "capabilities": {"roots": {}} if self._roots else {},
            "clientInfo": {"name": "test", "version": "1"},
        }
        self.welcome = self.request("initialize", hello)["result"]
        self.send({"method": "notifications/initialized"})

    def send(self, message):
        self.send_line(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def send_line(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def receive(self):
        line = self._lines.get(timeout=PATIENCE_SECONDS)
        assert line, "the server ended"
        message = json.loads(line)
        if message.get("method") == "roots/list":
            roots = [{"uri": root.as_uri()} for root in self._roots]
            self.send({"id": message["id"], "result": {"roots": roots}})
        return self.receive() if "method" in message else message

    def request(self, method, params=None):
        self._last_id += 1
        self.send({"id": self._last_id, "method": method, "params": params or {}})
        answer = self.receive()
        assert answer["id"] == self._last_id
        return answer

    def tools(self):
        return self.request("tools/list")["result"]["tools"]

    def result(self, tool, /, **arguments):
        return self.request("tools/call", {"name": tool, "arguments": arguments})["result"]

    def call(self, tool, /, **arguments):
        """The text of a call that must succeed."""
        result = self.result(tool, **arguments)
        assert not result.get("isError"), result
        return result["content"][0]["text"]

    def refusal(self, tool, /, **arguments):
        result = self.result(tool, **arguments)
        assert result.get("isError"), result
        return result["content"][0]["text"]

    def close(self):
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        return self.process.wait(PATIENCE_SECONDS)

    def _read(self):
        with self.process.stdout as output:
            for line in output:
                self._lines.put(line)
        self._lines.put(b"")
