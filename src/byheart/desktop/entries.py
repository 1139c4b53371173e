"""The entry that starts the window from the system's menu."""

import os
import plistlib
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from byheart.desktop import ICON
from byheart.errors import ByheartError
from byheart.install.launcher import shell_settings

PLACES = ("BYHEART_HOME", "BYHEART_MODELS", "BYHEART_CONFIG", "BYHEART_ENV_FILE")
"""The variables that an entry carries. Others may hold a password."""

_ARGUMENTS = ("-P", "-m", "byheart", "desktop")
_SHORTCUT = (
    "$link = (New-Object -ComObject WScript.Shell).CreateShortcut($env:LINK_PATH); "
    "$link.TargetPath = $env:LINK_PROGRAM; $link.Arguments = $env:LINK_ARGUMENTS; "
    "$link.IconLocation = $env:LINK_ICON; $link.Save()"
)


def path() -> Path:
    if sys.platform == "darwin":
        return Path.home() / "Applications/byheart.app"
    if sys.platform == "win32":
        return Path(os.environ["APPDATA"], "Microsoft/Windows/Start Menu/Programs/byheart.lnk")
    data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share"
    return Path(data, "applications/byheart.desktop")


def add() -> list[str]:
    """Returns the names of this shell's variables that the window will not see."""
    settings = shell_settings()
    carried = [] if sys.platform == "win32" else [name for name in PLACES if name in settings]
    assignments = [f"{name}={settings[name]}" for name in carried]
    command = [*(["env", *assignments] if carried else []), sys.executable, *_ARGUMENTS]
    with _changing(entry := path()):
        entry.parent.mkdir(parents=True, exist_ok=True)
        if sys.platform == "darwin":
            _write_bundle(entry, command)
        elif sys.platform == "win32":
            _write_shortcut(entry)
        else:
            _write_desktop_file(entry, command)
    return sorted(settings.keys() - carried)


def remove() -> bool:
    """False if there was none."""
    with _changing(entry := path()):
        if not entry.exists():
            return False
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink()
    return True


@contextmanager
def _changing(entry: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, subprocess.CalledProcessError) as error:
        raise ByheartError(f"Cannot change {entry}: {error}. Correct that, and retry.") from None


def _write_desktop_file(entry: Path, command: list[str]) -> None:
    quoted = ('"' + re.sub(r'["`$\\]', r"\\\g<0>", word) + '"' for word in command)
    fields = {
        "Type": "Application",
        "Name": "byheart",
        "Comment": "Read and correct what your coding agents remember",
        "Exec": " ".join(quoted).replace("%", "%%"),
        "Icon": str(ICON),
        "Terminal": "false",
        "Categories": "Development;",
        "StartupWMClass": "byheart",
    }
    escapes = str.maketrans({"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"})
    lines = [f"{name}={value.translate(escapes)}\n" for name, value in fields.items()]
    entry.write_text("".join(["[Desktop Entry]\n", *lines]), encoding="utf-8")


def _write_bundle(entry: Path, command: list[str]) -> None:
    program, icon = entry / "Contents/MacOS/byheart", entry / "Contents/Resources" / ICON.name
    for file in (program, icon):
        file.parent.mkdir(parents=True, exist_ok=True)
    program.write_text(f"#!/bin/sh\nexec {shlex.join(command)}\n", encoding="utf-8")
    program.chmod(0o755)
    shutil.copyfile(ICON, icon)
    facts = {
        "CFBundleName": "byheart",
        "CFBundleIdentifier": "local.byheart.desktop",
        "CFBundlePackageType": "APPL",
        "CFBundleExecutable": program.name,
        "CFBundleIconFile": icon.name,
    }
    (entry / "Contents/Info.plist").write_bytes(plistlib.dumps(facts))


def _write_shortcut(entry: Path) -> None:
    """The values go in variables, where PowerShell cannot take them for code."""
    values = {
        "LINK_PATH": str(entry),
        "LINK_PROGRAM": str(Path(sys.executable).with_name("pythonw.exe")),  # it has no console
        "LINK_ARGUMENTS": " ".join(_ARGUMENTS),
        "LINK_ICON": str(ICON),
    }
    command = ["powershell", "-NoProfile", "-NonInteractive", "-Command", _SHORTCUT]
    subprocess.run(command, env=os.environ | values, check=True)
