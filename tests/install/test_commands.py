"""Choosing clients, the command that they are given, and what `doctor` makes of it."""

import json
import shutil
import sys

import pytest
from click.testing import CliRunner
from support.front_doors import cli, cli_json
from support.install import as_an_app, hook_of, install, read, snapshot, uninstall, write

from byheart.cli import commands, setup


def program(path, says):
    write(path, f'#!/bin/sh\necho "{says} $* $BYHEART_STORE"\n').chmod(0o755)
    return path


def entry_in(path):
    return read(path)["mcpServers"]["byheart"]


def client_findings():
    report = json.loads(CliRunner().invoke(commands, ["doctor", "--json"]).stdout)
    return [(one["state"], one["detail"]) for one in report["checks"] if one["check"] == "clients"]


def test_it_finds_clients_says_what_is_captured_and_ends_with_a_round_trip(user):
    (user / ".codex").mkdir()
    (user / ".kiro").mkdir()
    output = cli("install", "--yes").stdout
    assert "Codex is set up" in output and "Kiro is set up" in output and "Cursor" not in output
    assert "your prompts" in output and "saved a note, found it and erased it" in output
    assert cli_json("list")["total"] == 0


def test_it_installs_for_a_user_whose_home_folder_is_off(user):
    cli("policy", "off", "--folder", user)
    assert cli_json("install", "claude-code", "--yes")["round_trip"]


def test_a_server_that_cannot_work_fails_the_install(user, monkeypatch):
    monkeypatch.setenv("BYHEART_STORE", str(write(user / "notes.db", "not a database" * 99)))
    assert "notes.db" in cli("install", "kiro", "--yes", status=1).stderr


def test_without_the_network_it_says_how_to_get_the_model_later(no_model):
    result = cli("install", "kiro", "--yes", "--json")
    assert "byheart model fetch" in result.stderr
    assert json.loads(result.stdout).items() >= {"model": False, "round_trip": True}.items()


def test_nothing_is_written_without_consent(user, home):
    before = snapshot(user)
    assert "--yes" in cli("install", "cursor", status=1).stderr
    changes = cli_json("install", "Claude Code,CURSOR", "--dry-run")["changes"]
    assert {
        "change": "create",
        "path": str(user / ".cursor/mcp.json"),
        "holds": "MCP server",
    } in changes
    assert snapshot(user) == before and not home.exists()


def test_a_terminal_is_asked(user, monkeypatch):
    monkeypatch.setattr(setup, "_in_a_terminal", lambda: True)
    (user / ".kiro").mkdir()
    assert "Found: kiro" in cli("install", stdin="\nn\n", status=1).stderr
    assert not list((user / ".kiro").iterdir())
    cli("install", "--no-check", stdin="trae\ny\n")
    assert (user / ".trae/hooks.json").exists() and not list((user / ".kiro").iterdir())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((), "No agent client was found"),
        (("emacs",), "There is no client 'emacs'"),
        (("kiro", "--tools", "evrything"), "no toolset"),
        (("claude-desktop", "--project"), "no project settings"),
    ],
)
def test_bad_requests_are_refused(words, message):
    assert message in install(*words, status=1).stderr


def test_the_home_folder_is_no_project(user, monkeypatch):
    monkeypatch.chdir(user)
    assert "not a project" in install("kiro", "--project", status=1).stderr


def test_clients_that_were_moved_are_followed(user, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(user / name))
    jsonc = write(user / "XDG_CONFIG_HOME/opencode/opencode.jsonc", "{} // mine")
    install("claude-code", "codex", "opencode")
    assert entry_in(user / "CLAUDE_CONFIG_DIR/.claude.json")
    assert (user / "CODEX_HOME/config.toml").exists() and "byheart" in read(jsonc)["mcp"]


def test_regenerate_restores_the_rules_and_keeps_the_tools(user, project):
    assert "Run `byheart install`" in cli("regenerate", status=1).stderr
    install("kiro", "--tools", "Tapes, sessions")
    install("codex", "--project")
    fresh = snapshot(user)
    for rules in (user / ".kiro/steering/byheart.md", project / "AGENTS.md"):
        write(rules, rules.read_text().replace("`recall`", "`search`"))
    cli("regenerate")
    assert snapshot(user) == fresh
    assert entry_in(user / ".kiro/settings/mcp.json")["args"][-2:] == ["--tools", "sessions,tapes"]
    cli("regenerate", "--tools", "core")
    assert entry_in(user / ".kiro/settings/mcp.json")["args"][-1] == "mcp"


@pytest.mark.posix
def test_the_launcher_stays_while_a_project_needs_it(project, home):
    install("kiro")
    install("kiro", "--project")
    assert f"{project} is still set up" in uninstall().stdout
    assert (home / "bin/byheart").exists()
    uninstall("--project")
    assert not (home / "bin").exists()


