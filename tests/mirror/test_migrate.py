import pytest
from support.front_doors import assert_private, cli, cli_json, contents
from support.inside import context_of, engine_of
from support.mirror import in_database
from support.stores import with_option

import byheart
from byheart import migration
from byheart.memory.drafts import draft
from byheart.memory.write import remember_silently
from byheart.stores.sqlite import SqliteStore


@pytest.fixture
def lived_in(home):
    """The default store, with something of every kind."""
    with byheart.open() as memory:
        notes = memory.remember_many([{"content": f"Invoice {n} größe"} for n in range(150)])
        memory.remember("Answer briefly", scope="user")
        memory.call("edit", id=notes[0].id, content="Invoice 0 is void")
        memory.remember("Invoice 1 is late", supersedes=[notes[1].id])
        memory.forget(notes[2].id)
        memory.recall("Invoice 0 is void")
        memory.call("track", action="create", title="Refunds")
        memory.call("task", action="batch_create", feature_id="pay", tasks=["Plan", "Build"])
        memory.call("status", state={"current_task": "Refunds"})
        memory.call("get_or_create_project_session")
        context = context_of(memory)
        remember_silently(context, [draft(context, "user: try kilimanjaro", form="episode")])
        engine_of(memory).embed_queue.drain(context.every_space())
    return home / "memory.db"


def exported(store, path):
    with byheart.open(store) as memory:
        assert memory.call("status").state.current_task == "Refunds"
        memory.call("export", path=path, everything=True)
    return path.read_bytes()


@pytest.mark.databases
def test_a_round_trip_through_every_store_ends_in_the_same_export(lived_in, new_store, tmp_path):
    before, source = exported(lived_in, tmp_path / "before.jsonl"), lived_in
    for kind in ("postgres", "redis", "mongodb", "chroma", "sqlite"):
        done = cli_json("migrate", source, source := new_store(kind))
        assert done["verified"] and done["counts"]["memory"] == 152
        if kind != "sqlite":
            assert done["kept_local"] == 1 and len(in_database(source)) == 151
            assert b"Answer briefly" in exported(source, tmp_path / f"{kind}.jsonl")
    assert exported(source, tmp_path / "after.jsonl") == before


@pytest.mark.databases
def test_it_resumes_after_an_outage_and_never_shows_the_password(lived_in, database, monkeypatch):
    url, verify = with_option(database.new_database(), "timeout=30"), migration._Migrator._verify
    with monkeypatch.context() as patch:
        patch.setattr(
            migration._Migrator, "_verify", lambda *given: (verify(*given), database.kill())
        )
        stopped = cli("migrate", lived_in, url, status=1).output
    assert "run this again" in stopped
    database.start()
    finished = cli("migrate", lived_in, url).output
    assert "memories 152" in finished and "set `store` to that URL" in finished
    assert cli_json("migrate", lived_in, url)["written"] == 0
    monkeypatch.setenv("BYHEART_STORE", url)
    refused = cli("backup", status=1).output
    assert "byheart migrate URL FILE" in refused
    assert database.password not in stopped + finished + refused


@pytest.mark.databases
def test_other_people_move_only_on_request(database, machine, tmp_path):
    old, new = database.new_database(), database.new_database()
    machine("bob", store=old, owner="bob").remember("Bob likes tabs", scope="user")
    with byheart.open(old) as memory:
        memory.remember("Invoices round half-even")
    cli("migrate", old, new)
    assert in_database(new) == ["Invoices round half-even"]
    cli("migrate", old, new, "--everyone")
    assert machine("bob", store=new, owner="bob").notes() == ["Bob likes tabs"]

    database.kill()
    assert "--from-mirror" in cli("migrate", old, tmp_path / "saved.db", status=1).output
    cli("migrate", old, tmp_path / "saved.db", "--from-mirror")
    with byheart.open(tmp_path / "saved.db") as memory:
        assert contents(memory.recall("invoices")) == ["Invoices round half-even"]


def test_it_merges_and_brings_back_nothing_erased(memory, home, tmp_path):
    kept, erased = (memory.remember(text).id for text in ("The limit is 100", "A slip"))
    cli("migrate", home / "memory.db", copy := tmp_path / "copy.db")
    memory.call("edit", id=kept, content="The limit is 500")
    assert str(copy) in memory.forget(erased).text()
    assert cli_json("migrate", copy, home / "memory.db")["written"] == 0
    assert contents(memory.recall(since="2000-01-01")) == ["The limit is 500"]


def test_a_target_that_drops_a_record_fails_the_check(memory, home, tmp_path, monkeypatch):
    lost, write = memory.remember("The limit is 100").id, SqliteStore.write
    monkeypatch.setattr(
        SqliteStore, "write", lambda store, all: write(store, [r for r in all if r.id != lost])
    )
    said = cli("migrate", home / "memory.db", tmp_path / "copy.db", status=1).output
    assert "NOT verified" in said and lost in said


def test_a_mistaken_store_is_refused(memory, home, tmp_path):
    memory.remember("The limit is 100")
    store, missing = home / "memory.db", tmp_path / "missing.db"
    assert "no store at" in cli("migrate", missing, store, status=1).output
    assert not missing.exists()
    assert "same store" in cli("migrate", store, f"sqlite:///{store}", status=1).output
    assert "horse" not in cli("migrate", store, "mysql://a:horse@localhost/b", status=1).output


@pytest.mark.databases
def test_confined_notes_stay_here_though_their_project_changed_after_them(
    memory, home, project, database, monkeypatch
):
    monkeypatch.setattr(migration, "PAGE", 1)
    memory.remember("The merger closes in May")
    engine_of(memory).projects.rename(memory.call("list_projects").projects[0].id, "secret")
    cli("policy", "confined")
    done = cli_json("migrate", home / "memory.db", url := database.new_database())
    assert done["verified"] and done["kept_local"] == 1 and in_database(url) == []


@pytest.mark.parametrize("kind", ["sqlite", pytest.param("redis", marks=pytest.mark.databases)])
def test_a_new_owner_is_told_what_the_old_one_left_and_can_adopt_it(
    kind, new_store, home, monkeypatch
):
    monkeypatch.setenv("BYHEART_STORE", new_store(kind))
    with byheart.open() as memory:
        former, note = (
            engine_of(memory).settings.owner,
            memory.remember("Be brief", scope="user").id,
        )
        context = context_of(memory)
        remember_silently(context, [draft(context, "user: try kilimanjaro", form="episode")])
    monkeypatch.setenv("BYHEART_OWNER", "ada")
    said = cli("recall", "brief").output
    assert f"byheart adopt {former}" in said and "Be brief" not in said
    assert f"byheart adopt {former}" in cli("doctor").output
    assert former in cli("adopt", "bob", status=1).output
    cli("adopt", former)
    said = cli("recall", "brief").output
    assert note in said and "adopt" not in said
    with byheart.open() as memory:
        assert "kilimanjaro" in memory.recall("kilimanjaro", episodes=True)[0].content
        assert memory.call("conflicts").conflicts == []
    assert_private(home / "owners")
    monkeypatch.setenv("BYHEART_OWNER", "eve")
    assert "byheart adopt ada" in cli("recall", "brief").output
