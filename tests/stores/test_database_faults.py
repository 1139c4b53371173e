"""Real servers and writers that are killed, frozen, restored and raced."""

import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg
import pytest
from support.stores import patient, read_on, record

from byheart.domain.records import Body
from byheart.errors import Conflict, CursorLost, StoreUnreachable

NEVER = 60
"""Seconds after which a call has hung, however busy the machine is."""


def until_it_answers(call):
    """With a short time-out, a busy machine can look like an outage."""
    for _ in range(30):
        with suppress(StoreUnreachable):
            return call()
    return call()


def pair(name):
    return [record(f"{name}a", "x" * 20_000), record(f"{name}b")]


def test_a_server_killed_in_mid_write_keeps_what_it_acknowledged(server, opened):
    url = server.new_database()
    store, bystander = opened(url, timeout=4), opened(url)
    acknowledged, under_way = [], threading.Event()
    _, cursor = read_on(bystander)

    def write_until_cut_off():
        while True:
            try:
                store.write(batch := pair(len(acknowledged)))
            except StoreUnreachable:
                if under_way.is_set():
                    return batch
                bystander.write(batch)
            acknowledged.extend(batch)
            if len(acknowledged) == 10:
                under_way.set()

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write_until_cut_off)
        assert under_way.wait(NEVER)
        server.kill()
        unknown = writer.result(NEVER)
    server.start()

    # The bystander's connection died unnoticed, and its first call succeeds all the same.
    assert read_on(bystander, cursor)[0] in (acknowledged, acknowledged + unknown)
    until_it_answers(lambda: store.write(unknown))
    assert read_on(bystander, cursor)[0] == acknowledged + unknown


def test_no_call_hangs_on_a_frozen_server_and_a_late_write_harms_nothing(server, opened):
    url = server.new_database()
    store, steady = opened(url, timeout=0.5), opened(url)
    steady.write([first := record("a")])
    until_it_answers(lambda: store.write([first]))
    leaving = opened(url, timeout=0.5)
    until_it_answers(lambda: leaving.get(["a"]))
    late = record("late", blob=b"x" * 900_000)
    calls = [
        lambda: store.write([late]),
        lambda: store.get(["a"]),
        lambda: store.changes(None, None, None),
        lambda: store.erase([record("b").tombstone()]),
        lambda: opened(url, timeout=0.5).get(["a"]),
    ]
    with ThreadPoolExecutor(6) as pool:
        server.freeze()
        try:
            outcomes = [pool.submit(call) for call in calls]
            health = pool.submit(store.health)
            assert [type(one.exception(NEVER)) for one in outcomes] == [StoreUnreachable] * 5
            assert "server is running" in health.result(NEVER).problems[0]
            pool.submit(leaving.close).result(NEVER)
        finally:
            server.thaw()
    steady.write([after := record("after")])
    until_it_answers(lambda: store.write([late]))
    assert read_on(steady)[0] in ([first, late, after], [first, after, late])


def test_a_cursor_notices_a_restore_even_after_its_writer_has_passed_it(server, opened):
    store = opened(server.new_database())
    store.write([kept := record("kept")])
    _, older = read_on(store)
    backup = server.back_up()
    store.write([record("lost")])
    _, cursor = read_on(store)
    server.restore(backup)
    new = [record(f"new{number}") for number in range(2)]
    for one in (None, *new):  # behind the cursor, level with it, and past it
        store.write([one] if one else [])
        with pytest.raises(CursorLost):
            store.changes(None, None, cursor)
    assert read_on(store, older)[0] == new
    assert read_on(store)[0] == [kept, *new]


def test_racing_writers_lose_no_update_and_a_reader_skips_no_change(server, opened):
    url, writers, rounds = server.new_database(), 3, 5
    start = threading.Barrier(writers)
    counter = record("counter", 0)

    def count(name):
        store = opened(url)
        start.wait()  # they also race to set the database up
        with suppress(Conflict):
            store.write([counter])
        for number in range(rounds):
            while True:
                old = store.get(["counter"])["counter"]
                with suppress(Conflict):
                    store.write(
                        [record(f"{name}-{number}"), old.revised(Body(text=_count(old) + 1))]
                    )
                    break

    reader, seen, cursor = opened(url), [], None
    with ThreadPoolExecutor(writers) as pool:
        running = [pool.submit(count, name) for name in range(writers)]
        while not all(one.done() for one in running):
            page = reader.changes(None, None, cursor, 3)
            seen, cursor = seen + page.records, page.cursor
    assert [one.exception() for one in running] == [None] * writers
    seen += read_on(reader, cursor)[0]
    counts = [_count(one) for one in seen if one.id == "counter"]
    assert counts == sorted(set(counts))
    assert counts[-1] == writers * rounds
    expected = [f"{name}-{number}" for name in range(writers) for number in range(rounds)]
    assert sorted(one.id for one in seen if one.id != "counter") == expected


