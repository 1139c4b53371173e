import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from support.search import EVERYTHING, NOW, SPACE, listed
from support.tiny_model import write_tiny_model

from byheart.domain.records import Body, Memory, Record, attached_id, wording_facet
from byheart.embedding import Model
from byheart.embedding.calibration import centres
from byheart.errors import StoreError
from byheart.search import Filter, encode_memory
from byheart.search.arrays import to_bits
from byheart.search.corpus import TableCorpus
from byheart.search.passages import split_passages
from byheart.search.terms import term_hash, terms
from byheart.settings import Settings

DAY = timedelta(days=1)
WORDS = ["cache", "deploy", "queue", "token", "schema", "branch", "limit", "proxy"]
LONG = " ".join(f"Step {number} moves the {WORDS[number % 8]} along." for number in range(90))


def folder_model(shelf, name):
    return Model(Settings(home=shelf.home, model=str(shelf.home / name)))


def test_filters_match_whole_facets_and_dates(shelf):
    both = shelf.add("one", tags=("db", "ci"))
    early = shelf.add("two", tags=("dbt",), created_at=NOW - DAY)
    late = shelf.add("tag:db", tags=("ci",), pinned=True, created_at=NOW + DAY)

    def passing(**fields):
        return listed(shelf.index, Filter(**fields))

    assert passing(all_of=("tag:db",)) == [both]
    assert passing(all_of=("tag:ci", "pinned")) == [late]
    assert passing(any_of=(("tag:db", "tag:dbt"),)) == [early, both]
    assert passing(any_of=(("tag:db", "tag:dbt"), ("tag:ci",))) == [both]
    assert passing(any_of=((),)) == []
    assert passing(none_of=("tag:ci",)) == [early]
    assert passing(since=NOW, until=NOW + DAY) == [both]
    assert passing(all_of=(wording_facet("two."),)) == [early]


def test_select_pages_by_date_then_insertion(shelf):
    ids = [shelf.add(f"note {number}") for number in range(6)]
    oldest = shelf.add("oldest", created_at=NOW - DAY)
    shelf.edit(ids[0], tags=("edited",))
    assert listed(shelf.index) == [oldest, *ids]
    assert shelf.index.select(EVERYTHING, limit=2, offset=1) == [
        (ids[4], NOW.timestamp()),
        (ids[3], NOW.timestamp()),
    ]
    assert shelf.index.select(EVERYTHING, limit=0) == []


@pytest.mark.parametrize("newest_first", [True, False])
def test_every_page_is_a_slice_of_the_whole_although_dates_repeat(shelf, newest_first):
    for days in (2, 0, 1, 1, 3, 1, 0, 2):
        shelf.add("note", created_at=NOW - days * DAY, embed=False)
    whole = shelf.index.select(EVERYTHING, newest_first=newest_first)
    for offset in range(10):
        for limit in (None, 1, 3, 9):
            page = shelf.index.select(
                EVERYTHING, newest_first=newest_first, limit=limit, offset=offset
            )
            assert page == whole[offset:][:limit]


def test_a_tombstone_still_supersedes_and_an_edit_can_undo_it(shelf):
    old = shelf.add("Jobs run on Celery")
    new = shelf.add("Jobs run on Dramatiq", supersedes=(old,))
    assert listed(shelf.index, Filter(superseded=True)) == [old]
    shelf.edit(new, supersedes=())
    assert listed(shelf.index, Filter(superseded=False)) == [old, new]
    shelf.edit(new, supersedes=(old,))
    shelf.erase(new)
    assert listed(shelf.index) == listed(shelf.index, Filter(superseded=True)) == [old]
    assert shelf.index.successors(old) == [new]


def test_the_version_follows_this_space_alone(shelf):
    id = shelf.add("one", embed=False)
    before = shelf.index.version
    shelf.add("two", space="other")
    assert shelf.index.version == before
    shelf.embed(id)
    assert shelf.index.version != before


def test_an_encoding_counts_only_for_its_own_text(shelf):
    first, second = shelf.add("one", embed=False), shelf.add("two")
    assert shelf.index.unembedded(5) == [first]
    shelf.edit(second, tags=("same text",))
    assert shelf.index.unembedded_count() == 1
    shelf.edit(second, content="three")
    assert shelf.index.unembedded(5) == [second, first]
    shelf.embed(second)
    assert shelf.index.unembedded(5) == [first]


