"""`byheart mcp`: passes MCP lines between a client and the daemon, and outlives the daemon."""

from __future__ import annotations

import json
import os
import re
import sys
import threading
import time
from _socket import SHUT_RDWR, socket
from collections.abc import Iterator
from contextlib import suppress

from byheart.relay import link
from byheart.relay.handshake_cache import HandshakeCache
from byheart.relay.hook_tool import HookTool
from byheart.relay.screening import LONGEST_LINE, error_line, join_batch, screen_line, split_batch
from byheart.relay.variables import TOOLS_VARIABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, BinaryIO, NoReturn

    from byheart.daemon.host import Host
    from byheart.relay.messages import McpRequest

FINISH_SECONDS = 8
WELCOME_SECONDS = 10
WATCH_SECONDS = 5
_OPTIONS = {"--project-dir": "project_dir", "--tools": "tools"}
_REPLAY_ID = "byheart-replay"
_RESULT_OF_A_CALL = re.compile(rb'{"jsonrpc":"2\.0","id":(\d+),"result":{"content":')
_LOST = (
    "byheart's daemon ended during this call, which may or may not have taken effect. "
    "Check, then call again."
)


def plain_options(words: list[str]) -> dict[str, str] | None:
    """The options as a client's configuration spells them. None leaves the rest to the full CLI."""
    names, values = words[::2], words[1::2]
    if len(names) != len(values) or not set(names) <= _OPTIONS.keys():
        return None
    return {_OPTIONS[name]: value for name, value in zip(names, values, strict=True)}


def serve(project_dir: str | None = None, tools: str = "") -> NoReturn:
    client, output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must miss the protocol
    # On Windows, loading NumPy hangs for as long as another thread waits on standard input.
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    if project_dir and project_dir.startswith("${"):  # an editor's variable, with no folder open
        project_dir = None
    folder = project_dir and os.path.abspath(os.path.expanduser(project_dir))
    toolsets = os.environ.pop(TOOLS_VARIABLE, "")  # or this window would get a daemon of its own
    relay = Relay(
        {**link.origin(), "kind": "mcp", "project_dir": folder, "tools": tools or toolsets}, output
    )
    status = 0
    try:
        relay.run(client)
    except Refused as refusal:
        print(f"byheart: {refusal}", file=sys.stderr, flush=True)
        status = 1
    except KeyboardInterrupt:
        status = 130
    os._exit(status)  # threads still wait on sockets


class Refused(Exception):
    """The host will not serve these options."""


