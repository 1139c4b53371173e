import json
import threading

import numpy as np
import pytest
from support.consolidation import (
    SUBJECTS,
    consolidate,
    head,
    linked_to,
    opened,
    seed_subjects,
    summaries,
    use,
)
from support.front_doors import Clock, cli, cli_json, files_holding
from support.inside import app_of, caller_of, context_of, engine_of

from byheart.consolidation import clusters
from byheart.consolidation import summaries as compression
from byheart.consolidation.clusters import least_similarity
from byheart.errors import ByheartError, InvalidInput

RELATED = ["Kafka consumer lag alerts page the zebra team", "Kafka consumer lag is quiet by night"]


def cited(memory):
    found = context_of(memory).load([hit.id for hit in summaries(memory)])
    return sorted(sorted(stored.memory.cites) for stored in found.values())


def archived(memory):
    return {hit.id for hit in memory.call("list_memories", archived=True, episodes=True).memories}


@pytest.mark.parametrize("algorithm", ["dbscan", "hierarchical", "simple"])
def test_each_subject_gets_one_summary_that_cites_its_notes(algorithm):
    with opened(clustering_algorithm=algorithm) as memory:
        subjects = seed_subjects(memory)
        first, second = consolidate(memory, "weekly"), consolidate(memory, "weekly")
        assert (first.clusters_created, first.memories_compressed) == (3, 3)
        assert (second.clusters_created, second.memories_compressed) == (3, 0)
        assert cited(memory) == sorted(map(sorted, subjects.values()))


def test_a_summary_quotes_whole_sentences_within_its_length():
    with opened(compression_max_length=200) as memory:
        seed_subjects(memory)
        consolidate(memory, "weekly")
        for summary in summaries(memory):
            heading, *lines = summary.content.splitlines()
            assert heading.startswith("6 notes on ")
            assert len(summary.content) <= 200
            assert lines
            for quote, _, id in (line[2:-1].rpartition(" (") for line in lines):
                assert memory.call("show", id=id).content == quote


def test_summaries_stay_out_of_recall_unless_asked_for(memory):
    seed_subjects(memory)
    before = {hit.id for hit in memory.recall("notes on kafka consumer lag", 6)}
    consolidate(memory, "weekly")
    assert {hit.id for hit in memory.recall("notes on kafka consumer lag", 6)} == before
    assert memory.call("list_memories").total == 20
    assert "Kafka" in memory.recall("kafka consumer lag", tags="compressed_cluster")[0].content


def test_a_growing_cluster_keeps_its_summary_and_a_vanished_one_loses_it(memory):
    subjects = seed_subjects(memory)
    ids = {summary.id for summary in consolidate(memory, "weekly").summaries}
    subjects["kafka"].append(memory.remember(SUBJECTS["kafka"].format("hotel")).id)
    memory.call("archive", ids=subjects.pop("sqlite")[:3])
    assert consolidate(memory, "weekly").memories_compressed == 1
    assert cited(memory) == sorted(map(sorted, subjects.values()))
    assert {summary.id for summary in summaries(memory)} < ids


@pytest.mark.parametrize("change", ["edit", "supersede"])
def test_a_summary_stops_quoting_a_note_that_changed(memory, change):
    seed_subjects(memory)
    summary = consolidate(memory, "weekly").summaries[0]
    quote, _, id = summary.content.splitlines()[1][2:-1].rpartition(" (")
    if change == "edit":
        memory.call("edit", id=id, content="That was a mistake")
    else:
        memory.remember("That was a mistake", supersedes=[id])
    answers = [
        memory.call("show", id=summary.id),
        memory.call("recall", ids=[summary.id]),
        memory.call("recall", query=quote, tags="compressed_cluster"),
    ]
    for answer in answers:
        assert summary.content.splitlines()[2] in answer.text()
        assert quote not in answer.text() + answer.model_dump_json()
    memory.call("embed")  # a summary is rewritten only once every note has its vector
    consolidate(memory, "weekly")
    assert quote not in engine_of(memory).store.get([summary.id])[summary.id].body


def test_forgetting_a_note_erases_its_summary_but_not_the_other_way_round(memory, home):
    subjects = seed_subjects(memory)
    secret = memory.remember(SUBJECTS["kafka"].format("marmalade-otter")).id
    consolidate(memory, "weekly")
    memory.forget(secret)
    assert files_holding(home, "marmalade-otter") == []
    assert consolidate(memory, "weekly").memories_compressed == 1
    memory.forget([summary.id for summary in summaries(memory)])
    assert len(memory.recall(ids=subjects["kafka"])) == 6
    assert consolidate(memory, "weekly").memories_compressed == 0


def test_a_summary_that_its_user_changed_is_left_alone(memory):
    seed_subjects(memory)
    id = consolidate(memory, "weekly").summaries[0].id
    memory.call("edit", id=id, content="In my own words")
    assert consolidate(memory, "weekly").memories_compressed == 0
    assert memory.call("show", id=id).content == "In my own words"


