"""Each real server fails under the product: nothing acknowledged is lost, doubled or revived."""

import threading

import pytest
from support.databases import DATABASES
from support.front_doors import eventually, files_holding
from support.mirror import OUTAGE, in_database, level
from support.stores import with_option

import byheart
from byheart.errors import ByheartError, StoreError, StoreUnreachable

pytestmark = pytest.mark.databases


@pytest.fixture(params=[*DATABASES, "team"])
def server(request, servers):
    return servers(request.param)


def test_a_kill_among_writes_loses_and_doubles_nothing(server, machine):
    url, saved, noticed, killed = server.new_database(), [], [], threading.Event()
    ada = machine("ada", store=url)
    doomed = ada.remember("The vault opens with zanzibar")
    ada.memory.close()
    ada = machine("ada", store=with_option(url, "timeout=2"))

    def write():
        while len(noticed) < 5:
            answer = ada.memory.remember(f"Invoice {len(saved)} is paid")
            saved.append(answer.content)
            noticed.extend(one for one in answer.notices if OUTAGE in one and killed.is_set())

    writer = threading.Thread(target=write)
    writer.start()
    eventually(lambda: len(saved) >= 5)
    server.kill()
    killed.set()
    writer.join()
    assert len(noticed) == 5 and "still to be sent" in noticed[-1]
    assert "until this erasure has reached it" in ada.memory.forget(doomed).text()
    with pytest.raises(StoreUnreachable, match="Numbering a new issue needs the database"):
        ada.call("track", action="create", title="Refunds")

    ada.memory.close()
    ada = machine("ada", store=with_option(url, "timeout=2"))  # it starts while the server is down
    assert ada.notes() == sorted(saved)
    assert OUTAGE in ada.call("status").notices[0]

    server.start()
    level(ada)
    assert in_database(url) == sorted(saved)
    assert machine("ada", store=url).call("track", action="create", title="Refunds").notices == []
    assert files_holding(ada.home, "zanzibar") == []


def test_no_call_waits_for_a_frozen_servers_time_out(server, machine, monkeypatch):
    url = with_option(server.new_database(), "timeout=3600")  # a call that waits for it fails
    ada = machine("ada", store=url)
    ada.remember("Deploys run on Tuesdays")
    server.freeze()
    with monkeypatch.context() as patch:
        patch.setattr("byheart.mirror.link.SILENCE_SECONDS", 0.3)
        assert OUTAGE in ada.memory.recall("deploys").notices[-1]
        for number in range(3):
            assert OUTAGE in ada.memory.remember(f"Queue {number} is drained").notices[-1]
    server.thaw()
    level(ada)
    assert in_database(url) == ada.notes() and len(ada.notes()) == 4


def test_a_write_whose_answer_never_came_lands_once(server, machine):
    url = server.new_database()
    ada = machine("ada", store=with_option(url, "timeout=1"))
    level(ada)
    ada.remember("Deploys run on Tuesdays")
    level(ada)
    server.freeze()
    ada.save("Sent into the silence")  # with no catch-up before it, so the write itself times out
    assert ada.engine.mirror.outbox().waiting == 1
    server.thaw()
    level(ada)
    assert in_database(url) == ["Deploys run on Tuesdays", "Sent into the silence"]
    assert ada.call("conflicts").conflicts == []


def test_a_restored_database_is_healed_from_the_mirror(server, machine):
    url = server.new_database()
    ada = machine("ada", store=url)
    edited, erased = ada.remember("The limit is 100"), ada.remember("The vault opens with zanzibar")
    backup = server.back_up()
    ada.call("edit", id=edited, content="The limit is 500")
    ada.memory.forget(erased)
    ada.call("track", action="create", title="Refunds")
    ada.remember("Written last of all")
    server.restore(backup)
    level(ada)
    assert ada.notes() == in_database(url) == ["The limit is 500", "Written last of all"]
    assert in_database(url, "issue") == ["Refunds"]
    assert ada.call("conflicts").conflicts == []
    assert files_holding(ada.home, "zanzibar") == []


@pytest.mark.parametrize("kind", ["postgres", "redis", "mongodb", "team"])  # Chroma has none
def test_a_wrong_password_is_an_error_and_no_outage(kind, servers):
    server = servers(kind)
    url = server.new_database()
    with byheart.open(url) as memory:
        memory.remember("Deploys run on Tuesdays")
    wrong = url.replace(server.password, "wrong-horse")
    with pytest.raises(StoreError) as raised, byheart.open(wrong) as memory:
        with pytest.raises(StoreError):  # a token is refused sooner, as the store is opened
            memory.recall("Deploys run on Fridays")
        memory.remember("Deploys run on Fridays")
    assert raised.type is StoreError and "wrong-horse" not in str(raised.value)
    with byheart.open(url) as memory:
        assert [hit.content for hit in memory.recall("deploys")] == ["Deploys run on Tuesdays"]


def test_two_writers_lose_no_edit_and_share_no_number(server, machine):
    url = server.new_database()
    people = [machine(name, store=url) for name in ("ada", "bob")]
    people[0].remember("Invoices round half-even")
    numbers, failures = [], []

    def work(person, name):
        try:
            for turn in range(6):
                person.remember("Invoices round half-even", tags=[f"{name}{turn}"])
                made = person.call("track", action="create", title=f"{name} {turn}")
                numbers.append(made.issue_id)
        except ByheartError as error:
            failures.append(error)

    threads = [threading.Thread(target=work, args=pair) for pair in zip(people, "ab", strict=True)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert failures == [] and sorted(numbers) == list(range(1, 13))
    level(*people, *people)
    for person in people:
        [note] = person.memory.recall("invoices")
        assert len(note.tags) == 12
