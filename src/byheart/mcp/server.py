"""The MCP server of one client: the operations as tools, with resources and prompts."""

import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import unquote, urlsplit

import anyio
import anyio.to_thread
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError

import byheart
from byheart import catalog
from byheart.app import App
from byheart.errors import ByheartError, NotFound
from byheart.locales import Language
from byheart.memory.context import Caller
from byheart.operations import guidance
from byheart.operations.arguments import listing_schema, plain_schema
from byheart.operations.registry import Operation, Result, failure_text
from byheart.runtime.files import start_at_drive

ANSWER_SECONDS = 2

log = logging.getLogger(__name__)


class Roots:
    """The folders that the client has open, asked for once and again when they change."""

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
                    self._folders = await _ask_for_roots(request)
        here = self._started_in
        if here and any(here.is_relative_to(root) for root in self._folders):
            return None
        return next(iter(self._folders), None)

    async def forget(self, request: object, params: object) -> None:
        self._folders = None


class _ListedRoots(types.Result):
    """Cursor lists bare paths, which the SDK's own model refuses."""

    roots: list[dict[str, Any]]


async def _ask_for_roots(request: ServerRequestContext[Any]) -> list[Path]:
    session = request.session
    abilities = session.client_capabilities
    if not (abilities and abilities.roots is not None and session.can_send_request):
        return []
    try:
        with anyio.fail_after(ANSWER_SECONDS):
            answer = await session.send_request(types.ListRootsRequest(), _ListedRoots)
    except (MCPError, TimeoutError, ValueError) as error:
        log.warning("The client did not list its roots: %r", error)
        return []
    uris = (str(root.get("uri", "")) for root in answer.roots)
    paths = (unquote(urlsplit(uri).path) if uri.startswith("file:") else uri for uri in uris)
    folders = (Path(start_at_drive(path)) for path in paths)
    return [folder.resolve() for folder in folders if folder.is_absolute() and folder.is_dir()]


Request = ServerRequestContext[Any]
Briefer = Callable[[Request, str | None], Awaitable[str]]

BRIEFING, GUIDE = "byheart://briefing", "byheart://guide"
_RESOURCES = {
    BRIEFING: "What to know before starting: pinned notes, rules, preferences, recent decisions",
    GUIDE: "When and how to remember and recall",
}


@dataclass(frozen=True)
class _Prompt:
    description: str
    text: str = ""
    argument: str | None = None


_PROMPTS = {
    "briefing": _Prompt("Load what memory holds for a project", argument="project"),
    "remember": _Prompt("Save something, with its reason, type and tags", guidance.SAVE, "what"),
    "recall": _Prompt("Ask what memory holds on a topic", guidance.LOOK_UP, "topic"),
    "wrap_up": _Prompt("Save what this conversation taught", guidance.WRAP_UP),
}


class Guides:
    """Handlers for the resources and the prompts."""

    def __init__(self, brief: Briefer, language: Language | None) -> None:
        self._brief = brief
        self._language = language

    async def list_resources(self, request: Request, params: object) -> types.ListResourcesResult:
        resources = [
            types.Resource(
                uri=uri, name=uri.rpartition("/")[2], description=about, mime_type="text/markdown"
            )
            for uri, about in _RESOURCES.items()
        ]
        return types.ListResourcesResult(resources=resources)

    async def read_resource(
        self, request: Request, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        if params.uri not in _RESOURCES:
            raise MCPError(types.INVALID_PARAMS, f"No such resource. Use {', '.join(_RESOURCES)}.")
        guide = guidance.translate(guidance.SKILL, self._language)
        text = guide if params.uri == GUIDE else await self._briefing(request, None)
        contents = types.TextResourceContents(uri=params.uri, text=text, mime_type="text/markdown")
        return types.ReadResourceResult(contents=[contents])

    async def list_prompts(self, request: Request, params: object) -> types.ListPromptsResult:
        prompts = [
            types.Prompt(
                name=name,
                description=prompt.description,
                arguments=[types.PromptArgument(name=prompt.argument, required=bool(prompt.text))]
                if prompt.argument
                else None,
            )
            for name, prompt in _PROMPTS.items()
        ]
        return types.ListPromptsResult(prompts=prompts)

    async def get_prompt(
        self, request: Request, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        if not (prompt := _PROMPTS.get(params.name)):
            raise MCPError(types.INVALID_PARAMS, f"No such prompt. Use {', '.join(_PROMPTS)}.")
        given = (params.arguments or {}).get(prompt.argument or "", "").strip()
        if prompt.text and prompt.argument and not given:
            raise MCPError(types.INVALID_PARAMS, f"`{prompt.argument}` is required.")
        lead = guidance.translate(prompt.text, self._language)
        text = lead + given if lead else await self._briefing(request, given or None)
        content = types.TextContent(type="text", text=text)
        return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=content)])

    async def _briefing(self, request: Request, project: str | None) -> str:
        try:
            return await self._brief(request, project)
        except ByheartError as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None


