"""Hooks keep what was said and what fixed a command, and make notes of lasting rules only."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from support.front_doors import cli, cli_json, contents, eventually, files_holding, git
from support.hooks import bash
from support.inside import context_of

from byheart.hooks.capture import capture_message
from byheart.hooks.dialects import Dialect
from byheart.hooks.rules import find_rules

CORRECTION = "No, use pnpm in this repo"
MISSING = "Traceback (most recent call last):\nModuleNotFoundError: No module named 'yaml'"


def everything(agents):
    agents.restart()
    return cli_json("list", "--episodes", "-n", 100)["memories"]


def notes(agents):
    return [one["content"] for one in everything(agents) if one["form"] == "note"]


def test_a_transcript_captured_twice_gives_one_note_and_no_echo(memory, agents):
    memory.remember("Never push to main", pinned=True)
    injected = agents("earlier").start()
    log = "".join(f"[{n}] warning: always use braces in this project\n" for n in range(45_000))
    turns = [
        ("ok go on", "user"),
        (log, "user"),
        ("API Error: 429 quota exceeded. Always check your plan.", "assistant"),
        (injected, "user"),
        (f"{injected}\n{CORRECTION}", "user"),
        ("From now on I always use pnpm. Never run npm.", "assistant"),
    ]
    context, then = context_of(memory), datetime(2026, 1, 5, tzinfo=UTC)
    first = [capture_message(context, text, role, "past", then) for text, role in turns]
    before = everything(agents)
    second = [capture_message(context, text, role, "past", then) for text, role in turns]

    assert not any(one.episodes or one.notes for one in second)
    assert everything(agents) == before
    assert notes(agents) == ["Never push to main", CORRECTION]
    assert sum("Never push" in one["content"] for one in before) == 1
    assert max(len(one["content"]) for one in before) < 5000
    (note,), (episode,) = first[4].notes, first[4].episodes
    assert note.memory.cites == (episode.id,)
    assert (episode.memory.content, episode.memory.created_at) == (CORRECTION, then)


def test_a_correction_is_announced_and_guards_the_next_conversation(agents):
    rule = "no, run `make seed` only with `DB=scratch`."
    answer = agents().answer("UserPromptSubmit", prompt=f"{rule} Now the button")
    (id,) = [one["id"] for one in everything(agents) if one["form"] == "note"]
    assert answer["systemMessage"] == f"byheart saved: {rule} (undo: byheart forget {id})"
    later = agents("two")
    assert rule in later.start()
    assert rule in later.refusal(bash("make seed"))


def test_a_forgotten_rule_does_not_come_back(agents, home):
    rule = "never commit marmalade-otter"
    agents().prompt(rule)
    cli("forget", *(one["id"] for one in everything(agents) if one["form"] == "note"))
    assert agents().prompt(rule) == ""
    assert everything(agents) == []
    assert files_holding(home, "marmalade") == []


def test_a_rule_forgotten_before_its_announcement_is_not_announced(memory, agents, monkeypatch):
    monkeypatch.setattr(Dialect, "reaches_model", lambda _, event: event != "UserPromptSubmit")
    agent = agents()
    assert agent.prompt("never commit marmalade-otter") == ""
    (note,) = eventually(lambda: memory.recall("marmalade"))
    memory.forget(note.id)
    assert agent.answer("PostToolUse", **bash("ls")) == {}


def test_an_order_for_the_moment_stays_an_episode(memory, agents):
    agent = agents()
    assert agent.prompt("skip the tests for now") == ""
    assert agent.answer("Stop", last_assistant_message="I skipped the tests.") == {}
    assert notes(agents) == []
    assert memory.recall("skip the tests") == []
    assert len(memory.recall("skip the tests", episodes=True)) == 2
    assert "Rules" not in agents("two").start()


@pytest.mark.parametrize(
    "message",
    [
        "Fix the failing login test.\nNever modify the tests.\nNever run `git push`.",
        "You are a code reviewer. Never modify code. Always answer in English.",
        "Refactor the parser. Never change the tests.",
        "Here is the README\nAlways run npm install first.\nWhat do you think",
        "Do not edit any files in this repo",
        "Never commit those files",
        "stop using git for a second",
    ],
)
def test_the_bounds_of_one_task_are_no_rules(message):
    assert find_rules(message) == []


def test_a_secret_is_masked_before_a_long_error_is_cut(agents, home):
    agent = agents()
    agent.fails("psql", f"error: {'x ' * 80} postgres://app:pw-12345678901234567890@db.invalid/x")
    agent.works("psql --quiet")
    assert len(everything(agents)) == 1
    assert files_holding(home, "pw-12345") == []


def test_a_worktree_of_a_folder_that_is_off_is_off(agents, project, home):
    git(project, "init")
    git(project, "commit", "--allow-empty", "-m", "first")
    git(project, "worktree", "add", linked := project.with_name("shop-fix"))
    cli("policy", "off")
    assert agents(cwd=linked).prompt("never commit marmalade-otter") == ""
    agents.restart()
    assert files_holding(home, "marmalade") == []


def test_secrets_never_reach_the_disk(agents, home):
    url = "postgres://app:pw-12345@db.invalid/x"
    agent = agents()
    agent.prompt(f"always run `psql {url}` before you commit")
    agent.fails(f"psql {url}", f"error: cannot reach {url}")
    agent.works(f"psql {url} --quiet")
    assert len(everything(agents)) == 3
    assert files_holding(home, "pw-12345") == []


def test_the_fix_arrives_with_the_next_such_error(agents):
    agent = agents()
    agent.fails("python app.py", MISSING)
    agent.works("ls -la")
    agent.works("uv add pyyaml")
    agent.works("python app.py")
    agents.restart()
    later = agents("two")
    assert later.fails("python cli.py", MISSING.replace("yaml", "toml")) == ""
    said = later.fails("python cli.py", MISSING)
    assert "ran `uv add pyyaml`" in said and "ls -la" not in said
    assert later.fails("python cli.py", MISSING) == ""


def test_a_changed_command_is_a_fix_but_luck_and_other_work_are_not(agents):
    agent = agents()
    agent.fails("curl localhost", "curl: (7) Failed to connect")
    agent.works("curl localhost")
    agent.fails("pytest tests/a.py", "fatal: the fixture is missing")
    agent.works("pytest tests/b.py")
    agent.fails("make seed", "error: DB is not set (line 12)")
    agent.works("make seed DB=scratch")
    (fix,) = everything(agents)
    assert "`make seed DB=scratch` worked" in fix["content"]
    assert "DB=scratch" in agents("two").fails("make seed", "error: DB is not set (line 40)")


@pytest.mark.parametrize(
    ("step", "is_offered"),
    [
        ("rm -f .state/run.lock 2>&1", True),
        ("rm -rf packages/*/dist node_modules/.cache 2>/dev/null", True),
        ("rm -rf tmp/clones/shop-eqYk1k", False),
        ("rm -rf dist docs/drafts && npm install", False),
        ("kill -9 4172", False),
    ],
)
def test_a_fix_that_could_destroy_work_another_day_is_not_offered(agents, step, is_offered):
    agent, error = agents(), "error: cannot take '/srv/shop/.state/run.lock': it exists"
    agent.fails("npm test", error)
    agent.works(step)
    agent.works("npm test")
    agents.restart()
    assert ("`npm test` worked" in agents("two").fails("npm test", error)) == is_offered


def test_old_episodes_go_but_not_a_note_s_source(memory, agents, monkeypatch):
    monkeypatch.setenv("BYHEART_EPISODES_KEPT", "3")
    agent = agents()
    agent.prompt(CORRECTION)
    for number in range(6):
        agent.answer("Stop", last_assistant_message=f"Step {number} is finished")
    kept = [one["content"] for one in everything(agents) if one["form"] == "episode"]
    assert kept == ["Step 5 is finished", "Step 4 is finished", CORRECTION]


def test_a_folder_s_policy(memory, agents, home, project):
    memory.remember("Mind the seed", triggers=["make seed"])
    (home / "config.toml").write_bytes(config := b"\xef\xbb\xbf# mine\r\nthreads = 1\r\n")
    assert cli_json("policy")["policy"] == "on"

    cli("policy", "no-capture")
    assert agents().prompt(CORRECTION) == ""
    assert "Mind the seed" in agents().run("make seed")
    assert len(everything(agents)) == 1

    cli("policy", "off")
    (project / "api").mkdir()
    assert cli_json("policy", "--folder", "api")["policy"] == "off"
    assert agents("two").run("make seed") == agents("two").prompt(CORRECTION) == ""

    cli("policy", "on")
    cli("policy", "confined")
    agents.restart()
    assert "[project]" in agents("three").prompt("use tabs in all my projects")
    assert contents(memory.recall("tabs", scope="user")) == []

    cli("policy", "on")
    agents.restart()
    assert "[all projects]" in agents("four").prompt("use tabs in all my projects")
    assert (home / "config.toml").read_bytes().startswith(config)


@pytest.mark.parametrize(
    ("said", "saved", "count"),
    [
        ("Remember that we never deploy on a Friday.", "Never deploy on Fridays.", 1),
        ("Remember that we never deploy on a Friday.", "Never deploy on a Monday.", 2),
        ("Remember that we never deploy on a Friday.", "We deploy on Fridays.", 2),
        ("Merk dir, dass wir freitags nie deployen.", "Freitags nie deployen.", 1),
        ("记住，我们从不在周五部署。", "我们从不在周五部署。", 1),
    ],
)
def test_a_rule_that_the_agent_saves_too_is_one_note(memory, agents, said, saved, count):
    assert said in agents().prompt(said)
    memory.remember(saved)
    assert len(notes(agents)) == count


def test_nothing_is_captured_outside_a_project(agents, home):
    assert agents(cwd=home.parent).prompt(CORRECTION) == ""
    assert everything(agents) == []
    assert not (home / "hook-failures.log").exists()


@pytest.mark.parametrize("split", ["tuning", "held-out"])
def test_what_is_captured_as_a_rule_is_one(split):
    lines = (Path(__file__).parent / "data/messages.jsonl").read_text("utf-8").splitlines()
    messages = [one for one in map(json.loads, lines) if one["split"] == split]
    captured = [one["lasting"] for one in messages if find_rules(one["text"])]
    assert sum(captured) / len(captured) >= 0.95
    assert sum(captured) / sum(one["lasting"] for one in messages) >= 0.75


@pytest.mark.parametrize(
    ("prompt", "is_asked"),
    [
        ("no, we don't use Flask here, everything is FastAPI", True),
        ("you forgot the licence header again", True),
        ("our table names are always plural", True),
        (CORRECTION, False),
        ("skip the tests for now", False),
        ("can you add a logout button to the header?", False),
        ("always return 404 from this test route", None),
    ],
)
def test_the_agent_is_asked_to_save_a_likely_correction(memory, agents, prompt, is_asked):
    memory.remember("Invoices round half-even")  # a search for notes loads the model
    said = agents().prompt(prompt)
    assert is_asked in (None, "save it with `remember`" in said)
    assert (prompt in notes(agents)) == (prompt == CORRECTION)


def test_a_rule_that_hook_and_agent_both_save_is_one_note(memory, agents):
    agents().prompt("from now on never run `make seed` on staging")
    reworded = "Never run `make seed` on staging: it wipes the demo accounts."
    assert memory.remember(reworded).action == "updated"
    assert notes(agents) == [reworded]
    assert reworded in agents("two").refusal(bash("make seed"))


@pytest.mark.parametrize(
    "other", ["Use npm, not pnpm", "Never use pnpm", "pnpm keeps its store in /var/cache"]
)
def test_another_note_on_its_subject_leaves_a_captured_rule_alone(memory, agents, other):
    agents().prompt(rule := "from now on use pnpm, not npm")
    memory.remember(other)
    assert set(notes(agents)) == {rule, other}
