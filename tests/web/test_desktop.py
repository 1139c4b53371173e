"""All of `byheart desktop` but the window itself, which needs Qt."""

import os
import plistlib
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest
from support.front_doors import cli

from byheart.desktop import entries, window


def test_a_missing_display_or_extra_is_named(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setitem(sys.modules, "webview", None)
    monkeypatch.setenv("DISPLAY", "")
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    assert "There is no display" in cli("desktop", status=1).output
    monkeypatch.setenv("DISPLAY", "unused")
    for words in ([], ["--add-launcher"]):
        assert "--force '.[desktop]'" in cli("desktop", *words, status=1).output


def test_the_server_ends_with_the_window_and_keeps_its_port(home):
    with window.serving(home / "desktop") as first:
        code = first.link().partition("code=")[2]
        signed = httpx2.post(f"{first.url}/auth/login", json={"code": code}, trust_env=False)
        assert signed.json()["operator"]
    with socket.create_server(("127.0.0.1", first.port)), window.serving(home / "desktop") as aside:
        assert aside.port != first.port
    with window.serving(home / "desktop") as again:
        assert again.port == first.port


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Stands at an awkward path in place of Python, and prints how it was started."""
    path = tmp_path / 'my "$HOME" \\ 100% `x` é'
    path.write_text('#!/bin/sh\necho "$BYHEART_HOME $*"\n')
    path.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(path))
    monkeypatch.setenv("BYHEART_HOME", "/kept here")
    monkeypatch.setenv("BYHEART_STORE", "redis://:hunter2@db/0")
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    return path


def started(command):
    said = subprocess.check_output(command, env={"PATH": os.defpath}, text=True)
    return said == "/kept here -P -m byheart desktop\n"


@pytest.mark.posix
def test_a_linux_entry_starts_this_installation_and_holds_no_password(program, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    assert "BYHEART_STORE" in entries.add()
    text = (entry := Path.home() / ".local/share/applications/byheart.desktop").read_text("utf-8")
    fields = dict(line.split("=", 1) for line in text.splitlines()[1:])
    # The specification undoes the escapes of a string, then those of the quoting, then `%%`.
    line = re.sub(r"\\([$`])", r"\1", fields["Exec"].replace("\\\\", "\\"))
    assert started([word.replace("%%", "%") for word in shlex.split(line)])
    assert Path(fields["Icon"]).is_file() and "hunter2" not in text
    assert "Removed" in cli("desktop", "--remove-launcher").output and not entry.exists()
    assert "no launcher" in cli("desktop", "--remove-launcher").output


@pytest.mark.posix
def test_a_macos_bundle_names_its_program_and_icon(program, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    entries.add()
    contents = Path.home() / "Applications/byheart.app/Contents"
    facts = plistlib.loads((contents / "Info.plist").read_bytes())
    assert started([contents / "MacOS" / facts["CFBundleExecutable"]])
    assert (contents / "Resources" / facts["CFBundleIconFile"]).is_file()
    assert entries.remove() and not contents.parent.exists()
