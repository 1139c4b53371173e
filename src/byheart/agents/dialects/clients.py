"""The dialect of each client."""

from dataclasses import replace

from byheart.agents.dialects.dialect import Answer, Dialect, nested_context, nested_denial
from byheart.agents.dialects.payloads import Payload
from byheart.delivery.events import Moment
from byheart.errors import InvalidInput

_COMMON: dict[str, Moment] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before_tool",
    "PostToolUse": "after_tool",
    "Stop": "answered",
}

_CLAUDE_CODE = Dialect(
    {**_COMMON, "PostToolUseFailure": "after_tool"},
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
    "codex": Dialect(_COMMON, shows_messages=True),
    "gemini": Dialect(
        {
            "SessionStart": "start",
            "BeforeAgent": "prompt",
            "BeforeTool": "before_tool",
            "AfterTool": "after_tool",
            "AfterAgent": "answered",
            "PreCompress": "compacted",
        },
        deaf=frozenset({"BeforeTool", "PreCompress"}),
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
        },
        deaf=frozenset({"preToolUse", "postToolUseFailure", "preCompact"}),
        context=_cursor_context,
        denial=lambda reason: {
            "permission": "deny",
            "agent_message": reason,
            "user_message": reason,
        },
    ),
    "vscode": Dialect(
        {**_CLAUDE_CODE.events, "PreCompact": "compacted"},
        deaf=frozenset({"UserPromptSubmit", "PreToolUse", "PreCompact"}),
        context=lambda event, text: _also_at_the_top(nested_context(event, text)),
        denial=lambda reason: _also_at_the_top(nested_denial(reason)),
        shows_messages=True,
    ),
    "windsurf": Dialect(
        {**_COMMON, "PostCompaction": "compacted"},
        deaf=frozenset({"SessionStart", "PreToolUse", "PostCompaction"}),
        denial=lambda reason: {"decision": "block", "reason": reason},
    ),
    # Kiro stops a call only on exit status 2, which a hook never gives.
    "kiro": Dialect(_COMMON, context=lambda event, text: text, denial=None),
    "trae": Dialect(_COMMON, deaf=frozenset({"PreToolUse"})),
    "opencode": replace(_CLAUDE_CODE, matcher=None),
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
