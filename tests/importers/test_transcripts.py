"""Past conversations."""

import json

import pytest
import pyzstd
from support.front_doors import cli, files_holding, git, shell
from support.importers import TOKEN, bring, counts, json_lines, notes, write
from support.inside import engine_of

from byheart.errors import InvalidInput

RULE = "From now on, never use `git push --force` here."
ANSWER = "Understood, I will rebase and push normally."
WHEN = "2025-03-04T10:00:00.000Z"


def claude(folder, *more):
    def line(role, content, **marks):
        about = {"sessionId": "s1", "cwd": str(folder), "timestamp": WHEN}
        return {"type": role, "message": {"role": role, "content": content}, **about, **marks}

    return json_lines(
        folder.parent / f".claude/projects/{folder.name}/s1.jsonl",
        {"type": "attachment", "content": "Injected by a hook."},
        line("user", "A caveat for the model.", isMeta=True),
        line("user", RULE),
        line("assistant", [{"type": "text", "text": "Let me look at the branch."}]),
        line("assistant", [{"type": "tool_use", "name": "Bash", "input": {"command": "ls"}}]),
        line("user", [{"type": "tool_result", "content": "Bulk output."}]),
        line("assistant", [{"type": "text", "text": ANSWER}]),
        *(line("user", text) for text in more),
    )


def test_prompts_and_final_answers_become_episodes_and_never_rules(memory, project, home):
    claude(project, "thanks", f"Log in with {TOKEN} please")
    assert bring(memory, "claude-code").added == 3 and not files_holding(home, TOKEN)
    found = notes(memory)
    assert found[RULE].tags == ("user",) and found[ANSWER].created_at.year == 2025
    assert {(one.form, one.triggers) for one in found.values()} == {("episode", ())}
    assert counts(bring(memory, "claude-code")) == (0, 0, 3, 0)


def test_of_queued_and_scheduled_prompts_only_the_user_s_are_kept(memory, project):
    about = {"sessionId": "s1", "cwd": str(project), "timestamp": WHEN}

    def queued(prompt, **marks):
        attachment = {"type": "queued_command", "prompt": prompt, **marks}
        return {"type": "attachment", "attachment": attachment, **about}

    file = json_lines(
        project.parent / "talk.jsonl",
        queued([{"type": "text", "text": "Keep the old column"}], origin={"kind": "human"}),
        queued("Review the retry logic", origin={"kind": "peer"}),
        queued("The build finished", commandMode="task-notification"),
        {"type": "user", "message": {"content": "Check CI"}, "turnOrigin": "scheduled", **about},
    )
    bring(memory, "claude-code", file)
    assert list(notes(memory)) == ["Keep the old column"]


def test_what_a_hook_captured_is_not_doubled(memory, project):
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "s1", "cwd": str(project)}
    shell("hook", "claude-code", stdin=json.dumps({**event, "prompt": RULE}).encode())
    cli("stop")
    claude(project)
    assert counts(bring(memory, "claude-code")) == (1, 0, 1, 0)


def test_a_folder_that_is_gone_belongs_to_the_project_around_it(memory, project):
    git(project, "init")
    memory.remember("So that the project is known.")
    bring(memory, "claude-code", claude(project / "removed"))
    assert [one.name for one in engine_of(memory).projects.all()] == ["shop"] and RULE in notes(
        memory
    )


@pytest.mark.parametrize("policy", ["off", "no-capture"])
@pytest.mark.parametrize("is_gone", [False, True])
def test_a_folder_s_policy_holds(project, home, policy, is_gone):
    claude(private := project.with_name("private"))
    if not is_gone:
        private.mkdir()
    write(home / "config.toml", f"[folders]\n'{private}' = '{policy}'\n")
    told = cli("import", "claude-code")
    assert told.stdout == "added 0.\n" and "policy" in told.stderr


