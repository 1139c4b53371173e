from compat.answers import hits, ids
from support.sessions import SHOP, write_legacy, write_tree

DOCUMENTED = {
    "store_context": "session_id content importance silent",
    "get_or_create_project_session": "working_dir",
    "resolve_session": "session_id_or_path",
    "get_session_info": "session_id",
    "list_project_sessions": "project_id include_inactive",
    "create_feature_session": "parent_session_id feature_name type=debug type=experiment",
    "discover_related_sessions": "working_dir",
    "retrieve_context": "session_id query max_chunks",
    "context_aware_retrieve": "session_id current_task task_type auto_expand max_chunks "
    "context_depth max_response_tokens page enable_pagination",
    "summarize_session": "session_id",
    "cleanup_session": "session_id strategy=ttl strategy=lru strategy=relevance",
    "smart_memory_manager": "session_id session_phase memory_strategy preserve_important",
    "auto_store_project": "session_id project_path focus_areas importance_threshold silent",
    "get_performance_metrics": "metric_type=system metric_type=session metric_type=operation "
    "metric_type=all session_id",
    "debug_session_state": "session_id include_memory include_chunks",
}
CHUNK = "id session_id content summary relevance timestamp ttl importance"
SESSION = "id project_id name type parent_session_id created_at last_active status working_dir"
PROJECT = "id name canonical_path type git_root git_remote language framework workspace_markers"


def _main(agent):
    return agent("get_or_create_project_session")["id"]


def _child(agent, parent, name, **more):
    return agent("create_feature_session", parent_session_id=parent, feature_name=name, **more)


def _filled(agent, *texts, importance="medium"):
    """The main session, and the ids of these texts in it."""
    session = _main(agent)
    options = {"session_id": session, "importance": importance}
    return session, [agent("store_context", content=text, **options)["id"] for text in texts]


def _held(agent, session):
    return ids(agent("continue_session", sessionId=session)["tapes"])


def store_context(agent):
    quiet = agent("store_context", session_id="new-one", content="Tea is brewed")
    loud = agent(
        "store_context", session_id="new-one", content="é", importance="high", silent=False
    )
    assert (quiet["stored"], "size" in quiet) == (True, False)
    assert (loud["size"], loud["importance"]) == (2, "high")
    assert _held(agent, "new-one") == [quiet["id"], loud["id"]]
    assert hits(agent, query="tea")[0] == quiet["id"]
    unplaced = agent("store_context", content="No session")["id"]
    assert _held(agent, _main(agent)) == [unplaced]


def get_or_create_project_session(agent):
    write_tree(agent.folder, {"go.mod": "", "cmd/main.go": "", "other/Cargo.toml": ""})
    made = agent("get_or_create_project_session", working_dir=str(agent.folder / "cmd"))
    assert (made["id"], made["type"]) == (_main(agent), "main")
    assert agent("get_or_create_project_session")["created_at"] == made["created_at"]
    assert (made["project"]["type"], made["project"]["language"]) == ("workspace", "Go")
    other = agent("get_or_create_project_session", working_dir=str(agent.folder / "other"))
    assert other["project_id"] != made["project_id"]


def resolve_session(agent):
    main = _main(agent)
    write_legacy(agent.home, "legacy-7", [("c1", "From the old file", "high", None)])
    for spelling in (main, str(agent.folder), "legacy-7"):
        assert agent("resolve_session", session_id_or_path=spelling)["id"] == main
    (chunk,) = agent("retrieve_context", session_id=main, query="old file")["chunks"]
    assert (chunk["content"], chunk["importance"]) == ("From the old file", "high")


def get_session_info(agent):
    info = agent("get_session_info", session_id=_child(agent, _main(agent), "login")["id"])
    assert (info["name"], info["project"]["canonical_path"]) == ("feature-login", str(agent.folder))
    assert {*SESSION.split(), "metadata"} <= info.keys()
    assert {*PROJECT.split(), "created_at", "last_active", "status"} <= info["project"].keys()


def list_project_sessions(agent):
    main = agent("get_or_create_project_session")
    done, going = (_child(agent, main["id"], name)["id"] for name in ("done", "going"))
    agent("merge_sessions", session_id=done, into=main["id"])
    project = {"project_id": main["project_id"]}
    assert ids(agent("list_project_sessions", **project)["sessions"]) == [main["id"], going]
    assert done in ids(agent("list_project_sessions", include_inactive=True, **project)["sessions"])


def create_feature_session(agent):
    main, inherited = _filled(agent, "Parents know about tea")
    for kind, more in (("feature", {}), *((it, {"type": it}) for it in ("debug", "experiment"))):
        made = _child(agent, main, "x", **more)
        assert (made["name"], made["type"], made["parent_session_id"]) == (f"{kind}-x", kind, main)
        seen = agent("retrieve_context", session_id=made["id"], query="tea")
        assert ids(seen["chunks"]) == inherited


def discover_related_sessions(agent):
    assert agent("discover_related_sessions", working_dir=str(agent.folder))["sessions"] == []
    made = [main := _main(agent), _child(agent, main, "login")["id"]]
    assert (
        ids(agent("discover_related_sessions", working_dir=str(agent.folder))["sessions"]) == made
    )


