import pytest
from exchange_kit import machines_in


@pytest.fixture
def machine(tmp_path):
    with machines_in(tmp_path) as start:
        yield start
