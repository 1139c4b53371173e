"""In the real Claude Code, the server answers a tool call's hooks, or else a command does."""

import json
import shutil
import subprocess

import psutil
import pytest
from support.front_doors import PATIENCE_SECONDS, eventually
from support.install import install, read, snapshot, uninstall, write
from support.real_clients import claude

from byheart.relay import daemons, handover, hook_tool
from byheart.relay.failures import recent_failures

pytestmark = pytest.mark.clients

STOPPED = "byheart stopped this call"
SEED = ("Bash", {"command": "make seed"})
LOOK = ("Bash", {"command": "ls"})
PLUGIN = ".claude/skills/byheart-hooks"
COUNTING = """\
import os, sys
if "hook" in sys.argv:
    from byheart.relay import hook
    def read(read=hook._read_payload):
        payload = read()
        if b'"tool_use_id"' in payload:
            with open(os.path.expanduser("~/starts"), "a") as log:
                log.write("x")
        return payload
    hook._read_payload = read
"""


@pytest.fixture
def user(home):
    return home.parent


@pytest.fixture(autouse=True)
def environment(environment, memory, user):
    """A guard on `make seed`, and a `make` that leaves a file or fails."""
    make = '#!/bin/sh\n[ $1 = seed ] && exec touch seeded\necho "Error: $1 EPIPE" >&2; exit 2\n'
    write(user / "tools/make", make).chmod(0o755)
    write(user / "site/sitecustomize.py", COUNTING)
    install("claude-code")
    memory.remember("Seed only with DB=scratch", triggers=["command:make seed"], guard=True)
    path = f"{user}/tools:{environment['PATH']}"
    return {**environment, "PATH": path, "PYTHONPATH": str(user / "site")}


@pytest.fixture
def starts(user):
    """How often a tool call's hook has started Python."""
    log = write(user / "starts", "")
    return lambda: len(log.read_text())


def hook_errors(user):
    transcripts = user.glob(".claude/projects/**/*.jsonl")
    lines = (line for file in transcripts for line in file.read_text().splitlines())
    return [json.loads(line)["attachment"] for line in lines if "hook_non_blocking_error" in line]


def writes(project, *names, content="x"):
    return [("Write", {"file_path": str(project / name), "content": content}) for name in names]


def relay_of(user):
    """The server that this test's client has started."""
    [file] = (user / ".byheart/handover").iterdir()
    return psutil.Process(int(file.read_text().split()[0]))


def test_after_a_turn_s_first_call_none_starts_python(
    environment, model, memory, project, user, starts
):
    memory.remember("A broken pipe means the pager quit", triggers=["error:EPIPE"])
    memory.remember("Tables are named in the plural", triggers=["file:first.sql"])
    counts = []
    model.on_request = lambda: counts.append(starts())
    model.calls = [
        LOOK,
        SEED,
        ("Bash", {"command": "make log"}),
        *writes(project, "first.sql", "second.sql", content="-- 北京\n" * 100_000),
    ]
    command = ["claude", "-p", "Do the task of today.", "--allowedTools", "Bash,Write"]
    options = {"stdin": subprocess.DEVNULL, "timeout": PATIENCE_SECONDS, "check": True}
    subprocess.run([*command, "--permission-mode", "default"], env=environment, **options)

    assert counts[1] <= 1 and counts[-1] == counts[1]
    for number, said in enumerate((STOPPED, "Notes on this error", "Notes on this file"), 2):
        assert [request.count(said) for request in model.requests[number - 1 :][:2]] == [0, 1]
    assert not (project / "seeded").exists()
    assert "Edited: first.sql, second.sql" in memory.call("briefing").briefing
    assert (hook_errors(user), recent_failures(3600)) == ([], [])


def test_the_model_cannot_see_or_call_the_tool(environment, model):
    model.calls = [(f"mcp__byheart__{hook_tool.NAME}", {"hook_event_name": "UserPromptSubmit"})]
    with claude(environment) as say:
        say("Look around.")
    first = model.requests[0]
    assert "mcp__byheart__recall" in first
    assert hook_tool.NAME not in first and "byheart-hooks" not in first
    assert "No such tool" in model.requests[1]


