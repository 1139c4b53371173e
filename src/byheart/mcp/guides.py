"""Resources and prompts: the briefing, and how to use the tools, for clients without hooks."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError

from byheart.errors import ByheartError
from byheart.locales import Language
from byheart.operations import guidance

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
        guide = guidance.translated(guidance.SKILL, self._language)
        text = guide if params.uri == GUIDE else await self._briefing(request, None)
        contents = types.TextResourceContents(uri=params.uri, text=text, mime_type="text/markdown")
        return types.ReadResourceResult(contents=[contents])

    async def list_prompts(self, request: Request, params: object) -> types.ListPromptsResult:
        prompts = [
            types.Prompt(
                name=name,
                description=one.description,
                arguments=[types.PromptArgument(name=one.argument, required=bool(one.text))]
                if one.argument
                else None,
            )
            for name, one in _PROMPTS.items()
        ]
        return types.ListPromptsResult(prompts=prompts)

    async def get_prompt(
        self, request: Request, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        if not (prompt := _PROMPTS.get(params.name)):
            raise MCPError(types.INVALID_PARAMS, f"No such prompt. Use {', '.join(_PROMPTS)}.")
        given = (params.arguments or {}).get(prompt.argument or "", "").strip()
        if prompt.text and prompt.argument and not given:
            raise MCPError(types.INVALID_PARAMS, f"{prompt.argument}: is required.")
        lead = guidance.translated(prompt.text, self._language)
        text = lead + given if lead else await self._briefing(request, given or None)
        content = types.TextContent(type="text", text=text)
        return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=content)])

    async def _briefing(self, request: Request, project: str | None) -> str:
        try:
            return await self._brief(request, project)
        except ByheartError as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None
