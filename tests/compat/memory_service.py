from compat.answers import hits, saved

DOCUMENTED = {
    "consolidate_memories": "time_horizon=daily time_horizon=weekly time_horizon=monthly "
    "time_horizon=quarterly time_horizon=yearly",
    "consolidation_status": "",
    "consolidation_recommendations": "time_horizon",
    "scheduler_status": "",
    "trigger_consolidation": "time_horizon immediate=True immediate=False",
    "pause_consolidation": "time_horizon",
    "resume_consolidation": "time_horizon",
}


def _spent(agent):
    return saved(agent, "The staging box is down", tags=["temporary"], created_at="2020-01-01")


def _scheduled(agent):
    jobs = agent("scheduler_status")["jobs"]
    return {job["name"] for job in jobs if job["next_run_time"] and job["trigger"] != "once"}


def consolidate_memories(agent):
    spent = _spent(agent)
    for cause in ("disk", "lock", "quota", "clock", "proxy", "cache"):
        saved(agent, f"The nightly export of all customer invoices to the bank fails on {cause}")
    horizons = ("daily", "weekly", "yearly", "monthly", "quarterly")
    runs = [agent("consolidate_memories", time_horizon=horizon) for horizon in horizons]
    assert [run["memories_processed"] for run in runs] == [6, 7, 1, 6, 0]
    assert [run["memories_archived"] for run in runs] == [0, 0, 1, 0, 0]
    assert (runs[1]["clusters_created"], runs[1]["memories_compressed"]) == (1, 1)
    assert all(run["performance_metrics"]["success"] and not run["errors"] for run in runs)
    assert len(hits(agent, tags=["compressed_cluster"])) == 1
    assert hits(agent, tags=["temporary"], archived=True) == [spent]


def consolidation_status(agent):
    saved(agent, "Use pnpm")
    before = agent("consolidation_status")["statistics"]
    agent("consolidate_memories", time_horizon="daily")
    status = agent("consolidation_status")
    assert status["statistics"] == {name: count + 1 for name, count in before.items()}
    assert (status["status"], status["alerts"], len(status["components"])) == ("healthy", [], 7)
    assert "daily" in status["last_runs"]


def consolidation_recommendations(agent):
    def advice():
        return agent("consolidation_recommendations", time_horizon="monthly")

    assert advice()["recommendation"] == "no_action"
    _spent(agent)
    old = advice()
    assert (old["recommendation"], old["memory_count"]) == ("consolidation_beneficial", 1)
    assert (old["old_memory_percentage"], old["memory_types"]) == (100, {"Observation": 1})
    assert old["reasons"]


def scheduler_status(agent):
    before = agent("scheduler_status")["execution_stats"]["total_jobs"]
    agent("trigger_consolidation", time_horizon="quarterly")
    status = agent("scheduler_status")
    assert (status["enabled"], status["running"]) == (True, True)
    assert status["execution_stats"]["total_jobs"] == before + 1
    assert status["recent_jobs"][0]["time_horizon"] == "quarterly"
    assert "quarterly" in status["last_execution_times"]


def trigger_consolidation(agent):
    spent = _spent(agent)
    agent("trigger_consolidation", time_horizon="yearly", immediate=False)
    jobs = agent("scheduler_status")["jobs"]
    assert [job["name"] for job in jobs if job["trigger"] == "once"] == ["yearly"]
    assert hits(agent, tags=["temporary"], archived=True) == []
    agent("trigger_consolidation", time_horizon="monthly", immediate=True)
    assert hits(agent, tags=["temporary"], archived=True) == [spent]


def pause_consolidation(agent):
    agent("pause_consolidation", time_horizon="daily")
    assert _scheduled(agent) == {"weekly", "monthly"}
    agent("pause_consolidation")
    assert _scheduled(agent) == set()
    agent("resume_consolidation")


def resume_consolidation(agent):
    agent("pause_consolidation")
    agent("resume_consolidation", time_horizon="weekly")
    assert _scheduled(agent) == {"weekly"}
    agent("resume_consolidation")
    assert _scheduled(agent) == {"daily", "weekly", "monthly"}
