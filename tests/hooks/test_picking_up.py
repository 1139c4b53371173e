"""A new conversation is told where work in its worktree stopped, and which commands go wrong."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from support.front_doors import cli, cli_json, files_holding, git
from support.hooks import bash

import byheart
from byheart.hooks.core import NOTHING_TO_TELL

REQUEST = "Digest auth crashes on an empty realm, please fix it"
ANSWER = "Fixed: the parser indexed an empty string. Still to do: a regression test."
MISSING = "ModuleNotFoundError: No module named 'yaml'"
RUNNING = "may still be running"
WRONG, ERROR, RIGHT = "gh pr diff 7 --stat", "unknown flag: --stat", "gh pr diff 7 --exclude 'a b'"


def edit(agent, path):
    agent.answer("PostToolUse", tool_name="Edit", tool_input={"file_path": str(path)})


def work(agent, request=REQUEST, answer=ANSWER, *, ends=True):
    agent.prompt(request)
    edit(agent, "shop/auth.py")
    agent.answer("Stop", last_assistant_message=answer)
    if ends:
        agent.answer("SessionEnd")


def episode(text):
    listed = cli_json("list", "--episodes", "-n", 100)["memories"]
    return next(memory["id"] for memory in listed if text in memory["content"])


def briefing_after(days):
    with byheart.open(clock=lambda: datetime.now(UTC) + timedelta(days=days)) as memory:
        return memory.call("briefing").briefing


def test_a_follow_up_keeps_the_subject_and_the_outcome(agents, project):
    git(project, "init", "-b", "empty-realm")
    agent = agents()
    work(agent, ends=False)
    agent.prompt("now commit it")
    agents.restart()
    agent.works("git commit -am Mend", "[empty-realm 1a2b3c4] Mend\n 1 file changed")
    agent.answer("Stop", last_assistant_message="Committed. Shall I open the pull request?")
    agent.answer("SessionEnd")
    said = agents("two", client="codex").start()
    for part in ("empty realm", "empty string", "branch empty-realm", "shop/auth.py", "1a2b3c4"):
        assert part in said
    assert "Left: " in said and "open the pull request?" in said and RUNNING not in said


def test_an_interrupted_turn_survives_a_process_for_each_hook(agents):
    agent = agents()
    agent.prompt(REQUEST)
    agents.restart()
    edit(agent, "shop/auth.py")
    agents.restart()
    agent.fails("pytest", "ValueError: the realm is empty")
    agents.restart()
    said = briefing_after(days=1)
    for part in ("no final answer", "shop/auth.py", "`pytest`: ValueError: the realm is empty"):
        assert part in said


def test_an_ended_conversation_comes_before_a_running_one(agents):
    work(agents("ended"))
    work(agents("open"), "Add paging to the invoice list", ends=False)
    first, second = agents("three").start().split("Other recent conversations")
    assert REQUEST in first and RUNNING not in first
    assert "invoice list" in second and RUNNING in second


def test_each_worktree_has_its_own_work(agents, project):
    git(project, "init")
    git(project, "commit", "--allow-empty", "-m", "first")
    git(project, "worktree", "add", linked := project.with_name("shop-fix"))
    work(agents(cwd=linked))
    assert agents("two").start() == NOTHING_TO_TELL
    assert "branch shop-fix" in agents("three", cwd=linked).start()


def test_asking_where_we_were_is_answered_and_is_no_work(agents):
    work(agents())
    asking = agents("two")
    assert ANSWER in asking.prompt("hi, where did we leave off yesterday evening?")
    asking.answer("Stop", last_assistant_message="We were mending digest authentication.")
    said = agents("three").start()
    assert REQUEST in said and "yesterday" not in said


def test_work_that_a_bare_continue_starts_is_kept(agents):
    work(agents(), "continue", "The regression test covers an empty realm.")
    assert "regression test covers" in agents("two").start()


def test_a_compacted_conversation_is_not_sent_after_another_s_task(agents):
    work(agents("earlier"))
    agent = agents()
    work(agent, "Add paging to the invoice list", ends=False)
    agent.answer("PostCompact", compact_summary="<summary>\nPaging uses cursors.\n</summary>")
    assert agent.start("compact") == ""
    agent.answer("SessionEnd")
    assert f"summary of it: {episode('Paging uses cursors.')}" in agents("two").start()


def test_a_prompt_that_the_model_scheduled_is_no_request(agents, tmp_path):
    scheduled = "Check whether the deployment pipeline has finished"
    call = {"type": "tool_use", "input": {"prompt": scheduled}}
    (transcript := tmp_path / "one.jsonl").write_text(json.dumps({"message": {"content": [call]}}))
    agent = agents()
    work(agent, ends=False)
    agent.answer("UserPromptSubmit", prompt=scheduled, transcript_path=str(transcript))
    agents.restart()
    said = agents("two").start()
    assert REQUEST in said and "pipeline" not in said


@pytest.mark.parametrize("is_scheduled", [True, False])
def test_a_request_is_taken_back_if_its_row_turns_out_scheduled(agents, tmp_path, is_scheduled):
    prompt, transcript = "Check whether the deployment pipeline has finished", tmp_path / "t.jsonl"
    agent = agents()
    work(agent, ends=False)
    agent.answer("UserPromptSubmit", prompt=prompt, transcript_path=str(transcript))
    agents.restart()
    rows = [
        {"type": "user", "message": {"content": prompt}, "isMeta": is_scheduled},
        {"message": {"content": [{"type": "tool_use", "input": {"prompt": prompt}}]}},
    ]
    transcript.write_text("\n".join(map(json.dumps, rows)))
    agents().answer("Stop", last_assistant_message="It passed.", transcript_path=str(transcript))
    agents.restart()
    assert (prompt not in cli("list", "--episodes").stdout) == is_scheduled
    assert (REQUEST if is_scheduled else prompt) in agents("two").start()


def test_forgetting_reaches_the_briefing_and_the_turn(agents, home):
    work(agents())
    cli("forget", episode("empty string"))
    said = agents("two").start()
    assert REQUEST in said and "empty string" not in said
    cli("forget", episode(REQUEST))
    assert agents("three").start() == NOTHING_TO_TELL
    agents.restart()
    assert files_holding(home, "shop/auth.py") == []


def test_a_file_in_a_folder_that_forbids_capture_is_not_recorded(agents, project, home):
    (project / "payroll").mkdir()
    cli("policy", "no-capture", "--folder", "payroll")
    work(agent := agents())
    edit(agent, "payroll/marmalade.csv")
    agents.restart()
    assert "shop/auth.py" in agents("two").start() and files_holding(home, "marmalade") == []


def test_a_turn_travels_in_an_export(agents, tmp_path, monkeypatch):
    work(agents())
    cli("export", file := tmp_path / "all.jsonl")
    monkeypatch.setenv("BYHEART_HOME", str(tmp_path / "other"))
    cli("import", "byheart", file)
    assert "Edited: shop/auth.py" in briefing_after(days=0)


def test_conversations_are_sessions_without_a_record_that_a_team_would_see(
    agents, memory, tmp_path
):
    work(agents("ended"))
    work(agents("open"), "Add paging to the invoice list", ends=False)
    assert [session["id"] for session in cli_json("session", "list")["sessions"]] == ["open"]
    listed = cli_json("session", "list", "--all")["sessions"]
    assert [(session["name"], session["status"]) for session in listed] == [
        ("Add paging to the invoice list", "active"),
        (REQUEST, "inactive"),
    ]
    assert cli_json("session", "resolve", "ended")["metadata"] == {"client": "claude-code"}
    assert cli_json("session", "show", "ended")["chunk_count"] == 2
    found = memory.call("retrieve_context", session_id="ended", query="regression test")
    assert found.chunks[0].content == ANSWER
    cli("export", file := tmp_path / "all.jsonl")
    assert '"kind":"turn"' in file.read_text() and '"kind":"session"' not in file.read_text()


def test_a_setting_turns_off_all_that_comes_from_earlier_work(agents, monkeypatch):
    work(agent := agents())
    agent.fails(WRONG, ERROR)
    agent.works(RIGHT)
    monkeypatch.setenv("BYHEART_EARLIER_WORK", "false")
    agents.restart()
    later = agents("two")
    assert later.start() == NOTHING_TO_TELL
    assert later.prompt("where were we?") == later.fails(WRONG, ERROR) == ""


def test_a_slip_is_told_beforehand_until_its_form_works(agents):
    waiting, agent = agents("waiting"), agents()
    waiting.start()
    agent.fails(WRONG, ERROR)
    agent.works(RIGHT)
    agents.restart()
    assert f"{ERROR} → `{RIGHT}` worked" in agents("two").start()
    assert ERROR in waiting.prompt("go on") and ERROR not in waiting.prompt("go on")
    assert ERROR not in agent.prompt("go on")
    assert agents("two").refusal(bash(WRONG)) is None

    agent.works(f"{WRONG} 2>&1 | tail -3", ERROR)
    agents.restart()
    assert ERROR in agents("three").start()
    agent.works(WRONG, "auth.py | 2 +-")
    agents.restart()
    assert ERROR not in agents("four").start()


def test_remedies_are_learnt_with_a_process_for_each_hook(agents):
    agent = agents()
    for step, *words in (
        (agent.fails, WRONG, ERROR),
        (agent.works, RIGHT),
        (agent.fails, "pytest", MISSING),
        (agent.works, "uv add pyyaml"),
        (agent.works, "pytest"),
    ):
        step(*words)
        agents.restart()
    assert RIGHT in agents("two").start()
    assert "uv add pyyaml" in agents("two").fails("pytest", MISSING)


def test_forgetting_a_slip_or_a_fix_leaves_its_command_nowhere(agents, home):
    agent = agents()
    agent.prompt(REQUEST)
    agent.fails("pytest tests/zebra", MISSING)
    agent.works("uv add pyyaml")
    agent.works("pytest tests/zebra")
    agent.fails("make lint", "error: the quota is used up")
    agent.fails("PAGER=cat gh pr diff okapi --stat", ERROR)
    agent.works("gh pr diff okapi")
    agents.restart()
    cli("forget", episode("zebra"), episode("okapi"))
    assert not files_holding(home, "zebra") and not files_holding(home, "okapi")
    assert "the quota is used up" in briefing_after(days=1)


def test_a_slip_that_an_installation_cured_expires(agents):
    agent = agents()
    agent.fails("turbo build", "zsh: command not found: turbo")
    agent.works("bun install")
    agent.works("turbo build")
    agents.restart()
    assert "worked after `bun install`" in briefing_after(days=20)
    assert "turbo" not in briefing_after(days=40)


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("pytest", "FAILED test_cli.py::test_flags\nE   unknown option --stat"),
        ("cat errors.log | head", "unknown flag: --stat"),
    ],
)
def test_an_error_about_something_else_is_no_slip(agents, command, output):
    for session in ("one", "two"):
        agents(session).fails(command, output)
    agents.restart()
    assert agents("three").start() == NOTHING_TO_TELL


def test_an_edit_or_an_override_is_not_offered_as_a_fix(agents):
    lint, hook = "a.py:1:8: F401 `os` imported but unused", "error: the commit message is invalid"
    agent = agents()
    agent.fails("ruff check", lint)
    edit(agent, "a.py")
    agent.works("ruff check")
    agent.fails("git commit", hook)
    agent.works("git commit --no-verify")
    agents.restart()
    assert agents("two").fails("ruff check", lint) == agents("two").fails("git commit", hook) == ""


@pytest.mark.parametrize(
    "between", [["npm run lint:fix"], ["sed -i s/2/3/ queue.js", "npm install"]]
)
def test_a_step_that_only_came_before_the_cure_is_no_fix(agents, between):
    error, agent = "Error: the job queue is at capacity", agents()
    agent.fails("npm test", error)
    for command in (*between, "npm test"):
        agent.works(command)
    agents.restart()
    assert agents("two").fails("npm test", error) == ""
