"""A query as terms and vectors. This runs the model, and needs no index."""

import re
from dataclasses import dataclass

import numpy as np

from byheart.search.arrays import Array, Floats
from byheart.search.quantised import to_bits
from byheart.search.queries import Query
from byheart.search.ranking.profiles import token_centre, vector_centre
from byheart.search.terms import located_hashes, term_hashes

_LONG_CHARACTERS = 500
_CLOSING_WORDS = re.compile(r"(?: [^\W\d]+[,?]?){4,}$")
_SENTENCE_END = re.compile(r"\n|[.!?]\s|[。！？]")


@dataclass(frozen=True, slots=True)
class Meaning:
    vector: Floats
    centre: Floats
    token_bits: Array
    token_terms: list[int]
    """For each row of `token_bits`, the place in `Part.terms` of the word that it is in."""


@dataclass(frozen=True, slots=True)
class Part:
    """A stretch of the query that is matched by itself."""

    terms: list[int]
    meaning: Meaning | None
    weight: float


@dataclass(frozen=True, slots=True)
class Reading:
    query: Query
    parts: list[Part]


def read_query(query: Query) -> Reading:
    text = query.text.strip()
    if len(text) <= _LONG_CHARACTERS:
        return Reading(query, [_read_part(text, query, 1.0)])
    # A question stands before or after what was pasted with it, and reads more like prose.
    opening = _SENTENCE_END.split(text[:_LONG_CHARACTERS])[0]
    closing = _SENTENCE_END.split(text[-_LONG_CHARACTERS:].rstrip("。！？"))[-1]
    words = _CLOSING_WORDS.search(closing)
    texts = dict.fromkeys([text, opening, closing, words[0].strip() if words else closing])
    return Reading(query, [_read_part(part, query, _prose_share(part) ** 2) for part in texts])


def _prose_share(text: str) -> float:
    return sum(letter.isalpha() or letter == " " for letter in text) / (len(text) or 1)


def _read_part(text: str, query: Query, weight: float) -> Part:
    places = {term: place for place, term in enumerate(dict.fromkeys(term_hashes(text)))}
    if query.model is None or query.signals == "keywords" or not text:
        return Part(list(places), None, weight)
    text = text[: 2 * _LONG_CHARACTERS]
    encoded = query.model.load().encode(text, query=True)
    term_at = np.full(len(text) + 1, -1)
    for start, end, hashes in located_hashes(text):
        term_at[start + 1 : end + 1] = places.get(hashes[0], -1) if hashes else -1
    token_terms = term_at[encoded.spans[:, 1]]
    in_word = token_terms >= 0
    bits = to_bits(encoded.tokens[in_word], token_centre(query.model))
    meaning = Meaning(
        encoded.vector, vector_centre(query.model), bits, token_terms[in_word].tolist()
    )
    return Part(list(places), meaning, weight)
