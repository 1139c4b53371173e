"""A command leaves the daemon running for the next one, where that is safe."""

import os
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support.front_doors import PATIENCE_SECONDS, cli, eventually, shell

from byheart.daemon import listener
from byheart.daemon.host import Host
from byheart.errors import StoreError
from byheart.relay import daemons, link
from byheart.relay.address import address


@pytest.fixture(autouse=True)
def at_a_desk(home, monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    # Other tests' daemons would count as newer ones.
    site = home.parent / "site"
    site.mkdir()
    (site / "sitecustomize.py").write_text(
        "import os, sys\n"
        "if 'byheart.daemon' in sys.orig_argv and not os.path.exists('crowded'):\n"
        "    from byheart.daemon import listener\n"
        "    listener.MOST_FOR_COMMANDS = 10_000\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(site))


def output(*words, **more):
    """It returns only once every process has closed the pipes."""
    done = shell(*words, **more)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def test_the_next_command_finds_the_daemon_and_its_model_ready():
    output("list")
    (status,) = daemons.statuses()
    eventually(lambda: daemons.statuses()[0]["model_loaded"])
    output("remember", "Invoices round half cents down")
    found = shell("recall", "invoices", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    assert b"half cents" in found.stdout
    assert b"click" in found.stderr and b"byheart.app" not in found.stderr
    assert [one["pid"] for one in daemons.statuses()] == [status["pid"]]


def test_it_leaves_when_idle(monkeypatch):
    monkeypatch.setenv("BYHEART_IDLE_SECONDS", "1")
    output("remember", "Invoices round half cents down")
    eventually(lambda: not Path(address()).exists())
    assert "half cents" in cli("list").stdout


def test_other_settings_get_their_own(home):
    output("remember", "Invoices round half cents down")
    assert "half cents" not in output("list", env={**os.environ, "BYHEART_STORE": "other.db"})
    (home / "config.toml").write_text(f"store = '{home}/third.db'")
    assert "half cents" not in output("list")


def test_a_restored_backup_is_seen_at_once():
    output("remember", "Invoices round half cents down")
    output("backup", "before.db")
    output("remember", "Releases are frozen until March")
    output("restore-backup", "before.db")
    assert "half cents" in (listed := output("list")) and "frozen" not in listed


@pytest.mark.parametrize(
    "surroundings",
    [
        "os.environ['CI'] = 'true'",
        "os.getpid = lambda: 1",
        "os.access = lambda path, mode: mode != os.W_OK or not str(path).endswith('.byheart')",
        pytest.param("os.getuid = lambda uid=os.getuid(): uid + 1", marks=pytest.mark.posix),
    ],
    ids=["CI", "a container's one command", "a read-only home", "sudo"],
)
def test_none_is_started_in(surroundings, home):
    cli("remember", "Invoices round half cents down")
    script = f"import os; {surroundings}; from byheart.__main__ import main; main()"
    command = [sys.executable, "-c", script, "list"]
    assert b"half cents" in subprocess.check_output(command, timeout=PATIENCE_SECONDS)
    assert not (home / "resident.log").exists()


def test_none_is_started_by_install_or_inside_another_program(home):
    output("install", "claude-code", "--yes", "--no-check")
    cli("list")
    assert not (home / "resident.log").exists()


def test_the_command_itself_fetches_a_missing_model(no_model, home):
    output("remember", "Invoices round half cents down")
    assert (home / "download-failed.txt").exists()  # there is no network here
    assert not (home / "resident.log").read_text()
    found = shell("recall", "invoices", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    assert b"half cents" in found.stdout and b"byheart.app" not in found.stderr


def test_after_a_store_s_failure_commands_try_by_themselves(monkeypatch):
    def ask():
        ours, theirs = socket.socketpair()
        with ours:
            link.send(ours, {**link.origin(), "kind": "call", "name": "recall", "arguments": query})
            host.serve(theirs)
            return link.receive(ours)

    def refuse(*arguments, **options):
        raise StoreError("The password is wrong.")

    query = {"query": "invoices"}
    with closing(Host()) as host:
        assert "text" in ask()
        monkeypatch.setattr(host.app, "call", refuse)
        assert ask() == {"error": "The password is wrong."}
        assert ask() == {"denied": True}


def test_scratch_homes_do_not_pile_up_daemons(project):
    (project / "crowded").touch()
    output("list")
    newer = [Path(f"{address()}-{n}.sock") for n in range(listener.MOST_FOR_COMMANDS)]
    try:
        for place in newer:
            place.touch()
        eventually(lambda: not Path(address()).exists())
    finally:
        for place in newer:
            place.unlink()
