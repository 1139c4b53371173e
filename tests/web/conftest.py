import pytest
from web_kit import serving


@pytest.fixture
def site(home):
    with serving() as running:
        yield running
