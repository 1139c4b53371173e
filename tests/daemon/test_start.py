"""What a start leaves out, so that the first answer comes soon."""

import subprocess
import sys

DEFAULT_START = """
import sys
import byheart.daemon.listener, byheart.mcp.server
from byheart.operations import registry
registry.tools_in(""), registry.find("recall")
print(*sys.modules)
"""


def test_a_default_start_imports_neither_the_web_nor_the_other_servers_tools():
    run = subprocess.run([sys.executable, "-c", DEFAULT_START], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert {"byheart.compat.tapedeck", "byheart.web"} & set(run.stdout.split()) == set()
