"""A connection to the daemon.

`socket` and `json` would double the time that a hook takes, so this uses the modules beneath
them. Both ends are the same user's same Python, which makes `marshal` safe.
"""

from __future__ import annotations

import marshal
import os
import sys
import time
from _socket import SOCK_STREAM, socket

from byheart.relay.address import address, check_private, log_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from subprocess import Popen
    from typing import Any

    from byheart.daemon.host import Host
    from byheart.relay.messages import Origin, Reply, Request

START_SECONDS = 30
TOKEN_BYTES = 32
_LONGEST_LOG = 1_000_000


def origin() -> Origin:
    return {"folder": os.getcwd(), "zone": os.environ.get("TZ")}


def send(connection: socket, message: Request | Reply) -> None:
    body = marshal.dumps(message)  # type: ignore[arg-type]  # a TypedDict is a dict
    connection.sendall(len(body).to_bytes(4) + body)


def receive(connection: socket) -> Any:
    """The next request or reply."""
    size = int.from_bytes(read_exactly(connection, 4))
    return marshal.loads(read_exactly(connection, size))


def read_exactly(connection: socket, size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        if not (chunk := connection.recv(min(size - len(data), 1 << 20))):
            raise ConnectionResetError("the other side closed the connection")
        data += chunk
    return bytes(data)


def connect(where: str | None = None) -> socket | None:
    """A connection to the daemon, or None if none is listening."""
    where = where or address()
    try:
        check_private(os.path.dirname(where))
        if sys.platform == "win32":
            from _socket import AF_INET

            with open(where, encoding="ascii") as file:
                port, _, token = file.read().partition(" ")
            connection = socket(AF_INET, SOCK_STREAM)
            connection.connect(("127.0.0.1", int(port)))
            connection.sendall(token.encode())
        else:
            from _socket import AF_UNIX

            connection = socket(AF_UNIX, SOCK_STREAM)
            connection.settimeout(1)
            connection.connect(where)
            connection.settimeout(None)
    except OSError:
        return None
    return connection


def connect_or_start(seconds: float = START_SECONDS) -> socket | None:
    """None if no daemon can run here, as in a sandbox or on a store that cannot be written."""
    where = address()
    if connection := connect(where):
        return connection
    try:
        process = _spawn(where)
    except OSError:
        return None
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        ended = process.poll() is not None
        if (connection := connect(where)) or ended:
            return connection
        time.sleep(0.01)
    return None


def host_in_process() -> Host:
    """The same host that the daemon runs, for when there is none."""
    from byheart.daemon.host import Host

    return Host()


def _spawn(where: str) -> Popen[bytes]:
    import subprocess

    log = log_file()
    os.makedirs(os.path.dirname(log), mode=0o700, exist_ok=True)
    mode = "wb" if os.path.exists(log) and os.path.getsize(log) > _LONGEST_LOG else "ab"
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    with open(log, mode, opener=lambda path, how: os.open(path, how, 0o600)) as output:
        # -P, or a module in the user's project could stand in for one of ours.
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "byheart.daemon", where],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            creationflags=flags,
        )
