"""Every test runs in a scratch home, inside a scratch project, with no network."""

import os
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings
from support.front_doors import REAL_MODELS, Clock, McpClient
from support.tiny_model import write_tiny_model

import byheart
from byheart.embedding import Model, Reranker
from byheart.relay import daemons
from byheart.settings import Settings

pytest_plugins = ["support.databases"]

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return write_tiny_model(tmp_path_factory.mktemp("tiny") / "model", 96, 1)


@pytest.fixture(scope="session")
def fetched_models():
    """The folder of the real models, which are downloaded once and kept between runs."""
    for name in ("default", "minilm"):
        settings = Settings(home=REAL_MODELS, models=REAL_MODELS, model=name)
        Model(settings).fetch(progress=False)
    Reranker(settings).fetch(progress=False)
    return REAL_MODELS


@pytest.fixture(autouse=True)
def home(tmp_path_factory, tiny_model):
    """`~/.byheart`. The model is a tiny one, for which texts that share words are alike."""
    user = tmp_path_factory.mktemp("user")
    (user / "shop").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("BYHEART_", "XDG_", "CLAUDE", "CODEX", "GEMINI", "GIT_DIR")):
                patch.delenv(name)
        patch.setenv("HOME", str(user))
        patch.setenv("USERPROFILE", str(user))
        patch.setenv("APPDATA", str(user / "AppData/Roaming"))
        patch.setenv("LOCALAPPDATA", str(user / "AppData/Local"))
        patch.setenv("TZ", "UTC")
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("BYHEART_MODEL", str(tiny_model))
        patch.chdir(user / "shop")
        yield user / ".byheart"
        daemons.stop_all()


@pytest.fixture
def project(home):
    """The current folder."""
    return Path(home.parent, "shop")


@pytest.fixture
def real_model(fetched_models, home, monkeypatch):
    """Switches to the default model. List it before `memory`."""
    monkeypatch.setenv("BYHEART_MODELS", str(fetched_models))
    monkeypatch.delenv("BYHEART_MODEL")


@pytest.fixture
def no_model(home, monkeypatch):
    monkeypatch.delenv("BYHEART_MODEL")


@pytest.fixture
def memory(home, request):
    stopped = {"clock": request.getfixturevalue("clock")} if "clock" in request.fixturenames else {}
    with byheart.open(**stopped) as client:
        yield client


@pytest.fixture
def clock():
    """Stops the time that `memory` sees, until `clock.advance(days=1)`."""
    return Clock()


@pytest.fixture
def connect(home):
    """Starts `byheart mcp` with these options, and completes the handshake."""
    clients = []

    def start(*options, **more):
        clients.append(McpClient(*options, **more))
        return clients[-1]

    yield start
    for client in clients:
        client.close()


@pytest.fixture
def configured(home, memory, clock):
    """Opens the same store, on the same clock, with these settings."""
    clients = []

    def start(**settings):
        clients.append(byheart.open(clock=clock, **settings))
        return clients[-1]

    yield start
    for client in clients:
        client.close()


@pytest.fixture
def main(memory):
    """The id of the project's main session."""
    return memory.call("get_or_create_project_session").id


def pytest_collection_modifyitems(config, items):
    if os.name != "posix":
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("posix")])
        items[:] = [item for item in items if not item.get_closest_marker("posix")]


def pytest_sessionfinish(session):
    """In CI, a skipped test is a failure."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