def test_originals_can_be_archived_behind_their_summary():
    with opened(compression_preserve_originals=False) as memory:
        subjects = seed_subjects(memory)
        memory.call("pin", id=subjects["kafka"][0])
        assert consolidate(memory, "weekly").memories_archived == 17
        consolidate(memory, "weekly")
        assert len(summaries(memory)) == 3


def test_associations_are_pairs_in_the_band_with_their_reasons(memory):
    subjects = seed_subjects(memory)
    one, other = (memory.remember(text, ["ops"]).id for text in RELATED)
    found = {frozenset(pair.ids): pair for pair in consolidate(memory, "weekly").associations}
    assert all(0.3 <= pair.similarity <= 0.7 for pair in found.values())
    assert not any(pair <= set(subjects["kafka"]) for pair in found), "those are too alike"
    assert "shared tags: ops" in found[frozenset([one, other])].reasons
    assert linked_to(memory, one)[other] == 0.5
    assert consolidate(memory, "weekly").associations_discovered == 0
    assert memory.call("list_memories").total == 22, "a link is not a memory"


def test_phases_obey_their_settings():
    with opened(association_max_pairs=1, clustering_min_size=9) as memory:
        seed_subjects(memory)
        more = ["Invoice totals print on the back page", "Invoice totals are mailed at dawn"]
        memory.remember_many({"content": text} for text in [*RELATED, *more])
        results = [consolidate(memory, "weekly") for _ in range(2)]
        assert [(one.associations_discovered, one.clusters_created) for one in results] == [
            (1, 0)
        ] * 2
    off = {"associations_enabled": False, "compression_enabled": False, "forgetting_enabled": False}
    with opened(clock := Clock(), full_forgetting=True, **off) as memory:
        clock.advance(days=4000)
        result = consolidate(memory, "monthly")
        assert result.clusters_created == 3
        assert (result.associations, result.summaries, result.archived) == ([], [], {})


def test_each_horizon_covers_its_own_memories(memory, clock):
    for age in (400, 100, 10, 1):
        clock.advance(days=-age)
        memory.remember(f"Written {age} days ago")
        clock.advance(days=age)
    expected = {"daily": 1, "weekly": 4, "monthly": 4, "quarterly": 2, "yearly": 1}
    assert {name: consolidate(memory, name).memories_processed for name in expected} == expected
    with pytest.raises(InvalidInput, match="time_horizon"):
        consolidate(memory, "hourly")


def test_a_quarterly_run_does_not_shrink_or_double_a_summary(memory, clock):
    seed_subjects(memory)
    clock.advance(days=100)
    memory.remember(SUBJECTS["kafka"].format("hotel"))
    consolidate(memory, "weekly")
    before = cited(memory)
    assert consolidate(memory, "quarterly").memories_compressed == 0
    assert cited(memory) == before


def test_by_default_only_what_was_never_meant_to_last_is_archived(tmp_path):
    with opened(clock := Clock(), consolidation_archive_path=tmp_path) as memory:
        episode = memory.call("proactive_context", context="Why is the deploy so slow?").ingested
        temporary = memory.remember("Staging is down for the move", ["temporary"]).id
        old = memory.remember("The port is 80").id
        memory.remember("We listen on 8080 now", supersedes=[old])
        memory.remember("A temp test decision", type="Decision")
        clock.advance(days=89)
        assert consolidate(memory, "monthly").archived == {}, "low relevance is not enough"
        clock.advance(days=1)
        assert consolidate(memory, "weekly").archived == {}
        result = consolidate(memory, "monthly")
        assert archived(memory) == set(result.archived) == {episode, temporary, old}
        assert result.notices[0].startswith("2 idle notes were kept")
    log = (tmp_path / "metadata" / "archived.jsonl").read_text().splitlines()
    assert {json.loads(line)["id"] for line in log} == {episode, temporary, old}


def test_full_forgetting_needs_idleness_too_spares_the_protected_and_restores(memory, clock):
    def note(text, **more):
        return memory.remember(text, **more).id

    spent, used = note("Nobody reads this"), note("This one is read")
    note("Kept by a pin", pinned=True)
    note("Kept by a trigger", triggers=["command:make seed"])
    for tag in ("critical", "important", "reference", "permanent"):
        note(f"Kept as {tag}", tags=[tag])
    clock.advance(days=2000)
    use(memory, used)
    clock.advance(days=80)
    assert set(consolidate(memory, "yearly", full_forgetting=True).archived) == {spent}
    assert "idle note, by yearly consolidation" in memory.call("history", id=spent).text()
    memory.call("restore", ids=[spent])
    assert consolidate(memory, "yearly", full_forgetting=True).archived == {}
    found = memory.recall("Nobody reads this")[0]
    assert found.id == spent and "archived" not in " ".join(found.marks)


