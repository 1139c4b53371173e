"""MCP over a connected socket, one JSON-RPC message a line."""

import asyncio
import json
import socket
from contextlib import suppress
from typing import Any

import anyio
import mcp_types as types
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp.server.lowlevel import Server
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

LONGEST_LINE = 1 << 23


def serve_socket(server: Server[Any], connection: socket.socket) -> None:
    """Serve until the other side closes. Blocks this thread."""

    async def serve() -> None:
        reader, writer = await asyncio.open_connection(sock=connection, limit=LONGEST_LINE)
        outgoing = _Outgoing(writer)
        try:
            options = server.create_initialization_options()
            await server.run(_Incoming(reader, outgoing), outgoing, options)
        finally:
            writer.close()

    asyncio.run(serve())


class _Outgoing(ObjectSendStream[SessionMessage]):
    """Writes in the task that answers, which saves each call a switch of tasks."""

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self._writer = writer

    async def send(self, item: SessionMessage) -> None:
        text = item.message.model_dump_json(by_alias=True, exclude_unset=True)
        self._writer.write(f"{text}\n".encode())
        with suppress(ConnectionError):  # the reader then ends the session
            await self._writer.drain()

    async def aclose(self) -> None:
        """The socket stays open until the session has ended."""


class _Incoming(ObjectReceiveStream[SessionMessage | Exception]):
    """The client's messages. The relay has already refused every line that is not JSON."""

    def __init__(self, reader: asyncio.StreamReader, outgoing: _Outgoing) -> None:
        self._reader = reader
        self._outgoing = outgoing

    async def receive(self) -> SessionMessage | Exception:
        try:
            line = await self._reader.readline()
        except ConnectionError:
            raise anyio.EndOfStream from None
        if not line:
            raise anyio.EndOfStream
        try:
            message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
        except ValidationError as error:
            await self._refuse_if_request(line)
            return error
        if isinstance(message, types.JSONRPCNotification):  # also what a bad id parses as
            await self._refuse_if_request(line)
        return SessionMessage(message)

    async def _refuse_if_request(self, line: bytes) -> None:
        """The server ignores a malformed request, and its client would wait for ever."""
        match json.loads(line):
            case {"id": None, "method": str(method)} if method.startswith("notifications/"):
                pass  # some clients write a notification's absent id as null
            case {"id": id, "method": _}:
                error = types.ErrorData(code=types.INVALID_REQUEST, message="Invalid request")
                reply = types.JSONRPCError(
                    jsonrpc="2.0", id=id if type(id) in (str, int) else None, error=error
                )
                await self._outgoing.send(SessionMessage(reply))

    async def aclose(self) -> None:
        """The socket stays open until the session has ended."""
