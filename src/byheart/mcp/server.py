"""One client's MCP server: its tools are the declared operations."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Protocol

import anyio.to_thread
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

import byheart
from byheart.errors import ByheartError, NotFound
from byheart.locales import Language
from byheart.mcp.guides import Guides
from byheart.mcp.roots import Roots
from byheart.memory.context import Caller
from byheart.memory.engine import Engine
from byheart.operations import guidance, registry
from byheart.operations.failures import failure_text
from byheart.operations.registry import Operation, Result
from byheart.operations.schemas import listed, plain_schema

Request = ServerRequestContext[Any]


class Desk(Protocol):
    """Who is calling, and where their calls run."""

    def tools(self, request: Request) -> Sequence[Operation]: ...

    async def run(
        self, request: Request, operation: Operation, given: Mapping[str, Any]
    ) -> Result: ...

    def is_discreet(self, request: Request) -> bool:
        """Whether a failure must name nothing on this machine."""


@dataclass
class _LocalDesk:
    engine: Callable[[], Engine]
    caller: Caller
    listed: Sequence[Operation]
    roots: Roots | None
    on_listed: Callable[[], None]

    def tools(self, request: Request) -> Sequence[Operation]:
        self.on_listed()
        return self.listed

    async def run(self, request: Request, operation: Operation, given: Mapping[str, Any]) -> Result:
        folder = await self.roots.folder(request) if self.roots else None
        caller = replace(self.caller, folder=folder) if folder else self.caller
        run = partial(operation.run, self.engine(), caller, given)
        # A connection has a thread to itself, so a quick call need not pay for another.
        return await anyio.to_thread.run_sync(run) if operation.slow else run()

    def is_discreet(self, request: Request) -> bool:
        return False


def build_server(
    engine: Callable[[], Engine],
    caller: Caller,
    tools: Sequence[Operation],
    *,
    ask_for_roots: bool,
    on_listed: Callable[[], None],
    language: Language | None = None,
) -> Server[Any]:
    """`engine` is asked for at each call, so that a store that cannot open is an answer."""
    roots = Roots(caller.folder)
    server = server_at(
        _LocalDesk(engine, caller, tools, roots if ask_for_roots else None, on_listed), language
    )
    server.add_notification_handler(
        "notifications/roots/list_changed", types.NotificationParams, roots.forget
    )
    return server


def server_at(desk: Desk, language: Language | None) -> Server[Any]:
    async def brief(request: Request, project: str | None) -> str:
        try:
            result = await desk.run(request, registry.find("briefing"), {"project": project})
        except Exception as error:
            text = failure_text(error, "briefing", discreet=desk.is_discreet(request))
            raise ByheartError(text) from error
        return result.answer()

    guides = Guides(brief, language)

    async def list_tools(request: Request, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_tool(one.name) for one in desk.tools(request)])

    async def call_tool(
        request: Request, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            operation = registry.find(params.name)
            if operation.toolset is None:
                raise NotFound(f"{operation.name} is not a tool. Use `byheart call`.")
            result = await desk.run(request, operation, params.arguments or {})
        except Exception as error:  # noqa: BLE001 - reported to the caller
            text = failure_text(error, params.name, discreet=desk.is_discreet(request))
            return _text_result(text, failed=True)
        if operation.toolset == "core":  # some clients would show a structured copy instead
            return _text_result(result.answer())
        content = types.TextContent(type="text", text=result.model_dump_json())
        fields = result.model_dump(mode="json")
        return types.CallToolResult(content=[content], structured_content=fields)

    server: Server[Any] = Server(
        "byheart",
        version=byheart.__version__,
        instructions=guidance.translated(guidance.INSTRUCTIONS, language),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=guides.list_resources,
        on_read_resource=guides.read_resource,
        on_list_prompts=guides.list_prompts,
        on_get_prompt=guides.get_prompt,
    )
    server.middleware.clear()  # the SDK's default is tracing
    return server


@cache
def _tool(name: str) -> types.Tool:
    operation = registry.find(name)
    return types.Tool(
        name=name,
        description=operation.description,
        input_schema=listed(plain_schema(operation.arguments)),
        annotations=types.ToolAnnotations(
            read_only_hint=operation.read_only or None,
            destructive_hint=None if operation.read_only else operation.destructive,
            open_world_hint=False,
        ),
        _meta={"anthropic/alwaysLoad": True} if operation.toolset == "core" else None,
    )


def _text_result(text: str, *, failed: bool = False) -> types.CallToolResult:
    content = types.TextContent(type="text", text=text)
    return types.CallToolResult(content=[content], is_error=failed)
