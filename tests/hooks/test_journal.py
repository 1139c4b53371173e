"""What the journal keeps of a delivery, and what dismissing one does."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
from support.front_doors import cli, git
from support.hooks import bash
from support.inside import context_of

from byheart.hooks.capture import capture_message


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


def talk(agents, session):
    """A conversation that has begun, once the git log has been read."""
    (agent := agents(session)).start()
    for past in agents.host.app.services.pasts.all():
        past.wait(60)
    return agent


@pytest.mark.parametrize("reason", ["work", "reverted"])
def test_dismissed_earlier_work_stays_away_until_that_is_undone(memory, agents, project, reason):
    git(project, "init", "-b", "main")
    (project / "webhook.py").touch()
    subjects = ["Round invoice totals", "Cache the catalogue", "Paginate orders", "Check postcodes"]
    for subject in [*subjects, "Retry webhook deliveries with exponential backoff"]:
        (project / f"{subject.split()[1]}.py").write_text(subject)
        git(project, "add", "-A")
        git(project, "commit", "-m", subject)
    if reason == "reverted":
        git(project, "revert", "--no-edit", "HEAD")

    def told(session):
        agent = talk(agents, session)
        if reason == "reverted":
            return agent.read(project / "webhook.py")
        return agent.prompt("Add jitter to the backoff of webhook deliveries when we retry them")

    assert "Retry webhook" in told("one")
    delivery = latest(memory, reason=reason)
    memory.call("dismiss_delivery", number=delivery.number)
    assert delivery.id not in told("two")
    memory.call("dismiss_delivery", number=delivery.number, undo=True)
    assert delivery.id in told("three")


@pytest.mark.parametrize("reason", ["slip", "briefing"])
def test_a_dismissed_slip_comes_neither_in_a_briefing_nor_with_a_prompt(memory, agents, reason):
    error, waiting = "unknown flag: --stat", [agents(name) for name in "abc"]
    for agent in waiting:
        agent.start()
    agents().fails("gh pr diff 12 --stat", error)
    agents().works("gh pr diff 12")
    agents.restart()
    assert error in waiting[0].prompt("go on") and error in agents("two").start()
    number = latest(memory, reason=reason).number

    memory.call("dismiss_delivery", number=number)
    assert error not in waiting[1].prompt("go on") + agents("three").start()
    memory.call("dismiss_delivery", number=number, undo=True)
    assert error in waiting[2].prompt("go on") and error in agents("four").start()


def test_a_note_dismissed_as_a_pointer_does_not_come_whole(real_model, memory, agents):
    reason = "because the ledger's export has always done so, and nobody may change it, " * 2
    note = memory.remember(f"Refunds on invoices are rounded down, {reason}says Finance")
    memory.remember("Invoices are rounded half-even, to whole cents")
    agents.host.app.engine.model.load()
    agents().prompt("how are invoices rounded?")
    asked = "are refunds rounded down for the ledger's export?"
    assert "Finance" in agents("two").prompt(asked)
    memory.call("dismiss_delivery", number=latest(memory, id=note.id, reason="pointer").number)
    assert note.id not in agents("three").prompt(asked)


def test_pages_of_whole_briefings_hold_each_delivery_once(memory, agents):
    for text in ("Answer in Welsh", "Indent with tabs", "Seed with DB=scratch"):
        memory.remember(text, pinned=True, triggers=["command:make seed"] * ("Seed" in text))
    for session in ("one", "two"):
        agents(session).start()
        agents(session).run("make seed")
    pages = [memory.call("deliveries", limit=1, offset=n, whole_briefings=True) for n in range(5)]
    assert [(len(page.deliveries), page.total) for page in pages] == [
        (n, 4) for n in (1, 3, 1, 3, 0)
    ]
    assert [each for page in pages for each in page.deliveries] == memory.call(
        "deliveries"
    ).deliveries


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


def test_a_conversation_that_has_only_episodes_is_listed_with_its_turns(memory):
    """As version 0.1.0 left them."""
    said = [
        ("Find out why the webhook retries are sent twice", "user"),
        ("The marmalade queue retries them as well.", "assistant"),
        ("Now write a regression test for the queue", "user"),
        ("The test is in test_webhooks.py, and passes.", "assistant"),
    ]
    for minute, (text, role) in enumerate(said):
        when = datetime(2026, 1, 5, 9, minute, tzinfo=UTC)
        capture_message(context_of(memory), text, role, "old", when)
    memory.call("remember_many", items=[{"content": f"Later note {n}"} for n in range(301)])

    [entry] = memory.call("timeline").entries
    assert (entry.id, entry.title, entry.turns) == ("old", said[0][0], 2)
    opened = memory.call("timeline_entry", id="old")
    assert [text for turn in opened.turns for text in (turn.request, *turn.answers)] == [
        *dict(said)
    ]
    assert opened.saved == []
    first = memory.call("preview_forget_session", id=opened.turns[0].id)
    assert memory.call("forget", memory_ids=first.ids).deleted == 2
    assert [turn.request for turn in memory.call("timeline_entry", id="old").turns] == [said[2][0]]


def test_a_journal_without_answers_still_counts_what_was_stopped(memory, agents, home):
    memory.remember("Ask first", triggers=["command:make seed"], guard=True)
    agents().refusal(bash("make seed"))
    agents.restart()
    with closing(sqlite3.connect(home / "deliveries.db")) as journal:  # as in version 0.1.0
        journal.executescript("DROP TABLE answers; DROP TABLE lines; DROP TABLE dismissals")
    agents("two").refusal(bash("make seed"))
    week = memory.call("recent_activity")
    assert (week.delivered, week.stopped, week.conversations, week.unmeasured) == (2, 2, 2, 1)


def test_notes_do_not_crowd_a_conversation_out_of_a_search(memory, agents, monkeypatch):
    monkeypatch.setattr("byheart.sessions.timeline._MOST_MATCHES", 2)
    agents().prompt("Find out why the retries of the webhook for refunds are sent twice at night")
    agents.restart()
    memory.call("remember_many", items=[{"content": f"webhook {n}"} for n in range(5)])
    assert [entry.id for entry in memory.call("timeline", query="webhook").entries] == ["one"]


def test_a_merged_session_shows_the_memories_of_both(memory):
    for session in ("debug-8", "debug-9"):
        memory.call("store_context", content=f"Seen in {session}", session_id=session)
    cli("session", "merge", "debug-8", "debug-9")

    assert "debug-8" not in [entry.id for entry in memory.call("timeline").entries]
    opened = memory.call("timeline_entry", id="debug-8")
    assert (opened.entry.id, opened.merged, opened.saved_count) == ("debug-9", ["debug-8"], 2)
