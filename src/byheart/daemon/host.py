"""Answers the relay's requests from one engine, in the daemon or in the caller's own process."""

from __future__ import annotations

import logging
import socket
from collections.abc import Callable
from os.path import isdir
from pathlib import Path
from typing import Any

from byheart.app import App
from byheart.errors import ByheartError, InvalidInput
from byheart.hooks.core import CATCH_UP_SECONDS, respond
from byheart.hooks.dialects import dialect_of, parse
from byheart.memory.context import Caller
from byheart.operations import registry
from byheart.operations.registry import failure_text
from byheart.relay import link
from byheart.runtime.system import usable_cores


def answer(host: Host, request: Message) -> bytes:
    client, payload = request["client"], parse(request["payload"])
    dialect = dialect_of(client, payload)
    if (event := dialect.read(client, payload)) is None:
        return b""
    folder = Path(request["folder"], event.folder)
    folder = next(filter(isdir, (folder, *folder.parents)))  # the agent may have removed it
    caller = host.app.local_caller(folder, request["zone"])
    with host.app.call(caller, "hook", wait=CATCH_UP_SECONDS) as context:
        reply = respond(context, event, request["deadline"])
    if event.moment in ("start", "prompt") and context.policy != "off" and "alone" not in request:
        host.app.warm_up()
    return dialect.write(payload, reply)


Message = dict[str, Any]

log = logging.getLogger(__name__)


class Host:
    def __init__(self, app: App | None = None) -> None:
        self.app = app or App()

    def serve(self, connection: socket.socket) -> None:
        """Serve one connection to its end."""
        with connection:
            try:
                request = link.receive(connection)
                if request["kind"] == "mcp":
                    self._serve_mcp(connection, request)
                else:
                    link.send(connection, self.answer(request))
            except ConnectionError:
                log.debug("A client left without waiting for its answer.")

    def answer(
        self, request: Message, progress: Callable[[float], object] | None = None
    ) -> Message:
        """The reply to a request of one message. A failure is a reply with `error`."""
        try:
            if request["kind"] == "call":
                return self.answer_call(request, progress)
            reply: Message = getattr(self, f"answer_{request['kind']}")(request)
        except Exception as error:  # noqa: BLE001 - reported to the caller
            return {"error": failure_text(error, f"A request of kind {request['kind']}")}
        return reply

    def answer_call(self, request: Message, progress: Callable[[float], object] | None) -> Message:
        operation = registry.find(request["name"])
        result = operation.run(self.app, self.caller(request), request["arguments"], progress)
        return {"text": result.text(), "data": result.model_dump(mode="json")}

    def answer_hook(self, request: Message) -> Message:

        return {"output": answer(self, request)}

    def answer_embed_in_background(self, request: Message) -> Message:
        """Take on what another process wrote and will not stay to embed."""
        with self.app.call(self.caller(request), wait=0) as context:
            context.engine.embed_queue.wake(context.every_space())
        self.app.warm_up()
        return {}

    def caller(self, request: Message) -> Caller:
        folder = Path(request.get("project_dir") or request["folder"])
        return self.app.local_caller(folder, request["zone"])

    def close(self) -> None:
        self.app.close()

    def _serve_mcp(self, connection: socket.socket, request: Message) -> None:
        folder = request["project_dir"]
        try:
            if folder and not Path(folder).is_dir():
                raise InvalidInput(f"--project-dir: there is no folder {folder}. Correct it.")
            tools = registry.tools_in(request["tools"])
            caller = self.caller(request)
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
