"""Two people on one database, with default settings unless a test says otherwise."""

import json

import pytest
from support.consolidation import SUBJECTS, consolidate, seed_subjects, summaries
from support.front_doors import files_holding
from support.mirror import episodes, in_database, level
from support.tiny_model import write_tiny_model

from byheart.catalog import all_operations
from byheart.consolidation.phases import Request
from byheart.consolidation.summaries import Compression
from byheart.errors import ByheartError
from byheart.hooks.capture import capture_message

pytestmark = pytest.mark.databases

SECRETS = ("zanzibar", "kilimanjaro", "okavango")


def test_they_share_project_notes_and_nothing_personal(server, machine, tmp_path):
    url = server.new_database()
    ada = machine("ada", store=url, share_episodes=True)
    shared = ada.remember("Invoices round half-even")
    private = ada.remember("My invoices go to zanzibar", scope="user", tags=["zanzibar"])
    ada.save("user: send invoices to kilimanjaro", form="episode")
    ada.use_together([shared, private])
    ada.call("status", state={"current_task": "okavango"})
    session = ada.call("get_or_create_project_session").id
    assert len(in_database(url)) == 3

    bob = machine("bob", store=url)
    assert bob.notes() == ["Invoices round half-even"] and episodes(bob) == []
    given = {
        **dict.fromkeys(["query", "context", "task_description", "current_task"], "invoices"),
        **dict.fromkeys(["id", "memory_id"], private),
        **dict.fromkeys(["ids", "memory_ids"], (private,)),
        "session_id": session,
        "project_id": ada.context.project.id,
        "path": tmp_path / "export.jsonl",
        "everything": True,
        "metric_type": "all",
    }
    said = {}
    for name, operation in all_operations().items():
        if operation.read_only or name in ("status", "forget", "pin"):
            fields = operation.arguments.model_fields
            arguments = {key: value for key, value in given.items() if key in fields}
            arguments.pop("ids" if name == "recall" else "", None)
            try:
                said[name] = bob.call(name, **arguments).model_dump_json()
            except ByheartError as error:
                said[name] = str(error)
    assert sum("half-even" in text for text in said.values()) >= 3
    for name, text in said.items():
        assert not any(word in text for word in (*SECRETS, "ada-code")), name
    exported = given["path"].read_text()
    assert "half-even" in exported and not any(word in exported for word in SECRETS)
    assert [files_holding(bob.home, word) for word in SECRETS] == [[], [], []]
    assert "My invoices go to zanzibar" in ada.notes()


def test_one_person_is_one_owner_on_two_machines_and_episodes_follow_on_request(database, machine):
    url = database.new_database()
    desk = machine("desk", store=url)
    desk.remember("Answer briefly", scope="user")
    desk.save("user: try serengeti", form="episode")
    desk.call("get_or_create_project_session")
    level(desk)
    laptop = machine("laptop", store=url, owner=desk.engine.settings.owner)
    assert laptop.notes() == ["Answer briefly"] and episodes(laptop) == []
    assert episodes(desk) == ["user: try serengeti"]
    assert files_holding(database.data, "try serengeti") == []
    assert files_holding(database.data, "Answer briefly")

    desk.memory.close()
    level(opted_in := machine("desk", store=url, share_episodes=True))
    assert episodes(laptop) == ["user: try serengeti"]
    opted_in.memory.close()
    desk = machine("desk", store=url)
    [turn] = desk.memory.recall("serengeti", episodes=True, scope="project")
    desk.memory.forget(turn.id)
    assert in_database(url) == ["Answer briefly"]


@pytest.mark.parametrize("part", [".", "src"])
def test_a_confined_project_stays_out_of_the_database_until_it_is_opened(
    database, machine, tmp_path, part
):
    url, confined = database.new_database(), tmp_path / "ada/ada-code/shop" / part
    confined.mkdir(parents=True, exist_ok=True)
    ada = machine("ada", store=url, folders={confined: "confined"})
    ada.remember("The merger closes in May")
    ada.call("track", action="create", title="Sign it")
    level(ada)
    assert ada.notes() == ["The merger closes in May"]
    assert [in_database(url, kind) for kind in ("memory", "issue", "project")] == [[], [], []]
    ada.memory.close()
    level(machine("ada", store=url))
    assert machine("bob", store=url).issues() == {"Sign it": 1}


def test_a_teammates_erasure_reaches_the_mirror_and_its_index(database, machine):
    url = database.new_database()
    ada, bob = machine("ada", store=url), machine("bob", store=url)
    notes = ada.memory.remember_many([{"content": f"Vault {n} zanzibar"} for n in range(2)])
    assert len(bob.notes()) == 2
    bob.engine.indexes[bob.context.project.id].purge()  # which saves a snapshot
    assert files_holding(bob.home / "index", notes[0].id)
    ada.memory.forget(notes[0].id)
    level(bob)
    assert (
        files_holding(bob.home, "Vault 0") == files_holding(bob.home / "index", notes[0].id) == []
    )

    bob.save("user: is Vault 1 zanzibar on kilimanjaro?", form="episode")
    ada.call("delete_project", confirm=ada.context.project.id)
    assert bob.notes() == []
    assert files_holding(bob.home, "zanzibar") == files_holding(bob.home, "kilimanjaro") == []