def test_a_dry_run_writes_nothing_and_foretells_the_run(memory, clock):
    seed_subjects(memory)
    memory.remember_many({"content": text} for text in RELATED)
    memory.remember("Staging is down for the move", ["temporary"])
    clock.advance(days=100)
    memory.remember("We chose Postgres", type="Decision")
    before = head(memory)
    dry = consolidate(memory, "monthly", dry_run=True)
    assert head(memory) == before
    real = consolidate(memory, "monthly")
    assert all([real.associations, real.summaries, real.archived, real.memories_replayed])
    differing = {"dry_run", "performance_metrics"}
    assert dry.model_dump(exclude=differing) == real.model_dump(exclude=differing)


def test_a_run_that_was_stopped_is_finished_by_the_next(monkeypatch):
    monkeypatch.setattr(compression, "_CLUSTERS_A_COMMIT", 1)
    with opened() as memory:
        subjects = seed_subjects(memory)
        runner, engine = app_of(memory).services.consolidation, engine_of(memory)
        engine.gate.wait_until_idle = lambda: setattr(runner, "_closed", bool(summaries(memory)))
        with pytest.raises(ByheartError, match="Run it again"):
            consolidate(memory, "weekly")
    with opened() as memory:
        assert consolidate(memory, "weekly").memories_compressed == 2
        assert cited(memory) == sorted(map(sorted, subjects.values()))


def test_callers_are_served_at_every_step_of_a_run_and_a_second_run_is_refused(memory):
    seed_subjects(memory)
    answers = []

    def call():
        with pytest.raises(ByheartError, match="is running"):
            consolidate(memory, "daily")
        answers.append(memory.recall("Lunch at noon")[0].content)

    def from_another_thread(*_):
        if threading.current_thread() is threading.main_thread():
            (thread := threading.Thread(target=call)).start()
            thread.join()

    engine_of(memory).gate.wait_until_idle = from_another_thread
    consolidate(memory, "monthly")
    assert len(answers) > 5
    assert set(answers) == {"Lunch is at noon on Fridays"}


def test_a_run_keeps_to_its_project_and_to_folder_policies(memory, project):
    (private := project.with_name("private")).mkdir()
    memory.remember("Here")
    memory.remember("There", project="other")
    memory.remember("Hidden", project=private)
    assert consolidate(memory, "weekly").memories_processed == 1
    assert consolidate(memory, "weekly", everywhere=True).memories_processed == 3
    with opened(folders={private: "off"}) as guarded:
        assert consolidate(guarded, "weekly", everywhere=True).memories_processed == 2
    memory._caller = caller_of(memory, may_write=False)
    with pytest.raises(ByheartError, match="only read"):
        consolidate(memory, "weekly")


def test_notes_without_vectors_are_reported_and_keep_their_summaries(memory, no_model):
    seed_subjects(memory)
    consolidate(memory, "weekly")
    with pytest.warns(UserWarning, match="model"), opened() as blind:
        assert "20 notes have no vector" in consolidate(blind, "weekly").notices[0]
        assert len(summaries(blind)) == 3
        assert blind.call("consolidation_status").components["clustering_engine"] == "degraded"


def test_cells_find_nearly_the_neighbours_that_all_pairs_would(monkeypatch):
    chance = np.random.default_rng(0)
    vectors = chance.normal(size=(150, 32)).repeat(20, axis=0) + chance.normal(size=(3000, 32)) / 2
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    monkeypatch.setattr(clusters, "EXACT_UP_TO", 100)
    graph = clusters.neighbour_graph(vectors, lambda share: None)
    found = set(zip(graph.first.tolist(), graph.second.tolist(), strict=True))
    nearest = (vectors @ vectors.T).argsort(axis=1)[:, -2]
    assert np.mean([tuple(sorted(pair)) in found for pair in enumerate(nearest)]) > 0.99


def test_eps_shrinks_with_the_store():
    assert [round(1 - least_similarity(n), 2) for n in (0, 10_000, 100_000)] == [0.5, 0.4, 0.2]


def test_the_command_reports_a_dry_run_and_then_does_it(memory, monkeypatch):
    seed_subjects(memory)
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    shown = cli("consolidate", "--dry-run")
    assert shown.stdout.startswith("Dry run, so nothing changed. A weekly run: 20 memories")
    assert "0%" in shown.stderr
    assert cli_json("consolidate", "Monthly")["memories_compressed"] == 3


@pytest.mark.parametrize("model", ["default", "minilm"])
def test_the_same_band_suits_each_real_model(real_model, model):
    notes = [
        "Postgres deadlocks when two workers update orders in a different order.",
        "Set lock_timeout before a migration, or Postgres queues every query behind it.",
        "The dark theme needs a lighter focus ring.",
        "Tomatoes want watering in the morning.",
        "Sign the Windows installer before uploading it.",
    ]
    with opened(model=model) as memory:
        ids = [saved.id for saved in memory.remember_many({"content": text} for text in notes)]
        pairs = [set(pair.ids) for pair in consolidate(memory, "weekly").associations]
        assert pairs == [set(ids[:2])]
