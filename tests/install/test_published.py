"""The Claude Code plugin and the MCP registry's manifest say what the code says."""

import subprocess
from pathlib import Path

import pytest
from support.front_doors import cli
from support.install import hook_of, install, read, write

import byheart
from byheart.install import launcher
from byheart.relay.stdio import plain_options

ROOT = Path(__file__).parents[2]
PLUGIN = ROOT / "plugin"


def entry_of(user):
    return read(user / ".claude.json")["mcpServers"]["byheart"]


@pytest.mark.posix
def test_the_plugin_has_the_server_and_the_hooks_that_install_writes(user):
    install("claude-code")
    assert read(PLUGIN / ".mcp.json") == {"mcpServers": {"byheart": entry_of(user)}}
    installed = read(user / ".claude/settings.json")
    for [group] in installed["hooks"].values():
        group["hooks"][0]["command"] = hook_of(PLUGIN / "hooks/hooks.json")
    assert read(PLUGIN / "hooks/hooks.json") == installed
    script = (PLUGIN / "hooks/run.sh").read_text().splitlines()
    assert script[-1] == launcher.hook_command("claude-code", portable=True)


@pytest.mark.posix
def test_toolsets_leave_the_command_equal_to_the_plugin_s(user, connect):
    install("claude-code", "--tools", "tapes")
    cli("regenerate")
    entry = entry_of(user)
    variables = entry.pop("env")
    assert entry == read(PLUGIN / ".mcp.json")["mcpServers"]["byheart"]
    assert "search_context" in [tool["name"] for tool in connect(env=variables).tools()]
    install("claude-code", "--tools", "core")
    assert entry_of(user)["env"] == {}


@pytest.mark.posix
@pytest.mark.parametrize("scope", ["--user", "--project"])
def test_the_plugin_s_hook_gives_way_to_an_installed_one(user, project, scope):
    def output():
        write(launcher.path(), '#!/bin/sh\necho "$@"\n').chmod(0o700)
        places = {"HOME": user, "CLAUDE_PLUGIN_ROOT": PLUGIN, "CLAUDE_PROJECT_DIR": project}
        command, env = hook_of(PLUGIN / "hooks/hooks.json"), {**places, "PATH": "/usr/bin:/bin"}
        return subprocess.check_output(command, shell=True, env=env, text=True)

    assert output() == "hook claude-code\n"
    install("claude-code", scope)
    assert output() == ""


def test_the_registry_s_manifest_starts_the_server():
    [package] = read(ROOT / "server.json")["packages"]
    command, *options = package["packageArguments"]
    assert (package["identifier"], command["value"]) == ("byheart", "mcp")
    assert plain_options([word for option in options for word in (option["name"], "x")])


def test_one_version_everywhere():
    manifest, plugin = read(ROOT / "server.json"), read(PLUGIN / ".claude-plugin/plugin.json")
    versions = {one["version"] for one in (manifest, *manifest["packages"], plugin)}
    assert versions == {byheart.__version__}
    assert f"\n## {byheart.__version__}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")
