import random

from support.consolidation import (
    DETAILS,
    SUBJECTS,
    consolidate,
    run_due,
    stored_links,
    summaries,
    use,
)


def test_a_year_of_use_loses_nothing_and_changes_no_answer(memory, clock):
    texts = [
        text.format(f"{one} {n}") for text in SUBJECTS.values() for one in DETAILS for n in "12"
    ]
    ids = [saved.id for saved in memory.remember_many({"content": text} for text in texts)]

    def best_matches():
        return [memory.recall(text)[0].id for text in texts]

    before, chance = best_matches(), random.Random(0)
    for _ in range(52):
        run_due(memory)
        memory.recall(chance.choice(texts))
        for _ in range(3):
            use(memory, ids[0], *chance.sample(ids[1:], 2))
        clock.advance(days=7)
    runs = memory.call("scheduler_status").execution_stats
    assert (runs.successful_jobs, runs.failed_jobs) == (51 + 51 + 11, 0)
    assert memory.call("list_memories").total == len(ids)
    assert len(summaries(memory)) == 3
    assert max(len(stored_links(memory, id)) for id in ids) == 8
    assert best_matches() == before

    clock.advance(days=400)
    assert consolidate(memory, "yearly", full_forgetting=True).memories_archived == len(ids)
    assert memory.call("list_memories").total == 0
    memory.call("restore", ids=ids)
    assert [hit.content for hit in memory.recall(ids=ids)] == texts
    assert best_matches() == before
