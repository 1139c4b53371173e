import pytest
from support.front_doors import cli
from support.sessions import found, put

from byheart.errors import InvalidInput, NotFound


def for_task(client, task="checkout", type="analysis", **more):
    arguments = {"session_id": "s", "current_task": task, "task_type": type, **more}
    return client.call("context_aware_retrieve", **arguments)


def ids(chunks):
    return [chunk.id for chunk in chunks]


def remaining(client):
    return [tape.text for tape in client.call("continue_session", sessionId="s").tapes]


def test_what_was_just_stored_is_found_by_meaning(real_model, memory):
    for text in ("The MySQL connection pool is exhausted at noon", "Buttons are teal", "Use pnpm"):
        put(memory, "s", text)
    answer = memory.call("retrieve_context", session_id="s", query="database timeout")
    assert answer.chunks[0].content.startswith("The MySQL")
    assert not any("incomplete" in notice for notice in answer.notices)


def test_a_long_text_is_kept_whole_and_shows_the_part_that_matched(memory, configured):
    text = "Zoë fills the crates with tea. " * 300 + "The spare key is under the blue planter."
    put(memory, "s", text)
    for client, size in ((memory, 2048), (configured(chunk_size=1100), 1100)):
        (chunk,) = client.call("retrieve_context", session_id="s", query="blue planter").chunks
        assert chunk.truncated
        assert chunk.content.endswith("blue planter.")
        assert size - 2 <= len(chunk.content.encode()) <= size
    assert remaining(memory) == [text]


def test_the_summary_is_the_central_sentence(memory):
    central = "Refunds fail when the ledger rounds invoices."
    text = f"Good morning to all of you. {central} We saw refunds stall twice. "
    put(memory, "s", text + "The ledger was blamed at first. Later the invoices were checked too.")
    assert memory.call("retrieve_context", session_id="s", query="x").chunks[0].summary == central


def test_the_limits_on_a_session_and_an_answer(configured):
    client = configured(max_session_size=3000, max_chunks_per_query=2)
    for text in ("tea " * 600, "tea one", "tea two"):
        put(client, "s", text)
    assert len(found(client, "s", "tea")) == len(for_task(client, "tea").primary_chunks) == 2
    with pytest.raises(InvalidInput, match="max_session_size"):
        put(client, "s", "x" * 600)
    put(client, "other", "x" * 600)
    client.call("cleanup_session", session_id="s", strategy="lru")
    put(client, "s", "x" * 600)


def test_the_type_of_task_decides_between_equals(real_model, memory):
    crash = put(memory, "s", "The checkout page had a crash")
    release = put(memory, "s", "The checkout page had a release")
    assert ids(for_task(memory, "checkout page", "debugging").primary_chunks) == [crash, release]
    assert ids(for_task(memory, "checkout page", "deployment").primary_chunks) == [release, crash]


def test_expansion_follows_links_to_the_given_depth(memory):
    first, second, third = (put(memory, "s", text) for text in ("ant bee", "bee cow", "cow dog"))
    for query in ("bee", "cow"):
        found(memory, "s", query, max_chunks=2)
    assert for_task(memory, "ant", max_chunks=1).related_chunks == []
    near = for_task(memory, "ant", max_chunks=1, auto_expand=True, context_depth=1)
    far = for_task(memory, "ant", max_chunks=1, auto_expand=True, context_depth=2)
    assert ids(near.related_chunks) == [second]
    assert [(it.source, it.target) for it in far.relationships] == [
        (first, second),
        (second, third),
    ]


def test_pages_fit_the_budget_and_a_write_between_them_shifts_nothing(memory):
    stored = {put(memory, "s", f'checkout "{number}"\n' * 60) for number in range(12)}
    options = {"max_chunks": 12, "max_response_tokens": 1000}
    pages = [for_task(memory, **options)]
    put(memory, "s", "checkout")
    while pages[-1].paging.has_more:
        pages.append(for_task(memory, page=len(pages) + 1, **options))
    seen = [id for page in pages for id in ids(page.primary_chunks)]
    assert len(pages) > 2
    assert sorted(seen) == sorted(stored)
    assert all(len(page.model_dump_json()) <= 4000 for page in pages)
    assert not any(page.truncated_content for page in pages)
    with pytest.raises(InvalidInput, match="page"):
        for_task(memory, page=len(pages) + 1, **options)
    unpaged = for_task(memory, enable_pagination=False, **options)
    assert unpaged.truncated_content
    assert unpaged.estimated_tokens <= 1000