def _count(counter):
    return counter.read(Body).text


WRITER = """
import itertools, sys
from byheart.domain.records import Body, Record
from byheart.stores import open_store
store = open_store(input())
for number in itertools.count():
    store.write([Record.create(f"{number}{half}", "memory", "p", "me", Body()) for half in "ab"])
    print(number, flush=True)
"""


def test_a_killed_writer_leaves_whole_batches_and_blocks_nobody(server, opened):
    store = opened(url := server.new_database())
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", WRITER], **pipes) as writer:
        print(patient(url), file=writer.stdin, flush=True)
        said = [writer.stdout.readline() for _ in range(4)]
        writer.kill()
        acknowledged = [int(line) for line in [*said, *writer.stdout] if line.strip()]
    store.write([record("next")])
    ids = [one.id for one in read_on(store)[0] if one.id != "next"]
    assert len(ids) // 2 >= len(acknowledged) >= 4
    assert ids == [f"{number}{half}" for number in range(len(ids) // 2) for half in "ab"]


class Death(BaseException):
    pass


def die(*_):
    raise Death


@pytest.mark.databases
@pytest.mark.parametrize("first_call", ["get", "changes"])
def test_mongodb_readers_finish_the_commit_of_a_writer_that_died(new_store, opened, first_call):
    writer, reader = opened(url := new_store("mongodb")), opened(url)
    writer.write([old := record("a")])
    _, cursor = read_on(reader)
    batch = [old.revised(Body(text="new")), record("b")]
    heads, copy_out = [], writer._copy_out
    writer._copy_out = lambda head: head.get("pending") and (heads.append(head), die())
    with pytest.raises(Death):
        writer.write(batch)
    if first_call == "get":
        assert list(reader.get(["a", "b"]).values()) == batch
    assert read_on(reader, cursor)[0] == batch

    reader.erase(tombstones := [one.tombstone() for one in batch])
    copy_out(heads[0])  # it was only asleep
    assert read_on(reader)[0] == tombstones


@pytest.mark.databases
def test_chroma_hides_and_then_deletes_what_a_dead_writer_left(new_store, opened):
    writer, other = opened(url := new_store("chroma")), opened(url)
    writer.write([doomed := record("a", "<doomed>")])
    writer._items.delete = die
    with pytest.raises(Death):
        writer.erase([tombstone := doomed.tombstone()])
    assert (read_on(other)[0], other.get(["a"])) == ([tombstone], {"a": tombstone})
    other.write([record("b")])
    assert [one.labels["revision"] for one in other._versions(["a"])] == [tombstone.revision]


@pytest.mark.databases
def test_chroma_ignores_a_write_that_lands_after_a_later_one(new_store, opened):
    writer, other = opened(url := new_store("chroma")), opened(url)
    writer.write([old := record("a")])
    requests, add = [], writer._items.add
    writer._items.add = lambda items: (requests.append(items), die())
    with pytest.raises(Death):
        writer.write([old.revised(Body(text="late")), record("b")])
    other.erase([tombstone := old.tombstone()])
    add(requests[0])
    assert (read_on(other)[0], other.get(["a", "b"])) == ([tombstone], {"a": tombstone})


def test_psycopg_raises_the_private_error_that_a_timed_connection_catches():
    """psycopg has no public time-out for a frozen server, so an upgrade must keep this one."""

    def read_for_ever():
        while True:
            yield psycopg.waiting.Wait.R

    silent, other_end = socket.socketpair()
    with silent, other_end, pytest.raises(psycopg.errors._WaitTimeout):
        psycopg.waiting.wait(read_for_ever(), silent.fileno(), interval=0.01, timeout=0.01)
