"""The real model on model-labelled notes and chats, which no weight is fitted on."""

import json
from pathlib import Path
from statistics import mean

import pytest
from support.search import Shelf

from byheart.embedding import Model, Reranker
from byheart.settings import Settings

DATA = Path(__file__).parent / "data"


def read(name, part):
    lines = (DATA / name / f"{part}.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


class Labelled:
    """Each store of each set is a space of one shelf."""

    def __init__(self, home, settings):
        self.shelf, self.reranker = Shelf(home, Model(settings)), Reranker(settings)
        self.ids, self.answers = {}, {}
        for name in ("coding-notes", "coding-chat"):
            for one in read(name, "corpus"):
                fields = {"created_at": one["time"] + "Z"} if "time" in one else {}
                self.ids[one["id"]] = self.shelf.add(
                    one["text"], space=one["store"], session=one.get("session"), **fields
                )
        encoder, encodings = self.shelf.model.load(), {}
        encode = encoder.encode
        encoder.encode = lambda text, query=False: (
            encodings.get(text) or encodings.setdefault(text, encode(text, query=query))
        )

    def ask(self, name, category=None, beside=(), **options):
        """For each question: its matches, and the ids of its answers."""
        return [
            (
                self.shelf.search(
                    one["query"],
                    k=10,
                    indexes=[self.shelf.indexes[space] for space in (one["store"], *beside)],
                    **options,
                ),
                {self.ids[id] for id in one["relevant"]},
            )
            for one in read(name, "queries")
            if one["category"] == category or (category is None and one["relevant"])
        ]


def recall(answers, k=10):
    return mean(len({match.id for match in found[:k]} & ids) / len(ids) for found, ids in answers)


def mrr(answers):
    return mean(
        next((1 / rank for rank, match in enumerate(found, 1) if match.id in ids), 0)
        for found, ids in answers
    )


@pytest.fixture(scope="module")
def labelled(tmp_path_factory, fetched_models):
    home = tmp_path_factory.mktemp("labelled")
    labelled = Labelled(home, Settings(home=home, models=fetched_models))
    yield labelled
    labelled.shelf.store.close()


@pytest.mark.parametrize(
    ("name", "category", "least_recall", "least_mrr"),
    [
        ("coding-notes", "reworded", 0.84, 0.55),
        ("coding-notes", "task", 0.93, 0.78),
        ("coding-notes", "misspelt", 1, 0.8),
        ("coding-notes", "identifier", 1, 1),
        ("coding-notes", "pasted error", 1, 0.95),
        ("coding-notes", "other language", 0.96, 0.9),
        ("coding-chat", "direct", 0.93, 0.62),
        ("coding-chat", "reply", 0.92, 0.48),
        ("coding-chat", "time", 0.9, 0.62),
    ],
)
def test_each_kind_of_question_keeps_its_floor(labelled, name, category, least_recall, least_mrr):
    answers = labelled.ask(name, category)
    assert recall(answers) >= least_recall
    assert mrr(answers) >= least_mrr


@pytest.mark.parametrize("name", ["coding-notes", "coding-chat"])
@pytest.mark.parametrize("signals", ["keywords", "meaning"])
def test_all_signals_beat_either_alone(labelled, name, signals):
    together, alone = labelled.ask(name), labelled.ask(name, signals=signals)
    assert recall(together) >= recall(alone)
    assert mrr(together) > mrr(alone)


def test_notes_and_conversation_are_found_beside_each_other(labelled):
    assert recall(labelled.ask("coding-notes", beside=["photos", "thermostat"])) >= 0.88
    assert recall(labelled.ask("coding-chat", beside=["shop"])) >= 0.86


def test_confidence_tells_answers_from_the_merely_closest(labelled):
    answered = labelled.ask("coding-notes")
    sure = [found[0].id in ids for found, ids in answered if found[0].confidence >= 0.7]
    assert len(sure) >= 0.25 * len(answered)
    assert mean(sure) >= 0.85
    right = [found[0] for found, ids in answered if found[0].id in ids]
    assert mean(match.fits for match in right) >= 0.85
    assert mean(match.confidence >= 0.3 for match in right) >= 0.75
    unanswered = [found[0] for found, _ in labelled.ask("coding-notes", "unanswerable")]
    assert mean(match.fits for match in unanswered) <= 0.3
    assert mean(match.confidence >= 0.5 for match in unanswered) <= 0.1


def test_deep_effort_reads_conversation_and_leaves_notes_alone(labelled):
    deep = labelled.ask("coding-chat", "time", reranker=labelled.reranker, explain=True)
    assert recall(deep) >= recall(labelled.ask("coding-chat", "time"))
    gains = [(m.id in ids, m.shares.get("close reading", 0)) for found, ids in deep for m in found]
    assert mean(gain for right, gain in gains if right) > mean(g for right, g in gains if not right)
    notes = labelled.ask("coding-notes", "task", reranker=labelled.reranker)
    for (found, _), (usual, _) in zip(notes, labelled.ask("coding-notes", "task"), strict=True):
        assert [match.id for match in found] == [match.id for match in usual]


@pytest.mark.parametrize("size", [1, 5])
def test_a_tiny_store_is_sure_only_of_what_it_holds(labelled, size):
    shelf, space = labelled.shelf, f"tiny {size}"
    notes = read("coding-notes", "corpus")[9 : 9 + size]
    jobs, *_ = [shelf.add(note["text"], space=space) for note in notes]
    indexes = [shelf.indexes[space]]
    best = shelf.search("which broker do the background jobs use", indexes=indexes)[0]
    assert (best.id, best.confidence > 0.5) == (jobs, True)
    assert not shelf.search("how do I bake bread", indexes=indexes)[0].fits


CHOICES = {
    "which task queue do we use?": "We chose Dramatiq over Celery, because its retries are simpler",
    "what do we use for state management?": "We settled on Zustand, for less boilerplate",
    "who is our payment provider?": "The Adyen contract runs until May",
    "which reverse proxy do we run?": "Caddy, because it renews certificates itself",
    "which ORM do we use?": "We prefer Drizzle, for its plain SQL",
}


def test_a_note_that_names_only_a_product_fits_its_kind_and_no_other(labelled):
    shelf = labelled.shelf
    for own, text in CHOICES.items():
        shelf.add(text, space=own)
        for question in CHOICES:
            (match,) = shelf.search(question, indexes=[shelf.indexes[own]])
            assert match.fits == (question == own), (question, text)


def test_a_product_is_found_by_its_kind_among_many_notes(labelled):
    shelf = labelled.shelf
    wanted = shelf.add("The board approved PagerDuty in March", space="choice")
    indexes = [shelf.indexes["choice"], shelf.indexes["shop"]]
    assert shelf.found("which alerting service do we use?", indexes=indexes)[0] == wanted


def test_a_question_is_found_in_a_pasted_log(labelled):
    shelf, indexes = (
        labelled.shelf,
        [labelled.shelf.indexes["long"], labelled.shelf.indexes["shop"]],
    )
    minutes = " ".join(f"Item {n}: the group reviewed its budget and agreed." for n in range(60))
    key = shelf.add(f"{minutes} the spare key is under the blue planter", space="long")
    log = "".join(f"12:00:{n:02} INFO worker-{n} finished batch {n * 7}\n" for n in range(60))
    question = "under which planter is the spare key hidden"
    for query in (
        question,
        log + question,
        f"{log.strip()} {question}",
        f"{log}{question}?\n{log}",
    ):
        assert shelf.found(query, indexes=indexes)[0] == key
