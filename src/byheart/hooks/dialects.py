"""Each client's hook events, payloads and answers, as its differences from Claude Code's."""

import json
import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from byheart.errors import InvalidInput
from byheart.hooks.events import HookEvent, Moment, Reply
from byheart.limits import LABEL_CHARACTERS

Payload = Mapping[str, Any]

_FILE_KEYS = ("file_path", "filePath", "notebook_path", "absolute_path", "target_file", "path")
_WRITING_TOOL = re.compile(r"edit|write|replace|patch|create|insert|delete|append", re.IGNORECASE)
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.MULTILINE)
_EXIT_STATUS = re.compile(
    r"^(?:Exit [Cc]ode:?|Process exited with code) (-?\d{1,9})$", re.MULTILINE
)
_OUTPUT_KEYS = ("stdout", "output", "llmContent", "text_result_for_llm", "result", "stderr")


def parse(data: bytes) -> Payload:
    try:
        payload = json.loads(data)
    except (ValueError, RecursionError):
        raise InvalidInput("The payload is not JSON.") from None
    if not isinstance(payload, dict):
        raise InvalidInput("The payload is not a JSON object.")
    return payload


def text_of(fields: Payload, *names: str) -> str:
    """The first of these fields that holds text, or a list that starts with some."""
    for name in names:
        value = fields.get(name)
        value = value[0] if isinstance(value, list) and value else value
        if isinstance(value, str) and value:
            return value.encode(errors="replace").decode()  # JSON allows lone surrogates
    return ""


def tool_of(payload: Payload) -> tuple[str, tuple[str, ...], bool]:
    """The shell command, the files, and whether the tool changes them."""
    name = text_of(payload, "tool_name", "toolName")
    given = _object(payload.get("tool_input", payload.get("toolArgs")))
    if file := text_of(given, *_FILE_KEYS):
        return "", (file,), bool(_WRITING_TOOL.search(name))
    if "patch" in name.lower():
        patch = text_of(given, "command", "input", "patch", "patchText")
        files = tuple(path.strip() for path in _PATCHED_FILE.findall(patch))
        return "", files, bool(files)
    if isinstance(words := given.get("command"), list):
        given = {"command": shlex.join(map(str, words))}
    return text_of(given, "command", "cmd"), (), False


def outcome_of(payload: Payload) -> tuple[str, bool | None]:
    """What a tool printed, and whether it failed, if the payload says."""
    names = ("tool_response", "tool_output", "tool_result")
    response = next((payload[name] for name in names if payload.get(name)), None)
    fields = _object(response) or {"output": response}
    error = text_of(payload, "error", "error_message") or text_of(fields, "error")
    error = error or text_of(_object(fields.get("error")), "message")
    text = "\n".join(filter(None, [*(text_of(fields, key) for key in _OUTPUT_KEYS), error]))
    status = fields.get("exit_code", fields.get("exitCode"))
    if status is None and "stdout" not in fields and (stated := _EXIT_STATUS.search(text)):
        status = int(stated[1])
    if error or fields.get("success") is False:
        return text, True
    return text, None if status is None else status != 0


def _object(value: object) -> Payload:
    """Some clients send an object as its JSON text."""
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError, RecursionError):  # then it is a tool's own text
            value = json.loads(value)
    return value if isinstance(value, dict) else {}


Answer = dict[str, Any] | str

_SILENT_MOMENTS = ("answered", "summarised", "ended")
_LONGEST_PATH = 4096
"""A longer one is no real path, and walking up its folders would take for ever."""


def nested_context(event_name: str, text: str) -> Answer:
    return {"hookSpecificOutput": {"hookEventName": event_name, "additionalContext": text}}


def nested_denial(reason: str) -> Answer:
    decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}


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
    timeouts: Mapping[str, int] = field(default_factory=dict)
    """For the events at which the client allows less time than usual."""
    ignores: Callable[[Payload], bool] = lambda payload: False

    @property
    def tool_events(self) -> list[str]:
        return [name for name, moment in self.events.items() if moment.endswith("_tool")]

    def read(self, client: str, payload: Payload) -> HookEvent | None:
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
        elif moment == "summarised":
            text = text_of(payload, "compact_summary")
        command, files, writes = tool_of(payload)
        return HookEvent(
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
            can_inject=name not in self.no_output_events and moment not in _SILENT_MOMENTS,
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


_COMMON: dict[str, Moment] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before_tool",
    "PostToolUse": "after_tool",
    "Stop": "answered",
}

