"""An edit or a replacement never undoes what somebody else wrote."""

import click
import pytest
from support.front_doors import cli
from support.hooks import Conversation, bash

from byheart.errors import EditConflict, InvalidInput

BAN = "Never run `terraform destroy` from a laptop"


def a_note(memory):
    id = memory.remember("first", title="first").id
    return (
        lambda **fields: memory.call("edit", id=id, **fields),
        lambda: memory.call("show", id=id),
        ("content", "title"),
    )


def a_status(memory):
    memory.call("status", state={"current_task": "first", "next_step": "first"})
    return (
        lambda seen=None, **fields: memory.call("status", state=fields, seen=seen),
        lambda: memory.call("status").state,
        ("current_task", "next_step"),
    )


def an_issue(memory):
    memory.call("track", action="create", title="first", content="first")
    return (
        lambda **fields: memory.call("track", action="update", issue_id=1, **fields),
        lambda: memory.call("track", action="list", issue_id=1).issues[0],
        ("content", "title"),
    )


@pytest.mark.parametrize("make", [a_note, a_status, an_issue])
def test_an_outdated_edit_is_refused_only_for_the_same_field(memory, make):
    edit, read, (shared, own) = make(memory)
    seen = {shared: "first", own: "first"}
    edit(**{shared: "theirs"})

    with pytest.raises(EditConflict, match=r"(?s)theirs.*mine") as refusal:
        edit(**{shared: "mine", own: "mine"}, seen=seen)
    assert refusal.value.conflicts == [{"field": shared, "current": "theirs", "yours": "mine"}]
    assert getattr(read(), own) == "first"

    edit(**{shared: "first", own: "mine"}, seen=seen)
    edit(**{shared: "theirs"}, seen=seen)  # the same change twice is no conflict
    assert (getattr(read(), shared), getattr(read(), own)) == ("theirs", "mine")
    with pytest.raises(InvalidInput, match="`seen` has no field 'contnet'"):
        edit(**{own: "again"}, seen={"contnet": "first"})


def test_a_task_keeps_a_rename_that_its_editor_did_not_see(memory):
    memory.call("task", action="batch_create", feature_id="ci", tasks=["Retry"])
    task = {"action": "update", "task_id": 1}
    memory.call("task", **task, title="Retry on 137")
    seen = {"title": "Retry", "status": "pending"}
    saved = memory.call("task", **task, title="Retry", status="completed", seen=seen)
    assert (saved.title, saved.status) == ("Retry on 137", "completed")
    with pytest.raises(EditConflict, match="Retry on 137"):
        memory.call("task", **task, title="Retry twice", seen=seen)


def test_unblocking_does_not_clear_a_block_that_was_not_seen(memory):
    memory.call("status", state={"is_blocked": True, "block_reason": "new"})
    with pytest.raises(EditConflict, match="block_reason, as it is now: new"):
        seen = {"is_blocked": True, "block_reason": "old"}
        memory.call("status", state={"is_blocked": False}, seen=seen)


def test_a_replacement_or_merge_written_from_an_outdated_text_is_refused(memory):
    one, two = memory.remember("Port 80").id, memory.remember("TLS is off").id
    memory.call("edit", id=one, content="Port 80, behind the proxy")
    with pytest.raises(EditConflict, match="behind the proxy"):
        memory.remember("Port 81", supersedes=[one], seen={"content": "Port 80"})
    with pytest.raises(EditConflict, match="behind the proxy"):
        memory.call("merge", ids=[one, two], content="Port 80, no TLS", seen={one: "Port 80"})


def test_text_from_the_editor_is_printed_whole_if_the_note_changed_meanwhile(memory, monkeypatch):
    id, typed = memory.remember("Port 80").id, "Port 81. " * 500 + "The end."

    def editor(*_, **__):
        memory.call("edit", id=id, content="Port 80, behind the proxy")
        return typed

    monkeypatch.setattr(click, "edit", editor)
    said = cli("edit", id, status=1).output
    assert typed in said and "Port 80, behind the proxy" in said
    assert memory.call("show", id=id).content == "Port 80, behind the proxy"


def by_remember(memory, old, text):
    return memory.remember(text, supersedes=[old], tags=["new"], triggers=["file:*.tf"])


def by_repeating(memory, old, text):
    memory.remember(text, tags=["new"])
    return memory.remember(text, supersedes=[old])