class Relay:
    """Forwards one client's messages, and reconnects and retries when the daemon ends."""

    def __init__(self, greeting: McpRequest, output: BinaryIO) -> None:
        self._greeting = greeting
        self._output = output
        self._output_lock = threading.Lock()
        self._sending = threading.RLock()
        self._answered = threading.Condition()
        self._connection: socket | None = None
        self._host: Host | None = None
        self._cache = HandshakeCache(greeting["tools"])
        self._hooks = HookTool(greeting, self._write)
        self._handshake: list[dict[str, Any]] = []
        self._unanswered: dict[str | int, dict[str, Any]] = {}
        self._retried: set[str | int] = set()
        self._safe_to_retry: list[str] = []
        self._batched: dict[str | int, list[bytes]] = {}
        """For each open request of a batch, the answers that its batch has so far."""

    def run(self, client: BinaryIO) -> None:
        if not (self._cache.results and os.path.isdir(self._greeting["project_dir"] or ".")):
            with self._sending:  # so that a wrong option is refused before any answer
                self._connect()
        for line in _lines(client):
            if batch := split_batch(line):
                self._take_batch(batch)
            else:
                self._take(line)
        self._hooks.finish()
        with self._answered:
            self._answered.wait_for(lambda: not self._unanswered, FINISH_SECONDS)
        if self._host:
            self._host.close()

    def _take(self, line: bytes) -> None:
        if self._hooks.take(line):
            return
        message, refusal = screen_line(line)
        if refusal:
            self._write(refusal)
        elif message is not None:
            self._forward(message, line)

    def _take_batch(self, lines: list[bytes]) -> None:
        answers: list[bytes] = []
        with self._output_lock:
            for message in map(json.loads, lines):
                if "method" in message and isinstance(message.get("id"), str | int):
                    self._batched[message["id"]] = answers
        for line in lines:
            self._take(line)

    def _leave_batch(self, id: object, answer: bytes) -> bytes:
        """What to send in the answer's place: in a batch nothing, until its last request ends."""
        if not isinstance(id, str | int) or (answers := self._batched.pop(id, None)) is None:
            return answer
        answers += [answer] if answer else []
        is_open = any(other is answers for other in self._batched.values())
        return join_batch(answers) if answers and not is_open else b""

    def _forward(self, message: dict[str, Any], line: bytes) -> None:
        method = message.get("method")
        with self._sending:
            if self._connection is None and self._answer_early(message):
                return
            connection = self._connection or self._connect()
            if method in ("initialize", "notifications/initialized"):
                self._handshake.append(message)
            if method == "notifications/cancelled":
                self._write(b"", cancelled := _parameter(message, "requestId"))
                self._mark_answered(cancelled)
            elif method and isinstance(message.get("id"), str | int):
                self._unanswered[message["id"]] = message
            with suppress(OSError):  # the listener sees the loss too, and recovers
                connection.sendall(line)

    def _answer_early(self, message: dict[str, Any]) -> bool:
        """Answer the opening messages as the host did last time. It hears them as it connects."""
        method = message.get("method")
        if result := self._cache.results.get(self._cache.key(message) or ""):
            answer = {"jsonrpc": "2.0", "id": message["id"], "result": result}
            self._write(json.dumps(answer).encode() + b"\n")
        elif method != "notifications/initialized":
            return False
        self._handshake.append(message)
        if method == "tools/list":
            self._connect()
        return True

    def _connect(self) -> socket:
        self._hooks.claim.release()  # no line may be read for a while
        # A daemon that is just leaving may accept and hang up, so one more is tried.
        # One that is stuck accepts and says nothing, and one may be denied the folder.
        for start in (link.connect_or_start, link.connect_or_start, self._serve_in_process):
            connection = (not self._host and start()) or self._serve_in_process()
            with suppress(OSError):
                connection.settimeout(None if self._host else WELCOME_SECONDS)
                link.send(connection, self._greeting)
                welcome = link.receive(connection)
                connection.settimeout(None)
                if "denied" not in welcome:
                    break
                connection.close()
        else:
            raise Refused("The engine did not start. Run `byheart doctor`.")
        if "error" in welcome:
            raise Refused(welcome["error"])
        for notice in () if self._safe_to_retry else welcome["notices"]:  # once, not at a restart
            print(f"byheart: {notice}", file=sys.stderr, flush=True)
        self._safe_to_retry = welcome["idempotent"]
        self._connection = connection
        threading.Thread(target=self._listen, args=(connection,), daemon=True).start()
        threading.Thread(target=self._watch, args=(connection,), daemon=True).start()
        for message in self._handshake:
            if "id" not in message:
                _send_json(connection, message)
            elif self._unanswered.get(message["id"]) is not message:
                _send_json(connection, {**message, "id": _REPLAY_ID + message["method"]})
        return connection

    def _serve_in_process(self) -> socket:
        from socket import socketpair

        self._host = self._host or link.host_in_process()
        ours, theirs = socketpair()
        threading.Thread(target=self._host.serve, args=(theirs,), daemon=True).start()
        return ours

    def _listen(self, connection: socket) -> None:
        for line in _received_lines(connection):
            # The result of a tool call may be long, and only its id matters here.
            call = _RESULT_OF_A_CALL.match(line)
            message = {"id": int(call[1])} if call else json.loads(line)
            answered = None if "method" in message else message.get("id")
            if not str(answered).startswith(_REPLAY_ID):
                key = self._cache.key(
                    {} if answered is None else self._unanswered.get(answered, {})
                )
                if key and "result" in message:
                    self._cache.keep(key, message["result"])
                self._write(line)
                self._mark_answered(answered)
        with suppress(OSError):
            connection.shutdown(SHUT_RDWR)  # frees a sender that is blocked on it
        with self._sending:
            connection.close()
            self._connection = None
            self._recover()

    def _watch(self, connection: socket) -> None:
        """Leave a daemon that is frozen. Killed, it holds no lock and does no stale call."""
        waiting: set[str | int] = set()
        while self._connection is connection and not self._host:
            before, waiting = waiting, set(self._unanswered.copy())
            if before & waiting:
                from byheart.relay import daemons

                if daemons.is_stuck(connection):
                    print("byheart: leaving a daemon that is frozen.", file=sys.stderr, flush=True)
                    if not daemons.kill(connection):
                        self._host = link.host_in_process()
                        with suppress(OSError):
                            connection.shutdown(SHUT_RDWR)
                        if sys.platform == "win32":  # there, only this ends a `recv` that waits
                            connection.close()
                    return
            time.sleep(WATCH_SECONDS)

    def _recover(self) -> None:
        """Send again what is safe to repeat, once. With nothing in flight, wait for a request."""
        again = []
        for id, message in list(self._unanswered.items()):
            is_call = message["method"] == "tools/call"
            safe = not is_call or _parameter(message, "name") in self._safe_to_retry
            if safe and id not in self._retried:
                self._retried.add(id)
                again.append(message)
            else:
                self._write(error_line(message, _LOST))
                self._mark_answered(id)
        if again:
            try:
                connection = self._connect()
            except Refused as refusal:
                print(f"byheart: {refusal}", file=sys.stderr, flush=True)
                os._exit(1)
            for message in again:
                _send_json(connection, message)

    def _mark_answered(self, id: object) -> None:
        if isinstance(id, str | int):
            with self._answered:
                self._unanswered.pop(id, None)
                self._retried.discard(id)
                self._answered.notify_all()

    def _write(self, line: bytes, cancelled: object = None) -> None:
        try:
            with self._output_lock:
                if self._batched:
                    message = json.loads(line) if line else {"id": cancelled}
                    if "method" not in message:
                        line = self._leave_batch(message.get("id"), line)
                self._output.write(line)
                self._output.flush()
        except OSError:  # the client is gone
            os._exit(0)


def _parameter(message: dict[str, Any], name: str) -> object:
    parameters = message.get("params")
    return parameters.get(name) if isinstance(parameters, dict) else None


def _send_json(connection: socket, message: dict[str, Any]) -> None:
    with suppress(OSError):  # the listener sees the loss too, and recovers
        # Escapes could make it three times as long as the line that was let through.
        connection.sendall(json.dumps(message, ensure_ascii=False).encode() + b"\n")


def _lines(client: BinaryIO) -> Iterator[bytes]:
    """Of a line past the limit only the two ends are kept, which is where its id is."""
    while line := client.readline(LONGEST_LINE + 2):
        rest = line
        ending = b""
        while len(line) > LONGEST_LINE and rest and not rest.endswith(b"\n"):
            rest = client.readline(LONGEST_LINE)
            ending = (ending + rest)[-1000:]
        line += ending
        yield line if line.endswith(b"\n") else line + b"\n"


def _received_lines(connection: socket) -> Iterator[bytes]:
    pending = bytearray()
    with suppress(OSError):
        while chunk := connection.recv(1 << 16):
            *complete, rest = chunk.split(b"\n")
            for part in complete:
                yield bytes(pending + part) + b"\n"
                pending.clear()
            pending += rest
