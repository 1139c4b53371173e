"""The real clients, in a scratch home, with nothing to talk to but a mock model."""

import shutil
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock
from support.front_doors import PATIENCE_SECONDS, git
from support.mock_model import MockModel

HERE = Path(__file__).parent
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


@pytest.fixture(scope="session")
def programs():
    """Installed on first use, and again when package.json changes."""
    modules = HERE / "node_modules"
    modules.mkdir(exist_ok=True)
    stamp, wanted = modules / "installed.json", (HERE / "package.json").read_text()
    with FileLock(modules / ".installing"):
        if not stamp.exists() or stamp.read_text() != wanted:
            command = ["npm", "install", "--no-package-lock", "--no-audit", "--no-fund"]
            subprocess.run(command, cwd=HERE, check=True)
            stamp.write_text(wanted)
    return modules / ".bin"


@pytest.fixture
def model():
    with MockModel() as mock:
        yield mock


@pytest.fixture
def environment(programs, model, home, project):
    """No BYHEART_* and no byheart on the path: only what `install` wrote leads to it."""
    git(project, "init")
    return {
        "HOME": str(home.parent),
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


@pytest.fixture
def run(environment):
    def run(*command, typed=""):
        done = subprocess.run(
            list(map(str, command)),
            env=environment,
            input=typed,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    return run
