"""MCP over streamable HTTP. It keeps no sessions, so each request stands on its own token."""

from collections.abc import Mapping, Sequence
from typing import Any

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

from byheart import catalog
from byheart.locales import Language
from byheart.mcp import server
from byheart.operations.registry import Operation, Result
from byheart.relay.screening import join_batch, screen_line, split_batch
from byheart.web.requests import caller_of, identity_of, option, read_bytes, site_of

_BATCHING_VERSION = "2025-03-26"  # the only one with batches, and meant where none is named


class _HttpBackend:
    def tools(self, request: server.Request) -> Sequence[Operation]:
        return _tools(_http(request))

    async def run(
        self, request: server.Request, operation: Operation, given: Mapping[str, Any]
    ) -> Result:
        return await site_of(http := _http(request)).run(operation, caller_of(http), given)

    def redacts_errors(self, request: server.Request) -> bool:
        return not identity_of(_http(request)).caller.sees_paths


class McpEndpoint:
    """MCP over streamable HTTP. `?project=` and `?tools=` choose the project and toolsets."""

    def __init__(self, language: Language | None = None) -> None:
        self.manager = StreamableHTTPSessionManager(
            server.server_at(_HttpBackend(), language), json_response=True, stateless=True
        )
        self.route = Route("/mcp", self, methods=["POST"])
        self.route_with_slash = Route("/mcp/", self, methods=["POST"])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        caller_of(request), _tools(request)  # a wrong URL fails at the handshake, not later
        body = await read_bytes(request)
        version = request.headers.get("mcp-protocol-version", _BATCHING_VERSION)
        if version != _BATCHING_VERSION or not (batch := split_batch(body)):
            return await self._answer(body, scope, receive, send)
        answers: list[bytes] = []

        async def collect(message: Message) -> None:
            if message["type"] == "http.response.start":
                answers.append(b"")
            else:
                answers[-1] += message.get("body", b"")

        for line in batch:
            await self._answer(line, scope, receive, collect)
        response = Response(status_code=202)  # notifications get no answer
        if answers := list(filter(None, answers)):
            response = Response(join_batch(answers), media_type="application/json")
        return await response(scope, receive, send)

    async def _answer(self, body: bytes, scope: Scope, receive: Receive, send: Send) -> None:
        unread = [body]
        if refused := screen_line(body)[1]:
            return await Response(refused, 400, media_type="application/json")(scope, receive, send)

        async def receive_again() -> Message:
            return {"type": "http.request", "body": unread.pop()} if unread else await receive()

        return await self.manager.handle_request(scope, receive_again, send)


def _tools(request: Request) -> list[Operation]:
    """The tools to list, without those that this caller could never use."""
    may_write = identity_of(request).caller.may_write
    return [
        tool
        for tool in catalog.tools_in(option(request, "tools") or "")
        if not tool.needs_tree and (may_write or tool.read_only or tool.reads)
    ]


def _http(request: server.Request) -> Request:
    assert isinstance(request.request, Request)
    return request.request
