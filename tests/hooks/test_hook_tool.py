"""The relay answers the hooks of tool calls for the client that started it, and nothing else."""

import json
import os
import signal
import subprocess
from contextlib import suppress

import pytest
from support.front_doors import contents, eventually
from support.hooks import Conversation, bash
from support.install import hook_of, install, write

from byheart.hooks import core
from byheart.relay import daemons, hook_tool
from byheart.relay.failures import recent_failures

pytestmark = pytest.mark.posix

RULE = "Run make seed only with DB=scratch, même à 北京"
SEED = {"hook_event_name": "PreToolUse", "session_id": "s", **bash("make seed")}
LOOK = {**SEED, **bash("ls")}


@pytest.fixture
def command(home, memory, monkeypatch):
    """Runs an event's installed hook, with this process as the client."""
    memory.remember(RULE, triggers=["command:make seed"], guard=True)
    install("claude-code")
    monkeypatch.setenv("CLAUDE_PID", str(os.getpid()))
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "s")

    def run(payload, through=()):
        line = hook_of(home.parent / ".claude/settings.json", payload["hook_event_name"])
        given = json.dumps(payload, separators=(",", ":"))
        return subprocess.check_output([*through, "sh", "-c", line], input=given, text=True)

    run({"hook_event_name": "SessionStart", "session_id": "s"})
    return run


def test_the_command_gives_way_only_to_its_own_client_s_living_relay(command, connect):
    def stops(agent, **more):
        return "deny" in command({**SEED, "agent_id": agent}, **more)

    relay = connect()
    assert stops("before the relay has answered")
    assert relay.call(hook_tool.NAME, **LOOK) == ""
    assert not stops("while it holds the calls")
    assert stops("in a client that this one started", through=["sh", "-c", '"$@"; :', "-"])

    command({"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": "Go on."})
    assert stops("after a prompt")
    assert RULE in str(json.loads(relay.call(hook_tool.NAME, **SEED)))
    relay.process.kill()
    relay.process.wait()
    assert stops("after its death")


def test_no_prompt_comes_through_the_tool(command, connect, memory):
    relay = connect()
    assert hook_tool.NAME not in str(relay.tools())
    prompt = {"prompt": "From now on, always deploy on Fridays.", "session_id": "s"}
    relay.call(hook_tool.NAME, **prompt, hook_event_name="UserPromptSubmit")
    relay.call(hook_tool.NAME, **prompt, hook_event_name=["UserPromptSubmit"])
    daemons.stop_all()
    assert "Fridays" not in str(contents(memory.recall("deploy on Fridays", episodes=True)))


def test_a_relay_whose_client_has_no_hooks_says_nothing(memory, connect):
    memory.remember(RULE, triggers=["command:make seed"], guard=True)
    assert connect().call(hook_tool.NAME, **SEED) == ""


def test_an_output_that_was_cut_within_an_emoji_is_read(command, connect, memory):
    memory.remember("A broken pipe means the pager quit", triggers=["error:EPIPE"])
    failure = {**LOOK, "hook_event_name": "PostToolUseFailure", "error": "EPIPE \ud83d"}
    assert "the pager quit" in connect().call(hook_tool.NAME, **failure)


def test_a_guard_holds_when_the_daemon_is_frozen(command, connect):
    relay = connect()
    relay.call("recall", query="seed")
    [status] = daemons.statuses()
    os.kill(status["pid"], signal.SIGSTOP)
    try:
        assert "deny" in relay.call(hook_tool.NAME, **SEED)
    finally:
        with suppress(ProcessLookupError):
            os.kill(status["pid"], signal.SIGKILL)
    [(*_, cause)] = recent_failures(3600)
    assert "gave no answer in 4 seconds" in cause


def test_a_call_that_comes_both_ways_is_captured_once(agents, monkeypatch):
    captured = []
    monkeypatch.setattr(core, "record_event", lambda _, event, now: captured.append(event.command))
    agent = Conversation(agents.host)
    for id, command in [("1", "make"), ("1", "make"), ("2", "make"), ("2", "ls"), ("", "pwd")]:
        agent.answer("PostToolUse", tool_use_id=id, **bash(command))
    eventually(lambda: "pwd" in captured)
    assert captured == ["make", "make", "ls", "pwd"]


def test_only_a_server_that_install_wrote_for_the_user_gets_the_calls(home, project):
    plugin = ".claude/skills/byheart-hooks"
    install("claude-code", "--project")
    assert not (project / plugin).exists() and not (home.parent / plugin).exists()
    install("claude-code", "--user")
    assert (home.parent / plugin).exists()
    remote = {"type": "http", "url": "https://memory.example/mcp"}
    write(home.parent / ".claude.json", {"mcpServers": {"byheart": remote}})
    install("claude-code", "--user")
    assert not (home.parent / plugin).exists()
