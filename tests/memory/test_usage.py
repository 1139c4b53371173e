"""Expected values are worked out by hand from docs/reference/consolidation.md."""

import pytest
from support.consolidation import consolidate, head, linked_to, opened, stored_links, use
from support.front_doors import eventually
from support.inside import app_of, caller_of, engine_of

from byheart.domain.importance import entities
from byheart.errors import StoreError
from byheart.memory import usage

PLAIN = "we keep it all in one big file"  # 30 characters and no entity: 0.015 above its type
QUESTION = "kafka consumer lag during a rebalance"


def state(memory, id):
    return memory.call("memory_strength", id=id)


@pytest.mark.parametrize(
    ("type", "importance", "after_a_year"),
    [
        ("Decision", 0.315, 0.1575),
        ("Error", 0.265, 0.1325),
        ("Learning", 0.265, 0.06499),
        ("Discovery", 0.215, 0.05272),
        ("Pattern", 0.215, 0.05272),
        ("Task", 0.165, 0.05),
        ("Context", 0.115, 0.05),
        ("Observation", 0.065, 0.05),
    ],
)
def test_a_type_sets_importance_and_decay_down_to_a_floor(
    memory, clock, type, importance, after_a_year
):
    saved = memory.remember(PLAIN, type=type)
    clock.advance(days=365)
    assert saved.importance == importance
    assert state(memory, saved.id).strength == pytest.approx(after_a_year, abs=1e-5)


def test_length_and_entities_add_to_importance_up_to_a_limit(memory):
    assert memory.remember("set `a b` and MAX_ROWS").importance == 0.05 + 0.011 + 0.1
    assert memory.remember("`ab` `cd` `ef` `gh` " + "so on " * 99).importance == 0.35


def test_entities_are_code_paths_and_names_but_not_words_of_a_heading():
    text = "# Fix The Build\n\nUse `make seed` in src/db.py, e.g. if getUser gives EPIPE on Redis."
    assert entities(text) == ["make seed", "src/db.py", "getuser", "epipe", "redis"]


def test_tiers_need_both_importance_and_age(memory, clock):
    id = memory.remember(PLAIN, type="Decision").id
    use(memory, id)  # 0.365
    tiers = [state(memory, id).tier]
    for span in ({"minutes": 30}, {"days": 2}):
        clock.advance(**span)
        tiers.append(state(memory, id).tier)
    for _ in range(3):  # 0.515
        use(memory, id)
    assert [*tiers, state(memory, id).tier] == ["working", "session", "session", "long_term"]


def test_a_recall_or_a_repeat_strengthens_and_restarts_decay(memory, clock):
    id = memory.remember(QUESTION, type="Task").id
    other = memory.remember("Lunch is at noon").id
    clock.advance(days=600)
    memory.recall(QUESTION)
    memory.remember(QUESTION)
    clock.advance(days=60)
    assert state(memory, id).uses == 2
    assert state(memory, id).strength == pytest.approx((0.15 + 0.0185 + 0.1) / 2, abs=1e-3)
    assert state(memory, other).uses == 0


def test_a_recall_writes_nothing_until_its_batch_is_due(memory, monkeypatch):
    id = memory.remember(QUESTION).id
    before = head(memory)
    memory.recall(QUESTION)
    assert head(memory) == before
    app_of(memory).services.usage.write()
    monkeypatch.setattr(usage, "WRITE_AFTER_SECONDS", 0.01)
    memory.recall(QUESTION)
    with opened() as other:
        eventually(lambda: state(other, id).uses == 2)


def test_two_processes_add_their_uses_when_they_close(memory):
    id = memory.remember(QUESTION).id
    with opened() as one, opened() as other:
        for client in (one, other, one):
            client.recall(QUESTION)
    assert state(memory, id).uses == 3


def test_a_store_that_refuses_writes_and_a_reading_caller_still_recall(memory, monkeypatch, caplog):
    def refuse(records):
        raise StoreError("It is read-only.")

    id = memory.remember(QUESTION).id
    with opened() as reader:
        reader._caller = caller_of(reader, may_write=False)
        assert reader.recall(QUESTION)[0].id == id
    with opened() as locked_out:
        monkeypatch.setattr(engine_of(locked_out).store, "write", refuse)
        assert locked_out.recall(QUESTION, mode="associative")[0].id == id
    assert state(memory, id).uses == 0
    assert "Uses were not counted: It is read-only." in caplog.text


