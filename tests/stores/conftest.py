from contextlib import ExitStack, closing

import pytest
from support.stores import patient, with_option

from byheart.stores import open_store


@pytest.fixture
def opened():
    """`opened(url)` is a store that is closed after the test."""
    with ExitStack() as stores:

        def open_one(url, timeout=None):
            url = with_option(url, f"timeout={timeout}") if timeout else patient(url)
            return stores.enter_context(closing(open_store(url)))

        yield open_one
