"""An erasure that arrives takes what it names and what quotes that, by every way in."""

from types import SimpleNamespace

import pytest
from support.front_doors import cli, cli_json, files_holding
from support.hooks import Conversation
from support.machines import machines_in, settle

from byheart.daemon.host import Host
from byheart.hooks.capture import capture_message
from byheart.migration import migrate
from byheart.stores import merge
from byheart.sync import loader

SECRET, OTHER, THIRD = "The courier lives in Zanzibar", "Refunds take five days", "Tea is free"


def merged(machine, *ids):
    return machine.call("merge", ids=ids).id


def delete_project(machine):
    machine.call("delete_project", confirm=machine.context.project.id)


def by_sync(source, target):
    source.sync()
    return target.sync()


def by_import(source, target):
    """The preview must say what the import then does."""
    source.call("export", path=(file := source.home.parent / "all.jsonl"), everything=True)
    before = target.records(episodes=True)
    preview = target.call("import_from", source="byheart", path=file, dry_run=True)
    assert target.records(episodes=True) == before
    done = target.call("import_from", source="byheart", path=file)
    assert (preview.added, preview.updated) == (done.added, done.updated)
    assert sorted(preview.erased_ids) == sorted(done.erased_ids)
    assert preview.erased == done.erased == len(set(done.erased_ids))
    assert [one for one in preview.notices if "never saw" in one] == [
        one for one in done.notices if "never saw" in one
    ]
    return done


def by_migrate(source, target):
    return migrate(
        target.engine.settings, str(source.engine.store.path), str(target.engine.store.path)
    )


@pytest.fixture(params=[by_sync, by_import, by_migrate, "a line at a time"])
def carry(request, monkeypatch):
    if callable(request.param):
        return request.param
    monkeypatch.setattr(loader, "BATCH_LINES", 1)
    return by_import


def test_the_other_part_of_a_merged_note_stays(machine, carry):
    a, b = machine("a"), machine("b")
    secret = a.remember(SECRET)
    merged(a, secret, a.remember(OTHER))
    carry(a, b)
    a.memory.forget(secret)
    carry(a, b)
    carry(b, a)
    assert a.notes() == b.notes() == [OTHER]
    assert files_holding(b.home, "Zanzibar") == []


@pytest.mark.parametrize("first", ["the merges", "the erasure"])
def test_merges_that_the_eraser_never_saw_go_and_free_their_other_parts(machine, carry, first):
    a, b = machine("a"), machine("b")
    secret, other = a.remember(SECRET), a.remember(OTHER)
    carry(a, b)
    inner = merged(b, secret, other)
    outer = merged(b, inner, b.remember(THIRD))
    a.memory.forget(secret)
    source, target = (b, a) if first == "the merges" else (a, b)
    [told] = [one for one in carry(source, target).notices if "Also erased" in one]
    assert inner in told and outer in told
    carry(target, source)
    for one in (a, b):
        assert one.notes() == [OTHER, THIRD] and files_holding(one.home, "Zanzibar") == []


def test_a_second_rule_from_an_erased_turn_stays(machine, carry):
    a, b = machine("a"), machine("b")
    turn = "Never deploy to Zanzibar. Always run the linter before a commit."
    first, second = capture_message(a.context, turn, "user", "talk").notes
    carry(a, b)
    a.memory.forget(first.id)
    carry(a, b)
    assert b.notes() == [second.memory.content] and files_holding(b.home, "Zanzibar") == []


@pytest.mark.parametrize("hears_first", ["the keeper", "the deleter"])
def test_a_deleted_project_keeps_what_its_deleter_never_saw(machine, carry, hears_first):
    a, b = machine("a"), machine("b")
    a.remember(SECRET)
    carry(a, b)
    b.remember(OTHER)
    b.call("track", action="create", title="Unsent")
    b.save(f"user: {SECRET}, I hear", form="episode")
    delete_project(a)
    source, target = (a, b) if hears_first == "the keeper" else (b, a)
    assert "never saw: " in " ".join(carry(source, target).notices)
    assert target.notes() == [OTHER] and files_holding(target.home, "Zanzibar") == []
    carry(target, source)
    carry(source, target)
    for one in (a, b):
        assert (one.notes(), one.issues()) == ([OTHER], {"Unsent": 1})
        assert [project.name for project in one.engine.projects.all()] == ["shop"]
        assert files_holding(one.home, "Zanzibar") == []


def test_a_deleted_project_with_nothing_else_in_it_goes(machine, carry):
    a, b = machine("a"), machine("b")
    ids = a.remember(SECRET), a.remember(OTHER)
    carry(a, b)
    merged(b, *ids)
    b.call("get_or_create_project_session")
    delete_project(a)
    assert "The project shop was erased" in " ".join(carry(a, b).notices)
    assert all(erased for *_, erased, _ in b.records(episodes=True).values())


