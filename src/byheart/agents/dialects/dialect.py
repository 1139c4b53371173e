"""A dialect reads a client's payload as an event, and writes a reply as its answer."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from byheart.agents.dialects.payloads import Payload, outcome_of, text_of, tool_of
from byheart.delivery.events import Event, Moment, Reply
from byheart.errors import InvalidInput
from byheart.limits import LABEL_CHARACTERS

Answer = dict[str, Any] | str

_LONGEST_PATH = 4096
"""A longer one is no real path, and walking up its folders would take for ever."""


def nested_context(event_name: str, text: str) -> Answer:
    return {"hookSpecificOutput": {"hookEventName": event_name, "additionalContext": text}}


def nested_denial(reason: str) -> Answer:
    decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}


@dataclass(frozen=True)
class Dialect:
    events: Mapping[str, Moment]
    """The names to register, and what each means."""
    deaf: frozenset[str] = frozenset()
    """Events whose answer does not reach the model. What is due then waits for the next one."""
    matcher: str | None = None
    """The tools worth a hook, where the client can choose."""
    context: Callable[[str, str], Answer] = nested_context
    denial: Callable[[str], Answer] | None = nested_denial
    shows_messages: bool = False
    """Whether `systemMessage` is shown to the user."""
    reports_failure: bool = False
    """Whether a command that is not said to have failed has worked."""
    ignores: Callable[[Payload], bool] = lambda payload: False

    @property
    def tool_events(self) -> list[str]:
        return [name for name, moment in self.events.items() if moment.endswith("_tool")]

    def read(self, client: str, payload: Payload) -> Event | None:
        """None for an event that is of no use."""
        if not (name := event_name(payload)):
            raise InvalidInput("The payload names no hook_event_name.")
        moment = self.events.get(name)
        if moment is None or self.ignores(payload):
            return None
        if moment == "start" and payload.get("source") in ("compact", "clear"):
            moment = "compacted"
        session = text_of(payload, "conversation_id", "session_id", "sessionId", "transcript_path")
        folder = text_of(payload, "cwd", "workspace_roots")[:_LONGEST_PATH]
        text, failed = outcome_of(payload) if moment == "after_tool" else ("", False)
        if name.endswith("Failure"):
            failed = True
        if moment == "answered":
            text = text_of(payload, "last_assistant_message", "prompt_response", "text")
        command, files, writes = tool_of(payload)
        return Event(
            moment,
            client,
            (session or f"{client}:{folder}")[-LABEL_CHARACTERS:],
            text_of(payload, "agent_id")[:LABEL_CHARACTERS],
            folder,
            text_of(payload, "prompt") if moment == "prompt" else text,
            command,
            tuple(file[:_LONGEST_PATH] for file in files),
            writes,
            failed=False if failed is None and self.reports_failure else failed,
            can_inject=name not in self.deaf and moment != "answered",
            can_stop=moment == "before_tool" and self.denial is not None,
            transcript=text_of(payload, "transcript_path")[:_LONGEST_PATH],
        )

    def write(self, payload: Payload, reply: Reply) -> bytes:
        if not reply.context:
            return b""
        if reply.stop and self.denial:
            answer = self.denial(reply.context)
        else:
            answer = self.context(event_name(payload), reply.context)
        if isinstance(answer, str):
            return answer.encode()
        if reply.announcement and self.shows_messages:
            answer["systemMessage"] = reply.announcement
        return json.dumps(answer).encode()


def event_name(payload: Payload) -> str:
    return text_of(payload, "hook_event_name", "hookEventName")
