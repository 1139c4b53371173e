"""Installs the real agent clients, and runs them with nothing to talk to but a mock model."""

import json
import shutil
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from support.front_doors import PATIENCE_SECONDS

PACKAGE = Path(__file__).parents[1] / "clients"
SWITCHED_ON = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_AUTOUPDATER",
    "DISABLE_TELEMETRY",
    "HF_HUB_OFFLINE",
    "NO_COLOR",
    "OPENCODE_DISABLE_AUTOUPDATE",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS",
    "OPENCODE_DISABLE_LSP_DOWNLOAD",
    "OPENCODE_DISABLE_MODELS_FETCH",
)


def install_programs():
    """Installed on first use, and again when package.json changes."""
    modules = PACKAGE / "node_modules"
    modules.mkdir(exist_ok=True)
    stamp, wanted = modules / "installed.json", (PACKAGE / "package.json").read_text()
    with FileLock(modules / ".installing"):
        if not stamp.exists() or stamp.read_text() != wanted:
            command = ["npm", "install", "--no-package-lock", "--no-audit", "--no-fund"]
            subprocess.run(command, cwd=PACKAGE, check=True)
            stamp.write_text(wanted)
    return modules / ".bin"


def scratch_environment(programs, model, user):
    """No BYHEART_* and no byheart on the path: only what `install` wrote leads to it."""
    return {
        "HOME": str(user),
        "PATH": f"{programs}:{Path(shutil.which('git')).parent}:/usr/bin:/bin",
        **dict.fromkeys(SWITCHED_ON, "1"),
        # Whatever a client would send elsewhere ends at the mock, which refuses it.
        **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), model.url),
        **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1"),
        "npm_config_offline": "true",
        "ANTHROPIC_BASE_URL": model.url,
        "GOOGLE_GEMINI_BASE_URL": model.url,
        **dict.fromkeys(("ANTHROPIC_API_KEY", "GEMINI_API_KEY"), "unused"),
    }


@contextmanager
def claude(environment, *more, patience=PATIENCE_SECONDS, cwd=None):
    """One conversation. Gives a function that types a message and waits for the turn's end."""
    options = "-p --input-format stream-json --output-format stream-json --verbose"
    allowed = [
        "--permission-mode",
        "default",
        "--allowedTools",
        "Bash(make *),Write,mcp__byheart__recall",
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        ["claude", *options.split(), *allowed, *more], env=environment, cwd=cwd, **pipes
    ) as process:
        watchdog = threading.Timer(patience, process.kill)
        watchdog.start()

        def say(text):
            message = {"type": "user", "message": {"role": "user", "content": text}}
            print(json.dumps(message), file=process.stdin, flush=True)
            result = next(one for one in map(json.loads, process.stdout) if one["type"] == "result")
            assert not result["is_error"], result

        try:
            yield say
            process.communicate()
        finally:
            watchdog.cancel()
            process.kill()
