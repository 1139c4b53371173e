"""Each client is heard and answered in its own words."""

import json

import pytest
from support.hooks import bash

RULE = "Seed only the scratch database"
CURSOR = {"conversation_id": "c", "cursor_version": "3.20", "workspace_roots": ["."]}


@pytest.fixture(autouse=True)
def saved(memory, agents):
    memory.remember(RULE, triggers=["make seed"], guard=True, pinned=True)
    memory.remember("The schema is generated", triggers=["file:schema.sql", "error:EPIPE"])


@pytest.mark.parametrize(
    ("client", "event", "tool", "decision"),
    [
        ("codex", "PreToolUse", "Bash", '"permissionDecision": "deny"'),
        ("gemini", "BeforeTool", "run_shell_command", '{"decision": "deny", "reason"'),
        ("cursor", "preToolUse", "Shell", '{"permission": "deny", "agent_message"'),
        ("vscode", "PreToolUse", "run_in_terminal", '}, "permissionDecision": "deny"'),
        ("windsurf", "PreToolUse", "exec", '{"decision": "block", "reason"'),
        ("trae", "PreToolUse", "RunCommand", '"permissionDecision": "deny"'),
        ("opencode", "PreToolUse", "bash", '"permissionDecision": "deny"'),
    ],
)
def test_a_guard_stops_the_call_once(agents, client, event, tool, decision):
    agent, call = agents(client=client), {**bash("make seed"), "tool_name": tool}
    said = json.dumps(agent.answer(event, **call))
    assert decision in said and RULE in said
    assert agent.answer(event, **call) == {}


def test_kiro_is_told_in_plain_text_and_only_where_it_listens(agents):
    agent, read = agents(client="kiro"), {"tool_name": "read", "tool_input": {"path": "schema.sql"}}
    for event in ("PreToolUse", "PostToolUse"):
        assert agent.answer(event, **read) == agent.answer(event, **bash("make seed")) == {}
    said = agent.output({"hook_event_name": "SessionStart", "session_id": "one"})
    assert said.startswith("<byheart-memory>") and RULE in said


def test_codex_patches_and_failures_without_a_status(agents):
    patch = {"command": "*** Begin Patch\n*** Update File: db/schema.sql\n*** End Patch"}
    agent = agents(client="codex")
    assert "generated" in agent.context("PreToolUse", tool_name="apply_patch", tool_input=patch)
    assert "generated" in agent.context("PostToolUse", **bash("x"), tool_response="Error: EPIPE")


def test_what_gemini_cannot_hear_waits_for_the_next_event(agents):
    agent = agents(client="gemini")
    read = {"tool_name": "read_file", "tool_input": {"file_path": "schema.sql"}}
    assert agent.answer("BeforeTool", **read) == {}
    assert "generated" in agent.context("AfterTool", **read, tool_response={"llmContent": ""})
    failed = {"llmContent": "Output: write EPIPE\nExit Code: 1"}
    assert "generated" in agent.context("AfterTool", **bash("x"), tool_response=failed)
    agent.answer("PreCompress", trigger="auto")
    assert agent.answer("BeforeAgent", prompt="go on") == {}
    assert agent.answer("PreCompress", trigger="manual") == {}
    assert RULE in agent.context("BeforeAgent", prompt="go on")


def test_vs_code_hears_of_a_captured_rule_at_once(agents):
    prompt = {"sessionId": "v", "hookEventName": "UserPromptSubmit", "prompt": "never push to main"}
    answer = json.loads(agents(client="vscode").output(prompt))
    assert "never push to main" in answer["additionalContext"]
    assert "byheart forget m_" in answer["systemMessage"]


@pytest.mark.parametrize("order", [("claude-code", "cursor"), ("cursor", "claude-code")])
def test_claude_code_s_hook_run_by_cursor_does_not_deliver_twice(agents, order):
    def both(event, **fields):
        payload = {**CURSOR, "hook_event_name": event, **fields}
        said = [agents(client=client).output(payload) for client in order]
        return [json.loads(one) for one in said if one]

    (briefing,) = both("sessionStart")
    assert RULE in briefing["additional_context"]
    assert len(both("preToolUse", **bash("make seed"))) == 1
    assert both("preCompact") == []
    (briefing,) = both("beforeSubmitPrompt", prompt="go on")
    assert briefing["continue"] is True and RULE in briefing["additional_context"]


@pytest.mark.parametrize("value", [None, 7, [], [[]], {"command": 1}, "\ud800", "a\0b", "{" * 9999])
def test_fields_of_any_shape_are_survived(agents, value):
    fields = ["session_id", "cwd", "prompt", "tool_name", "tool_input", "tool_response", "error"]
    for event in ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"):
        agents().output({"hook_event_name": event, **dict.fromkeys(fields, value)})
    assert RULE in agents("two").start()


@pytest.mark.parametrize(
    ("tool", "given"),
    [
        ("ApplyPatch", {"input": "*** Begin Patch\n*** Update File: schema.sql\n*** End Patch"}),
        ("mcp__files__patch_file", {"path": "schema.sql", "patch": "-a\n+b"}),
    ],
)
def test_a_patch_names_its_file_however_the_tool_is_spelled(agents, tool, given):
    assert "generated" in agents().context("PreToolUse", tool_name=tool, tool_input=given)
