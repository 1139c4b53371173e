"""Set-up neither damages nor litters, and can be undone."""

import json
import os
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.front_doors import cli, git
from support.install import as_an_app, hook_of, install, read, snapshot, uninstall, write

from byheart.clients import CLIENTS
from byheart.install.jsonc import Jsonc

WITH_PROJECTS = [name for name, client in CLIENTS.items() if client.project]

SERVERS = """\
// Ours.
{
  "mcpServers": {
    /* the tracker */
    "tracker": {"url": "https://tracker.example/mcp", "note": "café // 1e+5"} // keep
  },
  "limit": 1e+5
}
"""
HOOKS = """\
{
  "hooks": {
    // Lint first.
    "PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "./lint"}]}],
    "Stop": [
      {"hooks": [{"type": "command", "command": "say byheart is done"}]} // loud
    ]
  }
}
"""
TOML = """\
model = "big"  # the best

[mcp_servers.tracker]
command = "tracker"

# Trusted by hand.
[projects."/work"]
trust_level = "trusted"
"""
SAVED_AS = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "tabs, no last line end": lambda text: text.replace("  ", "\t").rstrip(),
    "trailing commas": lambda text: text.replace("} //", "}, //").replace("1e+5\n", "1e+5,\n"),
}


def test_twice_over_a_team_s_settings_then_a_session_then_undone(user, project):
    git(project, "init")
    servers = write(project / ".mcp.json", SERVERS)
    hooks = write(project / ".claude/settings.json", HOOKS)
    before = snapshot(user)
    install("claude-code", "--project")
    once = snapshot(user)
    assert "No file needs to change" in install("claude-code", "--project").output
    assert snapshot(user) == once

    assert list(read(servers)["mcpServers"]) == ["tracker", "byheart"]
    assert [len(read(hooks)["hooks"][event]) for event in ("PreToolUse", "Stop")] == [2, 2]
    for comment in ("// Ours.", "/* the tracker */", "// keep", "// Lint first.", "// loud"):
        assert comment in servers.read_text() + hooks.read_text()

    prompt = "From now on, never run `make seed` without DB=scratch."
    payload = {"hook_event_name": "UserPromptSubmit", "session_id": "1", "prompt": prompt}
    assert (
        as_an_app(hook_of(hooks), json.dumps({"hook_event_name": "SessionStart"})).returncode == 0
    )
    assert as_an_app(hook_of(hooks), json.dumps(payload)).returncode == 0
    assert snapshot(user) == once
    assert set(git(project, "ls-files", "--others").split()) == {
        ".mcp.json",
        ".claude/settings.json",
        ".claude/rules/byheart.md",
        ".claude/skills/byheart/SKILL.md",
    }

    uninstall("--project")
    assert snapshot(user) == before
    assert "DB=scratch" in cli("recall", "make seed").stdout


@pytest.mark.parametrize("scope", ["--user", "--project"])
def test_every_client_comes_and_goes_without_a_trace(user, project, home, scope):
    git(project, "init")
    before = snapshot(user)
    install(*(CLIENTS if scope == "--user" else WITH_PROJECTS), scope)
    written = {name: found[1] for name, found in snapshot(user).items() if found[1]}
    assert len(written) > 25
    assert {name.startswith("shop/") for name in written} == {scope == "--project"}
    for name, content in written.items():
        assert str(user).encode() not in content and b".venv" not in content, name
        if name.endswith(".json"):
            assert "byheart" in json.dumps(json.loads(content))
    assert not cli("install", "kiro", "codex", scope, "--dry-run").stdout.count("edit")
    uninstall(scope)
    assert snapshot(user) == before
    # The store stays: `install` opens it to show the first briefing.
    assert not (home / "bin").exists() and not (home / "setup.json").exists()


