"""Superseding, editing, merging, undoing and archiving."""

import sys

import pytest
from support.front_doors import cli, cli_json, contents

from byheart.errors import InvalidInput, NotFound


def test_the_replacement_beats_a_much_used_old_fact(memory, clock):
    old = memory.remember("Jobs run on Celery", ["queue"], pinned=True, type="Decision")
    for _ in range(20):
        memory.recall("Celery jobs")
    clock.advance(days=3)
    new = memory.remember("Jobs run on Dramatiq", supersedes=[old.id])

    assert new.text() == f"created {new.id}, superseding {old.id}"
    assert (new.tags, new.pinned, new.memory_type) == (["queue"], True, "Decision")
    for query in ("Celery jobs", "Celery"):
        [hit] = memory.recall(query)
        assert hit.id == new.id
        assert f'replaces {old.id} of 2026-03-02, "Jobs run on Celery"' in hit.marks
    assert contents(memory.recall(tags=["queue"])) == [new.content]
    assert contents(memory.call("list_memories").memories) == [new.content]
    assert "Celery" not in memory.call("briefing").text()
    assert f"superseded by {new.id} on 2026-03-05" in memory.recall(ids=[old.id])[0].marks
    assert memory.call("history", id=new.id).text().splitlines() == [
        f"2026-03-02 12:00 {old.id} created: Jobs run on Celery",
        f"2026-03-05 12:00 {new.id} supersedes {old.id}: Jobs run on Dramatiq",
    ]


@pytest.mark.parametrize("undone", [0, 1])
def test_a_supersession_is_undone_from_either_end(memory, undone):
    old = memory.remember("Jobs run on Celery")
    new = memory.remember("Jobs run on Dramatiq", supersedes=old.id)
    memory.call("undo", id=[old, new][undone].id)
    assert contents(memory.recall("Celery jobs")) == [old.content]
    assert contents(memory.call("list_memories", archived=True).memories) == [new.content]


def test_a_chain_is_undone_from_its_newest_note(memory):
    first = memory.remember("Logs go to Papertrail")
    second = memory.remember("Logs go to Datadog", supersedes=first.id)
    third = memory.remember("Logs go to Loki", supersedes=second.id)
    assert third.id in cli("undo", first.id, status=1).output
    for undone, current in ((third, second), (first, first)):
        memory.call("undo", id=undone.id)
        assert contents(memory.call("list_memories").memories) == [current.content]


def test_a_long_chain_gives_one_hit_and_crowds_out_nothing(memory):
    other = memory.remember("The release notes name the version")
    note = memory.remember("The release version is 0")
    for number in range(1, 12):
        note = memory.remember(f"The release version is {number}", supersedes=[note.id])
    assert [hit.id for hit in memory.recall("release version is 0", 2)] == [note.id, other.id]


def test_a_forgotten_replacement_does_not_bring_the_old_fact_back(memory, clock):
    old = memory.remember("Jobs run on Celery")
    clock.advance(days=3)
    new = memory.remember("Jobs run on Dramatiq", supersedes=[old.id])
    assert memory.forget(new.id).retired == [old.id]
    assert memory.recall("Celery jobs") == []
    assert contents(memory.recall("Celery jobs", as_of="2026-03-03")) == [old.content]
    memory.call("undo", id=old.id)
    assert contents(memory.recall("Celery jobs")) == [old.content]


def test_a_near_match_is_superseded_by_saving_again(memory):
    old = memory.remember("Staging listens on 8443", scope="user")
    first = memory.remember("Staging listens on 9443", scope="user")
    assert f"{old.id} " in first.text() and "`supersedes`" in first.text()
    for _ in range(2):  # a retry is harmless
        again = memory.remember("Staging listens on 9443", supersedes=[old.id])
        assert (again.action, again.id) == ("updated", first.id)
    assert contents(memory.recall("staging")) == [first.content]
    memory.call("undo", id=first.id)
    assert len(memory.recall("staging")) == 2


def test_what_cannot_be_superseded_is_refused(memory):
    old = memory.remember("Jobs run on Celery")
    new = memory.remember("Jobs run on Dramatiq", supersedes=[old.id])
    with pytest.raises(NotFound, match="no memory 'm_none' to supersede"):
        memory.remember("Jobs run on RQ", supersedes=["m_none"])
    with pytest.raises(InvalidInput, match=f"already replaced by {new.id}"):
        memory.remember("Jobs run on RQ", supersedes=[old.id])
    with pytest.raises(InvalidInput, match="another scope"):
        memory.remember("Jobs run on RQ", supersedes=[new.id], scope="user")
    with pytest.raises(InvalidInput, match="current note"):
        memory.call("supersede", ids=[new.id], by=old.id)
    with pytest.raises(InvalidInput, match="itself"):
        memory.call("supersede", ids=[new.id], by=new.id)
    assert contents(memory.recall("jobs")) == [new.content]