def by_supersede(memory, old, text):
    return memory.call("supersede", ids=[old], by=memory.remember(text, tags=["new"]).id)


def by_merge(memory, old, text):
    return memory.call("merge", ids=[old, memory.remember("More", tags=["new"]).id], content=text)


@pytest.mark.parametrize("supersede", [by_remember, by_repeating, by_supersede, by_merge])
def test_superseding_carries_over_all_but_a_reversed_guard(memory, supersede):
    guards = ["command:terraform destroy", "command:npm"]
    old = memory.remember(f"{BAN}. Never use npm.", tags=["infra"], pinned=True).id
    memory.call("edit", id=old, guards=guards, triggers=["error:E401"])

    answer = supersede(memory, old, "Use npm. Teardown is the pipeline's job.")

    new = memory.call("show", id=answer.id)
    assert (new.pinned, set(new.tags), new.guards) == (True, {"infra", "new"}, guards[:1])
    assert "error:E401" in new.triggers
    assert Conversation().refusal(bash("terraform destroy"))
    assert not Conversation().refusal(bash("npm ci"))
    carried, dropped = answer.notices
    assert all(word in carried for word in ("pin", "infra", "error:E401", guards[0]))
    assert "command:npm is off" in dropped


@pytest.mark.parametrize(
    ("text", "stays"),
    [
        ("Terraform destroy must never be run from a laptop; use the pipeline", True),
        ("Running `terraform destroy` wipes the shared state", True),
        ("Run `terraform destroy` in the pipeline", True),
        ("Run `terraform destroy`, but never from a laptop", True),
        ("`terraform destroy` is fine in staging", True),
        ("`terraform destroy` is not allowed", True),
        ("You can't run `terraform destroy`", True),
        ("You may run `terraform destroy` once Ann agrees", True),
        ("Run `terraform plan` instead of `terraform destroy`", True),
        ("`terraform plan` is safe", True),
        ("Always run `terraform destroy -target=demo`", True),
        ("Never run `terraform apply` from a laptop", True),
        ("Running `terraform destroy` from a laptop is fine now", False),
        ("It is no longer forbidden to run `terraform destroy`", False),
        ("The ban on terraform destroy is lifted", False),
        ("Always use `terraform destroy` to clean up", False),
        ("Destroying is safe since each laptop has its own state", False),
    ],
)
def test_a_guard_ends_only_where_the_new_note_allows_its_command(memory, text, stays):
    by_supersede(memory, memory.remember(BAN, guard=True).id, text)
    assert bool(Conversation().refusal(bash("terraform destroy"))) == stays


def test_rewording_a_rule_keeps_its_guard_or_says_that_it_ends(memory):
    id = memory.remember(BAN, guard=True).id
    assert memory.call("edit", id=id, content="`terraform destroy` is for CI").notices == []
    assert Conversation().refusal(bash("terraform destroy"))
    id = memory.remember("Never use npm", guard=True).id
    assert "off: command:npm" in memory.call("edit", id=id, content="Use npm").notices[0]


def test_undoing_a_supersession_gives_back_what_was_carried_over(memory):
    old = memory.remember(BAN, guard=True, pinned=True, tags=["infra", "temporary"]).id
    new = by_supersede(memory, old, "Teardown is the pipeline's job")
    assert new.tags == ["new", "infra"]
    memory.call("undo", id=old)
    shown = memory.call("show", id=new.id)
    assert (shown.pinned, shown.tags, shown.guards, shown.supersedes) == (False, ["new"], [], [])


def test_only_a_new_wording_makes_an_old_fact_the_newer_one(memory, clock):
    old = memory.remember("The cache TTL is 60 seconds").id
    clock.advance(days=1)
    memory.remember("The cache TTL is 300 seconds")
    clock.advance(days=1)

    def newest():
        hits = memory.recall("cache TTL")
        [older] = [hit for hit in hits if any("with newer" in mark for mark in hit.marks)]
        [newer] = [hit for hit in hits if f"disagrees with newer {hit.id}" in older.marks]
        assert hits[0] == newer
        return newer.content

    memory.call("edit", id=old, tags=["cache"], type="Decision", triggers=["file:cache.py"])
    memory.call("pin", id=old)
    assert "300" in newest()
    memory.call("edit", id=old, content="The cache TTL is 90 seconds")
    assert "90" in newest()
    memory.call("undo", id=old)
    assert "300" in newest()
