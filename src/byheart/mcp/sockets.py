"""Runs a server on a connected socket, through the SDK's own line transport."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server


def serve_socket(server: Server[Any], connection: socket.socket) -> None:
    """Serve until the other side closes. Blocks this thread."""

    async def serve() -> None:
        reader, writer = await asyncio.open_connection(sock=connection, limit=1 << 23)
        lines: Any = _Lines(reader, writer)
        try:
            async with stdio_server(lines, lines) as (read, write):
                await server.run(read, write, server.create_initialization_options())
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
