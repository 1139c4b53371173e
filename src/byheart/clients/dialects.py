"""How clients call hooks and read their answers, as differences from Claude Code's way."""

import json
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Moment = Literal[
    "start", "compacted", "prompt", "before_tool", "after_tool", "answered", "summarised", "ended"
]
Payload = Mapping[str, Any]
Answer = dict[str, Any] | str

COMMON_EVENTS: dict[str, Moment] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before_tool",
    "PostToolUse": "after_tool",
    "Stop": "answered",
}
WITH_FAILURES: dict[str, Moment] = {**COMMON_EVENTS, "PostToolUseFailure": "after_tool"}
SUBAGENTS: dict[str, Moment] = {"SubagentStart": "start"}

_TRANSCRIPT_TAIL_BYTES = 1 << 20
_TRANSCRIPT_LAG_SECONDS = 1
"""Copilot CLI writes an answer down only a moment after it reports the end of the turn."""
_ANTIGRAVITY_REQUEST = re.compile(r"<USER_REQUEST>(.*)</USER_REQUEST>", re.DOTALL)


def nested_context(event_name: str, text: str) -> Answer:
    return {"hookSpecificOutput": {"hookEventName": event_name, "additionalContext": text}}


def nested_denial(reason: str) -> Answer:
    decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}


def plain_denial(reason: str) -> Answer:
    return {"decision": "deny", "reason": reason}


@dataclass(frozen=True)
class Dialect:
    """How one client calls hooks, and reads their answers."""

    events: Mapping[str, Moment]
    """The names to register, and what each means."""
    no_output_events: frozenset[str] = frozenset()
    """Events whose answer does not reach the model. What is due then waits for the next one."""
    matcher: str | None = None
    """The tools worth a hook, where the client can choose."""
    context: Callable[[str, str], Answer] = nested_context
    denial: Callable[[str], Answer] | None = nested_denial
    shows_messages: bool = False
    """Whether `systemMessage` is shown to the user."""
    reports_failure: bool = False
    """Whether a command that is not said to have failed has worked."""
    reports_answers: bool = True
    """Whether the agent's final answer is in a payload, or in a transcript that it names."""
    timeouts: Mapping[str, int] = field(default_factory=dict)
    """For the events at which the client allows less time than usual."""
    translate: Callable[[Payload], Payload | None] = lambda payload: payload
    """Gives the payload in Claude Code's terms, or None for one that is of no use."""
    derived_events: Mapping[str, Moment] = field(default_factory=dict)
    """Events that `translate` makes out of others, and that are not registered."""

    @property
    def moments(self) -> dict[str, Moment]:
        return {**self.events, **self.derived_events}

    @property
    def tool_events(self) -> list[str]:
        return [name for name, moment in self.events.items() if moment.endswith("_tool")]

    def reaches_model(self, event: str) -> bool:
        """Whether an answer to this event is passed to the model."""
        is_silent = self.moments.get(event) in (None, "answered", "summarised", "ended")
        return not is_silent and event not in self.no_output_events


def text_of(fields: Payload, *names: str) -> str:
    """The first of these fields that holds text, or a list that starts with some."""
    for name in names:
        value = fields.get(name)
        value = value[0] if isinstance(value, list) and value else value
        if isinstance(value, str) and value:
            return value.encode(errors="replace").decode()  # JSON allows lone surrogates
    return ""


def object_in(value: object) -> Payload:
    """The value if it is an object, or the JSON text of one, as some clients send it."""
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError, RecursionError):  # then it is a tool's own text
            value = json.loads(value)
    return value if isinstance(value, dict) else {}


def event_name(payload: Payload) -> str:
    return text_of(payload, "hook_event_name", "hookEventName")


def _newest_rows(transcript: str) -> Iterator[Payload]:
    """The end of a JSON Lines file, backwards. A line that is cut off is skipped."""
    if os.path.isfile(transcript):  # noqa: PTH113 (Path raises for a long name)
        with Path(transcript).open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TRANSCRIPT_TAIL_BYTES))
            lines = file.read().decode("utf-8-sig", "replace").split("\n")
        yield from filter(None, map(object_in, reversed(lines)))


