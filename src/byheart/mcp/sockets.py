"""Runs a server on a connected socket, through the SDK's own line transport."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, Self

from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage


def serve_socket(server: Server[Any], connection: socket.socket) -> None:
    """Serve until the other side closes. Blocks this thread."""

    async def serve() -> None:
        reader, writer = await asyncio.open_connection(sock=connection, limit=1 << 23)
        lines: Any = _Lines(reader, writer)
        try:
            async with stdio_server(lines, lines) as (read, refusals), refusals:
                await server.run(read, _Answers(lines), server.create_initialization_options())
        finally:
            writer.close()

    asyncio.run(serve())


class _Lines:
    """As much of an asynchronous text file as the transport uses."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    async def __aiter__(self) -> AsyncIterator[str]:
        with suppress(ConnectionError):
            async for line in self._reader:
                yield line.decode()

    async def write(self, text: str) -> None:
        self._writer.write(text.encode())

    async def flush(self) -> None:
        with suppress(ConnectionError):  # the reader then ends the session
            await self._writer.drain()


class _Answers:
    """Writes in the task that answers. The transport's own stream would hand over to another."""

    def __init__(self, lines: _Lines) -> None:
        self._lines = lines

    async def send(self, item: SessionMessage, /) -> None:
        text = item.message.model_dump_json(by_alias=True, exclude_unset=True)
        await self._lines.write(text + "\n")
        await self._lines.flush()

    async def aclose(self) -> None:
        """The socket stays open until the session has ended."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()
