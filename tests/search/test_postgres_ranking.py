"""The index in PostgreSQL answers as the local one does."""

from datetime import timedelta

import numpy as np
import pytest
from support.front_doors import eventually
from support.postgres import FILTERS
from support.search import NOW, SPACE

from byheart.search import Filter

pytestmark = pytest.mark.databases


def assert_same_hits(twins, text, filter=FILTERS[0], k=5, spaces=(SPACE,), **options):
    ours, theirs = (
        twins.search(text, filter, k, indexes=[indexes[space] for space in spaces], **options)
        for indexes in (twins.indexes, twins.locals)
    )
    assert [(one.id, one.span) for one in ours] == [(one.id, one.span) for one in theirs], text
    # Confidence sums over the whole shortlist, whose last places a sample may fill differently.
    for name, tolerance in (("score", 1e-4), ("confidence", 1e-3)):
        values = [getattr(one, name) for one in theirs]
        assert [getattr(one, name) for one in ours] == pytest.approx(values, abs=tolerance)
    return ours


def assert_same_reads(twins, ids, filter):
    ours, theirs = twins.index, twins.local
    for read in (
        lambda index: index.select(filter),
        lambda index: index.select(filter, newest_first=False, limit=4, offset=2),
        lambda index: (index.count(filter), index.characters(filter), index.tags(filter)),
        lambda index: sorted(index.passing(ids[::2], filter)),
        lambda index: (index.superseded(ids), [index.successors(id) for id in ids[:6]]),
        lambda index: (index.unembedded(5), index.unembedded_count()),
        lambda index: index.existing_facets(["tag:red", "pinned", "archived", "tag:none"]),
        lambda index: sorted(zip(*figures(index.stats(filter)), strict=True)),
    ):
        assert read(ours) == read(theirs)
    for among in (None, ids[::3]):
        got, wanted = (
            dict(zip(*one.vectors(filter, among), strict=True)) for one in (ours, theirs)
        )
        assert got.keys() == wanted.keys()
        assert all(np.allclose(got[id], wanted[id], atol=1e-6) for id in got)
    probe = twins.model.load().encode(twins.words(5)).vector
    got, wanted = (
        [cosine for _, cosine in one.nearest(probe, filter, 3)] for one in (ours, theirs)
    )
    assert got == pytest.approx(wanted, abs=0.01)


def figures(found):
    return found.ids, found.created, found.updated, found.importance, found.size


def test_any_history_reads_as_in_the_local_index(twins, monkeypatch):
    monkeypatch.setattr("byheart.search.postgres.follower.PAGE_RECORDS", 7)
    monkeypatch.setattr("byheart.search.postgres.index._PAGE", 3)
    dice, ids, erased = twins.dice, [], set()
    assert_same_reads(twins, ids, FILTERS[0])
    for step in range(160):
        alive = [id for id in ids if id not in erased]
        action = dice.choice(["add"] * 4 + ["edit", "archive", "embed", "erase"] * (len(alive) > 3))
        if action == "add":
            id = twins.add(
                twins.words(dice.choice([4, 9, 9, 9, 700])),
                embed=dice.random() < 0.8,
                created_at=NOW - timedelta(days=dice.randrange(30)),
                tags=tuple(dice.sample(["red", "blue", "'; --@%s"], dice.randrange(3))),
                pinned=dice.random() < 0.1,
                supersedes=tuple(dice.sample(ids, 1)) if ids and dice.random() < 0.3 else (),
            )
            ids.append(id)
        elif action == "edit":
            twins.edit(dice.choice(alive), content=twins.words(6), supersedes=())
        elif action == "archive":
            twins.edit(dice.choice(alive), archived_at=NOW)
        elif action == "embed":
            twins.embed(dice.choice(alive))
        else:
            erased.add(id := dice.choice(alive))
            twins.erase(id)
        if step % 7 == 0:
            filter = FILTERS[step % len(FILTERS)]
            assert_same_reads(twins, ids, filter)
            assert_same_hits(twins, twins.words(3), filter)
    assert len(assert_same_hits(twins, twins.words(3), signals="meaning")) == 5


