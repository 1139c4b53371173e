"""One `byheart mcp` behind the official client, in which each test opens a project of its own."""

import os
import subprocess
import warnings
from contextlib import closing

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, types
from support.front_doors import BYHEART

pytest.register_assert_rewrite("contract")


class Agent:
    def __init__(self, portal, home, store_settings):
        self._portal = portal
        self.home = home
        self.store_settings = {"store": home / ".byheart/memory.db"} | store_settings
        self.folder = home
        self.calls = []

    async def roots(self, _):
        return types.ListRootsResult(roots=[types.Root(uri=self.folder.as_uri())])

    def open(self, folder):
        self.folder = folder
        with warnings.catch_warnings(action="ignore"):  # newer clients pass a folder instead
            self._portal.call(self.client.send_roots_list_changed)
            self._portal.call(self.client.send_ping)

    def tools(self):
        return self._portal.call(self.client.list_tools).tools

    def __call__(self, tool, /, **arguments):
        """The fields of the answer, or its text for a tool that answers in text alone."""
        result = self._portal.call(self.client.call_tool, tool, arguments)
        assert not result.is_error, result.content[0].text
        self.calls.append((tool, arguments))
        return result.structured_content or result.content[0].text


@pytest.fixture(
    scope="session", params=["sqlite", pytest.param("postgres", marks=pytest.mark.databases)]
)
def store_settings(request):
    """A server of its own, since other tests kill and restore theirs."""
    if request.param == "sqlite":
        yield {}
        return
    from databases import SERVERS

    with closing(SERVERS["postgres"]()) as database:
        yield {"store": database.new_database(), "index": "postgres", "share_episodes": "true"}


@pytest.fixture(scope="session")
def server(tmp_path_factory, tiny_model, store_settings):
    home = tmp_path_factory.mktemp("agent")
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "USERPROFILE": str(home),
        "TZ": "UTC",
        "HF_HUB_OFFLINE": "1",
        "BYHEART_MODEL": str(tiny_model),
        "BYHEART_SCHEDULE_DELAY_SECONDS": "3600",
        **{f"BYHEART_{name.upper()}": value for name, value in store_settings.items()},
    }
    command = StdioServerParameters(
        command=BYHEART, args=["mcp", "--tools", "all"], env=environment, cwd=home
    )
    try:
        with start_blocking_portal() as portal:
            agent = Agent(portal, home, store_settings)
            client = Client(command, mode="legacy", list_roots_callback=agent.roots)
            with portal.wrap_async_context_manager(client) as agent.client:
                yield agent
    finally:
        subprocess.run([BYHEART, "stop"], env=environment, check=True, capture_output=True)


@pytest.fixture
def agent(server, tmp_path):
    server.open(tmp_path)
    server.calls.clear()
    yield server
    for note in server("list_memories", scope="user")["memories"]:
        server("forget", id=note["id"])
