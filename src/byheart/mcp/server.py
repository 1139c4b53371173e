"""One client's MCP server: its tools are the declared operations."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import anyio.to_thread
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

import byheart
from byheart.errors import NotFound
from byheart.mcp.guides import Guides
from byheart.mcp.roots import Roots
from byheart.memory.context import Caller
from byheart.memory.engine import Engine
from byheart.operations import guidance, registry
from byheart.operations.failures import failure_text
from byheart.operations.registry import Operation
from byheart.operations.schemas import listed, plain_schema

Request = ServerRequestContext[Any]


def build_server(
    engine: Callable[[], Engine],
    caller: Caller,
    tools: Sequence[Operation],
    *,
    ask_for_roots: bool,
    on_listed: Callable[[], None],
) -> Server[Any]:
    """`engine` is asked for at each call, so that a store that cannot open is an answer."""
    roots = Roots(caller.folder)

    async def located(request: Request) -> Caller:
        if ask_for_roots and (folder := await roots.folder(request)):
            return replace(caller, folder=folder)
        return caller

    async def brief(request: Request, project: str | None) -> str:
        briefing = registry.find("briefing")
        return briefing.run(engine(), await located(request), {"project": project}).answer()

    guides = Guides(brief)

    async def list_tools(request: Request, params: object) -> types.ListToolsResult:
        on_listed()
        return types.ListToolsResult(tools=[_tool(operation.name) for operation in tools])

    async def call_tool(
        request: Request, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            operation = registry.find(params.name)
            if operation.toolset is None:
                raise NotFound(f"{operation.name} is not a tool. Use `byheart call`.")
            run = partial(operation.run, engine(), await located(request), params.arguments or {})
            # A connection has a thread to itself, so a quick call need not pay for another.
            result = await anyio.to_thread.run_sync(run) if operation.slow else run()
        except Exception as error:  # noqa: BLE001 - reported to the caller
            return _text_result(failure_text(error, params.name), failed=True)
        if operation.toolset == "core":  # some clients would show a structured copy instead
            return _text_result(result.answer())
        content = types.TextContent(type="text", text=result.model_dump_json())
        fields = result.model_dump(mode="json")
        return types.CallToolResult(content=[content], structured_content=fields)

    server: Server[Any] = Server(
        "byheart",
        version=byheart.__version__,
        instructions=guidance.INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=guides.list_resources,
        on_read_resource=guides.read_resource,
        on_list_prompts=guides.list_prompts,
        on_get_prompt=guides.get_prompt,
    )
    server.middleware.clear()  # the SDK's default is tracing
    server.add_notification_handler(
        "notifications/roots/list_changed", types.NotificationParams, roots.forget
    )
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
