"""Each signal, seen through `recall(explain=True)` and the order of the hits."""

from datetime import timedelta

import pytest
from support.search import NOW, Shelf

from byheart.embedding import Model
from byheart.search import Filter
from byheart.settings import load_settings

TALK = [
    ("Ada", "Morning! I slept badly."),
    ("Bo", "Sorry to hear. Which port does the scheduler listen on?"),
    ("Ada", "7070, since my change."),
    ("Bo", "Thanks! I adopted a dog."),
    ("Ada", "Lovely! I adopted a cat."),
    ("Bo", "We should get lunch."),
]
PORT = "which port does the scheduler listen on"


@pytest.fixture
def shelf(home):
    shelf = Shelf(home, Model(load_settings()))
    yield shelf
    shelf.store.close()


def uses_context(shelf, query):
    shares = (match.shares for match in shelf.search(query, k=10, explain=True))
    return any("words nearby" in one or "topic nearby" in one for one in shares)


@pytest.mark.parametrize(
    "form",
    [
        "{who}: {text}",
        "[9:05 am on 4 May, 2026] {who}: {text}",
        "2026-05-04 09:05 <{who}> {text}",
        "**{who}**: {text}",
        "{text}",
    ],
)
def test_a_reply_is_found_by_its_question(shelf, form):
    ids = [shelf.add(form.format(who=who, text=text)) for who, text in TALK]
    assert set(shelf.found(PORT, k=2)) == {ids[1], ids[2]}


def test_a_reply_that_the_filter_excludes_stays_out(shelf):
    ids = [shelf.add(f"{who}: {text}", tags=(who,)) for who, text in TALK]
    assert set(shelf.found(PORT, Filter(all_of=("tag:Bo",)))) == set(ids[1::2])


def test_turns_are_read_in_a_second_space(shelf):
    shelf.add("The linter runs on save")
    ids = [shelf.add(f"{who}: {text}", space="z") for who, text in TALK]
    indexes = [shelf.index, shelf.indexes["z"]]
    assert set(shelf.found(PORT, k=2, indexes=indexes)) == {ids[1], ids[2]}


def test_an_answer_in_a_coding_session_is_found_by_its_prompt(shelf):
    ids = [
        shelf.add(text, form="episode", session=session)
        for session, text in (
            ("monday", "The nightly export times out on large accounts"),
            ("monday", "Done. Rows are streamed in batches of 500."),
            ("tuesday", "Rename the settings page"),
            ("tuesday", "Done. The account menu links to Preferences."),
        )
    ]
    assert set(shelf.found("fix the timeout of the nightly export", k=2)) == set(ids[:2])


@pytest.mark.parametrize("session", [None, "monday"])
@pytest.mark.parametrize("heading", ["", "Decision: ", "scheduler: "])
def test_related_notes_in_a_row_are_not_conversation(shelf, session, heading):
    for fact in ("listens on port 7070", "retries twice", "logs to syslog", "runs as nobody"):
        shelf.add(f"{heading}We settled that the scheduler {fact}.", session=session)
    assert not uses_context(shelf, PORT)


@pytest.mark.parametrize(
    ("when", "days_ago"), [("yesterday", 1), ("last week", 5), ("in February", 80)]
)
def test_a_date_in_the_question_picks_among_like_notes(shelf, when, days_ago):
    ids = {
        days: shelf.add(f"Release {name} was rolled back", created_at=NOW - timedelta(days))
        for name, days in (("elm", 1), ("oak", 5), ("ash", 80), ("fir", 200))
    }
    found = shelf.found(f"which release was rolled back {when}", meaning=False)
    assert ids[days_ago] in found[: 2 if when == "last week" else 1]
    assert found[-1] == ids[200]


def test_a_date_that_opens_a_note_counts_as_its_own(shelf):
    _, march, _ = (
        shelf.add(f"2025-{month}-09: the disk filled up") for month in ("01", "03", "08")
    )
    assert shelf.found("what filled up in March 2025")[0] == march


def test_an_identifier_outweighs_the_words_around_it(shelf):
    shelf.add("Uploads fail with ERR_CONN_REFUSED")
    reset = shelf.add("Hotel networks end long transfers, which then show as ERR_CONN_RESET")
    assert shelf.found("why do I keep getting ERR_CONN_RESET")[0] == reset


@pytest.mark.parametrize("signals", ["all", "meaning", "keywords"])
def test_shares_add_up_and_confidence_falls_with_rank(shelf, signals):
    for who, text in TALK:
        shelf.add(f"{who}: {text}")
    shelf.add("The scheduler has no port in tests", embed=False)
    matches = shelf.search(PORT, k=10, explain=True, signals=signals)
    assert len(matches) > 1
    for match in matches:
        assert sum(match.shares.values()) == pytest.approx(match.score, abs=1e-3)
    confidences = [match.confidence for match in matches]
    assert 1 >= confidences[0] > confidences[-1] > 0
    assert confidences == sorted(confidences, reverse=True)


def test_a_word_in_many_notes_still_fits(shelf):
    for number in range(40):
        shelf.add(f"Redis holds queue {number}")
    assert shelf.search("redis")[0].fits


def test_recall_says_when_nothing_fits(memory):
    memory.remember("Invoices round half-even")
    assert "Nothing fits" in str(memory.call("recall", query="zebra migration paths"))
    assert "Nothing fits" not in str(memory.call("recall", query="how do invoices round"))
