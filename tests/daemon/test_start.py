"""What a start leaves out, so that the first answer comes soon."""

import subprocess
import sys

from byheart.operations import registry

SERVER_THEN_CLIENT = """
import sys
import byheart.daemon.listener, byheart.mcp.server, byheart.mcp.server
from byheart.operations import registry
registry.tools_in(""), registry.find("recall")
print(*sys.modules)

from mcp import ClientSession, types
from mcp.server import MCPServer
from pydantic import BaseModel
print(types.Tool(name="t", input_schema={}).name, "defer_build" in BaseModel.model_config)
"""


def test_a_core_server_leaves_the_rest_unloaded_and_within_reach():
    run = subprocess.run([sys.executable, "-c", SERVER_THEN_CLIENT], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    loaded, afterwards = run.stdout.splitlines()
    unneeded = {"mcp.client", "mcp.server.mcpserver", "byheart.compat.tapedeck", "byheart.web"}
    assert unneeded & set(loaded.split()) == set()
    assert afterwards == "t False"


def test_the_core_modules_hold_every_core_tool():
    everything = registry.all_operations().values()
    assert registry.tools_in("") == [one for one in everything if "core" in (one.toolset, one.also)]
