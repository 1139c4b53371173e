import json
import shutil
from pathlib import Path

import pytest
from support.front_doors import cli, files_holding
from support.inside import caller_of
from support.machines import REMOTE, repository, settle

from byheart import Client
from byheart.errors import InvalidInput, NotFound


def state_of(folder):
    return {file.name: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.iterdir()}


def test_edits_and_erasures_travel_whatever_the_clocks_say(machine, tmp_path):
    private = repository(tmp_path / "clients" / "bank", "https://example.invalid/bank.git")
    a, b = machine("a"), machine("b", slow_days=900, folders={private.parent: "confined"})
    first, second = a.remember("Staging listens on 8443"), a.remember("codename marmalade-otter")
    settle(a, b)
    assert b.memory.recall("marmalade")[0].id == second
    a.call("edit", id=first, content="Staging listens on 9443")
    assert str(a.shared) in a.memory.forget(second).copies
    b.remember("Zoë's builds need 完了")
    b.remember("The vault is behind the painting", project=private)
    b.save("a turn about the vault", form="episode")

    own = Path((told := a.sync()).file)
    assert "marmalade" not in own.read_text("utf-8")
    assert Path(told.other_files[0]).name in told.notices[0]
    told = b.sync()
    assert (told.added, told.updated, told.erased, told.conflicts) == (0, 1, 1, [])
    assert a.sync().added == 1
    b.sync()
    assert a.notes() == b.notes() == ["Staging listens on 9443", "Zoë's builds need 完了"]
    assert files_holding(tmp_path, "marmalade") == []
    assert files_holding(a.shared, "vault") == files_holding(a.shared, "bank") == []
    assert '"content":"Zoë\'s builds need 完了"' in own.read_text("utf-8")

    before = state_of(a.shared), a.records(), b.records()
    assert not a.sync().written and not b.sync().written
    assert (state_of(a.shared), a.records(), b.records()) == before

    b.call("edit", id=first, content="Staging listens on 7443")
    settle(b, a)
    assert "Staging listens on 7443" in a.notes()
    assert a.call("conflicts").conflicts == []


def test_rival_edits_are_both_shown_until_one_is_chosen(machine):
    a, b = machine("a"), machine("b")
    id = a.remember("Jobs run on cron")
    settle(a, b)
    a.call("edit", id=id, content="Jobs run on Celery")
    b.call("edit", id=id, content="Jobs run on Dramatiq")
    a.sync()
    assert b.sync().conflicts == [id]
    settle(a, b)
    for text in (a.call("recall", query="jobs").text(), b.call("conflicts").text()):
        assert "Celery" in text and "Dramatiq" in text
    [conflict] = a.call("conflicts").conflicts
    with pytest.raises(InvalidInput, match="no version 2"):
        a.call("resolve_conflict", id=id, take=2)
    a.call("resolve_conflict", id=id, take=1)
    settle(a, b)
    assert b.notes() == conflict.rivals["content"]
    assert b.call("conflicts").conflicts == []
    assert "conflict" not in b.call("recall", query="jobs").text()
    assert conflict.current["content"] in b.call("history", id=id).text()
    with pytest.raises(NotFound, match="no conflict"):
        b.call("resolve_conflict", id=id)
    b.call("undo", id=id)
    assert b.call("conflicts").conflicts == [conflict]


def test_a_pin_and_an_edit_of_one_note_are_no_conflict(machine):
    a, b = machine("a"), machine("b")
    id = a.remember("Jobs run on cron")
    settle(a, b)
    a.call("pin", id=id)
    b.call("edit", id=id, content="Jobs run on Dramatiq")
    settle(a, b)
    [hit] = a.memory.recall("jobs")
    assert (hit.content, hit.pinned) == ("Jobs run on Dramatiq", True)
    assert a.call("conflicts").conflicts == []


