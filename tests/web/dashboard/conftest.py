import pytest
from support.browser import Dashboard, axe_source, chromium
from support.web import serving


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while it is open, no other event loop can run in this thread."""
    axe_source()  # npm may have to fetch it, which it cannot from a test's scratch home
    with chromium() as running:
        yield running


@pytest.fixture
def site(home):
    with serving() as running:
        yield running


@pytest.fixture
def visit(browser, site):
    """Makes a visitor who is not signed in. It takes Playwright's options for a context."""
    visitors = []

    def new(**options):
        visitors.append(Dashboard(browser, site, **options))
        return visitors[-1]

    yield new
    for one in visitors:
        one.context.close()
    assert [error for one in visitors for error in one.errors] == []


@pytest.fixture
def dashboard(visit):
    return visit().sign_in()
