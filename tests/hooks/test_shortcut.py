"""The installed hook reaches a running daemon without Python, and loses nothing when it cannot."""

import json
import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from support.front_doors import BYHEART, PATIENCE_SECONDS, cli, contents, eventually
from support.hooks import Conversation, bash
from support.install import count_python_hooks, install, write

from byheart.install import launcher
from byheart.relay import daemons, hook
from byheart.relay.address import address
from byheart.relay.failures import recent_failures
from byheart.relay.variables import ALIASES

pytestmark = pytest.mark.posix

RULE = "Run make seed only with DB=scratch, même à 北京"
ROOT = Path(__file__).parents[2]
SCRIPT = (ROOT / "src/byheart/relay/shortcut.pl").read_text()
COMMAND = launcher.hook_command("claude-code", portable=True)


class Installed(Conversation):
    """Runs the hook's command line, and counts how often that starts Python."""

    command = COMMAND

    def output(self, payload):
        done = subprocess.run(
            self.command,
            shell=True,
            input=json.dumps(payload, ensure_ascii=False).encode(),
            capture_output=True,
            timeout=PATIENCE_SECONDS,
        )
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout.decode()


@pytest.fixture
def starts(home, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(folder := home.parent / "site"))
    return count_python_hooks(folder)


@pytest.fixture
def agent(memory, starts):
    """A conversation whose first hook has run."""
    memory.remember(RULE, triggers=["command:make seed"], guard=True)
    install("claude-code")
    agent = Installed()
    assert agent.run("ls") == "" and starts() == 1
    return agent


def causes():
    return [cause for *_, cause in recent_failures(3600)]


def daemon_pid():
    (status,) = daemons.statuses()
    return status["pid"]


def test_after_the_first_hook_none_starts_python(agent, starts, memory):
    memory.remember("A broken pipe means the pager quit", triggers=["error:EPIPE"])
    assert RULE in agent.refusal(bash("make seed"))
    assert agent.refusal(bash("make seed")) is None
    assert "the pager quit" in agent.fails("git log", "é\n" * 500_000 + "Error: write EPIPE")
    agent.prompt("Why does the invoice exporter round half cents down?")
    agent.answer("Stop", last_assistant_message="It keeps them in a separate column.")
    assert "separate column" in " ".join(contents(memory.recall("column", episodes=True)))
    assert (starts(), causes()) == (0, [])


def test_the_plugin_takes_it_without_a_launcher(memory, starts, monkeypatch):
    memory.remember(RULE, triggers=["command:make seed"], guard=True)
    monkeypatch.setenv("PATH", f"{Path(BYHEART).parent}:/usr/bin:/bin")
    agent = Installed()
    agent.command = f"sh {ROOT}/plugin/hooks/run.sh"
    assert agent.run("ls") == "" and starts() == 1
    assert RULE in agent.refusal(bash("make seed")) and starts() == 0


@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGKILL])
def test_a_guard_holds_when_the_daemon_has_ended(agent, starts, end):
    os.kill(daemon_pid(), end)
    eventually(lambda: not daemons.statuses())
    assert RULE in agent.refusal(bash("make seed")) and starts() == 1
    assert agent.refusal(bash("make seed")) is None
    assert (starts(), causes()) == (0, [])


def test_a_guard_holds_when_the_daemon_is_frozen(agent):
    os.kill(pid := daemon_pid(), signal.SIGSTOP)
    try:
        assert RULE in agent.refusal(bash("make seed"))
    finally:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    assert causes() == ["The daemon gave no answer in 4 seconds. Run `byheart stop`."]


def test_a_guard_holds_when_perl_cannot_start(agent, starts, monkeypatch):
    monkeypatch.setenv("PERL5OPT", "-MMissing")
    assert RULE in agent.refusal(bash("make seed")) and starts() == 1


def test_another_store_never_gets_this_one_s_notes(agent, home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("BYHEART_STORE", str(home / "other.db"))
        assert agent.refusal(bash("make seed")) is None
    write(home / "config.toml", f'store = "{home}/third.db"')
    assert agent.refusal(bash("make seed")) is None
    (home / "config.toml").unlink()
    assert RULE in agent.refusal(bash("make seed"))


def test_the_script_agrees_with_the_relay():
    named = re.search(r"grep /(.*)/, keys %ENV", SCRIPT)[1]
    assert all(re.match(named, name) for name in ALIASES)
    assert f"= ({hook.INPUT_SECONDS}, {hook._POLL_SECONDS}, {hook.ANSWER_SECONDS});" in SCRIPT


def test_input_that_is_left_open_or_bad(agent, starts):
    seed = json.dumps({"session_id": "s", "hook_event_name": "PreToolUse", **bash("make seed")})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(COMMAND, shell=True, **pipes) as process:
        process.stdin.write(f"{seed}\n".encode())
        process.stdin.flush()
        assert process.wait(PATIENCE_SECONDS) == 0
        assert b"deny" in process.stdout.read() and starts() == 0
    for bad in (b"\xff{", b""):
        assert subprocess.check_output(COMMAND, shell=True, input=bad) == b""
    assert causes() == ["The payload is not JSON.", "The client sent no payload on standard input."]


def test_links_to_ended_daemons_are_cleared(agent, monkeypatch):
    def links():
        folder, name = os.path.split(first)
        return [
            p for p in Path(folder).glob("*.link") if p.is_symlink() and str(p.readlink()) == name
        ]

    first = address()
    assert len(links()) == 1
    daemons.stop_all()
    monkeypatch.setenv("BYHEART_IDLE_SECONDS", "60")
    agent.run("ls")
    assert links() == []


def test_an_older_launcher_still_works_and_regenerate_renews_it(agent, starts, home):
    assert "slower" not in cli("doctor").stdout
    (program := home.parent / "byheart").symlink_to(BYHEART)
    write(
        launcher.path(),
        '#!/bin/sh\n[ -n "$BYHEART_IDLE_SECONDS" ] || export BYHEART_IDLE_SECONDS=60\n'
        f'for program in {program}; do exec "$program" "$@"; done\n',
    )
    assert RULE in agent.refusal(bash("make seed"))
    assert agent.run("ls") == "" and starts() == 2
    assert "slower than need be. Run `byheart regenerate`" in cli("doctor").stdout

    cli("regenerate")
    assert launcher.program() == str(program)
    assert launcher.launcher_variables() == {"BYHEART_IDLE_SECONDS": "60"}
    assert agent.run("ls") == agent.run("ls") == "" and starts() == 1
    assert "slower" not in cli("doctor").stdout
