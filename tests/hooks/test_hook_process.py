"""The hook as a client runs it: whatever happens, it exits 0 in time and blocks nothing."""

import json
import sqlite3
import subprocess
import sys
import textwrap
from contextlib import closing
from pathlib import Path

import pytest
from support.front_doors import BYHEART, PATIENCE_SECONDS, cli, shell
from support.hooks import Conversation, bash

from byheart.clients import DIALECTS
from byheart.relay import daemons, link
from byheart.relay.failures import recent_failures

RULE = "Run make seed only with DB=scratch"
SEED = json.dumps({"session_id": "s", "hook_event_name": "PreToolUse", **bash("make seed")})


def causes():
    return [cause for *_, cause in recent_failures(3600)]


def python(script, stdin=b""):
    command = [sys.executable, "-c", textwrap.dedent(script)]
    return subprocess.run(command, input=stdin, capture_output=True, timeout=PATIENCE_SECONDS)


def hook_with(change, payload=SEED):
    """The hook, after a line that changes its surroundings."""
    script = f"from byheart.relay import hook, link; {change}; hook.run('claude-code')"
    done = python(script, payload.encode())
    assert done.returncode == 0
    return done.stdout.decode()


def test_a_guard_needs_no_running_daemon_and_is_given_once_across_restarts(memory):
    memory.remember(RULE, guard=True)
    agent = Conversation()
    assert RULE in agent.refusal(bash("make seed"))
    assert len(daemons.stop_all()) == 1
    assert agent.refusal(bash("make seed")) is None
    assert causes() == []


def test_where_no_daemon_can_run_the_hook_does_the_work(memory):
    sandbox = "link.connect_or_start = lambda seconds: None"
    said = {"session_id": "a", "hook_event_name": "UserPromptSubmit", "prompt": RULE}
    assert "byheart saved" in hook_with(sandbox, json.dumps(said))
    assert RULE in hook_with(sandbox)
    assert hook_with(sandbox) == ""
    assert daemons.statuses() == causes() == []


def test_bad_input_is_silent_and_shown_by_doctor(memory):
    inputs = [b"", b"{", b"[]", b"\xff\xfe\xfd", b"{}", b"[" * 100_000, b" " * 33_000_000]
    runs = [shell("hook", "claude-code", stdin=data) for data in inputs]
    runs += [shell("hook", *words, stdin=SEED.encode()) for words in ([], ["emacs", "--x"])]
    assert {(done.returncode, done.stdout, done.stderr) for done in runs} == {(0, b"", b"")}
    assert len(causes()) == len(runs)
    assert "no client 'emacs'" in cli("doctor").stdout


def test_input_that_is_left_open(memory):
    memory.remember(RULE, guard=True)
    for sent, expected in (("\ufeff" + SEED + "\r\n", RULE), ("", "")):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([BYHEART, "hook", "claude-code"], **pipes) as process:
            process.stdin.write(sent.encode())
            process.stdin.flush()
            assert process.wait(PATIENCE_SECONDS) == 0
            assert expected in process.stdout.read().decode()
    assert causes() == ["The client sent no payload on standard input."]


@pytest.mark.parametrize("state", ["missing", "corrupt"])
def test_every_hook_survives_the_store(home, state):
    if state == "corrupt":
        home.mkdir()
        (home / "memory.db").write_bytes(b"not a database" * 1000)
    events = DIALECTS["claude-code"].events
    for event in events:
        answer = Conversation().answer(event, prompt="hello there", **bash("make seed"))
        assert bool(answer) == ((state, event) == ("missing", "SessionStart"))
    assert len(causes()) == (len(events) if state == "corrupt" else 0)
    assert all("memory.db" in cause for cause in causes())


def test_a_locked_store_still_delivers_and_captures_later(memory, agents, home):
    memory.remember(RULE, guard=True, pinned=True)
    agent = agents()
    agent.start()
    with closing(sqlite3.connect(home / "memory.db")) as other_writer:
        other_writer.execute("BEGIN EXCLUSIVE")
        assert agent.prompt("never push to main") == ""
        assert agent.answer("Stop", last_assistant_message="I will not push.") == {}
        assert RULE in agent.refusal(bash("make seed"))
    agents.restart()
    assert "never push to main" in agents("two").start()