@pytest.mark.parametrize("scanned", [10_000, 1000])
def test_a_sample_ranks_as_the_whole_does(twins, monkeypatch, scanned):
    """Notes, turns, a second space and one in memory, with most passages left in the database."""
    monkeypatch.setattr("byheart.search.postgres.index.POSTINGS_BUDGET", 400)
    monkeypatch.setattr("byheart.search.ranking.candidates.POSTINGS_BUDGET", 400)

    monkeypatch.setattr("byheart.search.postgres.tables.SCANNED", scanned)

    def turn(number):
        text = f"{['Ana', 'Bo'][number % 2]}: {twins.words(7)}{'?.'[number % 2]}"
        return {"content": text, "session": f"s{number % 21 // 2}", "form": "episode"}

    twins.add_many(700, lambda number: {"tags": ("red",) * (number % 3 == 0)})
    twins.add_many(500, turn)
    twins.add(twins.words(2000))
    twins.add(twins.words(8), embed=False)
    twins.add_many(20, space="user")
    twins.add_many(20, space="team")
    twins.indexes.mount("team", twins.store)
    spaces, explained = (SPACE, "team", "user", "empty"), set()
    for number in range(14):
        text = twins.words(2 + number % 5) + " in April 2026" * (number % 4 == 0)
        hits = assert_same_hits(twins, text, FILTERS[number % 3], 8, spaces, explain=True)
        explained.update(name for hit in hits for name in hit.shares)
        assert_same_hits(twins, text, FILTERS[number % 3], 8, spaces, meaning=False)
    assert explained >= {"meaning", "word meanings", "words just before", "date"}
    assert_same_hits(twins, ". ".join(twins.words(9) for _ in range(20)) + "?", spaces=spaces)
    assert assert_same_hits(twins, "unheard", meaning=False) == []


def test_a_product_is_fetched_for_the_words_for_its_kind(twins):
    twins.add_many(700)
    wanted = twins.add(f"{twins.words(6)} Dramatiq")
    assert wanted in [hit.id for hit in assert_same_hits(twins, "task queue")]


def test_one_long_memory_does_not_crowd_out_the_others(twins):
    twins.add("zebra crossing. " * 16_000)
    short = [twins.add(f"{twins.words(12)} zebra") for _ in range(4)]
    assert set(twins.found("zebra crossing")) > set(short)
    probe = twins.model.load().encode("zebra crossing").vector
    assert len(twins.index.nearest(probe, Filter(), 5)) == 5


def test_the_graph_loses_no_hits_to_a_filter_or_a_large_neighbour(twins, monkeypatch):
    monkeypatch.setattr("byheart.search.postgres.tables.SCANNED", 150)
    monkeypatch.setattr("byheart.search.postgres.candidates._MOST_VISITED", 1200)

    def fields(number):
        tags = [
            tag for tag, step in {"half": 2, "fifth": 5, "few": 400}.items() if number % step == 0
        ]
        return {"tags": tuple(tags), "archived_at": None if number % 100 == 1 else NOW}

    twins.add_many(2400, fields)
    small = twins.add_many(4, space="small")
    assert twins.index.build(80)
    graphs = "SELECT idx_scan FROM pg_stat_user_indexes WHERE indexrelname LIKE '%graph'"
    assert twins.sql(graphs) == [(0,)]
    late = twins.add("a zebra, written once the graph stood")
    assert twins.found("zebra graph", signals="meaning")[0] == late

    texts = [twins.words(4) for _ in range(5)]
    for filter in (Filter(), Filter(("tag:half",)), Filter(("tag:fifth",))):
        found = [
            set(twins.found(text, filter, 10, signals="meaning"))
            & set(twins.found(text, filter, 10, signals="meaning", indexes=[twins.local]))
            for text in texts
        ]
        assert sum(map(len, found)) >= 48
    for text in texts:
        assert len(assert_same_hits(twins, text, Filter(("tag:few",)), 10)) == 6
        assert len(assert_same_hits(twins, text, Filter(none_of=("archived",)), 30)) == 25
        assert {one.id for one in assert_same_hits(twins, text, spaces=["small"])} == set(small)
    twins.close()  # a session reports its scans as it ends
    eventually(lambda: twins.sql(graphs)[0][0] >= 15)
