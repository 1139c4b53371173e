"""Long text as passages that a model reads whole."""

import re

from semantic_text_splitter import TextSplitter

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
