#!/usr/bin/env python3
"""Run byheart from a checkout, with nothing installed but Python 3.11 or later.

python dev.py demo      any byheart command
python dev.py test      the tests; further arguments go to pytest
python dev.py check     ruff, the import rules, and mypy for Linux, macOS and Windows
python dev.py prepare   only install into .venv, as the others do when needed
python dev.py lock      rewrite requirements.lock from pyproject.toml (needs uv)
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
LOCK = ROOT / "requirements.lock"
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")


def run(*command: object, cwd: Path | None = ROOT) -> None:
    if status := subprocess.run(list(map(str, command)), cwd=cwd).returncode:
        sys.exit(status)


def prepare() -> None:
    """Install the locked dependencies and this checkout into `.venv`, unless they are there."""
    wanted = hashlib.sha256(LOCK.read_bytes() + bytes(ROOT)).hexdigest()
    stamp = VENV / "installed.txt"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print("Installing into .venv, once.", file=sys.stderr)
    uv = shutil.which("uv")  # several times quicker
    venv.create(VENV, with_pip=not uv, symlinks=os.name != "nt")
    install = (PROGRAMS / "python", "-m", "pip", "install")
    if uv:
        install = (uv, "pip", "install", "--compile-bytecode", "--python", VENV)
    run(*install, "--quiet", "--no-deps", "--requirement", LOCK)
    run(*install, "--quiet", "--no-deps", "--editable", ROOT)
    stamp.write_text(wanted)


def main(command: str = "--help", *arguments: str) -> None:
    if command in ("-h", "--help"):
        print(__doc__)
        return
    if command == "lock":
        options = "--quiet --universal --extra all --group dev --no-header --no-annotate"
        run("uv", "pip", "compile", "pyproject.toml", *options.split(), "-o", LOCK, *arguments)
        return
    prepare()
    if command == "test":
        run(PROGRAMS / "python", "-m", "compileall", "-q", "src")  # tests start many processes
        run(PROGRAMS / "pytest", "--numprocesses=auto", "--maxprocesses=4", *arguments)
    elif command == "check":
        run(PROGRAMS / "ruff", "check")
        run(PROGRAMS / "ruff", "format", "--check")
        run(PROGRAMS / "lint-imports")
        for platform in ("linux", "darwin", "win32"):
            run(PROGRAMS / "mypy", f"--platform={platform}", f"--cache-dir=.mypy_cache/{platform}")
    elif command != "prepare":
        run(PROGRAMS / "byheart", command, *arguments, cwd=None)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("byheart needs Python 3.11 or later.")
    main(*sys.argv[1:])
