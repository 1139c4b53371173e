"""Payloads as clients send them: recorded from those that run here, else written from docs."""

import json
from pathlib import Path

import pytest
from support.front_doors import contents, git
from support.install import write

PINNED = "Name tests after behaviour"
SCHEMA = "The schema is generated"
PATCH = "*** Begin Patch\n*** Update File: schema.sql\n*** End Patch"


@pytest.fixture(autouse=True)
def saved(memory, agents):
    memory.remember(PINNED, pinned=True)
    memory.remember("Never stamp by hand", triggers=["command:touch stamp"], guard=True)
    memory.remember(SCHEMA, triggers=["file:schema.sql"], guard=True)
    memory.remember("A broken pipe means the pager quit", triggers=["error:EPIPE"])


def captured(agents, memory):
    agents.restart()
    return " ".join(contents(memory.recall("exporter half cents", episodes=True, top_k=20)))


@pytest.mark.parametrize(
    "file", sorted(Path(__file__).with_name("data").glob("sent/*")), ids=lambda file: file.stem
)
def test_a_recorded_conversation(agents, memory, project, file):
    lines = file.read_text().replace("/home/ana", project.parent.as_posix()).splitlines()
    said = "".join(agents(client=file.stem).output(json.loads(line)) for line in lines)
    assert PINNED in said and "the pager quit" in said and said.count("stopped this call") >= 2
    assert "Why does the invoice" in captured(agents, memory)


@pytest.mark.parametrize(
    ("client", "tool", "given"),
    [
        ("copilot", "Edit", PATCH),
        ("vscode", "multi_replace_string_in_file", {"replacements": [{"filePath": "schema.sql"}]}),
        ("vscode", "editFiles", {"files": ["a.py", "schema.sql"]}),
    ],
)
def test_a_file_guard_covers_every_edit_tool(agents, client, tool, given):
    assert SCHEMA in agents(client=client).refusal({"tool_name": tool, "tool_input": given})


def test_a_guard_holds_in_the_second_open_folder(agents, project):
    (other := project.with_name("blog")).mkdir()
    git(other, "init")
    payload = {
        "hook_event_name": "preToolUse",
        "workspace_roots": [str(other), str(project)],
        "tool_name": "Write",
        "tool_input": {"file_path": str(project / "schema.sql")},
    }
    assert json.loads(agents(client="cursor").output(payload))["permission"] == "deny"


def test_copilot_s_answer_is_read_from_its_transcript(agents, memory, project):
    rows = [
        {"type": "assistant.message", "data": {"content": "The exporter truncates half cents."}},
        {"type": "assistant.message", "data": {"content": "Exporter: 3 tables"}, "agentId": "a"},
    ]
    file = write(project.parent / "events.jsonl", "\r\n".join(map(json.dumps, rows)) + '\n{"ty')
    agents(client="copilot").answer("Stop", transcript_path=str(file))
    assert "truncates" in (found := captured(agents, memory)) and "3 tables" not in found