@pytest.mark.parametrize("saved_as", SAVED_AS.values(), ids=SAVED_AS)
def test_files_keep_the_way_they_were_saved(user, saved_as):
    texts = {
        ".claude.json": SERVERS,
        ".claude/settings.json": HOOKS,
        ".codex/config.toml": TOML,
        ".codex/AGENTS.md": "# Mine\n\nBe brief.\n",
    }
    for name, text in texts.items():
        write(user / name, saved_as(text))
    before = snapshot(user)
    install("claude-code", "codex")
    for name, text in texts.items():
        now = (user / name).read_bytes().decode()
        assert "byheart" in now.replace("say byheart", "")
        assert now[0] == saved_as(text)[0]
        assert now.count("\r\n") == (now.count("\n") if "\r" in saved_as(text) else 0)
    assert "tracker" in read(user / ".claude.json")["mcpServers"]
    assert "No file needs to change" in install("claude-code", "codex").output
    uninstall()
    assert snapshot(user) == before


@pytest.mark.parametrize(
    "text",
    [
        *("", "\n", "{}", "{ }\n", "{\n}\n", "// none\n{}", "{ /* none */ }", '{"version": 1}'),
        *(
            '{"mcpServers": {}, "hooks": {"sessionStart": []}}',
            '{"a":1}',
            '{\n"hooks": {\n// x\n}}',
        ),
    ],
)
def test_what_was_empty_is_empty_again(user, text):
    write(user / ".cursor/mcp.json", text)
    write(user / ".cursor/hooks.json", text)
    (user / ".agents/skills").mkdir(parents=True)
    before = snapshot(user)
    install("cursor")
    assert read(user / ".cursor/hooks.json")["hooks"]["sessionStart"]
    uninstall()
    assert snapshot(user) == before


@pytest.mark.posix
def test_links_and_permissions_stay(user, project):
    real = write(user / "dotfiles/gemini.json", SERVERS)
    real.chmod(0o600)
    (project / ".gemini").mkdir()
    (project / ".gemini/settings.json").symlink_to(real)
    agents = write(project / "AGENTS.md", "Be brief.\n")
    (project / "GEMINI.md").symlink_to("AGENTS.md")
    before = snapshot(user)
    install("gemini", "codex", "--project")
    assert "byheart" in read(real)["mcpServers"] and real.stat().st_mode & 0o777 == 0o600
    assert agents.read_text().count("byheart:begin") == 1
    uninstall("codex", "--project")
    assert "byheart:begin" in agents.read_text()
    assert (project / ".agents/skills/byheart/SKILL.md").exists()
    uninstall("gemini", "--project")
    assert snapshot(user) == before


@pytest.mark.posix
def test_a_repository_cannot_aim_the_rules_at_another_file(user, project):
    profile = write(user / ".profile", "umask 022\n")
    (project / "AGENTS.md").symlink_to(profile)
    assert "outside the project" in install("codex", "--project", status=1).stderr
    assert profile.read_text() == "umask 022\n"


@pytest.mark.parametrize(
    ("client", "name", "content", "cause"),
    [
        ("claude-code", ".claude/settings.json", '{\n"hooks": {', "line 2"),
        ("claude-code", ".claude/settings.json", '{"hooks": {"Stop": 1}}', "not a list"),
        ("claude-code", ".claude/settings.json", '{"hooks": []}', "not an object"),
        ("claude-code", ".claude.json", "[]", "JSON object"),
        ("claude-code", ".claude.json", "{,}", "line 1"),
        ("claude-code", ".claude.json", "{} /* open", "never closed"),
        ("claude-code", ".claude.json", '{"mcpServers": []}', "not an object"),
        ("claude-code", ".claude.json", "{}".encode("utf-16"), "not UTF-8"),
        ("claude-code", ".claude/rules/byheart.md", "My own.", "did not write it"),
        ("codex", ".codex/config.toml", "model = ", "line 1"),
        ("codex", ".codex/AGENTS.md", "<!-- byheart:begin -->\nMine.", "once each"),
    ],
)
def test_a_broken_file_is_reported_and_left_alone(user, client, name, content, cause):
    write(user / name, content)
    before = snapshot(user)
    error = install(client, "kiro", status=1).stderr
    assert str(user / name) in error and cause in error
    assert "byheart" in read(user / ".kiro/settings/mcp.json")["mcpServers"]
    uninstall("kiro")
    assert snapshot(user) == before


