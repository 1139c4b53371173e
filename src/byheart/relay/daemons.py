"""Asks, finds and stops the daemons of this home folder."""

from __future__ import annotations

import _socket
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress

from byheart.relay import link
from byheart.relay.address import address, addresses

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    from byheart.relay.messages import Reply, Request

ANSWER_SECONDS = 20
_WAITS = 20
"""Many short ones, of which a pause of both processes, as of their container, uses up only one."""
_SOL_LOCAL, _LOCAL_PEERPID = 0, 2  # macOS has these, but Python has no names for them


def statuses() -> list[Reply]:
    return [reply for reply in _ask_each("status", addresses()) if reply]


def stop_all() -> list[Reply]:
    """Returns when they have ended, with an empty reply for each that did."""
    return list(_ask_each("stop", addresses()))


def ask(request: Request, *, start: bool = False) -> Reply | None:
    """The daemon's reply, or None if there is none to do the work. With `start`, one is started.

    It waits as long as the work takes, but not for a daemon that is stuck.
    """
    if not (connection := link.connect_or_start() if start else link.connect()):
        return None
    try:
        link.send(connection, request)
        while not _answers(connection):
            if is_stuck(connection):
                return {"error": "The daemon does not answer. Run `byheart stop`."}
        connection.settimeout(None)
        reply: Reply = link.receive(connection)
        return None if "denied" in reply else reply
    except ConnectionError:
        return {
            "error": "The daemon ended during this command, which may or may not have "
            "taken effect. Check, then run it again."
        }
    finally:
        connection.close()


def is_stuck(connection: _socket.socket) -> bool:
    """Whether the daemon at its other end answers nobody. One that is only busy does."""
    try:
        where = address() if sys.platform == "win32" else connection.getpeername()
    except OSError:  # it has ended meanwhile
        return False
    return any("stuck" in status for status in _ask_each("status", [where]))


def kill(connection: _socket.socket) -> bool:
    """End the daemon at its other end, if this system allows. What it acknowledged is on disk."""
    with suppress(OSError):
        if sys.platform == "win32":
            from byheart.relay import windows_jobs

            return windows_jobs.end_job(connection.getpeername()[1])
        if pid := _peer_process(connection):
            os.kill(pid, signal.SIGKILL)
            return True
    return False


def _ask_each(kind: Literal["status", "stop"], places: list[str]) -> Iterator[Reply]:
    for where in places:
        if not (connection := link.connect(where)):
            continue
        try:
            connection.settimeout(ANSWER_SECONDS)
            link.send(connection, {"kind": kind})
            if not _answers(connection):
                raise TimeoutError
            yield link.receive(connection)
        except TimeoutError:
            if kind == "stop" and kill(connection):
                yield {}
            else:
                step = "End its process" if kind == "stop" else "Run `byheart stop`"
                yield {"error": f"The daemon at {where} does not answer. {step}.", "stuck": True}
        except ConnectionError:
            yield {}
        finally:
            connection.close()


def _answers(connection: _socket.socket) -> bool:
    """Whether it sends something in time, or hangs up."""
    connection.settimeout(ANSWER_SECONDS / _WAITS)
    for _ in range(_WAITS):
        with suppress(TimeoutError):
            connection.recv(1, _socket.MSG_PEEK)
            return True
    return False


def _peer_process(connection: _socket.socket) -> int | None:
    """The daemon's process id, as the system reports it.

    A number kept in a file may be another process's by now.
    """
    if sys.platform == "linux":
        credentials = connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
        return int.from_bytes(credentials[:4], sys.byteorder)
    if sys.platform == "darwin":
        return connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID)
    return None
