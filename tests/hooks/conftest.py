import pytest
from support.hooks import Agents


@pytest.fixture
def agents(home, project):
    (project / "pyproject.toml").touch()
    agents = Agents()
    yield agents
    agents.host.close()