def test_a_read_only_file_is_left_alone(user):
    write(user / ".cursor/mcp.json", "{}").chmod(0o444)
    assert "read-only" in install("cursor", status=1).stderr
    assert (user / ".cursor/mcp.json").read_text() == "{}"


def test_a_file_that_broke_since_is_reported_at_uninstall(user, home):
    install("cursor")
    broken = (user / ".cursor/mcp.json").read_text()[:-3]
    write(user / ".cursor/mcp.json", broken)
    assert "mcp.json was left alone" in uninstall(status=1).stderr
    assert (user / ".cursor/mcp.json").read_text() == broken
    assert not (user / ".cursor/hooks.json").exists()
    assert (home / "bin/byheart").exists() == (os.name == "posix")


def test_what_the_user_added_since_stays(user):
    install("claude-code", "codex")
    settings, servers = read(user / ".claude/settings.json"), read(user / ".claude.json")
    mine = {"type": "command", "command": "./mine"}
    settings["hooks"]["Stop"][0]["hooks"].append(mine)
    servers["mcpServers"]["byheart"]["env"] = {"BYHEART_THREADS": "2"}
    write(user / ".claude/settings.json", settings)
    write(user / ".claude.json", servers)
    toml = user / ".codex/config.toml"
    write(toml, toml.read_text() + "tool_timeout_sec = 9  # slow\n\n# Mine.\n[tui]\nmouse = true\n")

    install("claude-code", "codex", "--tools", "tapes")
    entry = read(user / ".claude.json")["mcpServers"]["byheart"]
    assert entry["env"] == {"BYHEART_THREADS": "2", "BYHEART_TOOLS": "tapes"}
    entry = tomllib.loads(toml.read_text())["mcp_servers"]["byheart"]
    assert entry["tool_timeout_sec"] == 9 and entry["args"][-1] == "tapes"

    uninstall()
    assert read(user / ".claude/settings.json") == {"hooks": {"Stop": [{"hooks": [mine]}]}}
    assert toml.read_text().strip() == "# Mine.\n[tui]\nmouse = true"


def test_an_entry_made_by_hand_is_not_ours(user):
    write(user / ".cursor/mcp.json", {"mcpServers": {"byheart": {"url": "https://team.example"}}})
    before = snapshot(user)
    assert "Your own `byheart` entry" in install("cursor").stdout
    uninstall()
    assert snapshot(user) == before


@pytest.mark.parametrize(
    "text", ['mcp_servers = { a = { command = "a" } }\n', 'mcp_servers.a.command = "a"\n']
)
def test_other_ways_to_spell_a_toml_table(user, text):
    toml = write(user / ".codex/config.toml", text)
    install("codex")
    assert list(tomllib.loads(toml.read_text())["mcp_servers"]) == ["a", "byheart"]
    uninstall()
    assert tomllib.loads(toml.read_text()) == tomllib.loads(text)


words = st.text('ab/*,"\\\n}é', max_size=5)
values = st.recursive(
    words | st.integers(), lambda v: st.lists(v) | st.dictionaries(words, v), max_leaves=5
)
gaps = st.sampled_from(["", " ", "\n", "\n\t", ' /* , " } */ ', ' // , " }\n'])


@given(st.dictionaries(words, values, min_size=1, max_size=4), st.data())
def test_json_edits_touch_nothing_else(members, data):
    def gap():
        return data.draw(gaps)

    spelled = [
        f"{gap()}{json.dumps(key)}:{gap()}{json.dumps(value)}{gap()}"
        for key, value in members.items()
    ]
    text = "{" + ",".join(spelled) + data.draw(st.sampled_from(["", ","])) + gap() + "}"
    document = Jsonc(text, "\n")
    document.set(("new", "inner"), [1])
    assert document.data == {**members, "new": {"inner": [1]}}
    document.remove(("new",))
    assert document.text == text
    gone = data.draw(st.sampled_from(list(members)))
    document.remove((gone,))
    assert document.data == {key: value for key, value in members.items() if key != gone}
