import pytest
from support.install import BARE_PATH


@pytest.fixture(autouse=True)
def user(home, monkeypatch):
    """The user's folder, on a machine where no agent client is installed."""
    for name in ("COPILOT_HOME", "QWEN_HOME", "CLINE_DIR", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", BARE_PATH)
    return home.parent
