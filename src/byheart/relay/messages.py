"""The requests that the daemon answers. Only type checkers import this, so a hook pays nothing.

A reply is a dict with `error` if the request failed, and else with what each request names.
One with `denied` leaves the work to the caller, as in a folder that the daemon may not read.
"""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict

Reply = dict[str, Any]


class Origin(TypedDict):
    """Where the caller is, since the daemon is elsewhere."""

    folder: str
    zone: str | None


class CallRequest(Origin):
    """Run an operation. The reply has `text` and `data`."""

    kind: Literal["call"]
    name: str
    arguments: Mapping[str, Any]


class HookRequest(Origin):
    """Answer a client's hook. The reply has `output`."""

    kind: Literal["hook"]
    client: str
    payload: bytes
    deadline: float
    """The Unix time after which the hook stops listening."""
    alone: bool
    """Whether the hook's own process answers it, and ends straight after."""


class McpRequest(Origin):
    """The reply has `idempotent` and `notices`. The connection then carries MCP."""

    kind: Literal["mcp"]
    project_dir: str | None
    tools: str


class EmbedRequest(Origin):
    """Embed what another process wrote and will not stay for. The reply is empty."""

    kind: Literal["embed_in_background"]


class ControlRequest(TypedDict):
    """`status` describes the process. `stop` has no reply: the socket closes as it ends."""

    kind: Literal["status", "stop"]


Request = CallRequest | HookRequest | McpRequest | EmbedRequest | ControlRequest
