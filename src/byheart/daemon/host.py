"""Answers the relay's requests from one engine, in the daemon or in the caller's own process."""

from __future__ import annotations

import logging
import os
import socket
import threading
from functools import cached_property
from os.path import isdir
from pathlib import Path
from typing import Any

from byheart.errors import ByheartError, InvalidInput
from byheart.hooks.core import respond
from byheart.hooks.dialects import dialect_of, parse
from byheart.memory.context import Caller, Context
from byheart.memory.engine import Engine
from byheart.mirror.owners import left_behind, note_owner, with_owner
from byheart.operations import registry
from byheart.operations.registry import failure_text
from byheart.relay import link
from byheart.runtime.system import usable_cores
from byheart.settings import Settings
from byheart.settings.loading import LoadedSettings, read_settings
from byheart.text.dates import time_zone


def answer(host: Host, request: Message) -> bytes:
    client, payload = request["client"], parse(request["payload"])
    dialect = dialect_of(client, payload)
    if (event := dialect.read(client, payload)) is None:
        return b""
    folder = Path(request["folder"], event.folder)
    folder = next(filter(isdir, (folder, *folder.parents)))  # the agent may have removed it
    context = Context(host.engine(), host.caller({**request, "project_dir": str(folder)}))
    reply = respond(context, event, request["deadline"])
    if event.moment in ("start", "prompt") and context.policy != "off" and "alone" not in request:
        host.warm_up()
    return dialect.write(payload, reply)


Message = dict[str, Any]

WARM_UP_DELAY_SECONDS = 0.05
FINISH_EMBEDDING_SECONDS = 10

log = logging.getLogger(__name__)


class Host:
    def __init__(self, *, everyone: bool = False) -> None:
        """`everyone` is for a team's server, which holds the spaces of all owners."""
        self._everyone = everyone
        self._engine: Engine | None = None
        self._opening = threading.Lock()

    @cached_property
    def _reading(self) -> LoadedSettings:
        return read_settings(dict(os.environ))

    @cached_property
    def settings(self) -> Settings:
        return with_owner(self._reading.settings)

    def engine(self) -> Engine:
        """Opened on first use, and again after a failure or once its store has been replaced."""
        with self._opening:
            lost: list[str] = []
            if self._engine and self._engine.store.is_detached():
                stale, self._engine = self._engine, None
                lost = stale.mirror.loss() if stale.mirror else []
                stale.close()
            if self._engine is None:
                self._engine = engine = Engine(self.settings, everyone=self._everyone)
                note_owner(self.settings)
                engine.pending_notices = lost + left_behind(self.settings, engine.store)
            return self._engine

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

    def answer(self, request: Message) -> Message:
        """The reply to a request of one message. A failure is a reply with `error`."""
        try:
            reply: Message = getattr(self, f"answer_{request['kind']}")(request)
        except Exception as error:  # noqa: BLE001 - reported to the caller
            return {"error": failure_text(error, f"A request of kind {request['kind']}")}
        return reply

    def answer_call(self, request: Message) -> Message:
        operation = registry.find(request["name"])
        result = operation.run(self.engine(), self.caller(request), request["arguments"])
        return {"text": result.text(), "data": result.model_dump(mode="json")}

    def answer_hook(self, request: Message) -> Message:

        return {"output": answer(self, request)}

    def answer_embed_in_background(self, request: Message) -> Message:
        """Take on what another process wrote and will not stay to embed."""
        engine = self.engine()
        engine.embed_queue.wake(Context(engine, self.caller(request)).every_space())
        self.warm_up()
        return {}

    def caller(self, request: Message) -> Caller:
        return Caller(
            self.settings.owner,
            Path(request.get("project_dir") or request["folder"]),
            zone=time_zone(request["zone"]),
        )

    def warm_up(self) -> None:
        """Fetch and load the model behind, once the answer that is on its way has left."""
        if not (self._engine and self._engine.model.loaded):
            timer = threading.Timer(WARM_UP_DELAY_SECONDS, self._prepare_model)
            timer.daemon = True
            timer.start()

    def finish(self) -> None:
        """What a short command owes after its answer, since no daemon will do it."""
        if (engine := self._engine) and engine.embed_queue.has_work:
            engine.downloads.fetch(engine.model, progress=True)
            engine.embed_queue.wait(FINISH_EMBEDDING_SECONDS)

    def close(self) -> None:
        if self._engine:
            self._engine.close()

    def _prepare_model(self) -> None:
        try:
            engine = self.engine()
            if engine.downloads.fetch(engine.model, progress=False):
                engine.model.load()
                engine.embed_queue.wake()
        except ByheartError as error:  # each answer that it affects says so too
            log.warning("%s", error)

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
            self.warm_up()
        from byheart.mcp.server import build_server, serve_socket

        idempotent = [tool.name for tool in tools if tool.idempotent]
        link.send(connection, {"idempotent": idempotent, "notices": self._reading.notices})
        server = build_server(
            self.engine,
            caller,
            tools,
            ask_for_roots=not folder,
            on_listed=self.warm_up,
            language=self.settings.language,
        )
        serve_socket(server, connection)