@pytest.mark.parametrize("background", [False, True])
@pytest.mark.parametrize("tools", ["", "tools: Bash", "disallowedTools: mcp__byheart"])
def test_a_guard_holds_in_a_subagent(environment, model, project, user, tools, background):
    write(user / ".claude/agents/filler.md", f"---\nname: filler\ndescription: Fills\n{tools}\n---")
    task = {"description": "Fill", "prompt": "Fill it up.", "subagent_type": "filler"}

    def script():
        if "Fill it up." in json.dumps(json.loads(model.requests[-1])["messages"][0]):
            model.calls = [] if "tool_use_id" in model.requests[-1] else [SEED]

    model.on_request = script
    model.calls = [LOOK, ("Agent", {**task, "run_in_background": background})]
    with claude(environment) as say:
        say("Have the database filled.")
        eventually(lambda: STOPPED in "".join(model.requests) or (project / "seeded").exists())
    assert not (project / "seeded").exists() and hook_errors(user) == []


@pytest.mark.parametrize(
    "lack", ["no server", "denied", "no plugin", "another store", "late server", "older hooks"]
)
def test_guards_notes_and_capture_need_no_server(environment, model, memory, project, user, lack):
    options = {
        "no server": ["--strict-mcp-config"],
        "denied": ["--disallowedTools", "mcp__byheart"],
    }.get(lack, [])
    servers, settings = read(user / ".claude.json"), read(user / ".claude/settings.json")
    entry = servers["mcpServers"]["byheart"]
    if lack == "no plugin":  # as in a version that reads none there
        shutil.rmtree(user / PLUGIN)
    elif lack == "another store":
        entry["env"] = {"BYHEART_STORE": str(user / "other.db")}
    elif lack == "late server":
        entry["args"][1] = f"sleep 5; {entry['args'][1]}"
    elif lack == "older hooks":  # every event comes both ways
        for [group] in settings["hooks"].values():
            handler = group["hooks"][0]
            handler["command"] = handler["command"].removeprefix(f"{handover.IS_CLAIMED} || ")
    write(user / ".claude.json", servers), write(user / ".claude/settings.json", settings)
    memory.remember("The seeds are in seeds.csv", triggers=["command:make seed"])
    memory.remember("The schema is generated", triggers=["file:schema.sql"], guard=True)

    model.calls = [SEED, SEED, *writes(project, "schema.sql", "first.sql", "second.sql")]
    has_run = []
    model.on_request = lambda: has_run.append((project / "seeded").exists())
    with claude(environment, *options) as say:
        say("Write the tables for the invoices.")
    assert has_run[:3] == [False, False, True] and STOPPED in model.requests[1]
    assert model.requests[2].count("Notes on this command") == 1
    assert not (project / "schema.sql").exists()
    assert "Edited: first.sql, second.sql" in memory.call("briefing").briefing


@pytest.mark.parametrize("ended", ["server", "daemon"])
def test_a_guard_holds_when_a_process_ends_between_calls(environment, model, project, user, ended):
    def end():
        if len(model.requests) == 2 and ended == "daemon":
            daemons.stop_all()
        elif len(model.requests) == 2:
            (relay := relay_of(user)).kill()
            relay.wait(PATIENCE_SECONDS)

    model.on_request, model.calls = end, [LOOK, SEED]
    with claude(environment) as say:
        say("Fill the database.")
    assert STOPPED in model.requests[2] and not (project / "seeded").exists()


def test_a_guard_holds_when_the_plugin_is_switched_off_in_a_session(
    environment, model, project, user
):
    with claude(environment) as say:
        model.calls = [LOOK]
        say("Look around.")
        assert relay_of(user).is_running()
        shutil.rmtree(user / PLUGIN)
        say("/reload-plugins")
        model.calls = [SEED]
        say("Fill the database.")
    assert STOPPED in model.requests[-1] and not (project / "seeded").exists()


def test_uninstall_leaves_nothing_of_it(environment, model, user):
    model.calls = [LOOK]
    with claude(environment) as say:
        say("Look around.")
    assert list((user / ".byheart/handover").iterdir())
    uninstall("claude-code")
    assert not (user / ".byheart/handover").exists()
    assert not [path for path in snapshot(user / ".claude") if path.startswith("skills/byheart")]
