"""Parses a query into terms, vectors and a date. This runs the model, and needs no index."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from byheart.embedding import Encoded, Model
from byheart.embedding.calibration import centres
from byheart.search.arrays import Array, Floats, to_bits
from byheart.search.passages import embedded_part
from byheart.search.queries import Query
from byheart.search.ranking.products import find_kinds
from byheart.search.terms import located_hashes, term_hashes
from byheart.text.dates import DateMention, find_date

_ENGLISH = """
a an the of to in on at for with by from about as into and or but so if than then that this these
those there is are was were be been being am do does did has have had having would could should can
will may might must what when where which who whom whose why how i me my we us our you your he him
his she her it its they them their any some many much kind please just also
"""
# Words that mean something in English or in code ("die", "os", "com") are left out here.
_OTHERS = """
el la los las un una del al que qué en y es por para se su sus cómo cuál cuándo dónde quién cuántos
der das den dem ein eine einer und ist sind wird wurde von zu im mit für auf wie wer wann wo welche
le les une du de et est sont dans qui quel quelle quand où avec à
uma não em como il di che è een het
в на и с по к из о у не что как где когда кто какой какие сколько это был была было для
的 了 是 在 吗 什 么 什么 哪 谁 多少 如何 怎么 です ます した ですか
"""

FUNCTION_TERMS = frozenset(next(term_hashes(word)) for word in (_ENGLISH + _OTHERS).split())
ENGLISH_TERMS = frozenset(term_hashes(_ENGLISH)) - set(term_hashes("a an in so was am me he i as"))
"""Those that show a text to be English."""

LONG_CHARACTERS = 400
UNSPACED = re.compile(r"[\u0e00-\u109f\u1780-\u17ff\u2e80-\ud7ff]")
"""A letter of a script whose words are not told by spaces."""

_SENTENCE_BREAK = re.compile(r"\n|(?<=[.!?])\s|(?<=[。！？])")
_PLAIN_WORD = re.compile(r"\W?[^\W\d_]+(?:['’-][^\W\d_]+)?\W{0,2}")
_STOPS = tuple(".!?。！？")
_SAMPLED_SENTENCES = 100


def find_questions(text: str) -> tuple[list[str], bool]:
    """The sentences that may be the real question, and whether the rest is mostly not prose."""
    sentences = [found for piece in _SENTENCE_BREAK.split(text) if (found := piece.strip())]
    first, last = sentences[0], sentences[-1]
    if not _is_prose(last):  # without a line break, the question runs on from the log
        last = " ".join(reversed(list(takewhile(_PLAIN_WORD.fullmatch, reversed(last.split())))))
    if not _is_prose(first):
        first = " ".join(takewhile(_PLAIN_WORD.fullmatch, first.split()))
    asked = [sentence for sentence in sentences if sentence.endswith(("?", "？"))]
    sample = sentences[:_SAMPLED_SENTENCES]
    written = sum(
        len(sentence) for sentence in sample if sentence.endswith(_STOPS) and _is_prose(sentence)
    )
    return list(filter(_is_prose, [first, last, *asked[-1:]])), written < sum(map(len, sample)) / 2


def _is_prose(sentence: str) -> bool:
    if len(sentence) > LONG_CHARACTERS or sentence.endswith(":"):  # it only introduces
        return False
    words = sentence.split()
    plain = sum(1 for word in words if _PLAIN_WORD.fullmatch(word))
    return plain >= max(3, 0.7 * len(words)) or len(UNSPACED.findall(sentence)) > 3


Word = tuple[int, int, tuple[int, ...]]
"""Start, end and term hashes."""

_FEW_WORDS = 3
_MOST_TOKENS = 48
_LAST_LATIN = "\u024f"
_DATE_EMPHASIS = 0.3
_BIGRAM_EMPHASIS = 0.6
_IDENTIFIER = re.compile(
    r"""\w_\w | \w[A-Za-z](?:[./\\]|::)[A-Za-z]\w | (?<![\w-])--[a-z]  # names, paths, flags
      | \b[a-z]{2,}[A-Z][a-z] | [a-z][A-Z][a-z]+[A-Z] | [a-z](?:Error|Exception)
      | [A-Z]{2}-?\d\d | \bE[A-Z]{5} | [A-Za-z](?:\+\+|\#)  # codes and languages""",
    re.VERBOSE,
)
_ASKS_WHEN = re.compile(
    r"\b(?:when (?:did|was|were|is|will|has)|how long|wh(?:at|ich) (?:year|month|week|day|date))\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class QueryVectors:
    vector: Floats
    centre: Floats
    token_bits: Array
    token_terms: list[int]
    """For each row of `token_bits`, the place in `QueryPart.terms` of the word that it is in."""
    token_emphasis: Array
    """Less for each token of a word that has many."""


@dataclass(frozen=True, slots=True)
class Kind:
    """A kind of product that the query names, as places in `QueryPart.terms`."""

    words: list[int]
    products: list[int]
    """These terms have no emphasis: they only stand in for the `words`."""


@dataclass(frozen=True, slots=True)
class QueryPart:
    """A stretch of the query that is matched by itself."""

    text: str
    terms: list[int]
    emphasis: Array
    """How much each term counts, before its rarity is known."""
    identifiers: list[int]
    """The places of the terms that are whole flags, paths, codes or names from code."""
    kinds: list[Kind]
    words: int
    is_terse: bool
    """So few words may be meant to the letter."""
    period: DateMention | None
    asks_when: bool
    meaning: QueryVectors | None


@dataclass(frozen=True, slots=True)
class ParsedQuery:
    query: Query
    parts: list[QueryPart]
    """The whole query, and then any sentences of it that may be the real question."""
    is_pasted: bool
    """Most of the query is a log, a trace or code."""


def read_query(query: Query) -> ParsedQuery:
    text = query.text.strip()
    asides, is_pasted = find_questions(text) if len(text) > LONG_CHARACTERS else ([], False)
    parts = [_read_part(part, query) for part in dict.fromkeys([text, *asides])]
    return ParsedQuery(query, parts, is_pasted)


def _read_part(text: str, query: Query) -> QueryPart:
    # Dates in a pasted log say when it ran, not which memories are wanted.
    is_written = len(text) <= LONG_CHARACTERS and "\n" not in text
    period = find_date(text, query.now.date()) if is_written else None
    words = _content_words(text)
    emphasis: dict[int, float] = {}
    for start, end, hashes in words:
        worth = _BIGRAM_EMPHASIS if UNSPACED.match(text, start) else len(hashes) ** -0.5
        if period and start < period.span[1] and end > period.span[0]:
            worth *= _DATE_EMPHASIS
        for term in hashes:
            if len(hashes) == 1 or term not in FUNCTION_TERMS or len(words) == 1:
                emphasis[term] = max(emphasis.get(term, 0), worth)
    identifiers = {
        hashes[0] for start, end, hashes in words if _IDENTIFIER.search(text, start, end)
    }
    # Where a script has no spaces, a word gives about three terms.
    count = sum(len(h) // 3 or 1 if UNSPACED.match(text, start) else 1 for start, _, h in words)
    model = query.model if query.signals != "keywords" and text else None
    if model and query.signals == "all" and _is_unreadable(model, text):
        model = None
    meaning = _read_meaning(model, text, words, list(emphasis)) if model else None
    kinds = _add_products(words, emphasis) if meaning and is_written else []
    return QueryPart(
        text,
        list(emphasis),
        np.array(list(emphasis.values()), np.float32),
        [place for place, term in enumerate(emphasis) if term in identifiers],
        kinds,
        count,
        count > 0 and max(count, len(text.split())) <= _FEW_WORDS,
        period,
        is_written and bool(_ASKS_WHEN.search(text)),
        meaning,
    )


def _add_products(words: list[Word], emphasis: dict[int, float]) -> list[Kind]:
    """The kinds that the words name. Their products are added to `emphasis`."""
    kinds = []
    for phrase, products in find_kinds([hashes[0] for _, _, hashes in words]):
        for term in (*phrase, *products):
            emphasis.setdefault(term, 0)
        place = list(emphasis).index
        kinds.append(Kind([*map(place, phrase)], [*map(place, products)]))
    return kinds


def _is_unreadable(model: Model, text: str) -> bool:
    """Whether a Latin-only model would only add noise, because the text is in another script."""
    if text.isascii() or not model.is_latin_only:
        return False
    letters = list(filter(str.isalpha, text))
    return 2 * sum(letter > _LAST_LATIN for letter in letters) > len(letters)


def _content_words(text: str) -> list[Word]:
    """Function words are left out, unless they are in capitals or there is little else."""
    words = [word for word in located_hashes(text) if word[2]]
    content = [
        (start, end, hashes)
        for start, end, hashes in words
        if not FUNCTION_TERMS.issuperset(hashes) or (end - start > 1 and text[start:end].isupper())
    ]
    return content if content and len(words) > 2 else words


def _read_meaning(model: Model, text: str, words: list[Word], terms: list[int]) -> QueryVectors:
    if (shorter := embedded_part(text)) != text:
        text, words = shorter, _content_words(shorter)
    encoded, centre = model.load().encode(text, query=True), centres(model)
    places = {term: place for place, term in enumerate(terms)}
    tokens = [token for token in _word_tokens(encoded, text, words) if token[1] in places]
    if len(tokens) > _MOST_TOKENS:
        tokens = tokens[: _MOST_TOKENS // 2] + tokens[-_MOST_TOKENS // 2 :]
    pieces = Counter(word for _, _, word in tokens)
    return QueryVectors(
        encoded.vector,
        centre.vector,
        to_bits(encoded.tokens.take([token for token, _, _ in tokens], axis=0), centre.token),
        [places[term] for _, term, _ in tokens],
        np.array([pieces[word] ** -0.5 for _, _, word in tokens], np.float32),
    )


def _word_tokens(encoded: Encoded, text: str, words: list[Word]) -> list[tuple[int, int, int]]:
    """Each token that ends in a letter of a word: its number, its term, and which word it is in."""
    word_ending: list[Word | None] = [None] * (len(text) + 1)
    for word in words:
        word_ending[word[0] + 1 : word[1] + 1] = [word] * (word[1] - word[0])
    tokens = []
    for number, (start, end) in enumerate(encoded.spans.tolist()):
        if (within := word_ending[end]) is None or not text[end - 1].isalnum():
            continue
        if UNSPACED.match(text, end - 1):  # here each token stands for a word
            ending = text[max(within[0], start, end - 2) : end]
            tokens.append((number, next(term_hashes(ending), 0), end))
        else:
            tokens.append((number, within[2][0], within[0]))
    return tokens
