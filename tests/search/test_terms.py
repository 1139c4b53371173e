from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.fuzzing import unstalled

from byheart.search import best_excerpt
from byheart.search.passages import PASSAGE_BYTES, split_passages
from byheart.search.terms import located_hashes, term_hash, term_hashes, terms

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("The export keeps failing.", "exports fail"),
        ("Résumé des tâches", "RESUME taches"),
        ("Re\u0301sume\u0301", "résumé"),
        ("Đường Straße", "duong strasse"),
        ("ＡＰＩ limit", "api"),
        ("call getHTTPServer()", "http server gethttpserver"),
        ("ERR_CONN_RESET", "err_conn_reset conn"),
        ("see src/pkg/io.py:88.", "io.py pkg 88"),
        ("(pass `--no-cache`)", "--no-cache cache"),
        ("Alice’s rule: it can’t", "alice can't"),
        ("GitHub", "github"),
        ("C++17", "c++"),
        ("发布前先清理redis缓存", "缓存 redis 存"),
        ("用C++写的", "C++"),
        ("締め切りは金曜日", "金曜"),
        ("배포는 금요일에", "배포 금요일"),
        ("ฐานข้อมูลหลัก", "ข้อมูล"),
        ("यह हिन्दी है", "हिन्दी"),
    ],
)
def test_the_text_has_every_term_of_the_query(text, query):
    assert terms(query)
    assert set(terms(query)) <= set(terms(text))


@pytest.mark.parametrize(
    ("one", "other"),
    [("C++", "C#"), ("C++", "C"), ("-d", "-D"), ("--no-cache", "no cache"), ("100%", "100")],
)
def test_symbols_tell_terms_apart(one, other):
    assert set(terms(one)) - set(terms(other))


def test_a_commit_hash_is_one_term():
    assert terms("9fceb02d0ae598e95dc970b74767f19372d61af8") == [
        "9fceb02d0ae598e95dc970b74767f19372d61af8"
    ]


@seeded
@given(st.text() | st.text("aB1 -_./:'+#%缓は\u0301\ud800"))
def test_hashes_are_those_of_the_terms(text):
    assert list(term_hashes(text)) == [term_hash(term) for term in terms(text)]
    assert all(0 <= start < end <= len(text) for start, end, _ in located_hashes(text))


@pytest.mark.posix
@pytest.mark.parametrize(
    "text",
    [
        "One sentence here. " * 3000,
        "x" * 45_000,
        "缓存" * 12_000,
        "start" + " " * 50_000 + "end",
        "\n" * 19_990 + "across the end of a block" + "\n" * 30_000,
        "start" + "\n " * 200_000 + "middle" + "\x85" * 200_000 + "end",
    ],
    ids=["prose", "unbroken", "chinese", "gap", "island", "blank lines"],
)
def test_passages_are_short_and_leave_nothing_out(text):
    with unstalled():
        spans = split_passages(text)
    assert all(0 < len(text[start:end].encode()) <= PASSAGE_BYTES for start, end in spans)
    gaps = pairwise([(0, 0), *spans, (len(text), len(text))])
    assert not any(text[end:start].strip() for (_, end), (start, _) in gaps)


def test_an_excerpt_starts_at_the_sentence_that_matches():
    filler = "The team met in the hall and talked. "
    text = f"{filler * 20}The spare key is under the planter. {filler * 20}"
    start, end = best_excerpt(text, (370, 1200), "where is the spare key", 60)
    assert text[start:end].startswith("The spare key is under the planter.")


def test_an_excerpt_finds_its_place_in_text_without_spaces():
    text = "每周五下午发布新版本" * 30 + "先清空缓存" + "每周五下午发布新版本" * 30
    start, end = best_excerpt(text, (0, len(text)), "缓存", 80)
    assert "缓存" in text[start:end]


@seeded
@given(st.text("ab .\n缓", min_size=8), st.text("ab 缓"), st.integers(1, 12))
def test_an_excerpt_fits_its_span_and_budget(text, query, characters):
    start, end = best_excerpt(text, (2, len(text) - 1), query, characters)
    assert 2 <= start < end <= len(text) - 1
    assert end - start <= characters
