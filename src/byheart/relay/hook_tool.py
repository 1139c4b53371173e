"""The unlisted MCP tool by which Claude Code sends the hooks of a tool call to a running relay."""

from __future__ import annotations

import json
import threading
import time

from byheart.relay import hook
from byheart.relay.failures import record_failure
from byheart.relay.handover import CLIENT, Claim

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from byheart.relay.messages import Origin

NAME = "byheart_tool_hook"
EVENTS = ("PreToolUse", "PostToolUse", "PostToolUseFailure")
"""No others, so that nothing can pass for the user's prompt."""
_FIELDS = (
    "hook_event_name",
    "session_id",
    "agent_id",
    "transcript_path",
    "cwd",
    "tool_use_id",
    "tool_name",
    "tool_input",
    "error",
)
INPUT: dict[str, Any] = {
    **{name: f"${{{name}}}" for name in _FIELDS},
    # The whole response would hold the text of each file that is read or edited.
    "tool_response": {name: f"${{tool_response.{name}}}" for name in ("stdout", "stderr")},
}
"""The tool's arguments, which the client fills in from a hook's payload."""


class HookTool:
    """Answers each call as `byheart hook` would, beside the relay's other traffic."""

    def __init__(self, origin: Origin, write: Callable[[bytes], None]) -> None:
        self._origin, self._write = origin, write
        self._answering: list[threading.Thread] = []
        self.claim = Claim()

    def take(self, line: bytes) -> bool:
        """False for a line that is no call of this tool."""
        if (call := _read_call(line)) is None:
            return False
        id, given = call
        if given.get("hook_event_name") in EVENTS and self.claim.take(str(given.get("session_id"))):
            thread = threading.Thread(target=self._answer, args=(id, given), daemon=True)
            thread.start()
            self._answering = [thread, *filter(threading.Thread.is_alive, self._answering)]
        else:
            self._reply(id, b"")
        return True

    def finish(self) -> None:
        for thread in self._answering:
            thread.join(hook.DEADLINE_SECONDS)

    def _answer(self, id: object, given: dict[str, Any]) -> None:
        payload = json.dumps({name: given.get(name) for name in INPUT}).encode()
        deadline = time.time() + hook.DEADLINE_SECONDS
        try:
            output, host = hook.answer(CLIENT, payload, self._origin, deadline)
        except Exception as error:  # noqa: BLE001 - a hook must stay silent
            record_failure(CLIENT, hook.describe(error))
            self.claim.release()
            output, host = b"", None
        self._reply(id, output)
        if host:
            host.close()

    def _reply(self, id: object, output: bytes) -> None:
        result = {"content": [{"type": "text", "text": output.decode()}], "resultType": "complete"}
        self._write(json.dumps({"jsonrpc": "2.0", "id": id, "result": result}).encode() + b"\n")


def _read_call(line: bytes) -> tuple[object, dict[str, Any]] | None:
    """The id and the arguments. Screening would refuse an output that was cut within an emoji."""
    if NAME.encode() not in line:
        return None
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return None  # screening says what is wrong
    match message:
        case {"id": id, "method": "tools/call", "params": {"name": name, "arguments": dict(given)}}:
            return (id, given) if name == NAME else None
    return None
