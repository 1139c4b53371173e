"""What a start leaves out, so that the first answer comes soon."""

import subprocess
import sys

from byheart import catalog

DEFAULT_START = """
import sys
import byheart.daemon.listener, byheart.mcp.server
from byheart import catalog
catalog.tools_in(""), catalog.find("recall")
print(*sys.modules)
"""


def test_a_default_start_imports_neither_the_web_nor_tools_that_are_not_listed():
    run = subprocess.run([sys.executable, "-c", DEFAULT_START], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    unused = {"byheart.compat", "byheart.web", "byheart.operations.sync", "byheart.scan"}
    assert unused & set(run.stdout.split()) == set()


def test_the_default_list_holds_every_core_tool():
    everything = catalog.all_operations().values()
    assert catalog.tools_in("") == [tool for tool in everything if tool.toolset == "core"]
