"""What waits during an outage, and how it meets what others did meanwhile."""

import shutil
import subprocess
import sys
from contextlib import closing, contextmanager

import psycopg
import pytest
from support.consolidation import SUBJECTS, consolidate, seed_subjects, summaries
from support.front_doors import cli, eventually, files_holding
from support.hooks import Agents
from support.mirror import OUTAGE, in_database, level
from support.stores import patient

from byheart.daemon.host import Host
from byheart.errors import InvalidInput, StoreError, StoreUnreachable
from byheart.relay import link

pytestmark = pytest.mark.databases


@contextmanager
def down(server):
    server.kill()
    yield
    server.start()


def test_rivals_are_both_kept_and_an_erasure_wins(database, machine):
    url = database.new_database()
    ada, bob = machine("ada", store=url), machine("bob", store=url)
    limit, vault = ada.remember("The limit is 100"), ada.remember("The vault opens with zanzibar")
    level(bob)
    with down(database):
        ada.call("edit", id=limit, content="The limit is 200")
        bob.call("edit", id=limit, content="The limit is 500")
        ada.memory.forget(vault)
        bob.call("edit", id=vault, content="The vault opens with zanzibar, twice")
        bob.memory.forget(bob.remember("A slip about kilimanjaro"))
        with pytest.raises(StoreUnreachable, match="needs the database"):
            ada.call("consolidate_memories", time_horizon="daily")
    level(bob, ada, bob)
    for person in (ada, bob):
        [conflict] = person.call("conflicts").conflicts
        both = {conflict.current["content"], *conflict.rivals["content"]}
        assert both == {"The limit is 200", "The limit is 500"}
        assert person.notes() == in_database(url) and len(person.notes()) == 1
        assert files_holding(person.home, "zanzibar") == []
    assert (
        files_holding(database.data, "A slip about") == [] != files_holding(database.data, "is 500")
    )


def test_processes_that_are_killed_while_they_replay_send_each_note_once(database, machine):
    url = database.new_database()
    ada = machine("ada", store=url)
    texts = sorted(f"Invoice {number} is paid" for number in range(200))
    with down(database):
        ada.memory.remember_many([{"content": text} for text in texts])
        ada.memory.close()
    script = (
        "import os, sys\n"
        "from byheart.memory.engine import Engine\n"
        "from byheart.mirror import link, transfers\n"
        "from byheart.settings import load_settings\n"
        "transfers.PAGE, write, left = 16, link.DatabaseLink.write, [int(sys.argv[3])]\n"
        "def write_then_die(self, records):\n"
        "    write(self, records)\n"
        "    left[0] -= 1\n"
        "    left[0] or os._exit(9)\n"
        "link.DatabaseLink.write = write_then_die\n"
        "Engine(load_settings(store=sys.argv[1], home=sys.argv[2])).mirror.catch_up(patient=True)"
    )
    command = [sys.executable, "-c", script, url, ada.home]
    rivals = [subprocess.Popen([*command, writes]) for writes in ("2", "3")]
    assert [process.wait() for process in rivals] == [9, 9]
    assert 0 < len(in_database(url)) < len(texts)
    windows = [machine("ada", store=url) for _ in range(2)]
    for window in windows:
        window.engine.mirror.catch_up(0)
    level(*windows)
    assert in_database(url) == texts
    assert windows[0].call("conflicts").conflicts == []


def test_a_refused_change_is_reported_kept_and_holds_up_no_other(postgres, machine, monkeypatch):
    url = postgres.new_database()
    ada = machine("ada", store=url)
    ada.remember("Before")
    with down(postgres):
        large = ada.remember("Too large " * 200, scope="user")
        ada.remember("After")
        ada.memory.close()
    rule = "CHECK (kind <> 'memory' OR space NOT LIKE 'user%')"
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"ALTER TABLE byheart_records ADD CONSTRAINT no_users {rule}")
    ada = machine("ada", store=url)
    assert large in ada.memory.recall("after").notices[-1]
    assert in_database(url) == ["After", "Before"] and len(ada.notes()) == 3
    assert not any(large in notice for notice in ada.memory.recall("after").notices)
    assert large in ada.call("status").notices[0]
    assert large in ada.engine.store.health(thorough=True).problems[0]
    ada.memory.close()
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute("ALTER TABLE byheart_records DROP CONSTRAINT no_users")
    assert machine("ada", store=url).call("status").notices == []
    assert len(in_database(url)) == 3