def test_two_issues_with_one_number_both_survive_and_are_edited_apart(machine):
    a, b = machine("a"), machine("b")
    a.call("track", action="create", title="Login fails")
    b.call("track", action="create", title="Export is slow")
    settle(a, b)
    numbers = a.issues()
    assert numbers == b.issues() and sorted(numbers.values()) == [1, 2]
    a.call("track", action="update", issue_id=2, title="Second")
    b.call("track", action="delete", issue_id=1)
    assert b.call("track", action="create", title="Third").issue_id == 3
    settle(a, b)
    assert a.issues() == b.issues() == {"Second": 2, "Third": 3}


def test_a_summary_that_arrives_after_its_note_was_erased_goes_too(machine):
    a, b = machine("a"), machine("b")
    id = a.remember("codename marmalade-otter")
    settle(a, b)
    b.save("In short: marmalade-otter", form="summary", cites=(id,))
    b.sync()
    a.memory.forget(id)
    own = Path(a.sync().file)
    assert files_holding(a.home, "marmalade") == []
    assert "marmalade" not in own.read_text("utf-8")


def test_half_copied_files_and_conflicted_copies_do_no_harm(machine):
    a, b = machine("a"), machine("b")
    ids = [a.remember(f"Note number {number}") for number in range(4)]
    file = Path(a.sync().file)
    shutil.copy(file, file.with_name(f"{file.stem} (conflicted copy 2026-03-02).jsonl"))
    a.memory.forget(ids[0])
    a.call("edit", id=ids[1], content="Edited")
    a.sync()
    whole = file.read_bytes()
    for size in (0, 20, len(whole) // 2, whole.rindex(b'{"records"')):
        file.write_bytes(whole[:size])
        assert {one.file for one in b.sync().skipped} == {str(file)}
    assert b.sync().skipped  # until the file is whole
    (a.shared / "holiday.jsonl").write_text("not ours")
    assert a.sync().written
    settle(b, a)
    assert a.notes() == b.notes() == ["Edited", "Note number 2", "Note number 3"]
    assert not b.sync().skipped and a.call("conflicts").conflicts == []


def test_a_copied_home_on_the_same_host_writes_a_file_of_its_own(machine, tmp_path):
    a = machine("a")
    a.remember("Before the copy")
    a.sync()
    a.memory.close()
    shutil.copytree(a.home, tmp_path / "b" / "home")
    a, b = machine("a"), machine("b")
    a.remember("From a")
    b.remember("From b")
    assert a.sync().file != b.sync().file
    settle(a, b)
    assert a.notes() == b.notes() == ["Before the copy", "From a", "From b"]
    assert len(list(a.shared.iterdir())) == 2


def test_the_user_scope_follows_a_person_whose_owner_name_differs(machine):
    a, b = machine("a", owner="kim"), machine("b")
    id = a.remember("Answer briefly", scope="user")
    settle(a, b)
    b.call("edit", id=id, content="Answer very briefly")
    settle(b, a)
    assert a.notes() == b.notes() == ["Answer very briefly"]


@pytest.mark.parametrize("at_once", [False, True])
def test_a_project_that_began_twice_becomes_one(machine, tmp_path, at_once):
    a, b = machine("a", remote=None), machine("b")
    id = a.remember("Written before the first push")
    a.call("track", action="create", title="From a")
    repository(a.folder, REMOTE)
    a.engine.projects.resolve(a.folder, create=True)
    b.remember("Written in the clone")
    b.call("track", action="create", title="From b")
    assert a.engine.projects.all()[0].id != b.engine.projects.all()[0].id
    if at_once:  # each sees the other's file before either sees the result
        b.shared = tmp_path / "lagging"
        files = [shutil.copy(one.sync().file, tmp_path) for one in (a, b)]
        shutil.copy(files[0], b.shared)
        shutil.copy(files[1], a.shared)
    a.sync()
    b.sync()
    b.shared = a.shared
    a.call("edit", id=id, content="Edited meanwhile")
    a.call("track", action="update", issue_id=a.issues()["From a"], title="Renamed")
    a.remember("Added meanwhile")
    settle(a, b)
    assert a.records() == b.records() and len(a.engine.projects.all()) == 1
    for one in (a, b):
        assert one.notes() == ["Added meanwhile", "Edited meanwhile", "Written in the clone"]
        assert sorted(one.issues()) == ["From b", "Renamed"]
        assert one.call("embed", seconds=20).waiting == 0
    assert a.call("conflicts").conflicts == []


def test_namesakes_without_a_remote_are_joined_only_when_asked_even_both_ways(machine):
    a, b = machine("a", remote=None), machine("b", remote=None)
    a.remember("From a")
    b.remember("From b")
    [first], [second] = a.engine.projects.all(), b.engine.projects.all()
    a.sync()
    assert f"byheart project merge {first.id} {second.id}" in b.sync().notices[0]
    a.sync()
    assert (a.notes(), b.notes()) == (["From a"], ["From b"])
    a.call("merge_projects", source=first.id, into=second.id)
    b.call("merge_projects", source=second.id, into=first.id)
    settle(a, b)
    assert a.notes() == b.notes() == ["From a", "From b"]


def test_deleting_a_project_reaches_the_machines_that_shared_it_and_no_other(machine):
    a, b, late = machine("a"), machine("b"), machine("late")
    a.remember("codename marmalade-otter")
    late.remember("Never synced before")
    settle(a, b)
    b.save("user: the codename marmalade-otter is ours", form="episode")
    a.call("delete_project", confirm=a.engine.projects.all()[0].id)
    settle(a, b)
    assert b.engine.projects.all() == [] and files_holding(b.home, "marmalade") == []
    settle(late, a, b)
    assert late.notes() == a.notes() == ["Never synced before"]


def test_a_project_that_becomes_confined_leaves_the_file(machine):
    a = machine("a")
    a.remember("The vault is behind the painting")
    a.sync()
    again = machine("a", folders={a.folder: "confined"})
    assert again.sync().written
    assert files_holding(a.shared, "vault") == []


def test_a_second_clone_below_a_confined_folder_confines_its_project(machine, tmp_path):
    a = machine("a", folders={tmp_path / "clients": "confined"})
    a.remember("An open note")
    a.remember("The vault", project=repository(tmp_path / "clients" / "shop"))
    a.sync()
    assert files_holding(a.shared, "vault") == []


def test_the_command_says_what_it_did_and_fails_on_what_it_could_not_read(tmp_path):
    cli("remember", "Invoices round half-even")
    assert "Wrote" in cli("sync", tmp_path / "shared").output
    assert "is up to date" in cli("sync", tmp_path / "shared").output
    newer = json.dumps({"byheart_export": 2, "owner": "me"})
    (tmp_path / "shared" / "byheart-next.jsonl").write_text(newer)
    assert "Upgrade byheart" in cli("sync", tmp_path / "shared", status=1).output
    assert "Cannot use the folder" in cli("sync", tmp_path / "unmounted" / "x", status=1).output
    assert cli("conflicts").output == "No conflicts.\n"
    assert "no conflict" in cli("resolve", "m_000000000000", status=1).output


def test_an_erasure_that_arrives_names_the_exports_made_here(machine, tmp_path):
    one, other = machine("one"), machine("other")
    id = one.remember("codename marmalade-otter")
    settle(one, other)
    other.call("export", path=(file := tmp_path / "notes.jsonl"))
    one.memory.forget(id)
    one.sync()
    assert any(str(file) in notice for notice in other.sync().notices)


def test_a_status_in_conflict_is_shown_only_to_its_owner(machine):
    a, b = machine("a"), machine("b")
    a.remember("Jobs run on cron")
    project = a.context.project.id
    settle(a, b)

    def remote(machine, **more):
        caller = caller_of(machine.memory, folder=None, project=project, **more)
        return Client(machine.app, caller)

    remote(a).call("status", state={"current_task": "the review"})
    remote(b).call("status", state={"current_task": "the offer"})
    settle(a, b)
    (conflict,) = remote(a).call("conflicts").conflicts
    teammate = remote(a, owner="bob")
    assert teammate.call("conflicts").conflicts == []
    with pytest.raises(NotFound):
        teammate.call("resolve_conflict", id=conflict.id)