@pytest.mark.posix
def test_the_command_survives_an_upgrade_and_a_new_installer(user, monkeypatch):
    link = user / "brew's bin/byheart"
    link.parent.mkdir()
    link.symlink_to(program(user / "cellar/1/byheart", "one"))
    monkeypatch.setattr(sys, "argv", [str(link)])
    install("claude-code")
    entry = entry_in(user / ".claude.json")
    assert as_an_app(entry).stdout.split() == ["one", "mcp"]

    shutil.rmtree(user / "cellar")
    link.unlink()
    link.symlink_to(program(user / "cellar/2/byheart", "two"))
    assert as_an_app(entry).stdout.split() == ["two", "mcp"]

    link.unlink()
    assert "Run `byheart install` again" in as_an_app(entry).stderr
    assert client_findings()[0][0] == "problem" and "is gone" in client_findings()[0][1]
    program(user / ".local/bin/byheart", "three")
    assert as_an_app(entry).stdout.split() == ["three", "mcp"]


@pytest.mark.posix
def test_a_copy_in_a_cache_gives_way_to_a_lasting_one(user, monkeypatch):
    write(user / "cache/CACHEDIR.TAG", "")
    monkeypatch.setattr(sys, "prefix", str(user / "cache/env"))
    monkeypatch.setattr(sys, "argv", [str(program(user / "cache/env/bin/byheart", "cached"))])
    assert "may be emptied" in install("claude-code").stdout
    assert as_an_app(entry_in(user / ".claude.json")).stdout.startswith("cached")
    program(user / ".local/bin/byheart", "lasting")
    assert as_an_app(entry_in(user / ".claude.json")).stdout.startswith("lasting")


@pytest.mark.posix
def test_the_shell_s_settings_reach_the_server_and_the_hooks(user, project, home, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(program(user / "bin/byheart", "ran"))])
    monkeypatch.setenv("BYHEART_STORE", "it's $(mine).db")
    assert "BYHEART_STORE" in install("claude-code").stdout
    monkeypatch.delenv("BYHEART_STORE")
    install("claude-code")
    for command in (entry_in(user / ".claude.json"), hook_of(user / ".claude/settings.json")):
        assert as_an_app(command).stdout.endswith(f" {project}/it's $(mine).db\n")
    assert (home / "bin/byheart").stat().st_mode & 0o077 == 0
    assert client_findings()[0][0] == "warning" and "this shell uses" in client_findings()[0][1]
    monkeypatch.setenv("BYHEART_STORE", "other.db")
    assert "changes its store" in install("claude-code").stdout


@pytest.mark.posix
def test_a_committed_hook_is_silent_for_a_teammate_without_byheart(project, tmp_path):
    install("claude-code", "--project")
    result = as_an_app(hook_of(project / ".claude/settings.json"), "{}", home=tmp_path)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_doctor_sees_hooks_and_an_entry_on_different_stores(user, project):
    install("claude-code")
    assert [state for state, _ in client_findings()] == ["ok"]
    entry = {**entry_in(user / ".claude.json"), "env": {"BYHEART_STORE": "${HOME}/other.db"}}
    write(project / ".mcp.json", {"mcpServers": {"byheart": entry}})
    [(state, detail)] = client_findings()
    assert state == "problem" and "memory.db" in detail and f"{user}/other.db" in detail


def test_doctor_knows_that_codex_withholds_variables_from_servers(user, monkeypatch):
    install("codex")
    monkeypatch.setenv("BYHEART_STORE", str(user / "other.db"))
    assert client_findings()[0][0] == "warning"
    toml = user / ".codex/config.toml"
    write(toml, toml.read_text().replace('"BYHEART_STORE", ', ""))
    assert client_findings()[0][0] == "problem"


def test_doctor_names_the_hooks_that_an_older_set_up_lacks(user):
    install("claude-code")
    settings = read(file := user / ".claude/settings.json")
    del settings["hooks"]["PostCompact"], settings["hooks"]["SessionEnd"]
    write(file, settings)
    assert "no hook for PostCompact, SessionEnd" in CliRunner().invoke(commands, ["doctor"]).stdout
    install("claude-code")
    assert "no hook for" not in CliRunner().invoke(commands, ["doctor"]).stdout


@pytest.mark.posix
def test_doctor_accepts_commands_written_by_hand(user):
    entry = {"command": "${workspaceFolder}/.venv/bin/byheart", "args": ["mcp"]}
    hook = {"command": f'cd "$HOME" && {program(user / "bin/byheart", "")} hook cursor'}
    write(user / ".cursor/mcp.json", {"mcpServers": {"byheart": entry}})
    write(user / ".cursor/hooks.json", {"hooks": {"sessionStart": [hook]}})
    assert [state for state, _ in client_findings()] == ["ok"]


def test_doctor_sees_a_command_that_no_longer_exists(user):
    entry = {"command": f"{user}/old/bin/byheart", "args": ["mcp"]}
    write(user / ".cursor/mcp.json", {"mcpServers": {"byheart": entry}})
    [(state, detail)] = client_findings()
    assert state == "problem" and "old/bin/byheart does not exist" in detail
