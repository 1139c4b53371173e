"""Does byheart's main job once, with the installed command and the real model, in a scratch home.

It needs only byheart, so it can try any system. `other_systems.py` runs it under emulation.
`--short` keeps to what depends on the processor: a guard, a save and a recall, in one daemon.
"""

import json
import os
import platform
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import byheart
from byheart.install import launcher
from byheart.relay import daemons, link

PROGRAM = str(Path(sysconfig.get_path("scripts"), "byheart"))
HOOK = [PROGRAM, "hook", "claude-code"]
STEP_SECONDS = 300
STARTED = time.monotonic()


def run(command: list[str] | str, given: str = "") -> str:
    """Returns only when every process has closed the output, which is what a client waits for."""
    done = subprocess.run(
        command,
        shell=isinstance(command, str),
        input=given,
        capture_output=True,
        encoding="utf-8",
        timeout=STEP_SECONDS,
        check=False,
    )
    assert done.returncode == 0, done
    return done.stdout


def call(*words: str) -> Any:
    return json.loads(run([PROGRAM, *words, "--json"]))


def report(step: str) -> None:
    print(f"{time.monotonic() - STARTED:4.0f} s  {step}", flush=True)


def wait_until(holds: Callable[[], object], what: str) -> None:
    """Under emulation, a daemon or its model may start more slowly than a caller waits."""
    deadline = time.monotonic() + STEP_SECONDS
    while not holds():
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(1)


def start_daemon() -> None:
    connection = link.connect_or_start(STEP_SECONDS)
    assert connection, "No daemon started."
    connection.close()


def check_guard(hook: list[str] | str) -> None:
    def is_stopped() -> bool:
        payload = {
            "hook_event_name": "PreToolUse",
            "session_id": str(time.monotonic()),
            "cwd": str(Path.cwd()),
            "tool_name": "Bash",
            "tool_input": {"command": "make wipe"},
        }
        answer = str(json.loads(run(hook, json.dumps(payload)) or "{}"))
        return "deny" in answer and "café" in answer

    wait_until(is_stopped, "a hook that stops the guarded command")


def check_forgetting(home: Path) -> None:
    """The daemon has the index open, while this process erases a note."""
    with byheart.open() as memory:
        note = memory.remember("The marmalade is in the cellar").id
        memory.forget(memory.remember("An erasure writes the index to disk").id)
    before = set(home.glob("index/*/*/*/" + "?" * 32))
    assert before, "The index was not saved."
    call("stop")
    run(HOOK, json.dumps({"hook_event_name": "SessionStart", "session_id": "first"}))
    wait_until(daemons.statuses, "the daemon that the hook started")  # which opens those files
    wait_until(lambda: note in run([PROGRAM, "recall", "marmalade"]), "the note")
    with byheart.open() as memory:
        memory.forget(note)
    assert not all(map(Path.exists, before)), "The index still has the erased note's file."
    assert note not in run([PROGRAM, "recall", "marmalade"])


def check_memory(hook: list[str] | str) -> None:
    start_daemon()
    call("remember", "Never wipe the café's data", "--trigger", "command:make wipe", "--guard")
    check_guard(hook)
    report("a guard")
    call("remember", "Invoices round half-even")
    recall = [PROGRAM, "recall", "how are bills approximated?"]
    wait_until(lambda: "half-even" in run(recall), "a match by meaning")
    report("save, and recall by meaning")


def check_all(user: Path) -> None:
    settings = user / ".claude" / "settings.json"
    call("install", "claude-code", "--yes", "--no-check", "--no-import")
    hook = json.loads(settings.read_bytes())["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    for line in (hook, launcher.hook_command_for_any_shell("copilot")):
        lacking = line.replace("byheart", "absent")
        assert not run(lacking, "{}"), lacking
    report("install, and hooks for a teammate without byheart")
    check_memory(hook)  # in the system's shell
    check_forgetting(user / ".byheart")
    report("forget, while the daemon has the index open")
    assert call("stop") == {"stopped": 1}
    call("uninstall", "--yes")
    assert not settings.exists() or "byheart" not in settings.read_text(encoding="utf-8")
    report("stop and uninstall")


def main() -> None:
    print(platform.system(), platform.machine(), platform.python_version(), flush=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        user = Path(scratch).resolve()
        for name in list(os.environ):
            if (
                name.startswith(("BYHEART_", "CLAUDE", "CODEX", "XDG_"))
                and name != "BYHEART_MODELS"
            ):
                del os.environ[name]
        os.environ.update(dict.fromkeys(("HOME", "USERPROFILE", "APPDATA"), str(user)))
        (user / "shop").mkdir()
        os.chdir(user / "shop")
        try:
            if "--short" in sys.argv:
                check_memory(HOOK)
            else:
                check_all(user)
        except BaseException:
            for log in user.glob(".byheart/*.log"):
                print(log.name, log.read_text(encoding="utf-8"), file=sys.stderr)
            raise
        finally:
            daemons.stop_all()
            os.chdir(user.anchor)


if __name__ == "__main__":
    main()