def test_a_chunk_larger_than_the_budget_is_cut_and_flagged(configured):
    client = configured(chunk_size=50_000)
    put(client, "s", "checkout " * 3000)
    answer = for_task(client, max_response_tokens=1000)
    assert answer.truncated_content
    assert 700 < answer.estimated_tokens <= 1000


def test_cleanup_by_ttl_takes_at_most_half_and_can_be_undone(memory, clock, configured):
    def archived(client):
        return client.call("cleanup_session", session_id="s", strategy="ttl").archived_ids

    written = ["ant", "bee", "cow", "dog"]
    for text in written:
        put(memory, "s", text)
        clock.advance(hours=7)
    assert archived(configured(ttl_default="30h")) == []
    gone = archived(memory)
    assert remaining(memory) == written[1:]
    clock.advance(days=9)
    gone += archived(memory)
    assert remaining(memory) == written[2:]
    cli("restore", *gone)
    assert remaining(memory) == written


def test_cleanup_goes_by_use_and_by_relevance(memory, clock):
    for text, importance in (("ant", "low"), ("bee", "high"), ("cow", "high"), ("dog", "low")):
        put(memory, "s", text, importance=importance)
        clock.advance(hours=1)
    found(memory, "s", "ant", max_chunks=1)
    result = memory.call("cleanup_session", session_id="s", strategy="lru")
    assert (result.chunks_removed, result.bytes_freed, result.remaining_chunks) == (2, 6, 2)
    assert remaining(memory) == ["ant", "dog"]
    memory.call("cleanup_session", session_id="s", strategy="relevance")
    assert remaining(memory) == ["ant"]


def test_cleanup_spares_what_is_protected(memory):
    memory.call("pin", id=put(memory, "s", "pinned", importance="low"))
    put(memory, "s", "critical", importance="low", tags=["critical"])
    memory.remember("a note", session="s")
    put(memory, "s", "plain", importance="high")
    memory.call("cleanup_session", session_id="s", strategy="relevance")
    assert remaining(memory) == ["pinned", "critical", "a note"]


def test_the_manager_takes_the_least_valuable_up_to_its_cap(memory, clock):
    def cleaned(phase, strategy, **more):
        arguments = {"session_phase": phase, "memory_strategy": strategy, **more}
        return memory.call("smart_memory_manager", session_id="s", **arguments).chunks_cleaned

    for importance in ["high"] * 14 + ["medium"] * 3 + ["low"] * 3:
        put(memory, "s", importance, importance=importance)
    assert cleaned("testing", "conservative") == 0
    clock.advance(days=2)
    assert cleaned("deployment", "conservative") == 0
    assert cleaned("analysis", "conservative") == 2
    assert cleaned("development", "balanced") == 1
    assert remaining(memory) == ["high"] * 14 + ["medium"] * 3
    assert cleaned("testing", "aggressive") == 3
    assert cleaned("testing", "aggressive", preserve_important=False) == 5


def test_metrics_count_each_call_once(memory):
    put(memory, "s", "tea")
    put(memory, "s", "more tea")
    put(memory, "other", "coffee")
    with pytest.raises(NotFound):
        found(memory, "missing", "tea")
    metrics = memory.call("get_performance_metrics", metric_type="all", session_id="s")
    system, stores = metrics.system, metrics.operations["store_context"]
    assert (system.total_requests, system.error_rate_percent, system.active_sessions) == (4, 25, 2)
    assert (metrics.session.request_count, metrics.session.memory_usage_bytes) == (2, 11)
    assert 0 < stores.min_latency <= stores.average_latency <= stores.max_latency
    assert metrics.operations["retrieve_context"].total_errors == 1
    with pytest.raises(InvalidInput, match="session_id"):
        memory.call("get_performance_metrics", metric_type="session")
