import pytest
from support.consolidation import consolidate, opened, use
from support.front_doors import contents
from support.inside import context_of, engine_of

from byheart.errors import InvalidInput

LAG = "Kafka consumer lag grows during a partition rebalance"
UNLIKE = ["Page the zebra team", "Their rota is in the wiki", "Wiki logins expire", "Ask Jo"]


def test_proactive_context_surfaces_what_fits_and_keeps_the_message_as_an_episode(
    real_model, memory
):
    id = memory.remember("Raise `max_poll_ms` when the Kafka consumer lags.", type="Error").id
    memory.remember("Lunch is at noon on Fridays.")
    message = "The Kafka consumer lags again, should I raise max_poll_ms?"
    first, second = (memory.call("proactive_context", context=message) for _ in range(2))
    assert [hit.id for hit in first.memories] == [hit.id for hit in second.memories] == [id]
    assert first.memories[0].matched_entities == ["max_poll_ms"]
    assert first.memories[0].relevance_reason == "combined"
    assert memory.call("show", id=first.ingested).form == "episode"
    assert second.ingested is None
    assert memory.call("list_memories").total == 2
    assert memory.call("proactive_context", context=message, memory_types="Task").memories == []
    assert memory.call("proactive_context", context="Who won the cup in 1998?").memories == []


def test_proactive_context_surfaces_both_of_two_notes_that_fit(real_model, memory):
    texts = [
        "When the Kafka consumer lags, add partitions first.",
        "A lagging Kafka consumer usually waits on the slow database writes.",
    ]
    memory.remember_many({"content": text} for text in [*texts, *UNLIKE])
    surfaced = memory.call("proactive_context", context="The Kafka consumer is lagging again")
    assert set(contents(surfaced.memories)) == set(texts)


def test_proactive_context_ingests_only_where_it_may(memory, project):
    assert memory.call("proactive_context", context=LAG, auto_ingest=False).ingested is None
    with opened(folders={project: "no-capture"}) as guarded:
        assert guarded.call("proactive_context", context=LAG).ingested is None
    assert memory.call("list_memories", episodes=True).total == 0
    with pytest.raises(InvalidInput, match="context"):
        memory.call("proactive_context", context=" ")


def test_by_tags_means_any_tag_and_forgetting_reaches_the_archive(memory):
    ids = [memory.remember(text, [tag]).id for text, tag in zip(UNLIKE, "abbc", strict=True)]
    memory.remember("Elsewhere", ["a"], project="other")
    assert contents(memory.call("recall_by_tags", tags=["a", "b"]).memories) == UNLIKE[2::-1]
    assert len(memory.call("recall_by_tags", tags="a,b", limit=2).memories) == 2
    memory.call("archive", ids=ids[:1])
    assert memory.call("forget_by_tags", tags=["a", "b"]).deleted == 3
    assert contents(memory.recall(ids=ids)) == UNLIKE[3:]
    assert len(memory.recall(tags="a", project="other")) == 1
    for tool in ("recall_by_tags", "forget_by_tags"):
        with pytest.raises(InvalidInput, match="`tags` is empty"):
            memory.call(tool, tags=[" "])


def test_by_date_includes_both_ends(memory):
    for day in (1, 2, 3, 4):
        memory.remember(f"Day {day}", created_at=f"2025-05-0{day}T10:00:00Z")
    found = memory.call("recall_by_date", start="2025-05-02T10:00:00Z", end="2025-05-03")
    assert contents(found.memories) == ["Day 3", "Day 2"]
    for start, end, problem in [("2025-06", "2025-04", "Swap"), ("soonish", "2025-04", "`start`")]:
        with pytest.raises(InvalidInput, match=problem):
            memory.call("recall_by_date", start=start, end=end)


def test_context_summary_groups_the_newest(memory):
    for type in ("Decision", "Learning", "Context", "Pattern", "Error", "Observation"):
        memory.remember_many({"content": f"{type} {word}", "type": type} for word in ("x", "why"))
    summary = memory.call("context_summary", max_items=1, include_context=False)
    assert contents(summary.decisions + summary.errors) == ["Decision why", "Error why"]
    assert summary.context == []
    assert summary.text().startswith("Decisions:\nm_")


def test_memory_stats_counts_tiers_and_uses(memory, clock):
    ids = [
        memory.remember(f"we keep it all in one big fil{end}", type="Decision").id for end in "emx"
    ]
    for id in [ids[0]] * 4 + [ids[1]]:
        use(memory, id)
    clock.advance(days=1)
    stats = memory.call("memory_stats")
    tiers = (stats.working_memory_count, stats.session_memory_count, stats.long_term_memory_count)
    assert tiers == (1, 1, 1)
    assert (stats.total_memories, stats.vector_index_count, stats.total_retrievals) == (3, 3, 5)
    assert stats.average_importance == 0.398
    assert stats.healthy


def test_the_report_covers_only_its_period(memory, clock):
    one, other, idle = (memory.remember(text, type="Decision").id for text in UNLIKE[:3])
    for _ in range(2):
        use(memory, one, other)
    consolidate(memory, "daily")
    report = memory.call("consolidation_report")
    assert {change.memory_id for change in report.strengthened_memories} == {one, other}
    assert [link.strength for link in report.strengthened_associations] == [0.6]
    assert (report.totals["formed_associations"], report.totals["replayed_memories"]) == (1, 3)
    clock.advance(days=200)
    consolidate(memory, "quarterly")
    report = memory.call("consolidation_report", since="2026-04-01")
    assert {name: count for name, count in report.totals.items() if count} == {
        "decayed_memories": 3,
        "pruned_associations": 1,
    }
    assert idle in {change.memory_id for change in report.decayed_memories}


def test_verify_finds_and_repair_mends_a_lost_vector_and_a_lost_row(memory):
    no_vector, no_row, _ = (memory.remember(text).id for text in UNLIKE[:3])
    assert memory.call("verify_index").is_healthy
    engine = engine_of(memory)
    encoding = engine.store.get([f"encoding:{no_vector}"])[f"encoding:{no_vector}"]
    engine.store.write([encoding.tombstone()])
    with engine.indexes[context_of(memory).project.id].reading() as table:
        table.column("visible")[1] = False
    found = memory.call("verify_index")
    assert (found.total_storage, found.total_indexed, found.is_healthy) == (3, 1, False)
    assert set(found.orphaned_ids) == {no_vector, no_row}
    mended = memory.call("repair_index")
    assert (mended.repaired, mended.failed, mended.success) == (2, 0, True)
    assert memory.recall(UNLIKE[1], mode="semantic")[0].id == no_row