class ToolBackend(Protocol):
    """Who is calling, and where their calls run."""

    def tools(self, request: Request) -> Sequence[Operation]: ...

    async def run(
        self, request: Request, operation: Operation, given: Mapping[str, Any]
    ) -> Result: ...

    def redacts_errors(self, request: Request) -> bool:
        """Whether a failure must name nothing on this machine."""


@dataclass
class _LocalBackend:
    app: App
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
        run = partial(operation.run, self.app, caller, given)
        # A connection has a thread to itself, so a quick call need not pay for another.
        return await anyio.to_thread.run_sync(run) if operation.slow else run()

    def redacts_errors(self, request: Request) -> bool:
        return False


def build_server(
    app: App,
    caller: Caller,
    tools: Sequence[Operation],
    *,
    ask_for_roots: bool,
    on_listed: Callable[[], None],
    language: Language | None = None,
) -> Server[Any]:
    """The store is opened at the first call, so that a store that cannot open is an answer."""
    roots = Roots(caller.folder)
    server = server_at(
        _LocalBackend(app, caller, tools, roots if ask_for_roots else None, on_listed), language
    )
    server.add_notification_handler(
        "notifications/roots/list_changed", types.NotificationParams, roots.forget
    )
    return server


def server_at(backend: ToolBackend, language: Language | None) -> Server[Any]:
    async def brief(request: Request, project: str | None) -> str:
        try:
            result = await backend.run(request, catalog.find("briefing"), {"project": project})
        except Exception as error:
            text = failure_text(error, "briefing", discreet=backend.redacts_errors(request))
            raise ByheartError(text) from error
        return result.answer()

    guides = Guides(brief, language)

    async def list_tools(request: Request, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_tool(tool.name) for tool in backend.tools(request)])

    async def call_tool(
        request: Request, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            operation = catalog.find(params.name)
        except NotFound:
            tools = ", ".join(tool.name for tool in backend.tools(request))
            text = f"There is no tool {params.name!r:.80}. Use one of {tools}."
            raise MCPError(types.INVALID_PARAMS, text) from None
        if operation.toolset is None:
            text = f"{operation.name} is not a tool. Use `byheart call`."
            raise MCPError(types.INVALID_PARAMS, text)
        try:
            result = await backend.run(request, operation, params.arguments or {})
        except Exception as error:  # noqa: BLE001 - reported to the caller
            text = failure_text(error, params.name, discreet=backend.redacts_errors(request))
            return _text_result(text, failed=True)
        if operation.toolset == "core":  # some clients would show a structured copy instead
            return _text_result(result.answer())
        content = types.TextContent(type="text", text=result.model_dump_json())
        fields = result.model_dump(mode="json")
        return types.CallToolResult(content=[content], structured_content=fields)

    return Server(
        "byheart",
        version=byheart.__version__,
        instructions=guidance.translate(guidance.INSTRUCTIONS, language),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=guides.list_resources,
        on_read_resource=guides.read_resource,
        on_list_prompts=guides.list_prompts,
        on_get_prompt=guides.get_prompt,
    )


@cache
def _tool(name: str) -> types.Tool:
    operation = catalog.find(name)
    return types.Tool(
        name=name,
        description=operation.description,
        input_schema=listing_schema(plain_schema(operation.arguments)),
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
