"""Each system's module lists its tools with their arguments, and has a check named after each.

`name=value` stands for one documented choice.
"""

import json

import pytest
from compat import aimem, aivectormemory, memory_service, shodh, tapedeck

TOOLSETS = {
    aimem: "sessions",
    aivectormemory: "project",
    tapedeck: "tapes",
    shodh: "cognition",
    memory_service: "consolidation",
}
TOOLS = [
    pytest.param(system, tool, id=f"{system.__name__.rpartition('.')[2]}-{tool}")
    for system in TOOLSETS
    for tool in system.DOCUMENTED
]


@pytest.mark.parametrize(("system", "tool"), TOOLS)
def test_a_tool_has_its_effect_with_every_documented_argument(agent, system, tool):
    getattr(system, tool)(agent)
    calls = [arguments for name, arguments in agent.calls if name == tool]
    sent = {word for call in calls for name in call for word in (name, f"{name}={call[name]}")}
    assert calls
    assert set(system.DOCUMENTED[tool].split()) - sent == set()


def test_all_44_are_listed(server):
    documented = {tool for system in TOOLSETS for tool in system.DOCUMENTED}
    assert (len(TOOLS), len(documented)) == (48, 44)
    assert documented - {tool.name for tool in server.tools()} == set()


def test_each_toolset_lists_its_system_and_the_default_list_is_small(connect):
    tools = connect().tools()
    assert len(json.dumps(tools, separators=(",", ":"), ensure_ascii=False).encode()) <= 4900
    assert [tool["name"] for tool in tools if not tool["description"]] == []
    for system, toolset in TOOLSETS.items():
        listed = {tool["name"] for tool in connect("--tools", toolset).tools()}
        assert set(system.DOCUMENTED) - listed == set()