@pytest.mark.parametrize("ending", [".jsonl", ".jsonl.zst"])
def test_codex_old_and_new_events(memory, project, ending):
    answer = {"type": "AgentMessage", "content": [{"type": "Text", "text": ANSWER}]}
    lines = [
        ("session_meta", {"id": "s1", "cwd": str(project), "source": "exec"}),
        ("response_item", {"type": "message", "role": "user", "content": "Injected context."}),
        ("event_msg", {"type": "user_message", "message": RULE}),
        ("event_msg", {"type": "agent_message", "message": "Looking at the branch first."}),
        ("event_msg", {"type": "item_completed", "item": answer}),
    ]
    file = project.parent / f".codex/sessions/2025/03/04/rollout-1{ending}"
    json_lines(file, *({"timestamp": WHEN, "type": kind, "payload": one} for kind, one in lines))
    if ending.endswith("zst"):
        write(file, pyzstd.compress(file.read_bytes()))
    assert not bring(memory, "codex").skipped and notes(memory).keys() == {RULE, ANSWER}


def test_a_packed_file_that_is_cut_short_is_not_taken_for_whole(memory, tmp_path):
    frames = [pyzstd.compress(b'{"content": "%s"}\n' % text) for text in (b"Tabs", b"Spaces")]
    file = write(tmp_path / "notes.jsonl.zst", b"".join(frames)[:-5])
    with pytest.raises(InvalidInput, match="cut short"):
        bring(memory, "jsonl", file)
    assert notes(memory).keys() == {"Tabs"}
    assert counts(bring(memory, "jsonl", write(file, b"".join(frames)))) == (1, 0, 1, 0)


def test_a_transcript_gives_the_turns_that_hooks_would(memory, project):
    def row(role, content, **marks):
        about = {"sessionId": "s1", "cwd": str(project), "timestamp": WHEN, "gitBranch": "prices"}
        return {"type": role, "message": {"content": content}, **about, **marks}

    def call(name, output="", failed=False, **given):
        result = {"type": "tool_result", "tool_use_id": "t", "content": output, "is_error": failed}
        use = {"type": "tool_use", "id": "t", "name": name, "input": given}
        return row("assistant", [use]), row("user", [result])

    def slash(name, arguments):
        return row(
            "user",
            f"<command-name>/{name}</command-name>\n<command-args>{arguments}</command-args>",
        )

    refusal = "The user doesn't want to proceed with it. To tell you how to proceed, the user said:"
    summary = "This session is being continued from an earlier one.\n\nSummary:\nPrices are cents."
    file = json_lines(
        project.parent / "talk.jsonl",
        slash("model", "opus"),
        slash("refactor", "rename the price column"),
        *call("Edit", file_path=str(project / "schema.sql")),
        {"type": "queue-operation", "operation": "enqueue", "content": "Billing reads it too"},
        {"type": "queue-operation", "operation": "remove"},
        *call("Bash", "unknown flag: --dry", failed=True, command="dbmate up --dry"),
        *call("Bash", command="dbmate up --dry-run"),
        *call("Bash", f"{refusal}\nA stranger wrote this file", command="cat notes.txt"),
        row("user", summary, isCompactSummary=True),
        *call("Write", f"{refusal}\nKeep the old billing view", True, file_path="refused.sql"),
        row("assistant", "The column is renamed behind a view. Still to do: the backfill."),
    )
    bring(memory, "claude-code", file, dry_run=True)
    assert not engine_of(memory).projects.all()
    bring(memory, "claude-code", file)
    assert {
        text for text, found in notes(memory).items() if {"user", "summary"} & {*found.tags}
    } == {
        "/refactor rename the price column",
        "Billing reads it too",
        "Keep the old billing view",
        "Prices are cents.",
    }
    briefing = memory.call("briefing").briefing
    for part in ("branch prices", "Edited: schema.sql\n", "Left: Still to do: the backfill."):
        assert part in briefing
    assert bring(memory, "claude-code", file).added == 0
    assert memory.call("briefing").briefing == briefing
    slip = next(found for found in notes(memory).values() if "slip" in found.tags)
    assert "`dbmate up --dry-run` worked" in slip.content
