"""Counts for charts, the memory network and the health check."""

from collections import Counter
from datetime import timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from support.front_doors import cli, cli_json
from support.inside import app_of, as_caller, caller_of

import byheart
from byheart.client import Client
from byheart.errors import InvalidInput, NotAllowed, NotFound

TOPICS = {
    "deploy": "deploy release staging rollout",
    "invoice": "invoice rounding currency ledger",
    "cache": "cache eviction redis expiry",
}


def guest(memory, **limits):
    """The holder of a token for this project alone."""
    id = memory.call("list_projects").projects[0].id
    fields = {"folder": None, "project": id, "operator": False, "sees_paths": False} | limits
    caller = caller_of(memory, allowed_projects=frozenset([id]), **fields)
    return Client(app_of(memory), caller)


def topical(memory, each=12):
    items = [
        {"content": f"{words} {name}{n}"} for name, words in TOPICS.items() for n in range(each)
    ]
    return memory.remember_many(items)


def deliver(memory, id, reason):
    project = memory.call("list_projects").projects[0].id
    with app_of(memory).services.journal.record_for("chat", "codex") as page:
        page.record(project, id, "", reason)


def test_the_overview_counts_each_memory_once(memory, clock):
    old = memory.remember("The port is 80", type="Decision", created_at=clock.now - timedelta(2))
    memory.remember("The port is 443", type="Decision", supersedes=[old.id])
    shelved = memory.remember("Builds ran on Jenkins", created_at=clock.now - timedelta(400))
    memory.call("archive", ids=[shelved.id])
    memory.remember("Answer briefly", scope="user", type="Pattern")
    memory.remember("Another project's", project="other")
    deliver(memory, old.id, "prompt")

    seen = memory.call("memory_overview", periods=3)

    assert seen.by_state == {"current": 2, "superseded": 1, "archived": 1}
    assert seen.by_type == {"Decision": 1, "Pattern": 1}
    assert (seen.by_scope, seen.by_form) == ({"project": 1, "user": 1}, {"note": 2})
    assert list(map(str, seen.periods)) == ["2026-02-28", "2026-03-01", "2026-03-02"]
    assert (seen.saved, seen.delivered) == ([1, 0, 2], [0, 0, 1])
    assert seen.delivered_by_reason == {"prompt": 1}


def test_periods_follow_the_callers_calendar(memory, clock):
    memory.remember("Saved on Sunday evening in UTC", created_at="2026-03-01T20:00:00Z")
    tokyo = as_caller(memory, zone=ZoneInfo("Asia/Tokyo"))

    assert memory.call("memory_overview", unit="week", periods=2).saved == [1, 0]
    assert tokyo.call("memory_overview", unit="week", periods=2).saved == [0, 1]
    months = memory.call("memory_overview", unit="month", periods=4).periods
    assert list(map(str, months)) == ["2025-12-01", "2026-01-01", "2026-02-01", "2026-03-01"]


def test_figures_from_the_index_agree_with_each_memorys_own(memory, clock):
    ids = []
    for number, type in enumerate(["Decision", "Task", "Learning", "Context", "Error"] * 3):
        text = f"topic{number} uses `lib_{number}` " + "é word " * 40 * number
        ids.append(memory.remember(text, type=type).id)
        clock.advance(hours=5 * (number % 3), minutes=7)
    for _ in range(3):
        memory.recall("topic3 lib_3")
    memory.call("edit", id=ids[0], content="Now it says another thing")
    clock.advance(days=40)

    each = [memory.call("memory_strength", id=id) for id in ids]
    stats, tiers = memory.call("memory_stats"), Counter(one.tier for one in each)
    report = memory.call("consolidation_report", since=clock.now - timedelta(30))

    assert len(tiers) == 3
    assert stats.working_memory_count == tiers["working"]
    assert stats.long_term_memory_count == tiers["long_term"]
    assert stats.total_retrievals == sum(one.uses for one in each) > 0
    assert stats.average_importance == round(np.mean([one.importance for one in each]), 3)
    decayed = {one.memory_id: one.strength for one in report.decayed_memories}
    assert len(decayed) > 10
    assert decayed == {one.id: round(one.strength, 3) for one in each if one.id in decayed}
    size = sum(len(hit.content.encode()) for hit in memory.recall(ids=ids))
    assert (
        memory.call("consolidation_recommendations", time_horizon="weekly").total_size_bytes == size
    )


def test_the_count_of_uses_follows_new_ones_and_a_restore(memory):
    memory.remember("Seed the scratch database")
    backup, counted = cli_json("backup")["path"], []
    for _ in range(2):
        memory.recall("Seed the scratch database")
        counted.append(memory.call("memory_stats").total_retrievals)
    cli("restore-backup", backup, stdin="y\n")

    assert [*counted, memory.call("memory_stats").total_retrievals] == [1, 2, 0]


def test_deliveries_are_paged_with_their_text_and_only_for_this_machines_user(memory):
    kept, erased = memory.remember("Seed the scratch database"), memory.remember("A marmalade tip")
    for id in (kept.id, erased.id, kept.id):
        deliver(memory, id, "briefing")
    memory.forget(erased.id)

    page = guest(memory, operator=True).call("deliveries", offset=1)

    assert page.total == 3
    assert [one.text for one in page.deliveries] == [None, "Seed the scratch database"]
    assert guest(memory).call("deliveries").total == 0
    assert not any(guest(memory).call("memory_overview").delivered)


