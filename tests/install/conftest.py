import pytest


@pytest.fixture(autouse=True)
def user(home, monkeypatch):
    """The user's folder, on a machine where no agent client is installed."""
    for name in ("COPILOT_HOME", "QWEN_HOME", "CLINE_DIR", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    return home.parent
