"""Answers the relay's requests in the daemon or in the caller's own process."""

from __future__ import annotations

import errno
import logging
import os
import socket
import threading
from collections.abc import Callable
from os.path import isdir
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import byheart
from byheart import catalog
from byheart.app import App
from byheart.errors import ByheartError, InvalidInput, StoreError
from byheart.memory.context import Caller
from byheart.operations.registry import failure_text
from byheart.relay import link
from byheart.runtime.system import usable_cores

if TYPE_CHECKING:
    from byheart.relay.messages import CallRequest, HookRequest, McpRequest, Reply, Request

log = logging.getLogger(__name__)


class FolderDenied(Exception):
    """The system keeps this process out of a folder that its caller may be able to read."""


class Process(Protocol):
    """A background process that `byheart status` lists and `byheart stop` ends."""

    def status(self) -> Reply:
        """The process's state.

        It must wait for no lock: a process that does not answer this is killed.
        """

    def stop(self) -> None: ...


class Host:
    """The one dispatcher of requests."""

    def __init__(self, app: App | None = None, process: Process | None = None) -> None:
        self.app = app or App()
        self._process = process
        self._kinds: set[str] = set()
        self.store_has_failed = False

    @property
    def serves_only_commands(self) -> bool:
        """Whether a command at the shell has used this process, and no agent."""
        return self._kinds - {"status"} == {"call"}

    def serve(self, connection: socket.socket) -> None:
        """Serve one connection to its end."""
        with connection:
            try:
                request: Request = link.receive(connection)
                self._kinds.add(request["kind"])
                if request["kind"] == "mcp":
                    self._serve_mcp(connection, request)
                else:
                    link.send(connection, self.answer(request))
            except FolderDenied:
                link.send(connection, {"denied": True})
            except ConnectionError:
                log.debug("A client left without waiting for its answer.")

    def answer(self, request: Request, progress: Callable[[float], object] | None = None) -> Reply:
        """The reply to any request but MCP's. A failure is a reply with `error`."""
        try:
            return self._dispatch(request, progress)
        except FolderDenied:
            return {"denied": True}
        except Exception as error:  # noqa: BLE001 - reported to the caller
            return {"error": failure_text(error, f"A request of kind {request['kind']}")}

    def close(self) -> None:
        self.app.close()

    def _identify(self, folder: Path, zone: str | None = None) -> Caller:
        """The caller in that folder. Raises `FolderDenied` if it must do the work itself.

        On macOS, a daemon has the privacy rights of the app that started it, which may not cover
        `~/Documents`. That refusal is EPERM, where one by a folder's mode is EACCES.
        """
        if self._process:
            try:
                os.scandir(folder).close()
            except OSError as error:  # finding the project reports the others
                if error.errno == errno.EPERM:
                    raise FolderDenied from error
        return self.app.local_caller(folder, zone)

    def _dispatch(self, request: Request, progress: Callable[[float], object] | None) -> Reply:
        app = self.app
        if request["kind"] == "hook":
            return {"output": self._answer_hook(request)}
        if request["kind"] == "call":
            return self._answer_call(request, progress)
        if request["kind"] == "embed_in_background":
            with app.call(self._identify(Path(request["folder"])), wait=0) as context:
                context.engine.embed_queue.wake(context.every_space())
            app.warm_up()
            return {}
        if request["kind"] == "status" and self._process:
            return {"pid": os.getpid(), "version": byheart.__version__, **self._process.status()}
        if request["kind"] == "stop" and self._process:
            self._process.stop()
            threading.Event().wait()  # the caller learns of the end from the closed socket
        raise InvalidInput(f"This process does not answer a request of kind {request['kind']}.")

    def _answer_call(
        self, request: CallRequest, progress: Callable[[float], object] | None
    ) -> Reply:
        app = self.app
        if self.serves_only_commands:
            # The command can show a download's progress, and may have a better `PGPASSWORD`.
            if self.store_has_failed or app.engine.downloads.is_due(app.engine.model):
                return {"denied": True}
            if app.engine.model.on_disk:
                app.warm_up()  # for the next command, if this one does not need the model
        caller = self._identify(Path(request["folder"]), request["zone"])
        try:
            result = catalog.find(request["name"]).run(app, caller, request["arguments"], progress)
        except StoreError:
            self.store_has_failed = True
            raise
        return {"text": result.text(), "data": result.model_dump(mode="json")}

    def _answer_hook(self, request: HookRequest) -> bytes:
        from byheart.hooks.core import CATCH_UP_SECONDS, respond
        from byheart.hooks.dialects import dialect_of, parse, read_event, write_reply
        from byheart.hooks.earlier_work import wait_for_log

        client, payload = request["client"], parse(request["payload"])
        dialect = dialect_of(client, payload)
        if (event := read_event(dialect, client, payload)) is None:
            return b""
        folder = Path(request["folder"], event.folder)
        folder = next(filter(isdir, (folder, *folder.parents)))  # the agent may have removed it
        caller = self._identify(folder, request["zone"])
        with self.app.call(caller, "hook", wait=CATCH_UP_SECONDS) as context:
            if request.get("alone"):
                wait_for_log(context, event)
            reply = respond(context, event, request["deadline"])
        if (
            event.moment in ("start", "prompt")
            and context.policy != "off"
            and not request.get("alone")
        ):
            self.app.warm_up()
        return write_reply(dialect, payload, reply)

    def _serve_mcp(self, connection: socket.socket, request: McpRequest) -> None:
        folder = request["project_dir"]
        try:
            if folder and not Path(folder).is_dir():
                raise InvalidInput(f"There is no folder {folder}. Correct `--project-dir`.")
            tools = catalog.tools_in(request["tools"])
            caller = self._identify(Path(folder or request["folder"]), request["zone"])
        except ByheartError as error:
            link.send(connection, {"error": str(error)})
            return
        if usable_cores() > 1:  # the model loads without Python's lock, so beside these imports
            self.app.warm_up()
        from byheart.mcp.server import build_server
        from byheart.mcp.transport import serve_socket

        idempotent = [tool.name for tool in tools if tool.idempotent]
        link.send(connection, {"idempotent": idempotent, "notices": self.app.settings_notices})
        server = build_server(
            self.app,
            caller,
            tools,
            ask_for_roots=not folder,
            on_listed=self.app.warm_up,
            language=self.app.settings.language,
        )
        serve_socket(server, connection)