def test_the_network_keeps_like_memories_together(memory):
    topical(memory)

    network = memory.call("memory_network")

    points = np.array([node.position for node in network.nodes])
    topics = np.array([node.label.split()[0] for node in network.nodes])
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    np.fill_diagonal(distances, np.inf)
    assert (len(points), network.total) == (36, 36)
    assert (topics[distances.argmin(axis=1)] == topics).all()
    assert distances.min() > 0.001
    assert np.linalg.norm(points, axis=1).max() == pytest.approx(1, abs=0.001)
    assert memory.call("memory_network").nodes == network.nodes


def test_a_sample_is_bounded_and_spans_the_store(memory):
    topical(memory)

    network = memory.call("memory_network", limit=10)

    ids = {node.id for node in network.nodes}
    assert 9 <= len(ids) <= 10
    assert {node.label.split()[0] for node in network.nodes} == set(TOPICS)
    assert {end for edge in network.edges for end in (edge.source, edge.target)} <= ids


def test_the_network_around_a_memory_has_its_links_and_what_it_replaced(memory):
    topical(memory, each=4)
    old = memory.remember("zebra crossing timeout")
    new = memory.remember("walrus harbour quota", supersedes=[old.id])
    partner = memory.remember("walrus harbour quota alarm")
    memory.recall("walrus harbour quota", top_k=2)

    network = memory.call("memory_network", around=new.id, limit=5)

    kinds = {frozenset((edge.source, edge.target)): edge.kind for edge in network.edges}
    assert (network.nodes[0].id, network.nodes[0].position) == (new.id, (0, 0, 0))
    assert len(network.nodes) == 5
    assert kinds[frozenset((new.id, old.id))] == "supersedes"
    assert kinds[frozenset((new.id, partner.id))] == "linked"
    assert [node.id for node in network.nodes if node.retired] == [old.id]
    assert memory.call("memory_network", around=old.id, limit=2).nodes[1].id == new.id


def test_the_network_of_a_search_starts_with_its_best_hit(memory):
    topical(memory, each=4)

    assert "cache2" in memory.call("memory_network", query="cache2").nodes[0].label
    with pytest.raises(InvalidInput, match="either `around` or `query`"):
        memory.call("memory_network", query="cache", around="m_1")


@pytest.mark.parametrize("count", [0, 1, 2, 5])
@pytest.mark.filterwarnings("ignore:The model is not on this machine")
def test_a_tiny_network_without_vectors_has_real_positions(no_model, count):
    with byheart.open() as memory:
        for number in range(count):
            memory.remember(f"note number {number}")
        nodes = memory.call("memory_network").nodes
        health = memory.call("check_health")

    assert len({node.position for node in nodes}) == count
    assert np.isfinite([node.position for node in nodes]).all()
    assert (health.state, health.unembedded) == ("warning", count)
    assert "model fetch" in health.model_problem


def test_a_limited_caller_charts_no_other_project(memory):
    own = memory.remember("deploy from the shop")
    foreign = memory.remember("deploy from the vault", project="vault")
    limited = guest(memory, may_write=False)

    assert [node.id for node in limited.call("memory_network", around=own.id).nodes] == [own.id]
    with pytest.raises(NotFound):
        limited.call("memory_network", around=foreign.id)
    for name in ("memory_overview", "memory_network", "check_health", "list_tags", "deliveries"):
        with pytest.raises(NotAllowed):
            limited.call(name, project="vault")


def test_only_the_operator_is_told_of_the_whole_store(memory, home):
    memory.remember("Seed the scratch database")

    own, limited = memory.call("check_health", thorough=True), guest(memory).call("check_health")

    assert (own.state, own.memories, own.can_back_up) == ("ok", 1, True)
    assert own.location.startswith(str(home))
    assert (limited.location, limited.size_bytes, limited.can_back_up) == (None, None, False)
    assert str(home.parent.parent) not in limited.model_dump_json()
    with pytest.raises(NotAllowed, match="operator"):
        guest(memory).call("check_health", thorough=True)


def test_the_review_queue_pages_across_its_kinds(memory, clock):
    idle = [memory.remember(words).id for words in TOPICS.values()]
    clock.advance(days=200)
    memory.remember("The batch limit is 100")
    memory.remember("The batch limit is 500")
    memory.remember("Walruses prefer harbours")

    pages = [memory.call("review_queue", limit=2, offset=offset) for offset in (0, 2, 4)]

    items = [item for page in pages for item in page.items]
    assert [item.kind for item in items] == ["conflict", "unused", "unused", "unused"]
    assert {item.memories[0].id for item in items[1:]} == set(idle)
    assert (pages[0].total, pages[0].counts["unused"], pages[0].compared) == (4, 3, 6)
    newest = memory.call("review_queue", window=2)
    assert (newest.counts["conflict"], newest.compared, newest.notes) == (0, 2, 6)


def test_an_explained_hit_names_its_matching_words(memory):
    memory.remember("Deploying needs `make_seed`, then a (rollback) plan")

    [hit] = memory.recall("deploy seed rollback", explain=True)

    assert hit.matched_words == ("Deploying", "make_seed", "rollback")
    assert memory.recall("deploy seed rollback")[0].matched_words == ()


def test_adding_a_project_twice_adds_one(memory):
    first, again = (
        memory.call("add_project", name="Atlas"),
        memory.call("add_project", name="atlas"),
    )

    assert (first.created, again.created, again.id) == (True, False, first.id)
    assert [one.name for one in memory.call("list_projects").projects] == ["Atlas"]
    for name in ("../atlas", " ", first.id):
        with pytest.raises(InvalidInput):
            memory.call("add_project", name=name)
    with pytest.raises(NotAllowed):
        guest(memory).call("add_project", name="another")
