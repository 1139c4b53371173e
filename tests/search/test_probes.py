"""Searches that must rank right whatever the weights, with a model and without."""

from datetime import timedelta

import pytest
from support.search import NOW, Shelf

from byheart.limits import MEMORY_BYTES, QUERY_BYTES
from byheart.search import Filter, best_excerpt

NOTES = {
    "C++": "The renderer is C++ behind a thin wrapper",
    "C#": "Our installer was ported to C# last spring",
    "--no-cache": "Rebuild with --no-cache after changing the base image",
    "--no-verify": "Commits made with --no-verify skip the linter",
    "can't": "Guests can't open the audit page",
    '"open quote': 'An "open quote breaks the importer',
    "OPS-412": "The outage is tracked as OPS-412",
    "pkg/io.py:88": "The leak starts at src/pkg/io.py:88",
    "100%": "Coverage must stay at 100% in billing",
    "ERR_CONN_RESET": "Uploads end in ERR_CONN_RESET on hotel networks",
    "retry count": "Raise maxRetryCount for slow regions",
    "缓存": "发布前先清理redis缓存",
    "redis": "发布前先清理redis缓存",
    "金曜": "締め切りは金曜日",
    "배포": "배포는 금요일에",
    "resume": "Résumé des tâches",
    "why does the nightly export keep failing": "Export fails nightly when the disk fills",
}
NEAR_MISSES = [
    "The driver is plain C",
    "Option C costs the least",
    "No cache is kept for previews",
    "Verify the tag, with no exceptions",
    "Pass --verify to the release script",
    "Admins can open every page",
    "OPS-413 is a duplicate, and port 412 is closed",
    "pkg/net.py:88 opens the socket",
    "Batches hold 100 rows",
    "ERR_CONN_TIMEOUT means the tunnel is down",
    "Reset the conn after an err",
    "存档每天缓慢上传",
    "金額は月曜日に確認する",
    "배송은 월요일에",
]
LOG = "".join(f"12:00:{n:02} INFO worker-{n} finished batch {n * 7} in {n}ms\n" for n in range(70))
MINUTES = " ".join(
    f"Item {n}: the {team} group reviewed its {topic} and agreed to meet again."
    for n in range(30)
    for team in ("design", "sales", "support", "legal")
    for topic in ("budget", "roadmap", "hiring", "travel")
)
FACT = "the spare key is under the blue planter"

either = pytest.mark.parametrize("meaning", [True, False], ids=["model", "keywords"])


@pytest.fixture(scope="module")
def stocked(tmp_path_factory, tiny):
    shelf = Shelf(tmp_path_factory.mktemp("probes"), tiny)
    texts = dict.fromkeys([*NEAR_MISSES, *NOTES.values(), f"{MINUTES} {FACT}"])
    yield shelf, {shelf.add(text): text for text in texts}
    shelf.store.close()


@either
@pytest.mark.parametrize("query", NOTES)
def test_the_note_with_the_literal_text_is_first(stocked, query, meaning):
    shelf, texts = stocked
    assert texts[shelf.found(query, meaning=meaning)[0]] == NOTES[query]


@either
@pytest.mark.parametrize("query", ["*", "", " ", "a AND", "(", "\x00"])
def test_no_query_is_a_syntax_error(stocked, query, meaning):
    shelf, texts = stocked
    assert set(shelf.found(query, meaning=meaning)) <= set(texts)


@either
@pytest.mark.parametrize("shape", ["{question}", "{log}\n{question}", "{question}\n{log}"])
def test_a_long_note_is_found_by_its_end(stocked, shape, meaning):
    shelf, texts = stocked
    query = shape.format(question="where is the spare key hidden", log=LOG[:3000])
    best = shelf.search(query, meaning=meaning)[0]
    start, end = best_excerpt(texts[best.id], best.span, query, 200)
    assert FACT in texts[best.id][start:end]


def test_keywords_alone_return_only_what_shares_a_term(stocked):
    shelf, texts = stocked
    (match,) = shelf.search("renderer zebra", meaning=False)
    assert (texts[match.id], match.similarity) == (NOTES["C++"], None)
    assert shelf.found("*", meaning=False) == []


def test_a_long_note_takes_one_place(shelf):
    long = shelf.add(MINUTES * 4)
    short = shelf.add("The budget is frozen")
    assert shelf.found("group reviewed its budget", meaning=False) == [long, short]


@either
def test_filters_apply_before_the_cut(shelf, meaning):
    for number in range(150):
        shelf.add(f"Cache warming, run {number}", created_at=NOW - timedelta(days=2))
    today = shelf.add("A long and rambling remark that mentions the cache once")
    assert shelf.found("cache warming", Filter(since=NOW), meaning=meaning) == [today]


@either
def test_spaces_are_searched_as_one(shelf, meaning):
    ours = shelf.add("Indent with tabs")
    users = shelf.add("Indent YAML with spaces", space="user:me")
    shelf.add("Indent YAML somewhere else", space="other")
    indexes = [shelf.indexes[space] for space in ("project", "user:me", "empty")]
    assert shelf.found("indent YAML", indexes=indexes, meaning=meaning) == [users, ours]


def test_a_memory_competes_before_it_is_embedded(shelf):
    for text in NEAR_MISSES:
        shelf.add(text)
    fresh = shelf.add("Invoices round half-even", embed=False)
    assert shelf.found("how do invoices round")[0] == fresh


@either
def test_the_largest_memory_and_query_are_answered(shelf, meaning):
    words = " ".join(f"w{number}x" for number in range(140_000))
    id = shelf.add(words[: MEMORY_BYTES - 20] + " lastword", embed=False)
    assert shelf.search("lastword", meaning=meaning)[0].span[1] == MEMORY_BYTES - 11
    assert shelf.found(words[:QUERY_BYTES], meaning=meaning) == [id]
