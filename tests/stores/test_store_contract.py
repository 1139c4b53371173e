"""What every store promises, on all six."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
from support.databases import STORES
from support.stores import patient, read_on, record
from support.web import serving

from byheart.domain.records import Body
from byheart.errors import Conflict, CursorLost
from byheart.projects.access import Access
from byheart.stores import open_store
from byheart.sync.scoped_store import ScopedStore


@pytest.fixture(params=[*STORES, "http"])
def store_location(request, new_store, monkeypatch):
    if request.param != "http":
        location = new_store(request.param)
        yield patient(location) if "://" in location else location
        return
    # These records are no real ones, so the server's checks are lifted. tests/web covers those.
    monkeypatch.setattr(Access, "may_see", lambda *_: True)
    monkeypatch.setattr(ScopedStore, "_reaches", lambda *_: True)
    monkeypatch.setattr(ScopedStore, "admit", lambda *_: {})
    monkeypatch.setattr(ScopedStore, "_after_write", lambda *_: None)
    with serving() as site:
        yield site.store_url(site.token("me"))


@pytest.fixture
def store(store_location):
    with closing(open_store(store_location)) as opened:
        yield opened


def test_every_field_reads_back_as_written(store, store_location):
    chance = random.Random(1)
    written = [
        record("none"),
        record("empty", blob=b""),
        record("A"),
        record("a", "Đường 🚀", blob=b"\0\xff\n" * 50 + b"\0"),
        record("$odd.'\"\\ \t{名}", space="user:Zoë O'Neil\t", kind="$kind"),
        record("long" * 1000),
        record("large", chance.randbytes(500_000).hex(), blob=chance.randbytes(5_000_000)),
        replace(record("raw"), body="a\0b\n", owner="n\0l", lineage="opaque ~|;"),
    ]
    store.write(written)
    written[0] = written[0].tombstone()
    store.write(written[:1])
    with closing(open_store(store_location)) as other:
        assert other.identity == store.identity
        ids = [one.id for one in written]
        assert other.get([*ids, "absent", "ab\0sent", ""]) == dict(zip(ids, written, strict=True))
        assert read_on(other)[0] == [*written[1:], written[0]]
        assert read_on(other, None, written[4].space, [written[4].kind])[0] == [written[4]]


def test_an_empty_store_answers_with_nothing(store):
    store.write([])
    assert store.get([]) == store.get(["a"]) == {}
    records, cursor = read_on(store)
    assert records == []
    store.write([first := record("a")])
    assert read_on(store, cursor)[0] == [first]


def test_a_retry_is_harmless_and_a_rival_is_refused_whole(store):
    store.write([first := record("a")])
    _, cursor = read_on(store)
    store.write([first])
    assert read_on(store, cursor) == ([], cursor)
    store.write([mine := first.revised(Body(text="mine"))])
    rivals = [first.revised(Body(text="theirs")), record("a"), record("c").revised(Body())]
    for rival in rivals:
        with pytest.raises(Conflict, match=f"^{rival.id} was changed"):
            store.write([record("b"), rival])
    assert store.get(["a", "b", "c"]) == {"a": mine}


def test_one_batch_may_hold_a_chain_of_revisions_but_not_rivals(store):
    first, other = record("a"), record("b")
    store.write([first, first, other, second := first.revised(Body(text="2"))])
    assert read_on(store)[0] == [other, second]
    store.write([second, third := second.revised(Body(text="3"))])
    with pytest.raises(Conflict):
        store.write([third.revised(Body(text="x")), third.revised(Body(text="y"))])
    assert store.get(["a"]) == {"a": third}


def test_changes_come_in_pages_for_one_space_and_kind(store):
    wanted = [record(f"m{number}") for number in range(5)]
    others = [record("other", space="p_two"), record("v", kind="encoding")]
    store.write(wanted + others)
    first = store.changes("p_one", ["memory"], None, limit=3)
    store.write([edited := wanted[0].revised(Body(text="new"))])
    second = store.changes("p_one", ["memory"], first.cursor)
    assert (first.more, second.more) == (True, False)
    assert first.records + second.records == [*wanted, edited]
    assert store.changes("p_one", ["memory"], second.cursor).records == []
    assert read_on(store, None, None, ["encoding", "issue"])[0] == others[1:]
    assert read_on(store, None, None, [])[0] == []

    store.write([moved := edited.moved("p_two")])
    assert read_on(store, None, "p_two")[0] == [others[0], moved]
    assert read_on(store, None, "p_one", ["memory"], limit=1)[0] == wanted[1:]


def test_batches_past_any_one_request_arrive_whole_and_in_order(store):
    chance = random.Random(2)
    many = [record(f"m{number}") for number in range(2100)]
    heavy = [record(f"h{number}", blob=chance.randbytes(900_000)) for number in range(20)]
    store.write([*many, *heavy, last := record("last", kind="rare")])
    assert read_on(store)[0] == [*many, *heavy, last]
    assert len(store.get([one.id for one in many + heavy])) == 2120
    assert store.changes(None, ["rare"], None).records == [last]


def test_a_cursor_of_another_store_is_lost(store, new_store):
    store.write([record("a"), record("b")])
    with closing(open_store(new_store("sqlite"))) as other:
        other.write([record("a")])
        foreign = read_on(other)[1]
    for cursor in (foreign, "nonsense", "99:", "-1:x"):
        with pytest.raises(CursorLost):
            store.changes(None, None, cursor)


def test_erasure_leaves_the_tombstone_alone_and_names_where_copies_may_be(store, store_location):
    store.write([doomed := record("a", "<doomed>", blob=b"<doomed>")])
    places = store.erase([tombstone := doomed.tombstone()])
    assert read_on(store)[0] == [tombstone]
    assert bool(places) == ("://" in store_location)
    with pytest.raises(Conflict):
        store.write([doomed])


def test_a_sound_store_is_healthy_and_checking_it_changes_nothing(store):
    store.write([record("a")])
    _, cursor = read_on(store)
    health = store.health(thorough=True)
    assert (health.problems, store.is_detached()) == ([], False)
    assert read_on(store, cursor) == ([], cursor)


def test_threads_share_one_store(store):
    def write_and_read(number):
        store.write([mine := record(f"m{number}")])
        assert store.get([mine.id]) == {mine.id: mine}
        assert mine in read_on(store)[0]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write_and_read, range(12)))
    assert len(read_on(store)[0]) == 12
