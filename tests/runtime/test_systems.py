"""What differs on macOS and Windows, with their system calls simulated."""

import ctypes
import os
import signal
import socket
import subprocess
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from support.front_doors import cli_json
from support.hooks import Conversation, bash

import byheart
from byheart.errors import StoreError
from byheart.relay import daemons, link
from byheart.runtime import system
from byheart.stores import sqlite

MACOS = SimpleNamespace(platform="darwin")


@pytest.fixture
def become_mac(monkeypatch):
    def become(name, hardware):
        def gethostuuid(buffer, _timeout):
            buffer.raw = hardware * 16
            return 0

        library = SimpleNamespace(gethostuuid=gethostuuid)
        monkeypatch.setattr(system, "sys", MACOS)
        monkeypatch.setattr(ctypes, "CDLL", lambda _: library)
        monkeypatch.setattr(socket, "gethostname", lambda: name)
        sqlite._names_of_this_host.cache_clear()

    yield become
    sqlite._names_of_this_host.cache_clear()


def test_a_mac_keeps_its_store_on_another_network_and_a_second_mac_is_refused(become_mac, tmp_path):
    become_mac("Laptop.local", b"a")
    name, first = system.host_name(), sqlite.SqliteStore(path := tmp_path / "memory.db")
    assert not first.health().problems  # which claims it
    become_mac("dhcp-17.example", b"a")
    sqlite.SqliteStore(path).close()
    assert system.host_name() == name
    become_mac("Other.local", b"b")
    with pytest.raises(StoreError, match="in use on the machine Laptop"):
        sqlite.SqliteStore(path)
    first.close()


@pytest.mark.posix
def test_a_frozen_daemon_is_ended_on_macos(monkeypatch):
    monkeypatch.setattr(daemons, "sys", MACOS)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as frozen:
        options = {(0, 2): frozen.pid}  # SOL_LOCAL and LOCAL_PEERPID in <sys/un.h>
        assert daemons.kill(SimpleNamespace(getsockopt=lambda *option: options[option]))
        assert frozen.wait() == -signal.SIGKILL


DENIED_TO_THE_DAEMON = """
import errno, os, sys
def deny(call, inside):
    def checked(path=".", *more, **named):
        if inside in str(path):
            raise PermissionError(errno.EPERM, "Operation not permitted", path)
        return call(path, *more, **named)
    return checked
if "byheart.daemon" in sys.orig_argv:
    os.scandir, os.stat = deny(os.scandir, "shop"), deny(os.stat, "shop" + os.sep)
"""


def test_callers_do_the_work_in_a_folder_that_the_daemon_may_not_read(
    connect, tmp_path, monkeypatch
):
    (tmp_path / "sitecustomize.py").write_text(DENIED_TO_THE_DAEMON)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir(tmp_path)
        link.connect_or_start().close()
    cli_json("remember", "Ask before a wipe", "--trigger", "command:make wipe", "--guard")
    assert "before a wipe" in connect().call("recall", query="wipe")
    assert "before a wipe" in Conversation(cwd=Path.cwd()).refusal(bash("make wipe"))
    assert len(daemons.statuses()) == 1


def test_no_index_file_stays_open_where_that_would_block_an_erasure(home, monkeypatch):
    monkeypatch.setattr("byheart.search.local.segments.CAN_DELETE_MAPPED_FILES", False)
    with byheart.open() as first, byheart.open() as second:
        id = first.remember("The marmalade is in the cellar").id
        first.forget(first.remember("An erasure saves the index").id)
        assert [hit.id for hit in second.recall("cellar")] == [id]
        assert list(home.glob("index/*/*/*/manifest"))
        held = [file.path for file in psutil.Process(os.getpid()).open_files()]
        assert not [path for path in held if Path(path).is_relative_to(home / "index")]
        first.forget(id)
        assert not list(second.recall("cellar"))
