"""Forgetting leaves nothing behind."""

import json
import sqlite3
from contextlib import closing

import pytest
from support.front_doors import cli, cli_json, contents, eventually, files_holding, shell
from support.inside import context_of

from byheart.errors import InvalidInput
from byheart.hooks.capture import capture_message
from byheart.memory import write
from byheart.memory.drafts import draft

PHRASE = "marmalade-otter"


@pytest.fixture
def context(memory):
    return context_of(memory)


def save(context, content, **fields):
    return write.remember_silently(context, [draft(context, content, **fields)])[0]


def test_nothing_is_left_while_the_daemon_runs(home, project, connect):
    def prompt():
        event = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "cwd": str(project)}
        said = {"prompt": f"For the launch we picked the codename {PHRASE} last week"}
        assert shell("hook", "claude-code", stdin=json.dumps(event | said).encode()).returncode == 0

    agent = connect("--tools", "all")
    id = agent.call("remember", content=f"codename {PHRASE}").split()[1]
    prompt()
    agent.call("edit", id=id, content=f"The launch codename is {PHRASE}, in March")
    agent.call("remember", content="The launch is on a Tuesday")
    # A hook captures after it has answered.
    eventually(lambda: agent.call("recall", query="codename", episodes=True).count(PHRASE) == 2)
    assert files_holding(home, PHRASE)

    answer = agent.call("forget", id=id)
    assert "Also erased" in answer and "backups" in answer and "git history" in answer
    prompt()
    for more in ({"episodes": True}, {"as_of": "today"}, {"mode": "associative"}):
        assert PHRASE not in agent.call("recall", query="launch codename", **more)
    assert "no memory" in agent.refusal("history", id=id)
    assert files_holding(home, "marmalade") == []


def test_a_captured_rule_goes_with_its_episode_and_stays_gone(home, memory, context):
    said = f"Never deploy to {PHRASE}. Always use pnpm in this repo."
    rule, other = capture_message(context, said, "user", "s").notes
    summary = save(context, f"On deploys: {PHRASE}", form="summary", cites=(rule.id, other.id))
    assert set(memory.forget(rule.id).quoting) == {*rule.memory.cites, summary.stored.id}
    capture_message(context, said, "user", "s")
    assert contents(memory.call("list_memories", episodes=True).memories) == [other.memory.content]
    assert files_holding(home, PHRASE) == []


def test_forgetting_a_summary_spares_its_sources(memory, context):
    note = memory.remember("Deploy nightly")
    assert (
        memory.forget(save(context, "Deploys", form="summary", cites=(note.id,)).stored.id).quoting
        == []
    )


def test_an_import_that_was_a_repeat_does_not_bring_the_note_back(memory, context):
    note = memory.remember(f"codename {PHRASE}")
    assert save(context, note.content, source="file:1").action == "updated"
    memory.forget(note.id)
    assert save(context, note.content, source="file:1").action == "known"


@pytest.mark.parametrize(("forgotten", "left"), [("merged", []), ("part", ["Launch in March"])])
def test_merged_copies_go_too(home, memory, forgotten, left):
    part, other = memory.remember(f"codename {PHRASE}"), memory.remember("Launch in March")
    merged = memory.call("merge", ids=[part.id, other.id])
    memory.forget({"merged": merged, "part": part}[forgotten].id)
    assert contents(memory.call("list_memories").memories) == left
    assert files_holding(home, PHRASE) == []


def test_a_bulk_delete_is_previewed_and_takes_retired_notes_too(home, memory):
    old = memory.remember(f"codename {PHRASE}", ["launch"])
    new = memory.remember("codename undecided", supersedes=[old.id])
    memory.call("archive", id=new.id)
    assert "filter is empty" in cli("forget", "--yes", status=1).output
    assert set(cli_json("forget", "--tag", "launch", "--dry-run")["ids"]) == {old.id, new.id}
    cli("forget", "--tag", "launch", stdin="y\n")
    assert files_holding(home, PHRASE) == []


def test_deleting_a_project(home, memory, context):
    memory.remember(f"codename {PHRASE}")
    memory.call("track", action="create", title=f"Announce {PHRASE}")
    capture_message(context, f"We talked about {PHRASE} with the vendor", "user", "s")
    memory.remember("Answer briefly", scope="user")
    memory.remember("Indent with tabs", project="blog")

    preview = cli_json("forget", "--project-data", "--dry-run")
    assert preview["contents"].items() >= {"note": 1, "episode": 1, "issue": 1}.items()
    with pytest.raises(InvalidInput, match="confirm"):
        memory.call("delete_project", confirm="shop")
    cli("forget", "--project-data", stdin="n\n", status=1)
    assert files_holding(home, PHRASE)
    cli("forget", "--project-data", stdin="y\n")

    assert files_holding(home, PHRASE) == files_holding(home, "shop") == []
    memory.remember("A fresh start")
    assert contents(memory.call("list_memories").memories) == ["A fresh start", "Answer briefly"]
    assert contents(memory.recall("tabs", project="blog", scope="project")) == ["Indent with tabs"]


@pytest.mark.parametrize("damage", [b'{"contents"', b"\0" * 11, b'{"content\xff"'])
def test_forgetting_an_unreadable_memory_brings_the_others_back(home, damage):
    kept, damaged = (cli_json("remember", text)["id"] for text in ("Use tabs", f"Say {PHRASE}"))
    with closing(sqlite3.connect(home / "memory.db")) as database, database:
        [slot] = database.execute("SELECT slot FROM records WHERE id = ?", [damaged]).fetchone()
        with database.blobopen("slots", "content", slot) as content:
            content.write(damage)
    for command in (["recall", "tabs"], ["show", damaged]):
        assert f"Cannot read the memory {damaged}" in cli(*command, status=1).output
    assert cli_json("forget", damaged)["deleted"] == 1
    assert [hit["id"] for hit in cli_json("recall", "tabs")["memories"]] == [kept]
    assert not files_holding(home, PHRASE)