def retrieve_context(agent):
    session, stored = _filled(agent, "Use pnpm", "The export fails nightly", "Export the logo")
    agent("store_context", session_id="a-stranger", content="The export fails nightly")
    answer = agent("retrieve_context", session_id=session, query="export fails", max_chunks=2)
    assert ids(answer["chunks"]) == stored[1:]
    assert set(CHUNK.split()) <= answer["chunks"][0].keys()
    assert answer["chunks"][0]["relevance"] == 0.7
    assert answer["total_score"] > 0 < answer["query_time_ms"]


def context_aware_retrieve(agent):
    session, (fix, _, linked) = _filled(agent, "cart fix", "cart map", "fix ledger")
    agent("retrieve_context", session_id=session, query="fix", max_chunks=2)
    task = {"session_id": session, "current_task": "cart", "task_type": "debugging"}
    answer = agent(
        "context_aware_retrieve", max_chunks=1, auto_expand=True, context_depth=1, **task
    )
    assert (ids(answer["primary_chunks"]), ids(answer["related_chunks"])) == ([fix], [linked])
    assert answer["relationships"][0]["source"] == fix
    assert "debugging" in answer["retrieval_reason"]
    assert answer["total_relevance"] > 0 < answer["processing_time_ms"]
    _filled(agent, *(f"cart {number} " * 200 for number in range(4)))
    task["max_response_tokens"] = 1000
    first, second = (agent("context_aware_retrieve", page=page, **task) for page in (1, 2))
    assert first["paging"]["has_more"]
    assert first["estimated_tokens"] <= 1000
    assert set(ids(first["primary_chunks"])).isdisjoint(ids(second["primary_chunks"]))
    assert agent("context_aware_retrieve", enable_pagination=False, **task)["truncated_content"]


def summarize_session(agent):
    _filled(agent, "four", importance="high")
    session, _ = _filled(agent, "fünf", importance="low")
    summary = agent("summarize_session", session_id=session)
    figures = ("session_id", "chunk_count", "memory_usage", "average_relevance")
    assert [summary[name] for name in figures] == [session, 2, 9, 0.7]
    assert summary["created_at"] < summary["last_activity"]


def cleanup_session(agent):
    _, high = _filled(agent, "a", "b", "c", importance="high")
    session, _ = _filled(agent, "low", importance="low")
    assert agent("cleanup_session", session_id=session, strategy="ttl")["chunks_removed"] == 0
    answer = agent("cleanup_session", session_id=session, strategy="relevance")
    figures = ("success", "strategy", "chunks_removed", "bytes_freed", "remaining_chunks")
    assert [answer[name] for name in figures] == [True, "relevance", 2, 4, 2]
    agent("cleanup_session", session_id=session, strategy="lru")
    assert _held(agent, session) == high[2:]
    assert agent("list_memories", archived=True)["total"] == 3


def smart_memory_manager(agent):
    _, high = _filled(agent, *"abcd", importance="high")
    session, _ = _filled(agent, "low", importance="low")
    plan = {"session_id": session, "session_phase": "testing", "memory_strategy": "aggressive"}
    answer = agent("smart_memory_manager", **plan)
    figures = ("chunks_cleaned", "memory_freed", "chunks_remaining", "average_relevance")
    assert [answer[name] for name in figures] == [1, 3, 4, 0.9]
    assert "40%" in answer["description"]
    agent("smart_memory_manager", preserve_important=False, **plan)
    assert _held(agent, session) == high[1:]


def auto_store_project(agent):
    scan = {"session_id": _main(agent), "project_path": str(write_tree(agent.folder, SHOP))}
    quiet = agent("auto_store_project", importance_threshold="high", **scan)
    assert (quiet["count"], "analysis" in quiet) == (3, False)
    loud = agent("auto_store_project", focus_areas=["api"], silent=False, **scan)
    assert "POST /orders" in loud["analysis"]["api"]
    assert agent("summarize_session", session_id=scan["session_id"])["chunk_count"] == 4
    best = agent(
        "retrieve_context", session_id=scan["session_id"], query="API endpoints and routes"
    )
    assert best["chunks"][0]["content"] == loud["analysis"]["api"]


def get_performance_metrics(agent):
    session, _ = _filled(agent, "first")
    before = agent("get_performance_metrics", metric_type="all", session_id=session)
    agent("store_context", session_id=session, content="second")
    system = agent("get_performance_metrics", metric_type="system")["system"]
    assert system["total_requests"] == before["system"]["total_requests"] + 2
    rates = ("uptime_seconds", "average_latency_ms", "requests_per_second", "active_sessions")
    assert min(system[name] for name in rates) > 0 <= system["error_rate_percent"]
    own = agent("get_performance_metrics", metric_type="session", session_id=session)["session"]
    assert (own["chunk_count"], own["memory_usage_bytes"]) == (2, 11)
    assert own["request_count"] == before["session"]["request_count"] + 2
    stores = agent("get_performance_metrics", metric_type="operation")["operations"][
        "store_context"
    ]
    assert stores["total_requests"] == before["operations"]["store_context"]["total_requests"] + 1


def debug_session_state(agent):
    session, stored = _filled(agent, "one", "two")
    usual = agent("debug_session_state", session_id=session)
    assert (usual["session"]["id"], usual["memory"]["chunk_count"]) == (session, 2)
    other = agent(
        "debug_session_state", session_id=session, include_memory=False, include_chunks=True
    )
    assert (usual["chunks"], other["memory"], ids(other["chunks"])) == (None, None, stored)
