from compat.answers import hits, ids, saved
from support.tiny_model import write_tiny_model

import byheart

DOCUMENTED = {
    "remember": "content type tags created_at",
    "recall": "query limit mode=semantic mode=associative mode=hybrid",
    "forget": "id",
    "proactive_context": "context max_results semantic_threshold entity_match_weight "
    "recency_weight memory_types auto_ingest",
    "recall_by_tags": "tags limit",
    "recall_by_date": "start end limit",
    "forget_by_tags": "tags",
    "memory_stats": "",
    "context_summary": "include_decisions include_learnings include_context max_items",
    "consolidation_report": "since until",
    "verify_index": "",
    "repair_index": "",
}


def _orphan(agent):
    """A memory that a process with another model wrote, so that this one has no vector for it."""
    model = write_tiny_model(agent.folder / "model", 64, 2)
    with byheart.open(project=agent.folder, model=str(model), **agent.store_settings) as other:
        return other.remember("Written elsewhere").id


def remember(agent):
    id = saved(
        agent, "Use Postgres", type="Decision", tags=["db"], created_at="2024-05-08T10:00:00Z"
    )
    (note,) = agent("recall_by_tags", tags=["db"])["memories"]
    assert (note["id"], note["memory_type"]) == (id, "Decision")
    assert note["created_at"] == "2024-05-08T10:00:00Z"


def recall(agent):
    ant, cow, _ = (saved(agent, text) for text in ("ant bee", "bee cow", "dog elk"))
    for mode in ("semantic", "hybrid"):
        assert hits(agent, query="ant", mode=mode, limit=1) == [ant]
    agent(
        "proactive_context", context="bee", max_results=2, semantic_threshold=0, auto_ingest=False
    )
    assert hits(agent, query="ant", mode="associative", limit=2) == [ant, cow]
    assert f"linked to {ant}" in agent("recall", query="ant", mode="associative")


def forget(agent):
    gone, kept = (saved(agent, text, tags=["t"]) for text in ("ant", "bee"))
    assert agent("forget", id=gone).startswith("deleted 1")
    assert hits(agent, tags=["t"]) == [kept]


def proactive_context(agent):
    fact = "OrderService retries each failed payment three times"
    old = saved(agent, fact, type="Decision", created_at="2020-01-01")
    other = saved(agent, "Webhooks are never sent twice", type="Learning")

    def surfaced(message=fact, **more):
        options = {"semantic_threshold": 0, "auto_ingest": False} | more
        return agent("proactive_context", context=message, **options)["memories"]

    def share_of_confidence(message, entities, recency):
        weights = {"entity_match_weight": entities, "recency_weight": recency}
        (best,) = surfaced(message, max_results=1, **weights)
        return round(best["relevance_score"] / best["confidence"], 1)

    assert share_of_confidence(fact, entities=0, recency=1) == 0.5  # before any use refreshes it
    assert share_of_confidence(fact, entities=1, recency=0) == 1
    assert share_of_confidence(f"{fact} `x_y`", entities=1, recency=0) < 1
    (best,) = surfaced(semantic_threshold=0.65)
    assert (best["id"], best["matched_entities"]) == (old, ["orderservice"])
    assert {"relevance_reason", "semantic_similarity"} <= best.keys()
    assert ids(surfaced(memory_types=["Learning"])) == [other]
    assert agent("list_memories", type="Conversation", episodes=True)["total"] == 0
    surfaced(auto_ingest=True)
    assert agent("list_memories", type="Conversation", episodes=True)["total"] == 1


def recall_by_tags(agent):
    db, ci, _ = (saved(agent, f"About {tag}", tags=[tag]) for tag in ("db", "ci", "dbt"))
    assert ids(agent("recall_by_tags", tags=["db", "ci"])["memories"]) == [ci, db]
    assert ids(agent("recall_by_tags", tags=["db", "ci"], limit=1)["memories"]) == [ci]


def recall_by_date(agent):
    days = [
        saved(agent, f"Day {day}", created_at=f"2024-05-0{day}T12:00:00Z") for day in range(1, 5)
    ]
    span = {"start": "2024-05-02T00:00:00Z", "end": "2024-05-03T23:59:59Z"}
    assert ids(agent("recall_by_date", **span)["memories"]) == [days[2], days[1]]
    assert ids(agent("recall_by_date", limit=1, **span)["memories"]) == [days[2]]


def forget_by_tags(agent):
    *_, kept = (saved(agent, f"About {tag}", tags=[tag]) for tag in ("db", "ci", "dbt"))
    assert agent("forget_by_tags", tags=["db", "ci"])["deleted"] == 2
    assert hits(agent, query="about") == [kept]


def memory_stats(agent):
    saved(agent, "Use Postgres", type="Decision", created_at="2020-01-01")
    saved(agent, "Buttons are teal")
    before = agent("memory_stats")
    agent("recall", query="Buttons are teal", limit=1)
    stats = agent("memory_stats")
    tiers = (stats[f"{tier}_memory_count"] for tier in ("working", "session", "long_term"))
    assert stats["total_memories"] == stats["vector_index_count"] == sum(tiers) == 2
    assert (before["total_retrievals"], stats["total_retrievals"]) == (0, 1)
    assert stats["average_importance"] > before["average_importance"]


def context_summary(agent):
    kinds = {f"{kind.lower()}s": kind for kind in ("Decision", "Learning", "Pattern", "Error")}
    saved(agent, "An earlier choice", type="Decision")
    notes = {
        group: [saved(agent, f"One {kind}", type=kind)]
        for group, kind in {**kinds, "context": "Context"}.items()
    }
    summary = agent("context_summary", max_items=1)
    assert {group: ids(summary[group]) for group in notes} == notes
    for group in ("decisions", "learnings", "context"):
        assert agent("context_summary", **{f"include_{group}": False})[group] == []


def consolidation_report(agent):
    pair = {saved(agent, text) for text in ("ant bee", "bee cow")}
    agent("proactive_context", context="bee", semantic_threshold=0, auto_ingest=False)
    report = agent("consolidation_report")
    assert {change["memory_id"] for change in report["strengthened_memories"]} == pair
    (link,) = report["formed_associations"]
    assert {link["from_memory_id"], link["to_memory_id"]} == pair
    past = agent("consolidation_report", since="2024-01-01T00:00:00Z", until="2024-02-01T00:00:00Z")
    assert past["period"]["start"] == "2024-01-01T00:00:00Z"
    assert set(past["totals"].values()) == {0}


def verify_index(agent):
    id = _orphan(agent)
    found = agent("verify_index")
    figures = ("total_storage", "total_indexed", "orphaned_count", "orphaned_ids", "is_healthy")
    assert [found[name] for name in figures] == [1, 0, 1, [id], False]


def repair_index(agent):
    id = _orphan(agent)
    done = agent("repair_index")
    figures = ("success", "total_storage", "total_indexed", "repaired", "failed", "is_healthy")
    assert [done[name] for name in figures] == [True, 1, 1, 1, 0, True]
    assert hits(agent, query="written elsewhere", mode="semantic") == [id]
