def test_recommendations_follow_count_age_and_horizon(memory, clock):
    def advice(horizon):
        return memory.call("consolidation_recommendations", time_horizon=horizon)

    assert advice("weekly").recommendation == "no_action"
    memory.remember_many({"content": f"n{n:03}"} for n in range(100))
    assert advice("weekly").recommendation == "optional"
    clock.advance(days=31)
    assert advice("weekly").recommendation == "optional"
    assert advice("monthly").recommendation == "consolidation_beneficial"
    memory.remember("last", type="Task")
    found = advice("weekly")
    assert found.recommendation == "consolidation_beneficial"
    assert found.memory_types == {"Observation": 100, "Task": 1}
    assert (found.total_size_bytes, found.old_memory_percentage) == (404, 99.0)
