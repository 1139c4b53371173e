"""Payloads as clients send them: recorded from those that run here, else written from docs."""

import json
from pathlib import Path

import pytest
from support.front_doors import contents, git
from support.install import write

import byheart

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


@pytest.mark.parametrize("colon", [":", "%3A"])
def test_a_guard_holds_where_an_editor_puts_a_slash_before_the_drive(agents, project, colon):
    if not project.drive:  # here, `c:/shop` is a relative path
        (folder := project / "c:/shop").mkdir(parents=True)
        git(folder, "init")
    else:
        folder = project
    rule = {"triggers": ["file:ledger.sql"], "guard": True, "project": str(folder)}
    with byheart.open() as memory:
        memory.call("remember", content="The ledger is generated", **rule)
    root = "/" + (project.as_posix() if project.drive else "c:/shop").replace(":", colon)
    payload = {
        "hook_event_name": "preToolUse",
        "workspace_roots": [root],
        "tool_name": "Write",
        "tool_input": {"file_path": "ledger.sql"},
    }
    assert "The ledger is generated" in agents(client="cursor").output(payload)


def test_a_subagent_starts_with_the_rules_and_not_the_state_of_work(agents):
    earlier = agents("earlier")
    earlier.prompt("Why does the invoice exporter round half cents down?")
    earlier.answer("Stop", last_assistant_message="The exporter truncates them.")
    agent = agents()
    assert "invoice exporter" in agent.start()
    said = agent.context("SubagentStart", agent_id="a1")
    assert PINNED in said and "invoice exporter" not in said


def test_copilot_s_answer_is_read_from_its_transcript(agents, memory, project):
    rows = [
        {"type": "assistant.message", "data": {"content": "The exporter truncates half cents."}},
        {"type": "assistant.message", "data": {"content": "Exporter: 3 tables"}, "agentId": "a"},
    ]
    file = write(project.parent / "events.jsonl", "\r\n".join(map(json.dumps, rows)) + '\n{"ty')
    agents(client="copilot").answer("Stop", transcript_path=str(file))
    assert "truncates" in (found := captured(agents, memory)) and "3 tables" not in found


def test_antigravity_is_followed_through_its_transcript(agents, memory, project):
    file = project.parent / "transcript.jsonl"
    common = {"conversationId": "c", "workspacePaths": [str(project)], "transcriptPath": str(file)}

    def step(kind, source="MODEL", **fields):
        with file.open("a") as rows:
            print(json.dumps({"type": kind, "source": source, **fields}), file=rows)

    def send(**fields):
        return agents(client="antigravity").output({**common, **fields})

    request = "<USER_REQUEST>\nWhy does the exporter drop half cents?\n</USER_REQUEST><META/>"
    step("USER_INPUT", "USER_EXPLICIT", content=request)
    assert PINNED in json.loads(send(invocationNum=0))["injectSteps"][0]["userMessage"]
    edit = {"name": "write_to_file", "args": {"TargetFile": str(project / "schema.sql")}}
    assert json.loads(send(toolCall=edit))["decision"] == "deny"
    assert send(toolCall=edit) == ""  # it takes even `{}` for a refusal
    step("PLANNER_RESPONSE", tool_calls=[{"name": "run_command", "args": {"CommandLine": '"x"'}}])
    step("RUN_COMMAND", content="Error: write EPIPE", exit_code=1)
    assert "the pager quit" in send(invocationNum=1)
    step("PLANNER_RESPONSE", content="The exporter truncates half cents.")
    assert send(terminationReason="NO_TOOL_CALL") == ""
    found = captured(agents, memory)
    assert "drop half cents?" in found and "truncates" in found and "META" not in found