@pytest.mark.parametrize("change", [{"blob": b"short"}, {"blob": None}, {"body": '{"format": 2}'}])
def test_a_damaged_or_newer_encoding_counts_as_missing(shelf, change):
    id = shelf.add("one", embed=False)
    shelf.store.write([replace(encode_memory(shelf.model, shelf.record(id))[0], **change)])
    assert shelf.index.unembedded(5) == [id]


def test_the_stored_layout_of_an_encoding(shelf):
    blob = shelf.record(attached_id("encoding", shelf.add("deploy the queue"))).blob
    encoded = shelf.model.load().encode("deploy the queue")
    vector = np.frombuffer(blob[:96], np.int8).astype(float)
    assert vector @ encoded.vector / np.linalg.norm(vector) > 0.999
    assert len(blob) == 96 + len(encoded.tokens) * 96 // 8


@pytest.mark.parametrize("width", [96, 44])
def test_vectors_of_another_model_are_never_compared(shelf, width):
    id = shelf.add("deploy the queue")
    write_tiny_model(shelf.home / "other", width, seed=2)
    other = folder_model(shelf, "other")
    index = shelf.reopened(other)[SPACE]
    assert index.unembedded(5) == [id]
    assert index.nearest(other.load().encode("deploy").vector, EVERYTHING, 5) == []
    vector = shelf.embed(id, other)
    assert index.nearest(vector, EVERYTHING, 5) == [(id, pytest.approx(1, abs=0.01))]
    assert shelf.index.unembedded(5) == [id]


def test_the_model_is_noticed_when_it_arrives(shelf):
    shelf.model = folder_model(shelf, "late")
    shelf.indexes = shelf.reopened()
    id = shelf.add("deploy the queue", embed=False)
    assert shelf.found("deploy", meaning=False) == [id]
    write_tiny_model(shelf.home / "late", 32, seed=3)
    shelf.embed(id)
    assert shelf.index.unembedded_count() == 0


def test_nearest_and_vectors_treat_a_long_memory_as_one(shelf):
    short, long = shelf.add("unrelated words"), shelf.add(LONG, embed=False)
    shelf.add("not embedded", embed=False)
    vector = shelf.embed(long)
    ids, vectors = shelf.index.vectors(EVERYTHING)
    assert ids == [short, long]
    assert vectors.dtype == np.float32
    assert vectors[1] == pytest.approx(vector, abs=0.01)
    assert shelf.index.nearest(vector, EVERYTHING, 5) == [
        (long, pytest.approx(1, abs=0.01)),
        (short, pytest.approx(vectors[0] @ vector, abs=0.01)),
    ]


def test_encoding_pauses_before_each_passage(shelf):
    pauses = []
    record = shelf.record(shelf.add(LONG, embed=False))
    encode_memory(shelf.model, record, pause=lambda: pauses.append(1))
    assert len(pauses) == len(split_passages(LONG)) > 1


def test_an_unreadable_memory_is_named(shelf):
    shelf.store.write([Record.create("m_odd", "memory", SPACE, "me", Body())])
    with pytest.raises(StoreError, match="m_odd"):
        shelf.index.count(EVERYTHING)


def test_threads_share_an_index(shelf, small_segments):
    def save_and_find(number):
        id = shelf.add(f"marker{number}x about the cache")
        return id in shelf.found(f"marker{number}x", meaning=False)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(save_and_find, range(80)))
    assert shelf.index.count(EVERYTHING) == 80


@pytest.mark.parametrize("seed", range(4))
def test_any_history_gives_what_a_plain_reading_of_the_store_gives(shelf, small_segments, seed):
    chance = random.Random(seed)
    readers = [shelf.reopened(), shelf.reopened()]
    ids, live = [], []

    def fields():
        return {
            "content": LONG if chance.random() < 0.05 else " ".join(chance.choices(WORDS, k=4)),
            "tags": tuple(chance.sample("abc", chance.randrange(3))),
            "session": chance.choice([None, "x", "y"]),
            "supersedes": tuple(chance.sample(ids, 1)) if ids and chance.random() < 0.2 else (),
            "created_at": NOW + DAY * chance.randrange(3),
        }

    for _ in range(150):
        roll = chance.random() if live else 0
        if roll < 0.5:
            ids.append(shelf.add(embed=chance.random() < 0.6, **fields()))
            live.append(ids[-1])
        elif roll < 0.65:
            shelf.edit(chance.choice(live), **dict(chance.sample(sorted(fields().items()), 2)))
        elif roll < 0.8:
            shelf.embed(chance.choice(live))
        elif roll < 0.88:
            shelf.erase(live.pop(chance.randrange(len(live))))
        elif roll < 0.91:
            chance.choice(readers)[SPACE].purge()
        elif roll < 0.93:
            chance.choice(readers)[SPACE].rebuild()
        else:
            readers[1].close()
        if chance.random() < 0.7:
            assert_agrees(readers[chance.random() < 0.3][SPACE], shelf, ids)