def test_confined_notes_and_episodes_outlive_a_deletion_and_stay_home(machine):
    a, b = machine("a"), machine("b")
    a.remember(SECRET)
    settle(a, b)
    b = machine("b", folders={b.folder: "confined"})
    b.remember(OTHER)
    b.save("user: a turn about otters", form="episode")
    delete_project(a)
    assert "never saw: episode 1, note 1" in " ".join(by_sync(a, b).notices)
    settle(a, b)
    assert b.notes() == [OTHER] and b.memory.recall("otters", episodes=True)
    assert a.engine.projects.all() == [] and files_holding(a.shared, "Refunds") == []


def test_migrate_counts_only_what_the_target_holds_and_doubts_what_it_dropped(machine):
    a, b = machine("a"), machine("b")
    secret, other = a.remember(SECRET), a.remember(OTHER)
    by_migrate(a, b)
    both = merged(a, secret, other)
    b.memory.forget(secret)
    done = by_migrate(a, b)
    assert (done.counts["memory"], done.forgotten, done.unverified_ids) == (1, 1, [both])
    again = by_migrate(a, b)
    assert (again.counts["memory"], again.forgotten, again.unverified) == (1, 2, 0)


def test_forgetting_a_part_of_a_twice_merged_note_frees_both_others(machine):
    a = machine("a")
    secret = a.remember(SECRET)
    merged(a, merged(a, secret, a.remember(OTHER)), a.remember(THIRD))
    assert a.memory.forget(secret).retired == []
    assert a.notes() == [OTHER, THIRD]


def test_a_part_stays_history_if_its_merge_was_corrected(machine):
    a = machine("a")
    secret = a.remember(SECRET)
    outer = merged(a, merged(a, secret, a.remember(OTHER)), a.remember(THIRD))
    a.remember("Refunds take a week", supersedes=[outer])
    a.memory.forget(secret)
    assert a.notes() == ["Refunds take a week"]


def test_erasing_a_chat_takes_the_rules_it_gave_and_not_those_it_repeated(machine):
    a = machine("a")
    a.remember("Never force push to main")
    capture_message(a.context, "Always run the linter", "user", "earlier")
    for turn in ("Never force push to main", "Always run the linter", "Never deploy on Fridays"):
        capture_message(a.context, turn, "user", "later")
    preview = a.call("preview_forget", session="later", episodes=True)
    assert a.memory.forget(preview.ids).quoting == preview.quoting != []
    assert a.notes() == ["Always run the linter", "Never force push to main"]


def test_forgetting_names_every_note_that_this_one_replaced(machine):
    a = machine("a")
    oldest = a.remember("The door code is in Zanzibar")
    older = a.remember("The door code is in Nairobi", supersedes=[oldest])
    done = a.memory.forget(a.remember("The door code is in Kigali", supersedes=[older]))
    assert done.retired == [older, oldest]
    assert f"{oldest} The door code is in Zanzibar" in done.text()
    a.memory.forget(done.retired)
    assert files_holding(a.home, "door code") == []


def test_many_notes_at_once_take_exactly_the_episodes_that_quote_them(machine, monkeypatch):
    monkeypatch.setattr(merge, "_FEW_WORDINGS", 1)
    a = machine("a")
    ids = [a.remember(text) for text in (SECRET, f"{SECRET} with a cat", OTHER)]
    for turn in (f"user: so {SECRET.upper()}", f"{OTHER}, right?", "The courier lives in Kigali"):
        a.save(turn, form="episode")
    assert len(a.memory.forget(ids).quoting) == 2
    assert files_holding(a.home, "Kigali") and files_holding(a.home, "Refunds") == []


@pytest.mark.parametrize(("answer", "is_kept"), [("y\n", False), ("\n", True)])
def test_a_terminal_is_offered_to_erase_what_the_note_replaced(monkeypatch, home, answer, is_kept):
    old = cli_json("remember", SECRET)["id"]
    new = cli_json("remember", OTHER, "--supersedes", old)["id"]
    monkeypatch.setattr(
        "byheart.cli.notes.sys", SimpleNamespace(stdin=SimpleNamespace(isatty=lambda: True))
    )
    assert f"{old} {SECRET}" in cli("forget", new, stdin=answer).output
    assert bool(files_holding(home, "Zanzibar")) == is_kept


def test_an_issue_deleted_elsewhere_leaves_the_log_of_deliveries(tmp_path):
    with machines_in(tmp_path) as start:
        one, other = start("one"), start("other")
        one.call("track", action="create", title="Ferrets in the checkout")
        settle(one, other)
        assert "Ferrets" in Conversation(Host(other.app), cwd=other.folder).start()
        assert any("deliveries" in name for name in files_holding(other.home, "Ferrets"))
        one.call("track", action="delete", issue_id=1)
        settle(one, other)
        assert files_holding(other.home, "Ferrets") == []