def test_a_number_that_a_restore_gave_out_twice_is_made_single(database, machine):
    url = database.new_database()
    ada = machine("ada", store=url)
    ada.remember("Before")
    backup = database.back_up()
    ada.call("track", action="create", title="Refunds")
    ada.memory.close()
    with machine("eve", store=url).memory as eve:
        eve.call("status")
    database.restore(backup)
    bob = machine("bob", store=url)
    assert bob.call("track", action="create", title="Exports").issue_id == 1
    ada = machine("ada", store=url)
    assert sorted(ada.issues().values()) == [1, 2] and ada.issues() == bob.issues()
    late = machine("eve", store=url)  # who meets both items, already set apart, in one page
    assert late.issues() == ada.issues() and late.call("status").notices == []


def test_an_emptied_database_is_filled_again_and_an_unrelated_one_is_left_alone(database, machine):
    url = database.new_database()
    empty = database.back_up()
    ada = machine("ada", store=url)
    ada.remember("Ours")
    database.restore(empty)
    level(ada)
    assert in_database(url) == ["Ours"]

    ada.memory.close()
    database.restore(empty)
    machine("stranger", store=url).remember("Theirs")
    ada = machine("ada", store=url)
    with pytest.raises(StoreError, match="holds another memory"):
        ada.remember("More of ours")
    assert in_database(url) == ["Theirs"]
    assert files_holding(ada.home, "Theirs") == []


def test_a_long_first_catch_up_holds_up_no_hook(postgres, machine, monkeypatch):
    url = postgres.new_database()
    machine("ada", store=url, owner="ada").remember("Answer briefly", scope="user", pinned=True)
    monkeypatch.setenv("BYHEART_STORE", url)
    monkeypatch.setenv("BYHEART_OWNER", "ada")
    monkeypatch.setattr("byheart.mirror.link.SILENCE_SECONDS", 3600)
    agents = Agents()
    with psycopg.connect(url) as admin:
        admin.execute("LOCK byheart_records")
        assert "still catching up" in agents("one").start()
    eventually(agents.host.app.engine.mirror.catch_up)
    assert "Answer briefly" in agents("two").start()
    agents.host.close()


def test_agents_start_during_an_outage_and_doctor_says_what_waits(database, connect, monkeypatch):
    url = database.new_database()
    monkeypatch.setenv("BYHEART_STORE", url)
    with down(database):
        agent = connect()
        assert OUTAGE in agent.call("remember", content="Deploys run on Tuesdays")
        said = cli("doctor", status=1).output
        assert "still to be sent: 1 change." in said and database.password not in said
        assert "clients: 1" in said
        with monkeypatch.context() as patch:
            patch.delenv("BYHEART_STORE")
            assert "1 unsent for another address" in cli("doctor").output
    eventually(lambda: in_database(url))  # with no further call
    assert OUTAGE not in agent.call("recall", query="deploys")


def test_a_write_that_is_the_first_to_meet_an_emptied_database_does_not_stop_its_healing(
    database, machine
):
    url = database.new_database()
    empty = database.back_up()
    ada = machine("ada", store=url)
    ada.remember("Ours")
    level(ada)
    database.restore(empty)
    ada.save("Captured by a hook")  # with no catch-up before it
    level(ada)
    assert in_database(url) == ["Captured by a hook", "Ours"]


def test_tasks_made_apart_are_all_kept_and_a_changed_number_is_told(database, machine):
    url = database.new_database()
    ada, bob = machine("ada", store=url), machine("bob", store=url)
    ada.remember("Before")
    level(bob)
    plan = [{"title": "Plan", "children": ["Ask"]}]
    with down(database):
        made = ada.call("task", action="batch_create", feature_id="pay", tasks=plan)
        assert made.tasks[0].task_id == 1 and "may be renumbered" in made.notices[0]
        ada.engine.mirror.link.write, write = refuse_connection, ada.engine.mirror.link.write
    level(bob)
    bob.call("task", action="batch_create", feature_id="ship", tasks=["Pack"])
    ada.engine.mirror.link.write = write
    level(ada)
    with pytest.raises(InvalidInput, match="'Plan' is now 3"):
        ada.call("task", action="update", task_id=1, status="completed")
    ada.call("task", action="update", task_id=3, status="in_progress")
    for person in (ada, bob):
        lines = person.call("task", action="list").lines()
        assert [line for line in lines if "[" in line] == [
            "[3] in_progress Plan",
            "  [2] pending Ask",
            "[1] pending Pack",
        ]
    assert ada.call("task", action="update", task_id=1, status="completed").title == "Pack"