def test_an_engine_that_never_answers_is_left_at_the_deadline(memory):
    stuck = "import time; link.connect_or_start = lambda seconds: time.sleep(600)"
    assert hook_with(f"hook.DEADLINE_SECONDS = 0.2; {stuck}") == ""
    assert causes() == ["The engine gave no answer in 0.2 seconds."]


def test_an_answer_that_came_too_late_is_given_again(memory, agents):
    memory.remember(RULE, guard=True)
    late = {
        **link.origin(),
        "kind": "hook",
        "client": "claude-code",
        "payload": SEED.encode(),
        "deadline": 0,
    }
    assert "too late" in agents.answer(late)["error"]
    assert RULE in agents("s").refusal(bash("make seed"))


def test_a_compaction_counts_even_if_its_answer_came_too_late(memory, agents):
    memory.remember(RULE, guard=True)
    assert agents("s").refusal(bash("make seed"))
    payload = json.dumps(
        {"session_id": "s", "hook_event_name": "SessionStart", "source": "compact"}
    )
    late = {
        **link.origin(),
        "kind": "hook",
        "client": "claude-code",
        "payload": payload.encode(),
        "deadline": 0,
    }
    assert "too late" in agents.answer(late)["error"]
    assert RULE in agents("s").prompt("go on")
    assert RULE in agents("s").refusal(bash("make seed"))


def test_a_damaged_journal_does_not_cost_a_guard(memory, agents, home):
    memory.remember(RULE, guard=True)
    (home / "deliveries.db").write_bytes(b"not a database" * 1000)
    assert RULE in agents().refusal(bash("make seed"))


def test_a_model_that_is_still_loading_does_not_hold_up_a_prompt(memory, agents, monkeypatch):
    memory.remember(RULE, pinned=True)
    monkeypatch.setattr("byheart.hooks.core.MODEL_SECONDS", 0.01)
    model = agents.host.app.engine.model
    with model._lock:
        assert "never push to main" in agents().prompt("never push to main")
        assert not model.loaded


def test_a_read_is_neither_rewritten_nor_approved(memory, agents, project):
    (project / "long.py").write_text("x = 1\n" * 300)
    memory.remember("Mind long.py")
    read = {"tool_name": "Read", "tool_input": {"file_path": str(project / "long.py")}}
    answer = agents().answer("PreToolUse", **read)
    assert list(answer) == ["hookSpecificOutput"]
    assert list(answer["hookSpecificOutput"]) == ["hookEventName", "additionalContext"]


@pytest.mark.posix
def test_hooks_reach_no_network_and_start_no_program(memory):
    memory.remember(RULE, triggers=["make seed"], pinned=True)
    done = python(f"""
        import os, sys
        sys.path.insert(0, {str(Path(__file__).parents[1])!r})
        os.environ.update(ANTHROPIC_API_KEY="dummy", OPENAI_API_KEY="dummy")
        del os.environ["HF_HUB_OFFLINE"]
        from support.hooks import Agents
        watched = ("socket.connect", "socket.getaddrinfo", "socket.sendto", "subprocess.Popen")
        sys.addaudithook(lambda name, _: name in watched and print(name))
        agents = Agents()
        agent = agents()
        assert agent.start() and agent.run("make seed")
        agent.prompt("how is the database seeded?")
        for number in range(100):
            agent.fails("make seed", f"error: no table t{{number}}")
            agent.works("make seed DB=scratch")
        agents.restart()
        print("done")
    """)
    assert done.stdout == b"done\n", done.stderr


def test_the_hook_imports_nothing_slow():
    script = "import sys, byheart.__main__, byheart.relay.hook; print(*sys.modules)"
    loaded = set(python(script).stdout.decode().split())
    assert "byheart.relay.link" in loaded
    assert not loaded & {"json", "re", "socket", "typing", "threading", "pathlib", "subprocess"}
