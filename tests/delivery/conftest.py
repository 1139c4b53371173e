import pytest
from hook_kit import Agents


@pytest.fixture
def agents(home, project):
    (project / "pyproject.toml").touch()
    agents = Agents()
    yield agents
    agents.host.close()