def also_at_the_top(answer: Answer) -> Answer:
    """Copilot has two engines, which read the same fields in different places."""
    assert isinstance(answer, dict)
    fields = answer["hookSpecificOutput"]
    return {**answer, **{name: fields[name] for name in fields if name != "hookEventName"}}


def cursor_context(event: str, text: str) -> Answer:
    goes_on = {"continue": True} if event == "beforeSubmitPrompt" else {}
    return {"additional_context": text, **goes_on}


def translate_copilot(payload: Payload) -> Payload:
    """Copilot gives subagents their own session ids, and answers only in the transcript."""
    if parent := text_of(payload, "parent_agent_id"):
        # The start of a subagent is the one payload that names no event.
        return {"hook_event_name": "SubagentStart", **payload, "session_id": parent}
    if event_name(payload) != "Stop" or not (transcript := text_of(payload, "transcript_path")):
        return payload
    give_up = time.monotonic() + _TRANSCRIPT_LAG_SECONDS
    while not (answer := _find_copilot_answer(transcript)) and time.monotonic() < give_up:
        time.sleep(0.05)
    return {**payload, "last_assistant_message": answer}


def _find_copilot_answer(transcript: str) -> str:
    for row in _newest_rows(transcript):
        data = object_in(row.get("data"))
        if row.get("agentId") or data.get("parentToolCallId"):
            continue
        if row.get("type") == "user.message" or data.get("toolRequests"):
            break  # the turn has no answer yet
        if row.get("type") == "assistant.message" and (answer := text_of(data, "content")):
            return answer
    return ""


def translate_qwen(payload: Payload) -> Payload | None:
    """Qwen reports a prompt without text whenever a tool's result goes to the model."""
    if event_name(payload) != "UserPromptSubmit":
        return payload
    prompt = text_of(payload, "submitted_prompt", "prompt")
    return {**payload, "prompt": prompt} if prompt else None


def translate_antigravity(payload: Payload) -> Payload | None:
    """Antigravity's payloads name no event, and hold no prompt, tool result or answer.

    The model takes text only just before it is called. The transcript says whether that call
    follows a prompt or a tool.
    """
    transcript = text_of(payload, "transcriptPath")
    common = {
        "session_id": payload.get("conversationId"),
        "workspace_roots": payload.get("workspacePaths"),
    }
    if call := object_in(payload.get("toolCall")):
        return {**common, "hook_event_name": "PreToolUse", **_antigravity_call(call)}
    step, results = _last_antigravity_step(transcript)
    calls = step.get("tool_calls")
    is_request, text = step.get("type") == "USER_INPUT", text_of(step, "content")
    if "terminationReason" in payload or "fullyIdle" in payload:
        answer = "" if is_request or calls else text
        return {**common, "hook_event_name": "Stop", "last_assistant_message": answer}
    if not payload.get("invocationNum"):
        request = _ANTIGRAVITY_REQUEST.search(text) if is_request else None
        prompt = request[1].strip() if request else ""
        return {**common, "hook_event_name": "PreInvocation", "prompt": prompt}
    if not (calls and isinstance(calls, list)):
        return None
    result = results[0] if results else {}
    return {
        **common,
        "hook_event_name": "PostToolUse",
        **_antigravity_call(object_in(calls[-1])),
        "tool_response": {"output": result.get("content"), "exit_code": result.get("exit_code")},
    }


def _last_antigravity_step(transcript: str) -> tuple[Payload, list[Payload]]:
    """The last request of the user or response of the model, and the tool results after it."""
    results: list[Payload] = []
    for row in _newest_rows(transcript):
        kind, is_ours = row.get("type"), "<byheart-memory>" in text_of(row, "content")
        if kind == "PLANNER_RESPONSE" or (
            kind == "USER_INPUT" and row.get("source") == "USER_EXPLICIT" and not is_ours
        ):
            return row, results
        if row.get("source") == "MODEL":
            results.append(row)
    return {}, results


def _antigravity_call(call: Payload) -> Payload:
    def read_argument(*names: str) -> str:
        text = text_of(object_in(call.get("args")), *names)
        with suppress(ValueError):  # the transcript holds each value as its JSON text
            return json.loads(text) if text.startswith('"') else text
        return text

    given = {
        "command": read_argument("CommandLine"),
        "file_path": read_argument("TargetFile", "AbsolutePath"),
    }
    return {"tool_name": call.get("name"), "tool_input": given}
