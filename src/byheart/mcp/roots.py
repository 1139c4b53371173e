"""Asks a client which folder it has open: many start their servers somewhere else."""

import logging
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import anyio
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError

ANSWER_SECONDS = 2

log = logging.getLogger(__name__)


class Roots:
    def __init__(self, started_in: Path | None) -> None:
        self._started_in = started_in
        self._folders: list[Path] | None = None
        self._asking = anyio.Lock()

    async def folder(self, request: ServerRequestContext[Any]) -> Path | None:
        """The client's first root, unless it has none or the server started inside one."""
        if self._folders is None:
            # Calls share one question, or the first to run would make the others' time run out.
            async with self._asking:
                if self._folders is None:
                    self._folders = await _ask(request)
        here = self._started_in
        if here and any(here.is_relative_to(root) for root in self._folders):
            return None
        return next(iter(self._folders), None)

    async def forget(self, request: object, params: object) -> None:
        self._folders = None


async def _ask(request: ServerRequestContext[Any]) -> list[Path]:
    session = request.session
    abilities = session.client_capabilities
    if not (abilities and abilities.roots is not None and session.can_send_request):
        return []
    try:
        with anyio.fail_after(ANSWER_SECONDS):
            answer = await session.send_request(types.ListRootsRequest(), types.ListRootsResult)
    except (MCPError, TimeoutError, ValueError) as error:
        log.warning("The client did not list its roots: %r", error)
        return []
    folders = (Path(url2pathname(urlsplit(str(root.uri)).path)) for root in answer.roots)
    return [folder.resolve() for folder in folders if folder.is_dir()]
