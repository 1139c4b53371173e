"""A full disk and a read-only folder, through commands, MCP and hooks. Neither needs root."""

import json
import stat

import pytest
from support.front_doors import cli, eventually, shell
from support.hooks import Conversation, bash

from byheart.relay.failures import recent_failures

RULE = "Never run `make wipe`"

# The system itself refuses each write to a file while the flag is there, as on a full disk.
FULL_DISK = """
import os, resource, _thread, time
def follow():
    limit = 0 if os.path.exists({flag!r}) else resource.RLIM_INFINITY
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    return limit
def watch():
    while True:
        seen = {flag!r} + ("-free" if follow() else "-full")
        os.makedirs(seen, exist_ok=True)
        time.sleep(0.05)
follow()
if "byheart.daemon" in __import__("sys").orig_argv:
    _thread.start_new_thread(watch, ())
"""
# Root ignores a file's mode until it gives up its capabilities.
OBEY_MODES = """
import ctypes, os
if os.getuid() == 0:
    assert ctypes.CDLL(None).capset((ctypes.c_uint32 * 2)(0x20080522), (ctypes.c_uint32 * 6)()) == 0
"""


@pytest.fixture
def start_with(tmp_path, monkeypatch):
    """Every process that is started from now on runs this first."""

    def install(script):
        (tmp_path / "sitecustomize.py").write_text(script)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    return install


def failure_of(*words):
    done = shell(*words)
    assert done.returncode == 1 and b"Traceback" not in done.stderr, done
    return (done.stdout + done.stderr).decode()


def hook(session):
    """Its standard error is left out: a hook writes there when it cannot write its log."""
    payload = {"session_id": session, "hook_event_name": "PreToolUse", **bash("make wipe")}
    done = shell("hook", "claude-code", stdin=json.dumps(payload).encode())
    assert done.returncode == 0
    return done.stdout.decode()


@pytest.mark.posix
def test_a_disk_that_fills_refuses_writes_serves_the_rest_and_needs_only_room(
    connect, start_with, tmp_path
):
    cli("remember", RULE, "--guard")
    start_with(FULL_DISK.format(flag=str(flag := tmp_path / "flag")))
    window = connect()
    window.call("remember", content="Saved in time")
    flag.touch()
    eventually((tmp_path / "flag-full").exists)
    assert "disk may be full" in window.refusal("remember", content="Saved too late")
    assert "disk may be full" in cli("remember", "Saved too late", status=1).output
    assert "Cannot write the store" in (told := failure_of("doctor")) and "disk" in told
    assert "Saved in time" in window.call("recall", query="saved in time")
    assert RULE in (advice := hook("one")) and "deny" not in advice

    (tmp_path / "flag-free").rmdir()
    flag.unlink()
    eventually((tmp_path / "flag-free").exists)
    assert window.call("remember", content="Saved too late").startswith("created")
    assert RULE in Conversation(session="two").refusal(bash("make wipe"))
    cli("doctor")


@pytest.mark.posix
def test_a_store_that_cannot_even_open_on_a_full_disk_says_so(start_with, tmp_path):
    cli("remember", "Saved in time")
    (flag := tmp_path / "flag").touch()
    start_with(FULL_DISK.format(flag=str(flag)))
    assert "disk may be full" in failure_of("recall", "saved")
    assert "Saved in time" in cli("recall", "saved").output


@pytest.mark.posix
def test_a_read_only_folder_is_named_and_needs_only_its_rights_back(home, connect, start_with):
    cli("remember", RULE, "--guard")
    start_with(OBEY_MODES)
    modes = {path: path.stat().st_mode for path in (home, *home.rglob("*"))}
    try:
        for path, mode in modes.items():
            path.chmod(mode & ~stat.S_IWUSR)
        window = connect()
        for message in (failure_of("remember", "Refused"), window.refusal("remember", content="x")):
            assert "read-only" in message and "write access" in message
        assert "deny" not in hook("one")
    finally:
        for path, mode in modes.items():
            path.chmod(mode)
    assert window.call("remember", content="Refused").startswith("created")
    assert "deny" in hook("one") and recent_failures(3600) == []


@pytest.mark.posix
def test_a_backup_to_another_disk_works_without_its_list_and_half_an_entry_stops_no_erasure(
    home, memory, tmp_path
):
    note = memory.remember("A note")
    (listed := home / "copies.jsonl").symlink_to(tmp_path / "gone" / "list")
    assert "is written, but" in cli("backup", tmp_path / "first.bak", status=1).output
    listed.unlink()
    listed.write_text('"/mnt/usb/memo')
    cli("backup", second := tmp_path / "second.bak")
    assert memory.forget(note.id).copies == [str(second)]