def test_as_of_shows_what_held_then(memory, clock):
    first = memory.remember("Jobs run on Celery")
    clock.advance(days=10)
    memory.call("edit", id=first.id, content="Workers use Huey")
    clock.advance(days=10)
    last = memory.remember("Workers use Dramatiq", supersedes=[first.id])
    clock.advance(days=10)
    memory.call("archive", ids=[last.id])
    held = {
        "2026-03-01": [],
        "2026-03-02": ["Jobs run on Celery"],
        "2026-03-15": ["Workers use Huey"],
        "2026-03-25": ["Workers use Dramatiq"],
        "2026-04-05": [],
    }
    for day, expected in held.items():
        assert contents(memory.recall("workers", as_of=day)) == expected
        assert contents(memory.recall(as_of=day)) == expected
    assert contents(memory.recall(ids=[first.id], as_of="2026-03-03")) == ["Jobs run on Celery"]


@pytest.mark.filterwarnings("ignore:The model is not on this machine")
def test_as_of_finds_a_wording_that_was_edited_away(no_model, clock, memory):
    note = memory.remember("Jobs run on Celery")
    clock.advance(days=10)
    memory.call("edit", id=note.id, content="Workers use Huey")
    [hit] = memory.recall("Celery", as_of="2026-03-03")
    assert (hit.content, hit.marks) == ("Jobs run on Celery", ["edited since"])


def test_each_undo_goes_one_edit_further_back(memory):
    note = memory.remember("one", ["a"])
    memory.call("edit", id=note.id, content="two")
    memory.call("edit", id=note.id, content="three", tags=["b"])
    states = [memory.call("undo", id=note.id) for _ in range(2)]
    assert [(one.content, one.tags) for one in states] == [("two", ["a"]), ("one", ["a"])]
    with pytest.raises(InvalidInput, match="no change to undo"):
        memory.call("undo", id=note.id)
    texts = [event.content for event in memory.call("history", id=note.id).events]
    assert texts == ["one", "two", "three", "two", "one"]


def test_a_merge_is_one_note_until_it_is_undone(memory):
    ids = [memory.remember(f"Deploy {x}", [x]).id for x in ("nightly", "quietly")]
    merged = memory.call("merge", ids=ids)
    assert (merged.content, merged.tags) == (
        "Deploy nightly\n\nDeploy quietly",
        ["nightly", "quietly"],
    )
    assert [hit.id for hit in memory.recall("deploy")] == [merged.id]
    memory.call("undo", id=merged.id)
    assert {hit.id for hit in memory.recall("deploy")} == set(ids)


def test_recall_falls_back_to_the_archive(real_model, memory):
    question = "how are invoices rounded"
    old = memory.remember("Invoices are rounded half-even")
    memory.remember("The logo is teal")
    memory.call("archive", id=old.id)
    best = memory.recall(question)[0]
    assert (best.id, best.marks) == (old.id, ["archived"])
    memory.remember("Invoices are rounded to whole cents before tax")
    assert old.id not in [hit.id for hit in memory.recall(question)]
    assert memory.call("restore", ids=[old.id, "m_none"]).not_found == ["m_none"]
    assert old.id in [hit.id for hit in memory.recall(question) if not hit.marks]


def test_the_commands(tmp_path, monkeypatch):
    editor = tmp_path / "editor.py"
    editor.write_text("import sys, pathlib\npathlib.Path(sys.argv[1]).write_text('Edited\\n')")
    monkeypatch.setenv("VISUAL", f"'{sys.executable}' -S '{editor}'")
    one, two = (cli_json("remember", text)["id"] for text in ("First", "Second"))
    assert cli_json("edit", one)["content"] == "Edited"
    assert "nothing was changed" in cli("edit", one, status=1).output
    assert cli_json("edit", one, "Typed", "--tags", "a,b")["tags"] == ["a", "b"]
    cli("supersede", one, "--by", two)
    assert "superseded others" in cli("history", one).output
    cli("undo", one)
    merged = cli_json("merge", one, two, "--content", "Both")["id"]
    cli("archive", merged)
    assert cli_json("list")["total"] == 0
    cli("restore", merged)
    assert "Both" in cli("recall", "--as-of", "today", stdin="").output


def test_a_fact_with_many_versions_still_fits_and_is_found_in_the_archive(memory):
    memory.remember("Invoices round half-even")
    note = memory.remember("The staging port is 8000")
    for port in range(8001, 8016):
        note = memory.remember(f"The staging port is {port}", supersedes=[note.id])
    hits = memory.recall("staging port")
    assert hits[0].id == note.id and hits[0].confidence > 0.3 and not hits.notices
    memory.call("archive", id=note.id)
    best = memory.recall("staging port")[0]
    assert best.id == note.id and "archived" in best.marks


def test_editing_a_superseded_note_says_that_recall_will_not_show_it(memory):
    old = memory.remember("Jobs run on Celery")
    new = memory.remember("Jobs run on Dramatiq", supersedes=[old.id])
    assert "superseded" in memory.call("edit", id=old.id, content="Jobs run on RQ").notices[0]
    assert not memory.call("edit", id=new.id, content="Jobs run on Huey").notices
