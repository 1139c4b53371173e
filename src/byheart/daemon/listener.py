"""The daemon: it listens once the store proves writable, and exits when it has been idle."""

import gc
import hmac
import os
import secrets
import select
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from byheart.app import App
from byheart.daemon.host import Host
from byheart.errors import StoreError
from byheart.relay import link
from byheart.relay.address import SUFFIX
from byheart.runtime.system import share_heaps
from byheart.stores.addresses import describe_location
from byheart.stores.base import requests_made

if TYPE_CHECKING:
    from byheart.relay.messages import Reply

CHECK_SECONDS = 2
MOST_FOR_COMMANDS = 4
"""Tests and scripts may give each command a home of its own, and each daemon holds a model."""
FINISH_SECONDS = 5
_QUEUE = socket.SOMAXCONN
"""Every hook leaves a connection waiting on a frozen daemon, and `stop` must find room."""


def _when_unread(change: Callable[[], object]) -> None:
    """Windows refuses to replace or delete the port's file while a waiting client reads it."""
    deadline = time.monotonic() + FINISH_SECONDS
    while True:
        try:
            change()
            return
        except PermissionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.003)


class Daemon:
    """Serves each connection on a thread of its own."""

    def __init__(self, where: Path) -> None:
        self.app = App(schedules=True)
        self.host = Host(self.app, self)
        self._where = where
        self._token = secrets.token_hex(link.TOKEN_BYTES // 2)
        self._stop_signal, self._stopper = socket.socketpair()
        self._connections: set[socket.socket] = set()
        self._idle_since = self._started = time.monotonic()

    def run(self) -> None:
        share_heaps()
        store = self.app.engine.store
        os.chdir(self._where.anchor)  # the caller's folder must stay free to be removed
        if problems := store.health().problems:
            raise StoreError(problems[0])
        gc.freeze()  # modules live for ever: collections need not walk them
        with self._listen() as listener:
            self._socket_file = self._where.stat()
            self._accept_until_done(listener)
            self.app.block_calls()  # their callers see this process end, and turn to the next
            if self._is_reachable():
                _when_unread(lambda: self._where.unlink(missing_ok=True))
        if (opened := self.app.opened) and not opened.engine.store.is_detached():
            opened.engine.gate.wait_until_idle(FINISH_SECONDS)
            self.app.close()

    def stop(self) -> None:
        self._stopper.send(b"x")

    def status(self) -> "Reply":
        opened = self.app.opened
        return {
            "store": describe_location(self.app.settings.store),
            "model": self.app.settings.model,
            "model_loaded": opened is not None and opened.engine.model.loaded,
            "clients": len(self._connections) - 1,
            "remote_requests": requests_made(),
            "uptime_seconds": round(time.monotonic() - self._started),
        }

    def _serve(self, connection: socket.socket) -> None:
        try:
            if sys.platform != "win32" or self._knows_token(connection):
                self.host.serve(connection)
        finally:
            connection.close()
            self._idle_since = time.monotonic()
            self._connections.discard(connection)

    def _listen(self) -> socket.socket:
        if sys.platform == "win32":
            from byheart.relay import windows_jobs

            listener = socket.create_server(("127.0.0.1", 0), backlog=_QUEUE)
            windows_jobs.join_job(port := listener.getsockname()[1])
            draft = self._where.with_suffix(".new")
            draft.write_text(f"{port} {self._token}", encoding="ascii")
            _when_unread(lambda: draft.replace(self._where))
            return listener
        self._where.unlink(missing_ok=True)
        return socket.create_server(str(self._where), family=socket.AF_UNIX, backlog=_QUEUE)

    def _knows_token(self, connection: socket.socket) -> bool:
        with suppress(OSError):
            connection.settimeout(1)
            offered = link.read_exactly(connection, link.TOKEN_BYTES)
            connection.settimeout(None)
            return hmac.compare_digest(offered, self._token.encode())
        return False

    def _accept_until_done(self, listener: socket.socket) -> None:
        idle_seconds = self.app.settings.idle_seconds
        while True:
            waiting = [listener, self._stop_signal]
            ready, _, _ = select.select(waiting, [], [], min(CHECK_SECONDS, idle_seconds))
            if self._stop_signal in ready:
                return
            if ready:
                connection, _ = listener.accept()
                self._connections.add(connection)
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()
            elif not (self._is_reachable() and self._is_needed()):
                return

    def _is_reachable(self) -> bool:
        """Systems clear old files out of /tmp."""
        try:
            return os.path.samestat(self._where.stat(), self._socket_file)
        except FileNotFoundError:
            return False

    def _is_crowded(self) -> bool:
        """Whether so many of this user's daemons are newer that this one should make way."""
        newer = 0
        for place in self._where.parent.glob(f"*{SUFFIX}"):
            with suppress(FileNotFoundError):  # it has just left
                newer += place.stat().st_mtime_ns > self._socket_file.st_mtime_ns
        return newer >= MOST_FOR_COMMANDS

    def _is_needed(self) -> bool:
        if self._connections:
            return True
        opened = self.app.opened
        if opened is None or (engine := opened.engine).store.is_detached():
            return False
        lately = time.monotonic() - self._idle_since < self.app.settings.idle_seconds
        if self.host.serves_only_commands and (self.host.store_has_failed or self._is_crowded()):
            lately = False
        working = engine.embed_queue.running or engine.downloads.running or opened.scheduler.busy
        return lately or working