def assert_agrees(index, shelf, ids):
    records = shelf.store.get(ids)
    memories = {id: records[id].read(Memory) for id in ids if not records[id].erased}
    superseded = {
        old
        for id, record in records.items()
        for old in getattr(record.read(Body), "supersedes", ())
        if old != id
    }
    by_date = sorted(memories, key=lambda id: memories[id].created_at)
    assert listed(index) == by_date
    assert listed(index, Filter(superseded=True)) == [id for id in by_date if id in superseded]
    assert listed(index, Filter(all_of=("tag:a",), none_of=("tag:b",))) == [
        id for id in by_date if "a" in memories[id].tags and "b" not in memories[id].tags
    ]

    with index.reading() as table:
        collection = TableCorpus([(table, shelf.store)], EVERYTHING)
        rows = collection.allowed.nonzero()[0]
        texts = dict(zip(rows.tolist(), collection.texts(rows), strict=True))
        postings = collection.postings([term_hash("cach")])
        counts = {row: Counter(terms(text))["cach"] for row, text in texts.items()}
        found = dict(zip(postings.rows.tolist(), postings.counts.tolist(), strict=True))
        assert found == {row: count for row, count in counts.items() if count}
        lengths = [len(terms(text)) for text in texts.values()]
        assert collection.mean_length == pytest.approx(sum(lengths) / max(len(lengths), 1))
        assert postings.frequencies.tolist() == postings.sizes.tolist() == [len(found)]

        before, _, after = collection.around(rows, 1, 1)
        for id, pair in zip(collection.ids(rows), np.c_[before, after], strict=True):
            chain = [other for other in memories if memories[other].session == memories[id].session]
            place = chain.index(id)
            expected = chain[max(place - 1, 0) : place] + chain[place + 1 : place + 2]
            assert collection.ids(pair[pair >= 0]) == expected

        if len(embedded := rows[collection.column("embedded")[rows]]):
            row = embedded[len(embedded) // 2 :][:1]
            encoded = shelf.model.load().encode(texts[row[0]])
            assert collection.dots(encoded.vector)[row] == pytest.approx(1, abs=0.01)
            bits = to_bits(encoded.tokens, centres(shelf.model).token)
            assert not collection.token_distances(row, bits).diagonal().any()
            direction = np.linspace(-1, 1, 96, dtype=np.float32)
            assert np.array_equal(collection.projection(direction), collection.dots(direction))


def test_an_edit_is_found_by_keyword_before_it_is_embedded(shelf):
    other, edited = shelf.add("Staging listens on 9443"), shelf.add("Lunch at noon")
    assert shelf.found("lunch")[0] == edited
    shelf.edit(edited, content="Staging is gone")
    assert set(shelf.found("staging")) == {other, edited}


def test_pages_of_many_with_few_dates_are_slices_of_the_whole(shelf, monkeypatch):
    monkeypatch.setattr("byheart.search.local.index._SAMPLE_STEP", 3)
    days = random.Random(0).choices(range(3), k=60)
    ids = [shelf.add("note", embed=False, created_at=NOW + day * DAY) for day in days]
    oldest_first = sorted(ids, key=lambda id: days[ids.index(id)])
    for newest_first, whole in ((False, oldest_first), (True, oldest_first[::-1])):
        for offset in range(0, 24):
            page = shelf.index.select(EVERYTHING, newest_first=newest_first, limit=2, offset=offset)
            assert [id for id, _ in page] == whole[offset : offset + 2]


def test_a_scan_on_threads_finds_the_same(shelf, small_segments, monkeypatch):
    for number in range(30):
        shelf.add(f"The {WORDS[number % 8]} of step {number}")
    alone = shelf.search("deploy the proxy", k=30)
    monkeypatch.setattr("byheart.search.arrays.ROWS_PER_BLOCK", 2)
    monkeypatch.setattr("byheart.search.arrays.usable_cores", lambda: 4)
    assert len(alone) == 30
    assert shelf.search("deploy the proxy", k=30, indexes=[shelf.reopened()[SPACE]]) == alone
