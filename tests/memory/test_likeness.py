"""Repeats, near matches and notes that disagree. The pairs are model-labelled."""

from collections import Counter
from pathlib import Path

import pytest
from support.front_doors import contents
from support.hooks import Agents

import byheart

PAIRS = [
    line.split("\t")
    for line in Path(__file__).with_name("pairs.tsv").read_text(encoding="utf-8").splitlines()
]


def test_only_the_exact_repeat_collapses(memory):
    texts = [
        *("Staging listens on 8443", "Preview listens on 8443", "Staging listens on 9443"),
        *("Retry on 409", "Never retry on 409"),
    ]
    saved = [memory.remember(text) for text in texts]
    assert memory.remember(texts[0]).id == saved[0].id
    titled = [memory.remember(text, title="Ports") for text in ("Use 80", "Firewall is strict")]
    assert memory.remember("Ports\n\nUse 80").content == "Use 80"
    assert memory.call("list_memories").total == len(saved + titled)
    assert (saved[2].near[0].id, saved[2].near[0].marks) == (saved[0].id, ["disagrees"])
    assert contents(saved[4].near) == [texts[3]]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("git branch -d", "git branch -D"),
        ("Follow Plan A today", "Follow Plan today"),
        ("plan a is off", "plan is off"),
        ("Copy a to b", "Copy to b"),
        ("A is the default", "a is the default"),
        ("Timeout = 5", "timeout = 5"),
        ("if x:\n    a()\n    b()", "if x:\n    a()\nb()"),
        ("build:\n\tmake", "build:\n    make"),
        ('Split on "  "', 'Split on " "'),
        ("Match `the end`", "Match `end`"),
        ("Run git add .", "Run git add"),
    ],
)
def test_different_facts_are_never_one_wording(memory, one, other):
    assert (
        len({note.id for note in memory.remember_many([{"content": one}, {"content": other}])}) == 2
    )


def test_one_word_is_a_repeat_with_or_without_its_capital_and_stop(memory):
    one, other = memory.remember_many([{"content": "Two."}, {"content": "two"}])
    assert one.id == other.id


@pytest.mark.parametrize("model", ["default", "minilm", None])
def test_the_reply_names_near_matches_and_few_others(model, fetched_models, home, recwarn):
    models = fetched_models if model else home / "none"
    with byheart.open(model=model or "default", models=models) as memory:
        wrong = []
        for number, (label, old, new) in enumerate(PAIRS):
            memory.remember(old, project=f"pair {number}")
            near = memory.remember(new, project=f"pair {number}").near
            said = "apart" if not near else "disagrees" if near[0].marks else "resembles"
            if said not in (["apart", "resembles"] if label == "either" else [label]):
                wrong.append(new)
    by_label = Counter(label for label, _, new in PAIRS if new in wrong)
    assert by_label["disagrees"] == 0 and by_label["resembles"] == (0 if model else 1)
    assert by_label["apart"] <= sum(label == "apart" for label, _, _ in PAIRS) / 5


def test_silent_writes_that_disagree_are_marked_and_keep_their_places(memory):
    texts = ["Staging listens on 8443", "Preview listens on 8443", "Staging listens on 9443"]
    old, other, new = memory.remember_many({"content": text} for text in texts)
    hits = {hit.id: hit.marks for hit in memory.recall(texts[0])}
    assert next(iter(hits)) == old.id
    assert hits == {
        new.id: [f"disagrees with older {old.id}"],
        old.id: [f"disagrees with newer {new.id}"],
        other.id: [],
    }
    quoting = [f'disagrees with newer {new.id}, "{texts[2]}"']
    assert memory.recall(texts[0], 1)[0].marks == memory.call("show", id=old.id).marks == quoting
    memory.call("confirm", id=new.id, beside=[old.id])
    assert not any(hit.marks for hit in memory.recall(texts[0]))


OLD = "Thumbnails are rendered during the upload request, because the queue lost jobs in March."
NEW = "A background worker now makes the thumbnails; the broker is durable."


@pytest.mark.parametrize(
    ("ends_by", "arguments"),
    [
        ("confirm", lambda old, new: {"id": new, "beside": [old]}),
        ("archive", lambda _, new: {"ids": [new]}),
        ("forget", lambda _, new: {"id": new}),
    ],
)
def test_a_reversed_note_is_never_recalled_without_the_newer_one(memory, ends_by, arguments):
    old, new = memory.remember(OLD), memory.remember(NEW)
    assert contents(new.near) == [OLD]
    [hit] = memory.recall(OLD, 1)
    assert (hit.id, hit.marks) == (old.id, [f'same subject as newer {new.id}, "{NEW}"'])
    memory.call(ends_by, **arguments(old.id, new.id))
    assert memory.recall(OLD, 1)[0].marks == []


def test_hooks_deliver_the_newer_note_with_the_older(memory):
    memory.remember(OLD, pinned=True)
    memory.remember(NEW)
    agents = Agents()
    try:
        assert NEW in agents().start()
    finally:
        agents.host.close()


def test_a_reversal_that_was_saved_in_bulk_is_found_too(memory):
    old, _ = memory.remember_many({"content": text} for text in (OLD, NEW))
    assert NEW in memory.call("show", id=old.id).marks[0]


@pytest.mark.parametrize("form", ["Setup step {0}: {1} uses port 80{0}", "{1} listens on 80{0}"])
def test_notes_of_one_form_on_different_things_stay_apart(memory, form):
    for number, name in enumerate(("gateway", "search", "mailer", "reports"), 1):
        assert not memory.remember(form.format(number, name)).near
    hits = memory.recall("gateway")
    assert "gateway" in hits[0].content and not any(hit.marks for hit in hits)


def test_turns_of_a_conversation_are_not_rivals(memory):
    for size in (3, 4):
        assert not memory.remember(f"Ana: The team has {size} people", session="chat").near
    assert not any(hit.marks for hit in memory.recall("team people"))


def test_one_shared_word_makes_no_subject_while_other_notes_are_being_embedded(memory, monkeypatch):
    memory.remember_many({"content": f"Kafka topic {n} is compacted"} for n in range(6))
    memory.remember("Their rota is in the wiki")
    with monkeypatch.context() as patch:
        patch.setattr("byheart.memory.embed_queue.EmbedQueue.has_work", True)
        assert memory.remember("Wiki logins expire").near == []
