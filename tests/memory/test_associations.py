from itertools import pairwise

from support.consolidation import linked_to, use
from support.front_doors import contents

LAG = "Kafka consumer lag grows during a partition rebalance"
UNLIKE = ["Page the zebra team", "Their rota is in the wiki", "Wiki logins expire", "Ask Jo"]


def test_notes_recalled_together_become_linked(memory):
    one, other = (memory.remember(f"{LAG} {end}").id for end in ("at night", "in staging"))
    memory.remember("Lunch is at noon")
    memory.recall(LAG)
    assert list(linked_to(memory, one)) == [other]


def test_associative_recall_follows_three_links_and_hybrid_none(memory):
    memory.remember_many({"content": f"Kafka topic {n} is compacted"} for n in range(6))
    chain = [memory.remember(text).id for text in (LAG, *UNLIKE)]
    for pair in pairwise(chain):
        for _ in range(12):
            use(memory, *pair)
    hits = memory.recall(LAG, mode="associative")
    assert [hit.id for hit in hits[:4]] == chain[:4]
    assert chain[4] not in [hit.id for hit in hits]
    assert hits[2].marks == [f"linked to {chain[1]}"]
    assert not set(UNLIKE) & set(contents(memory.recall(LAG)))


def test_links_respect_filters_the_archive_and_supersession(memory):
    start, untagged, shelved, old = (
        memory.remember(text, tags).id
        for text, tags in zip((LAG, *UNLIKE), (["ops"], [], ["ops"], ["ops"]), strict=False)
    )
    for other in (untagged, shelved, old):
        use(memory, start, other)
    memory.call("archive", ids=[shelved])
    memory.forget(memory.remember("Logins last", supersedes=[old]).id)
    assert [hit.id for hit in memory.recall(LAG, mode="associative", tags="ops")] == [start]


def test_associative_recall_reaches_a_note_that_names_the_same_thing(memory):
    memory.remember_many({"content": f"Kafka topic {n} is compacted"} for n in range(6))
    first = memory.remember(f"{LAG}: raise `max_poll_ms`").id
    second = memory.remember("Jo owns `max_poll_ms`").id
    hit = memory.recall(LAG, 2, mode="associative")[1]
    assert (hit.id, hit.marks) == (second, [f"shares an entity with {first}"])


def test_a_note_used_often_never_outranks_a_clearly_better_match(real_model, memory, clock):
    better = memory.remember("Retry the payment webhook three times, a minute apart.").id
    clock.advance(days=700)
    favourite = memory.remember("Payment amounts are stored in cents.", type="Decision").id
    for _ in range(200):
        use(memory, favourite, better)
    clock.advance(days=100)
    for _ in range(200):
        use(memory, favourite)
    question = "How often is the payment webhook retried?"
    surfaced = memory.call("proactive_context", context=question, semantic_threshold=0).memories
    assert surfaced[0].id == better
    for mode in ("hybrid", "semantic", "associative"):
        assert memory.recall(question, mode=mode)[0].id == better
