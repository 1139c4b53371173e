"""The part of a passage that shows why it matched."""

import re
from collections import Counter

from byheart.search.passages import Span
from byheart.search.terms import located_hashes, term_hashes

_QUERY_END_CHARACTERS = 500
_AROUND_A_WORD = "\"'`()[]*.,:;!?"
_SENTENCE_START = re.compile(r"(?:[.!?]\s|[。！？\n])\s*")


def best_excerpt(text: str, span: Span, query_text: str, characters: int) -> Span:
    """At most `characters` within `span` of the text, around the most of the query's terms."""
    start, end = span
    if end - start <= characters:
        return span
    passage = text[start:end]
    if len(query_text) > 2 * _QUERY_END_CHARACTERS:
        query_text = f"{query_text[:_QUERY_END_CHARACTERS]} {query_text[-_QUERY_END_CHARACTERS:]}"
    first, last = _densest(passage, set(term_hashes(query_text)), characters)

    earliest = max(0, last - characters)
    sentences = [found.end() for found in _SENTENCE_START.finditer(passage, earliest, first)]
    if sentences or not earliest:
        opening = sentences[-1] if sentences else 0
    else:
        opening = min((earliest + first) // 2, len(passage) - characters)
        opening = passage.find(" ", opening, first) + 1 or opening
    closing = min(opening + characters, len(passage))
    if closing < len(passage) and (space := passage.rfind(" ", last, closing + 1)) > opening:
        closing = space
    return start + opening, start + closing


def matching_words(text: str, query_text: str) -> list[str]:
    """The words of the text, as it spells them, that share a term with the query."""
    wanted = set(term_hashes(query_text))
    runs = (text[at:end] for at, end, own in located_hashes(text) if not wanted.isdisjoint(own))
    return list(dict.fromkeys(run.strip(_AROUND_A_WORD) or run for run in runs))


def _densest(passage: str, wanted: set[int], characters: int) -> Span:
    """The shortest stretch of most worth. A term is worth less the more the passage repeats it."""
    hits = [
        (start, end, wanted.intersection(hashes))
        for start, end, hashes in located_hashes(passage)
        if not wanted.isdisjoint(hashes)
    ]
    repeats = Counter(term for _, _, terms in hits for term in terms)
    worth_of = {term: 1 / count for term, count in repeats.items()}.__getitem__
    best, best_rank = (0, 0), (0.0, 0)
    for place, (start, _, _) in enumerate(hits):
        seen: set[int] = set()
        worth = 0.0
        for _, end, terms in hits[place:]:
            if seen and end - start > characters:
                break
            if not terms <= seen:
                worth += sum(map(worth_of, terms - seen))
                seen |= terms
                if (rank := (round(worth, 6), start - end)) > best_rank:
                    best, best_rank = (start, min(end, start + characters)), rank
    return best