_WITH_FAILURES: dict[str, Moment] = {**_COMMON, "PostToolUseFailure": "after_tool"}

_CLAUDE_CODE = Dialect(
    {**_WITH_FAILURES, "PostCompact": "summarised", "SessionEnd": "ended"},
    matcher="Bash|PowerShell|Read|Edit|MultiEdit|Write|NotebookEdit",
    shows_messages=True,
    reports_failure=True,
)


def _also_at_the_top(answer: Answer) -> Answer:
    """VS Code has two engines, which read the same fields in different places."""
    assert isinstance(answer, dict)
    fields = answer["hookSpecificOutput"]
    return {**answer, **{name: fields[name] for name in fields if name != "hookEventName"}}


def _cursor_context(event: str, text: str) -> Answer:
    goes_on = {"continue": True} if event == "beforeSubmitPrompt" else {}
    return {"additional_context": text, **goes_on}


DIALECTS: dict[str, Dialect] = {
    "claude-code": _CLAUDE_CODE,
    "codex": Dialect(
        {**_COMMON, "SessionEnd": "ended"}, shows_messages=True, timeouts={"SessionEnd": 3}
    ),
    "gemini": Dialect(
        {
            "SessionStart": "start",
            "BeforeAgent": "prompt",
            "BeforeTool": "before_tool",
            "AfterTool": "after_tool",
            "AfterAgent": "answered",
            "PreCompress": "compacted",
            "SessionEnd": "ended",
        },
        no_output_events=frozenset({"BeforeTool", "PreCompress"}),
        matcher="run_shell_command|read_file|write_file|replace",
        denial=lambda reason: {"decision": "deny", "reason": reason},
        shows_messages=True,
        # It announces an automatic compression on every turn, before it checks for the need.
        ignores=lambda payload: payload.get("trigger") == "auto",
    ),
    "cursor": Dialect(
        {
            "sessionStart": "start",
            "beforeSubmitPrompt": "prompt",
            "preToolUse": "before_tool",
            "postToolUse": "after_tool",
            "postToolUseFailure": "after_tool",
            "afterAgentResponse": "answered",
            "preCompact": "compacted",
            "sessionEnd": "ended",
        },
        no_output_events=frozenset({"preToolUse", "postToolUseFailure", "preCompact"}),
        context=_cursor_context,
        denial=lambda reason: {
            "permission": "deny",
            "agent_message": reason,
            "user_message": reason,
        },
    ),
    "vscode": Dialect(
        {**_WITH_FAILURES, "PreCompact": "compacted"},
        no_output_events=frozenset({"UserPromptSubmit", "PreToolUse", "PreCompact"}),
        context=lambda event, text: _also_at_the_top(nested_context(event, text)),
        denial=lambda reason: _also_at_the_top(nested_denial(reason)),
        shows_messages=True,
    ),
    "windsurf": Dialect(
        {**_COMMON, "PostCompaction": "compacted"},
        no_output_events=frozenset({"SessionStart", "PreToolUse", "PostCompaction"}),
        denial=lambda reason: {"decision": "block", "reason": reason},
    ),
    # Kiro stops a call only on exit status 2, which a hook never gives.
    "kiro": Dialect(_COMMON, context=lambda event, text: text, denial=None),
    "trae": Dialect(_COMMON, no_output_events=frozenset({"PreToolUse"})),
    "opencode": replace(_CLAUDE_CODE, events=_WITH_FAILURES, matcher=None),
}


def dialect_of(client: str, payload: Payload) -> Dialect:
    """That of the client which sent the payload, since others run Claude Code's hooks too."""
    if client not in DIALECTS:
        raise InvalidInput(f"There is no client {client!r:.40}. Use one of {', '.join(DIALECTS)}.")
    if client == "claude-code" and "cursor_version" in payload:
        return DIALECTS["cursor"]
    if client == "claude-code" and "timestamp" in payload and "permission_mode" not in payload:
        return DIALECTS["vscode"]
    return DIALECTS[client]
