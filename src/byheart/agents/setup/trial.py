"""Starts the server as an app would, and saves, finds and erases a note through it."""

import os
import secrets
import tempfile
from pathlib import Path
from typing import IO

import anyio
from mcp import ClientSession, MCPError, StdioServerParameters, stdio_client, types

from byheart.agents.setup import launcher
from byheart.embedding import Model
from byheart.errors import ByheartError
from byheart.settings import settings_under

PATIENCE_SECONDS = 90


def fetch_model() -> None:
    """The one that clients will use, which the launcher may name."""
    variables = {**launcher.carried(), **launcher.shell_settings()}
    Model(settings_under(variables)).fetch()


def round_trip() -> None:
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as errors:
        try:
            failure = anyio.run(_converse, errors)
        except* (MCPError, OSError) as group:
            errors.seek(0)
            failure = errors.read().strip() or repr(group.exceptions[0])
    if failure:
        raise ByheartError(f"The server failed its round trip: {failure}\nRun `byheart doctor`.")


async def _converse(errors: IO[str]) -> str | None:
    """What went wrong, if anything."""
    command, *arguments = launcher.command("mcp", portable=False)
    environment = dict(os.environ)
    if not launcher.WINDOWS:
        environment = {name: v for name, v in environment.items() if "BYHEART_" not in name}
        environment["PATH"] = launcher.BARE_PATH
    server = StdioServerParameters(
        command=command, args=arguments, env=environment, cwd=Path.home().anchor
    )
    with anyio.fail_after(PATIENCE_SECONDS):
        async with stdio_client(server, errors) as streams, ClientSession(*streams) as session:  # type: ignore[arg-type]
            await session.initialize()
            note = {"content": f"byheart set-up check {secrets.token_hex(6)}", "scope": "user"}
            saved = await session.call_tool("remember", note)
            if saved.is_error:
                return _text(saved)
            id = _text(saved).split()[1]
            found = await session.call_tool("recall", {"query": note["content"], "scope": "user"})
            erased = await session.call_tool("forget", {"id": id})
    if id not in _text(found):
        return f"a saved note was not found. {_text(found)}"
    return _text(erased) if erased.is_error else None


def _text(result: types.CallToolResult) -> str:
    return "".join(block.text for block in result.content if isinstance(block, types.TextContent))
