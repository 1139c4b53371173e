"""`install` offers to import what is on the machine, and shows the next briefing."""

import pytest
from support.front_doors import cli, cli_json
from support.hooks import Agents, bash
from support.importers import json_lines, write

from byheart.cli import setup

INSTALL = ("install", "claude-code", "--no-check")
REQUEST = "Digest auth crashes on an empty realm"
BAN = "No, never run `make seed` in this project."
NOTE = "Invoices round half-even."


@pytest.fixture(autouse=True)
def past(user, project):
    (project / "pyproject.toml").touch()
    common = {"sessionId": "old", "cwd": str(project), "timestamp": "2026-03-02T12:00:00Z"}
    said = [("user", BAN), ("user", REQUEST), ("assistant", "The parser indexed an empty string.")]
    rows = ({**common, "type": role, "message": {"content": text}} for role, text in said)
    json_lines(user / ".claude/projects/shop/old.jsonl", *rows)
    write(user / ".claude/projects/shop/memory/invoices.md", NOTE)


def notes():
    return [note["content"] for note in cli_json("list")["memories"]]


def test_yes_alone_imports_nothing_and_says_how_to():
    said = cli(*INSTALL, "--yes").stdout
    assert "byheart import claude-code" in said and "nothing to tell" in said
    assert not cli_json("list", "--episodes")["memories"] and not notes()


def test_a_terminal_is_asked_about_each_source_and_shown_the_briefing(monkeypatch):
    monkeypatch.setattr(setup, "_in_a_terminal", lambda: True)
    said = cli(*INSTALL, stdin="y\ny\nn\n").stdout
    assert REQUEST in said and said.endswith(cli("briefing").stdout)
    assert not notes() and "byheart import auto-memory" in said


def test_an_old_ban_stops_no_call():
    report = cli_json(*INSTALL, "--yes", "--import")
    assert list(report["imported"]) == ["claude-code", "auto-memory"]
    assert REQUEST in report["briefing"] and notes() == [NOTE]
    agents = Agents()
    assert agents().refusal(bash("make seed")) is None
    agents.host.close()


def test_a_damaged_source_is_reported_and_stops_no_other(user):
    write(user / ".aivectormemory/memory.db", b"SQLite format 3\0" + b"damaged" * 100)
    done = cli(*INSTALL, "--yes", "--import", status=1)
    assert "byheart import aivectormemory" in done.stderr and notes() == [NOTE]
