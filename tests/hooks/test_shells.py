"""Committed hooks, as each system writes them, in each shell that a teammate's client may use."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock
from other_systems import SYSTEMS, install_powershell
from support.front_doors import BYHEART, PATIENCE_SECONDS, cli, git
from support.hooks import bash
from support.install import hook_of, install, read

from byheart.install import launcher

OWN_SHELL = "cmd" if os.name == "nt" else "sh"
QUIET_POWERSHELL = {
    "POWERSHELL_TELEMETRY_OPTOUT": "1",
    "POWERSHELL_UPDATECHECK": "Off",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
}


@pytest.fixture(scope="session")
def powershell():
    if installed := shutil.which("pwsh"):
        return installed
    SYSTEMS.mkdir(exist_ok=True)
    with FileLock(SYSTEMS / "powershell.lock"):
        return install_powershell()


@pytest.fixture(params=[OWN_SHELL, pytest.param("powershell", marks=pytest.mark.clients)])
def run(request, tmp_path):
    """Runs a hook before a guarded command, for a teammate who has only that folder's programs."""
    shell = request.param == "powershell" and request.getfixturevalue("powershell")

    def run(line, programs):
        payload = {"hook_event_name": "PreToolUse", "session_id": line, **bash("make wipe")}
        return subprocess.run(
            [shell, "-NoProfile", "-Command", line] if shell else line,
            shell=not shell,
            input=json.dumps(payload),
            env={**os.environ, **QUIET_POWERSHELL, "PATH": str(programs)},
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )

    return run


@pytest.fixture(params=["POSIX", "Windows"])
def committed(request, project, monkeypatch):
    """Claude Code's hook, and those of the clients that take any failure for a refusal."""
    monkeypatch.setattr(launcher, "WINDOWS", request.param == "Windows")
    git(project, "init")
    install("claude-code", "copilot", "antigravity", "kiro", "--project")
    launcher.path().unlink(missing_ok=True)
    [copilot] = read(project / ".github/hooks/byheart.json")["hooks"]["PreToolUse"]
    [antigravity] = read(project / ".agents/hooks.json")["byheart"]["PreToolUse"]
    return {
        "claude-code": hook_of(project / ".claude/settings.json"),
        "copilot": copilot["command"],
        "antigravity": antigravity["hooks"][0]["command"],
        "kiro": read(project / ".kiro/hooks/byheart.json")["hooks"][0]["action"]["command"],
    }


def test_none_blocks_a_teammate_without_byheart(run, committed, tmp_path):
    for client, line in committed.items():
        done = run(line, tmp_path)
        assert not done.stdout
        if client == "claude-code" and not launcher.WINDOWS:
            assert done.returncode != 2, done  # the only status that it takes for a refusal
        else:
            assert done.returncode == 0, done


def test_a_guard_reaches_a_teammate_with_byheart(run, committed):
    cli("remember", "Ask before a wipe", "--trigger", "command:make wipe", "--guard")
    for client in ("copilot", "claude-code") if launcher.WINDOWS else ("copilot",):
        done = run(committed[client], Path(BYHEART).parent)
        assert done.returncode == 0 and "before a wipe" in done.stdout, done
