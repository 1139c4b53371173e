"""Splits long text into passages, and picks the excerpt that shows why one matched."""

import re
from collections import Counter

from semantic_text_splitter import TextSplitter

from byheart.search.terms import located_hashes, term_hashes

Span = tuple[int, int]

PASSAGE_BYTES = 1000
"""In UTF-8, which follows the number of tokens across scripts better than characters do."""
_OVERLAP = 0.15
_BLOCK_CHARACTERS = 20_000
_GAP = re.compile(r"\s{200,}")


def split_passages(text: str) -> list[Span]:
    """Start and end of each passage, cut at paragraphs and sentences. There is at least one."""
    if _size(text) <= PASSAGE_BYTES:
        return [(0, len(text))]
    spans: list[Span] = []
    start = 0
    # By blocks, since the splitter's time grows faster than the text where nothing divides it.
    while len(text) - start > _BLOCK_CHARACTERS:
        *whole, last = _split(text, start, start + _BLOCK_CHARACTERS) or [(start, start)]
        spans += whole
        start = last[0] if last[0] > start else start + _BLOCK_CHARACTERS
        if not whole and last[1] > last[0] and start > last[0]:
            spans.append(last)
    return spans + _split(text, start, len(text)) or [(0, 0)]


def _split(text: str, start: int, end: int) -> list[Span]:
    block = text[start:end]
    capacity = PASSAGE_BYTES * len(block) // _size(block)
    splitter = TextSplitter(capacity, overlap=int(capacity * _OVERLAP))
    # The splitter takes minutes over thousands of blank lines, unless they are bare newlines.
    block = _GAP.sub(lambda gap: "\n" * len(gap[0]), block)
    return [(start + at, start + at + len(chunk)) for at, chunk in splitter.chunk_indices(block)]


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


EMBEDDED_CHARACTERS = 600
_NAMES_AN_ERROR = re.compile(
    r"\w(?:Error|Exception)\b|\b(?:error|fatal|panic|failed|caused by)[:\[!]", re.IGNORECASE
)


def embedded_part(query: str) -> str:
    """What the model reads of a long query. Keywords are taken from all of it.

    A request opens with its subject, and more of it finds no more. An error may name its cause at
    either end.
    """
    half = EMBEDDED_CHARACTERS // 2
    if len(query) > EMBEDDED_CHARACTERS and _NAMES_AN_ERROR.search(query[-half:]):
        return f"{query[:half]}\n{query[-half:]}"
    return query[:EMBEDDED_CHARACTERS]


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
