"""Finds what a person wrote before, after or amid a pasted log."""

import re
from itertools import takewhile

LONG_CHARACTERS = 400
UNSPACED = re.compile(r"[\u0e00-\u109f\u1780-\u17ff\u2e80-\ud7ff]")
"""A letter of a script whose words are not told by spaces."""

_SENTENCE_BREAK = re.compile(r"\n|(?<=[.!?])\s|(?<=[。！？])")
_PLAIN_WORD = re.compile(r"\W?[^\W\d_]+(?:['’-][^\W\d_]+)?\W{0,2}")
_STOPS = tuple(".!?。！？")
_SAMPLED_SENTENCES = 100


def take_apart(text: str) -> tuple[list[str], bool]:
    """The sentences that may be the real question, and whether the rest is mostly not prose."""
    sentences = [found for piece in _SENTENCE_BREAK.split(text) if (found := piece.strip())]
    first, last = sentences[0], sentences[-1]
    if not _is_prose(last):  # without a line break, the question runs on from the log
        last = " ".join(reversed(list(takewhile(_PLAIN_WORD.fullmatch, reversed(last.split())))))
    if not _is_prose(first):
        first = " ".join(takewhile(_PLAIN_WORD.fullmatch, first.split()))
    asked = [sentence for sentence in sentences if sentence.endswith(("?", "？"))]
    sample = sentences[:_SAMPLED_SENTENCES]
    written = sum(len(one) for one in sample if one.endswith(_STOPS) and _is_prose(one))
    return list(filter(_is_prose, [first, last, *asked[-1:]])), written < sum(map(len, sample)) / 2


def _is_prose(sentence: str) -> bool:
    if len(sentence) > LONG_CHARACTERS or sentence.endswith(":"):  # it only introduces
        return False
    words = sentence.split()
    plain = sum(1 for word in words if _PLAIN_WORD.fullmatch(word))
    return plain >= max(3, 0.7 * len(words)) or len(UNSPACED.findall(sentence)) > 3