def test_the_erasure_of_a_captured_note_takes_its_episode_on_any_machine(database, machine):
    url = database.new_database()
    ada, bob = machine("ada", store=url), machine("bob", store=url)
    for eraser in (ada, bob):
        turn = f"No, never deploy to zanzibar from {eraser.home.parent.name}."
        [note] = capture_message(bob.context, turn, "user", "talk").notes
        assert bob.remember(note.memory.content) == note.id  # which shares it
        assert len(episodes(bob)) == 1
        assert eraser.memory.forget(note.id).not_found == []
        assert episodes(bob) == [] and files_holding(bob.home, "zanzibar") == []


def test_each_sees_their_own_folder(database, machine):
    url = database.new_database()
    ada, bob = machine("ada", store=url), machine("bob", store=url)
    ada.call("get_or_create_project_session")
    assert bob.call("list_projects").projects[0].canonical_path is None
    for person in (bob, ada):
        assert person.call("get_or_create_project_session").working_dir == str(person.folder)
        assert person.call("list_projects").projects[0].canonical_path == str(person.folder)


def test_two_models_do_not_take_turns_to_replace_vectors(database, machine, tmp_path):
    url, other = database.new_database(), write_tiny_model(tmp_path / "other", 64, 2)
    people = ada, bob = machine("ada", store=url), machine("bob", store=url, model=str(other))
    ada.remember("Invoices round half-even")
    limit = bob.remember("The limit is 100")
    ada.call("edit", id=limit, content="The limit is 500")
    space, link = ada.context.project.id, ada.engine.mirror.link

    def embed():
        for person in people:
            level(person)
            person.engine.embed_queue.drain([space])
        return link.changes(None, None, None).cursor

    assert embed() == embed()
    level(*people)
    for person in people:
        assert person.engine.indexes[space].unembedded_count() == 0
    ada.memory.forget(limit)
    level(bob)
    assert bob.engine.store.get([f"encoding:{limit}"])[f"encoding:{limit}"].erased
    models = {json.loads(one.body).get("model") for one in link.changes(space, None, None).records}
    assert models == {None, ada.engine.model.fingerprint}


def test_one_owners_machines_share_one_lease(database, machine, monkeypatch):
    url = database.new_database()
    desk, laptop = (machine(name, store=url, owner="ada") for name in ("desk", "laptop"))
    desk.remember("Invoices round half-even")
    refusals = []

    def meanwhile(*_):
        monkeypatch.undo()
        with pytest.raises(ByheartError, match="Another process is running") as raised:
            laptop.call("consolidate_memories", time_horizon="daily")
        refusals.append(raised.value)
        return []

    monkeypatch.setattr("byheart.consolidation.runner.Runner._run_space", meanwhile)
    desk.call("consolidate_memories", time_horizon="daily")
    assert len(refusals) == 1


@pytest.mark.parametrize(
    "moment", ["_concurrent_summaries", "_summary"], ids=["just before", "at once"]
)
def test_two_runs_on_one_project_leave_one_summary_of_a_subject(
    database, machine, monkeypatch, moment
):
    url, step = database.new_database(), getattr(Compression, moment)
    ada, bob = machine("ada", store=url), machine("bob", store=url)
    subjects = seed_subjects(ada.memory)

    def meanwhile(*given):
        monkeypatch.setattr(Compression, moment, step)
        for text in SUBJECTS.values():  # so that their clusters, and so their ids, differ
            bob.remember(text.format("hotel"))
        assert consolidate(bob.memory, "weekly").memories_compressed == len(subjects)
        level(ada)
        return step(*given)

    monkeypatch.setattr(Compression, moment, meanwhile)
    consolidate(ada.memory, "weekly")
    assert len(summaries(ada.memory)) == len(summaries(bob.memory)) == len(subjects)
    for person in (ada, bob):
        consolidate(person.memory, "weekly")
    assert consolidate(ada.memory, "weekly").memories_compressed == 0
    assert len(summaries(ada.memory)) == len(subjects)


def test_a_scheduled_run_sees_what_a_teammates_run_has_archived(database, machine):
    url = database.new_database()
    ada, bob = machine("ada", store=url), machine("bob", store=url)
    old = ada.remember("The limit is 100")
    ada.remember("The limit is 500", supersedes=[old])
    level(bob)
    spaces, archived = [bob.context.project.id], []
    for person in (ada, bob):
        person.clock.advance(days=400)
        _, outcome = person.app.services.consolidation.run(
            person.context, spaces, Request("yearly")
        )
        archived.append(list(outcome.archived))
    assert archived == [[old], []]
    assert len(bob.context.require(old).memory.history) == 1
