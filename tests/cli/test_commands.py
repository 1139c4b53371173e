"""The commands, as a person or a script uses them."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import reference
from support.front_doors import cli, cli_json, shell

import byheart
from byheart.cli import commands, run
from byheart.cli.options import TABLE


def test_a_note_is_saved_found_listed_shown_pinned_and_erased():
    id = cli("remember", "Use", "pnpm", "-t", "js,tools", "-t", "ci").stdout.split()[1]
    assert cli("recall", "pnpm").stdout.startswith(id)
    assert cli_json("show", id)["tags"] == ["js", "tools", "ci"]
    cli("pin", id)
    assert "[pinned] Use pnpm" in cli("list", "--pinned").stdout
    cli("unpin", id)
    assert cli_json("list", "--pinned")["total"] == 0
    assert cli("forget", id).stdout.startswith("deleted 1")
    assert "Not found" in cli("forget", id, status=1).stdout
    assert "There is no memory" in cli("show", id, status=1).stderr


def test_a_list_is_paged_newest_first(memory):
    memory.remember_many({"content": f"day {n}", "created_at": f"2026-01-0{n}"} for n in (2, 3, 1))
    assert cli("list", "-n", "2").stdout.endswith("day 2\n1 more, from offset 2.\n")
    assert cli("list", "--offset", "2").stdout.endswith("2026-01-01 day 1\n")


@pytest.mark.parametrize("sent", [b"One\nTwo\n", b"\xef\xbb\xbfOne\r\nTwo\r\n"])
def test_standard_input_reads_the_same_however_it_was_saved(sent):
    assert cli_json("remember", stdin=sent)["content"] == "One\nTwo"
    assert cli_json("recall", "-", stdin=sent)["memories"][0]["content"] == "One\nTwo"


def test_standard_input_in_another_encoding_is_refused():
    assert "not UTF-8" in cli("remember", stdin="Zoë".encode("utf-16"), status=1).stderr


def test_a_bulk_delete_shows_its_victims_and_asks_first(memory):
    memory.remember("scratch one", ["tmp"])
    memory.remember("keep me")
    assert "filter is empty" in cli("forget", "--yes", status=1).stderr
    assert "scratch one" in cli("forget", "-t", "tmp", "--dry-run").stdout
    assert "1 would be erased" in cli("forget", "-t", "tmp", stdin="n\n", status=1).stderr
    assert cli_json("list")["total"] == 2
    cli("forget", "-t", "tmp", stdin="y\n")
    assert [hit["content"] for hit in cli_json("list")["memories"]] == ["keep me"]


def test_call_runs_any_operation():
    assert cli_json("call", "remember", "content=a=b", "tags=x, y")["tags"] == ["x", "y"]
    assert "a=b" in cli("call", "recall", '{"tags": ["x"]}').stdout
    assert "a=b" in cli("call", "recall", "-", stdin='{"query": "a=b"}').stdout
    assert "remember: Save" in cli("call").stdout
    assert "no operation 'nope'" in cli("call", "nope", status=1).stderr


def test_explain_shows_shares_that_add_up_to_the_score(memory):
    memory.remember("Staging listens on 8443")
    (hit,) = cli_json("recall", "staging", "--explain")["memories"]
    assert sum(hit["shares"].values()) == pytest.approx(hit["score"], abs=0.01)
    assert "score " in cli("recall", "staging", "--explain").stdout


def test_doctor_passes_on_a_sound_installation_and_leaves_no_note():
    assert cli_json("doctor")["healthy"]
    assert cli_json("list")["total"] == 0


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("threads = 0", "setting `threads` is too small"),
        ("treads = 1", "no setting `treads`"),
        ("[", "TOML"),
    ],
)
def test_a_bad_setting_is_named_with_its_file(home, config, message):
    home.mkdir()
    (home / "config.toml").write_text(config)
    error = cli("list", status=1).stderr
    assert message in error and "config.toml" in error


def test_a_path_in_the_config_is_relative_to_the_file(home):
    home.mkdir()
    (home / "config.toml").write_bytes(b'\xef\xbb\xbfstore = "other.db"\r\n')
    cli("remember", "here")
    assert (home / "other.db").exists()


def test_the_demo_answers_each_question_and_touches_no_real_store(real_model, home):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text('store = "postgresql://db.invalid/x"\nindex = "postgres"\n')
    work, _, answers = cli("demo").stdout.partition("Recalling")
    briefing, _, earlier = work.partition("starts with:")[2].partition("And a prompt")
    assert "Left: Still to do" in briefing and "`gh pr diff --name-only` worked" in briefing
    assert "shop/webhooks.py: asked" in earlier
    words = ["make seed", "Dramatiq", "half-even", "pnpm", "office proxy", "部署"]
    assert sorted(words, key=answers.index) == words
    assert not (home / "memory.db").exists()


def test_text_survives_a_legacy_locale(project, monkeypatch):
    (folder := project / "Zoë Å").mkdir()
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert shell("remember", stdin="Đường → 完了 🚀".encode(), cwd=folder).returncode == 0
    assert "Đường → 完了 🚀".encode() in shell("list", cwd=folder).stdout


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "byheart", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert "click" in loaded and not loaded & {"numpy", "pydantic", "mcp", "onnxruntime", "rich"}
    assert "  remember " in run.stdout
    assert byheart.__version__ in cli("--version").stdout


def test_windows_arguments_are_not_expanded(monkeypatch, capsys):
    windows = SimpleNamespace(**vars(os) | {"name": "nt"})
    monkeypatch.setattr("click.core.os", windows)
    monkeypatch.setattr(sys, "argv", ["byheart", "remember", "Never print $HOME", "--json"])
    with pytest.raises(SystemExit):
        run()
    assert "Never print $HOME" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "status", "told"),
    [
        ("recal queue", 2, "'recall'"),
        ("search queue", 2, "Did you mean 'recall'?"),
        ("remember use --no-cache", 2, "put -- before the text"),
        ("forget dramatiq", 1, "It takes ids"),
        ("forget", 1, "Give ids, or a filter"),
        ("import out.jsonl", 1, "byheart import byheart FILE"),
        ("recall queue -n 1", 0, "No memories found."),
    ],
)
def test_a_common_slip_is_shown_the_way(words, status, told):
    assert told in cli(*words.split(), status=status).output


def test_help_shows_the_daily_commands_and_how_to_list_the_rest():
    names = commands.list_commands(None)
    daily, whole = (
        cli(flag).output.partition("Setting up:")[2] for flag in ("--help", "--help-all")
    )
    assert 15 <= sum(f"\n  {name} " in daily for name in names) <= 25
    assert "byheart --help-all" in daily
    assert all(f"\n  {name} " in whole for name in names) and "..." not in whole


def test_the_table_of_commands_is_fresh():
    assert TABLE.read_text("utf-8") == reference.command_table(), "Run scripts/reference.py"


def test_restore_only_takes_notes_out_of_the_archive(tmp_path):
    cli("remember", "Use pnpm")
    backup = cli_json("backup", tmp_path / "before.db")["path"]
    cli("remember", "Invoices round half-even")
    assert f"`byheart restore-backup {backup}`" in cli("restore", backup, status=1).stderr
    assert "Invoices" in cli("list").stdout
    cli("restore-backup", backup)
    assert "Invoices" not in cli("list").stdout


@pytest.mark.parametrize("words", [("recall", "invoices"), ("list",)])
def test_the_wrong_folder_does_not_look_like_an_empty_store(words, tmp_path, monkeypatch):
    assert "Note" not in cli(*words).output
    cli("remember", "Invoices round half-even")
    assert "Note" not in cli(*words, "--tag", "none").output
    monkeypatch.chdir(tmp_path)
    assert "other projects are not searched" in cli(*words).stderr