def test_a_use_that_waited_does_not_bring_back_a_forgotten_note(memory):
    gone, kept = (memory.remember(text).id for text in (QUESTION, PLAIN))
    use(memory, gone, kept)
    memory.forget(gone)
    assert consolidate(memory, "daily").links_pruned == 1
    left = engine_of(memory).store.get([f"usage:{gone}", f"links:{gone}"])
    assert [record.erased for record in left.values()] == [True, True]
    assert stored_links(memory, kept) == {}


def test_replay_adds_once_a_day_to_the_important_notes_of_the_week(memory, clock):
    decision = memory.remember(PLAIN, type="Decision").id
    aside = memory.remember(QUESTION).id
    replayed = []
    for _ in range(9):
        clock.advance(hours=23)
        replayed += [consolidate(memory, "daily").memories_replayed for _ in range(2)]
    assert replayed == [1, 0] * 7 + [0, 0] * 2
    assert state(memory, decision).importance == 0.665
    assert state(memory, aside).importance < 0.1


def test_replay_takes_fifty(memory, clock):
    memory.remember_many({"content": f"{PLAIN} {n}", "type": "Decision"} for n in range(60))
    assert [consolidate(memory, "daily").memories_replayed for _ in range(2)] == [50, 0]


def test_links_start_at_a_half_grow_with_reuse_and_fade(memory, clock):
    one, other = (memory.remember(text).id for text in (PLAIN, QUESTION))
    seen = []
    for _ in range(3):
        use(memory, one, other)
        seen.append(linked_to(memory, one)[other])
    clock.advance(days=30)
    assert [*seen, linked_to(memory, other)[one]] == [0.5, 0.6, 0.68, 0.34]
    clock.advance(days=90)  # 0.0425
    assert linked_to(memory, one) == {}
    assert consolidate(memory, "weekly").links_pruned == 2


def test_a_link_used_ten_times_fades_ten_times_slower(memory, clock):
    one, other = (memory.remember(text).id for text in (PLAIN, QUESTION))
    for _ in range(10):  # 1 - 0.5 * 0.8 ** 9 = 0.933
        use(memory, one, other)
    clock.advance(days=300)
    assert linked_to(memory, one) == {other: 0.466}


def test_a_memory_keeps_its_eight_strongest_links(memory, clock):
    hub, dear, *rest = (
        one.id for one in memory.remember_many({"content": f"n{n}"} for n in range(22))
    )
    for _ in range(4):
        use(memory, hub, dear)
    for id in rest:
        clock.advance(hours=1)
        use(memory, hub, id)
    assert set(stored_links(memory, hub)) == {dear, *rest[-7:]}


def test_only_the_first_hits_of_one_scope_are_linked(memory):
    ids = [one.id for one in memory.remember_many({"content": f"n{n}"} for n in range(4))]
    personal = memory.remember(PLAIN, scope="user").id
    use(memory, ids[0], personal, *ids[1:])
    assert set(linked_to(memory, ids[0])) == {ids[1]}
    assert linked_to(memory, personal) == {}


@pytest.mark.parametrize(
    ("tags", "days", "relevance"),
    [
        ([], 30, 0.36788),
        (["temporary"], 14, 0.13534),
        (["urgent", "personal"], 60, 0.18947),
        (["Critical"], 365, 0.73576),
        (["reference"], 90, 0.78849),
        (["important"], 300, 0.5),
        (["permanent"], 900, 0.5),
    ],
)
def test_relevance_follows_tags_and_age(memory, clock, tags, days, relevance):
    id = memory.remember(PLAIN, tags).id
    clock.advance(days=days)
    assert state(memory, id).relevance == pytest.approx(relevance, abs=1e-5)


@pytest.mark.parametrize(
    ("idle", "relevance"), [(1, 0.24360), (7, 0.19488), (30, 0.17864), (31, 0.16240)]
)
def test_relevance_grows_with_links_and_recent_use(memory, clock, idle, relevance):
    ids = [memory.remember(text).id for text in (PLAIN, QUESTION, "Lunch is at noon")]
    clock.advance(days=60 - idle)
    use(memory, *ids)
    clock.advance(days=idle)
    assert state(memory, ids[0]).relevance == pytest.approx(relevance, abs=1e-5)
    consolidate(memory, "weekly")
    assert (clock.now - state(memory, ids[0]).used_at).days == idle, "scoring is not a use"