def test_a_task_made_offline_gives_up_a_number_that_a_merge_gave_to_another(database, machine):
    url = database.new_database()
    ada, bob, eve = (machine(name, store=url) for name in ("ada", "bob", "eve"))
    ada.remember("Before")
    level(bob, eve)
    with down(database):
        for person, title in ((ada, "Plan"), (bob, "Pack")):
            person.call("task", action="batch_create", feature_id="pay", tasks=[title])
        bob.engine.mirror.link._store.changes = refuse_connection
    level(ada, eve)
    eve.engine.mirror.link._store.changes = refuse_connection
    eve.engine.mirror.link._store.write = refuse_connection
    eve.call("task", action="batch_create", feature_id="pay", tasks=["Post"])
    del bob.engine.mirror.link._store.changes
    level(bob)
    assert [task.task_id for task in bob.call("task", action="list").tasks] == [1, 2]
    del eve.engine.mirror.link._store.write
    del eve.engine.mirror.link._store.changes
    level(eve)
    listed = eve.call("task", action="list").tasks
    assert sorted(task.title for task in listed) == ["Pack", "Plan", "Post"]
    assert len({task.task_id for task in listed}) == 3


def test_a_summary_of_a_note_that_was_erased_offline_is_erased_too(database, machine):
    url = database.new_database()
    ada, bob = machine("ada", store=url), machine("bob", store=url)
    subjects = seed_subjects(ada.memory)
    secret = ada.remember(SUBJECTS["kafka"].format("zanzibar"))
    level(ada, bob)
    line = ada.engine.mirror.link._store
    line.changes = line.erase = refuse_connection
    ada.memory.forget(secret)
    consolidate(bob.memory, "weekly")
    del line.changes, line.erase
    level(ada)
    assert len(summaries(ada.memory)) == len(summaries(bob.memory)) == len(subjects) - 1
    assert files_holding(ada.home, "zanzibar") == files_holding(bob.home, "zanzibar") == []


def test_the_loss_of_a_deleted_mirror_is_told(database, home, monkeypatch):
    monkeypatch.setenv("BYHEART_STORE", database.new_database())

    def call(name, **arguments):
        reply = host.answer({**link.origin(), "kind": "call", "name": name, "arguments": arguments})
        return " ".join(reply["data"]["notices"])

    with closing(Host()) as host, down(database):
        call("remember", content="Deploys run on Tuesdays")
        shutil.rmtree(home / "mirrors")
        said = call("recall", query="deploys")
        assert "1 change that only it held" in said and "no copy of it yet" in said
        assert "only it held" not in call("recall", query="deploys")


def refuse_connection(*_):
    raise StoreUnreachable("The line is down.")


def test_a_record_that_is_offered_while_its_next_version_arrives_does_not_wait_for_ever(
    database, machine, monkeypatch
):
    url = database.new_database()
    ada, bob = machine("ada", store=url), machine("bob", store=url)
    limit = ada.remember("The limit is 100")
    level(ada)
    file = ada.engine.mirror.file
    take = file.take

    def offer_then_take(since, cursor, records, **more):
        if limit in [record.id for record in records]:
            monkeypatch.setattr(file, "take", take)
            file.offer([limit])
        return take(since, cursor, records, **more)

    monkeypatch.setattr(file, "take", offer_then_take)
    bob.call("edit", id=limit, content="The limit is 500")
    level(ada)
    assert file.take == take and ada.notes() == in_database(url) == ["The limit is 500"]


def test_nobody_waits_for_a_mirror_that_was_closed(database, machine):
    ada = machine("ada", store=database.new_database())
    level(ada)
    ada.memory.close()
    assert not ada.engine.mirror.catch_up(patient=True)


def test_an_agent_is_told_why_an_unsafe_server_is_not_written(database, connect, monkeypatch):
    monkeypatch.setenv("BYHEART_STORE", patient(database.new_database()))
    database.restart("--appendfsync", "no")
    said = connect().refusal("remember", content="Deploys run on Tuesdays")
    assert "appendfsync always" in said and database.password not in said


def test_an_agent_is_told_why_no_daemon_starts(postgres, connect, monkeypatch, home):
    monkeypatch.setenv("BYHEART_STORE", patient(postgres.new_database()))
    monkeypatch.setenv("BYHEART_INDEX", "postgres")
    postgres.restart("--fsync=off")
    assert "fsync = off" in connect().refusal("remember", content="Deploys run on Tuesdays")
    assert "fsync = off" in (home / "resident.log").read_text()
    assert files_holding(home, postgres.password) == []
