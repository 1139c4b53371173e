"""Setting clients up, and running what was written for them."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from byheart.install.jsonc import Jsonc
from support.front_doors import BYHEART, PATIENCE_SECONDS, cli

BARE_PATH = "/usr/bin:/bin" if os.name == "posix" else str(Path(shutil.which("git")).parent)


def install(*words, status=0):
    return cli("install", *words, "--yes", "--no-check", status=status)


def uninstall(*words, status=0):
    return cli("uninstall", *words, "--yes", status=status)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = json.dumps(content, indent=2) if isinstance(content, dict) else content
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(path):
    return Jsonc(path.read_text("utf-8-sig"), "\n").data


def snapshot(folder):
    """Every file's bytes and mode, every link and every folder, but for byheart's own."""
    return {
        path.relative_to(folder).as_posix(): (
            path.is_symlink() and path.readlink(),
            path.is_file() and path.read_bytes(),
            path.lstat().st_mode,
        )
        for path in folder.rglob("*")
        if not {".byheart", ".git"} & set(path.relative_to(folder).parts)
    }


def as_an_app(command, stdin="", home=None):
    """Run an entry or a hook with nothing of the installing shell."""
    if isinstance(command, dict):
        command = [command["command"], *command["args"]]
    home = str(home or os.environ["HOME"])
    env = {"HOME": home, "PATH": BARE_PATH, "HF_HUB_OFFLINE": "1"}
    if os.name == "nt":  # there is no launcher: the user's account has the settings and the path
        env = {**os.environ, "PATH": f"{Path(BYHEART).parent};{BARE_PATH}"}
    return subprocess.run(
        command,
        shell=isinstance(command, str),
        input=stdin,
        env=env,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )


def hook_of(settings, event="SessionStart"):
    return read(settings)["hooks"][event][-1]["hooks"][0]["command"]
