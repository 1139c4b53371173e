"""What single clients need of set-up."""

import json
import re
from pathlib import Path
from urllib.parse import quote

import pytest
from support.front_doors import PATIENCE_SECONDS, cli, git
from support.install import install, read, snapshot, uninstall, write

import byheart
from byheart.clients import CLIENTS


@pytest.mark.parametrize(
    ("client", "files"),
    [
        ("gemini", {".gemini/settings.json": {"context": {"fileName": ["TEAM.md"]}}}),
        ("zed", {"CLAUDE.md": "Be brief.\n"}),
    ],
)
def test_the_rules_go_to_the_file_that_is_read(user, project, client, files):
    git(project, "init")
    for name, content in files.items():
        write(project / name, content)
    before = snapshot(user)
    install(client, "--project")
    [rules] = project.glob("*.md")
    assert rules.name in ("TEAM.md", "CLAUDE.md") and "byheart:begin" in rules.read_text()
    uninstall("--project")
    assert snapshot(user) == before


def test_copilot_and_vs_code_share_hooks_until_both_are_gone(user):
    before = snapshot(user)
    install("copilot", "vscode")
    uninstall("vscode")
    assert [file.name for file in (user / ".copilot/hooks").iterdir()] == ["byheart.json"]
    uninstall("copilot")
    assert snapshot(user) == before


def test_cursor_s_server_finds_the_open_folder_or_says_that_none_is(user, project, connect):
    install("cursor")
    options = read(user / ".cursor/mcp.json")["mcpServers"]["byheart"]["args"][-2:]
    assert options == ["--project-dir", "${workspaceFolder}"]
    client = connect(*options, cwd=user)
    assert "No project is open" in client.call("recall", query="invoices")
    assert "No project is open" not in client.call("recall", query="invoices", scope="user")
    assert "No project is open" not in connect().call("recall", query="invoices")
    cli("remember", "Invoices round half-even")
    assert "No project is open" in client.call("recall", query="invoices")

    in_a_uri = "/" + project.as_posix().lstrip("/")  # on Windows, `/c:/Users`
    for root in (str(project), in_a_uri, f"file://{quote(in_a_uri)}"):
        client = connect(*options, cwd=user, roots=[project])
        call = {"name": "recall", "arguments": {"query": "invoices"}}
        client.send({"id": "one", "method": "tools/call", "params": call})
        question = json.loads(client._lines.get(timeout=PATIENCE_SECONDS))
        client.send({"id": question["id"], "result": {"roots": [{"uri": root}]}})
        assert "half-even" in json.dumps(client.receive())


def test_the_dashboard_offers_every_client():
    page = (Path(byheart.__file__).parent / "web/static/pages/connect.js").read_text("utf-8")
    listed = re.findall(r'"?([\w-]+)"?: "(.+)"', page.partition("const CLIENTS")[2].split("}")[0])
    assert dict(listed) == {name: client.title for name, client in CLIENTS.items()}
