"""What waits during an outage, and how it meets what others did meanwhile."""

import subprocess
import sys
from contextlib import contextmanager

import psycopg
import pytest
from failover_kit import OUTAGE, in_database, level
from hook_kit import Agents
from kit import cli, eventually, files_holding

from byheart.errors import StoreError, StoreUnreachable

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
        "transfers.PAGE, write, left = 16, link.Link.write, [int(sys.argv[3])]\n"
        "def write_then_die(self, records):\n"
        "    write(self, records)\n"
        "    left[0] -= 1\n"
        "    left[0] or os._exit(9)\n"
        "link.Link.write = write_then_die\n"
        "Engine(load_settings(store=sys.argv[1], home=sys.argv[2])).mirror.catch_up(patient=True)"
    )
    command = [sys.executable, "-c", script, url, ada.home]
    rivals = [subprocess.Popen([*command, writes]) for writes in ("2", "3")]
    assert [process.wait() for process in rivals] == [9, 9]
    assert 0 < len(in_database(url)) < len(texts)
    windows = [machine("ada", store=url) for _ in range(2)]
    for window in windows:
        window.engine.catch_up(0)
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
    eventually(agents.host.engine().catch_up)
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
