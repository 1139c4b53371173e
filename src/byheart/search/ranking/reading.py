"""A query as terms, vectors and a date. This runs the model, and needs no index."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from byheart.embedding import Encoded, Model
from byheart.search.arrays import Array, Floats
from byheart.search.periods import Period, named_period
from byheart.search.quantised import to_bits
from byheart.search.queries import Query
from byheart.search.ranking.function_words import FUNCTION_TERMS
from byheart.search.ranking.long_queries import LONG_CHARACTERS, UNSPACED, take_apart
from byheart.search.ranking.profiles import centres
from byheart.search.terms import located_hashes, term_hashes

Word = tuple[int, int, tuple[int, ...]]
"""Start, end and term hashes."""

_FEW_WORDS = 3
_MOST_CHARACTERS = 1200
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
class Meaning:
    vector: Floats
    centre: Floats
    token_bits: Array
    token_terms: list[int]
    """For each row of `token_bits`, the place in `Part.terms` of the word that it is in."""
    token_emphasis: Array
    """Less for each token of a word that has many."""


@dataclass(frozen=True, slots=True)
class Part:
    """A stretch of the query that is matched by itself."""

    text: str
    terms: list[int]
    emphasis: Array
    """How much each term counts, before its rarity is known."""
    identifiers: list[int]
    """The places of the terms that are whole flags, paths, codes or names from code."""
    words: int
    is_terse: bool
    """So few words may be meant to the letter."""
    period: Period | None
    asks_when: bool
    meaning: Meaning | None


@dataclass(frozen=True, slots=True)
class Reading:
    query: Query
    parts: list[Part]
    """The whole query, and then any sentences of it that may be the real question."""
    is_pasted: bool
    """Most of the query is a log, a trace or code."""


def read_query(query: Query) -> Reading:
    text = query.text.strip()
    asides, is_pasted = take_apart(text) if len(text) > LONG_CHARACTERS else ([], False)
    parts = [_read_part(part, query) for part in dict.fromkeys([text, *asides])]
    return Reading(query, parts, is_pasted)


def _read_part(text: str, query: Query) -> Part:
    # Dates in a pasted log say when it ran, not which memories are wanted.
    is_written = len(text) <= LONG_CHARACTERS and "\n" not in text
    period = named_period(text, query.now.date()) if is_written else None
    words = _telling_words(text)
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
    return Part(
        text,
        list(emphasis),
        np.array(list(emphasis.values()), np.float32),
        [place for place, term in enumerate(emphasis) if term in identifiers],
        count,
        count > 0 and max(count, len(text.split())) <= _FEW_WORDS,
        period,
        is_written and bool(_ASKS_WHEN.search(text)),
        _read_meaning(model, text, words, list(emphasis)) if model else None,
    )


def _is_unreadable(model: Model, text: str) -> bool:
    """In other scripts, a Latin-only model adds noise, and keywords do better alone."""
    if text.isascii() or not model.is_latin_only:
        return False
    letters = list(filter(str.isalpha, text))
    return 2 * sum(letter > _LAST_LATIN for letter in letters) > len(letters)


def _telling_words(text: str) -> list[Word]:
    """Function words are left out, unless they are in capitals or there is little else."""
    words = [word for word in located_hashes(text) if word[2]]
    telling = [
        (start, end, hashes)
        for start, end, hashes in words
        if not FUNCTION_TERMS.issuperset(hashes) or (end - start > 1 and text[start:end].isupper())
    ]
    return telling if telling and len(words) > 2 else words


def _read_meaning(model: Model, text: str, words: list[Word], terms: list[int]) -> Meaning:
    if len(text) > _MOST_CHARACTERS:  # an error names its cause at one end or the other
        text = f"{text[: _MOST_CHARACTERS // 2]}\n{text[-_MOST_CHARACTERS // 2 :]}"
        words = _telling_words(text)
    encoded, centre = model.load().encode(text, query=True), centres(model)
    places = {term: place for place, term in enumerate(terms)}
    tokens = [token for token in _word_tokens(encoded, text, words) if token[1] in places]
    if len(tokens) > _MOST_TOKENS:
        tokens = tokens[: _MOST_TOKENS // 2] + tokens[-_MOST_TOKENS // 2 :]
    pieces = Counter(word for _, _, word in tokens)
    return Meaning(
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
