"""What the journal keeps of a delivery, and what dismissing one does."""

import pytest
from support.front_doors import cli
from support.hooks import bash


def on_disk(home):
    return b"".join(path.read_bytes() for path in home.glob("deliveries.db*"))


def latest(memory, **filter):
    return memory.call("deliveries", **filter).deliveries[0]


def test_the_exact_text_outlasts_an_edit_but_not_an_erasure(memory, agents, home):
    note = memory.remember("Seed only with DB=marmalade", pinned=True)
    memory.remember("Answer in Welsh", pinned=True)
    said = agents().start()
    memory.call("edit", id=note.id, content="Seed only with DB=sandbox")

    [told] = memory.call("timeline_entry", id="one").told
    assert told.text == said
    assert memory.call("recent_activity").tokens == told.tokens > 0
    delivery = latest(memory, id=note.id)
    assert delivery.edited and delivery.told.endswith("DB=marmalade")

    memory.call("forget", id=note.id)
    assert b"marmalade" not in on_disk(home)
    [told] = memory.call("timeline_entry", id="one").told
    assert told.text is None
    assert ["Welsh" in (each.told or "") for each in told.deliveries].count(True) == 1


@pytest.mark.parametrize("erased", ["turn", "session", "issue", "project"])
def test_a_briefing_loses_what_it_quoted(memory, agents, home, erased):
    if erased == "issue":
        memory.call("track", action="create", title="The marmalade job hangs")
    else:
        agent = agents()
        agent.prompt("Find out why the webhook retries are sent twice")
        agent.answer("Stop", last_assistant_message="The marmalade queue retries them as well.")
    assert "marmalade" in agents("two").start()
    assert b"marmalade" in on_disk(home)

    if erased == "issue":
        memory.call("track", action="delete", issue_id=1)
    elif erased == "project":
        memory.call("delete_project", confirm=memory.call("delete_project").project_id)
    else:
        id = memory.call("timeline_entry", id="one").turns[0].id if erased == "turn" else "one"
        memory.call("forget", memory_ids=memory.call("preview_forget_session", id=id).ids)
    assert b"marmalade" not in on_disk(home)


MOMENTS = {
    "briefing": ({"pinned": True}, lambda agent: agent.start()),
    "prompt": ({}, lambda agent: agent.prompt("Which port does the marmalade server listen on?")),
    "command": ({"triggers": ["command:make seed"]}, lambda agent: agent.run("make seed")),
    "file": ({"triggers": ["file:*.sql"]}, lambda agent: agent.read("schema.sql")),
    "error": ({"triggers": ["error:refused"]}, lambda agent: agent.fails("curl x", "refused")),
    "guard": (
        {"triggers": ["command:make seed"], "guard": True},
        lambda agent: agent.refusal(bash("make seed")) or "",
    ),
}


@pytest.mark.parametrize("reason", MOMENTS)
def test_a_dismissed_delivery_stays_away_until_that_is_undone(memory, agents, reason):
    fields, moment = MOMENTS[reason]
    note = memory.remember("The marmalade server listens on port 8041", **fields)
    assert note.id in moment(agents("one"))
    number = latest(memory, reason=reason).number

    memory.call("dismiss_delivery", number=number)
    agents.restart()
    assert note.id not in moment(agents("two"))
    assert (note.id in memory.call("briefing").ids) == (reason == "guard")  # it is also a rule
    assert latest(memory, dismissed=True).number == number

    memory.call("dismiss_delivery", number=number, undo=True)
    assert note.id in moment(agents("three"))


def test_a_dismissal_leaves_the_other_triggers_and_reasons(memory, agents):
    triggers = ["command:make seed", "command:make wipe"]
    note = memory.remember("Ask first", triggers=triggers, guard=True, pinned=True)
    agents().refusal(bash("make seed"))
    delivery = latest(memory)
    assert delivery.triggers == "command:make seed"
    memory.call("dismiss_delivery", number=delivery.number)

    assert note.id in agents("two").start()
    assert agents("two").refusal(bash("make seed")) is None
    assert agents("two").refusal(bash("make wipe"))
    assert memory.call("recent_activity").stopped == 2


def test_deliveries_and_dismissals_follow_a_merged_project(memory, agents, project, tmp_path):
    (other := tmp_path / "other").mkdir()
    memory.remember("Here")
    note = memory.remember("Answer in Welsh", pinned=True, project=str(other))
    agents(cwd=other).start()
    number = latest(memory, project="other").number
    memory.call("dismiss_delivery", number=number, project="other")

    memory.call("merge_projects", source="other", into=project.name)
    assert latest(memory).dismissed
    assert note.id not in agents("two").start()


def test_a_merged_session_shows_the_memories_of_both(memory):
    for session in ("debug-8", "debug-9"):
        memory.call("store_context", content=f"Seen in {session}", session_id=session)
    cli("session", "merge", "debug-8", "debug-9")

    assert "debug-8" not in [entry.id for entry in memory.call("timeline").entries]
    opened = memory.call("timeline_entry", id="debug-8")
    assert (opened.entry.id, opened.merged, opened.saved_count) == ("debug-9", ["debug-8"], 2)
