import pytest
from support.machines import machines_in


@pytest.fixture
def machine(tmp_path):
    with machines_in(tmp_path) as start:
        yield start
