import pytest
from support.web import serving


@pytest.fixture
def site(home):
    with serving() as running:
        yield running
