"""Where each token lies in its text. The tokenizer gives ids alone, so they are lined up here."""

import unicodedata
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from tokenizers import CompiledTokenizer

# How far past the last token the next is sought. Unknown words in between are left behind.
_LOOK_AHEAD = 256


def token_spans(tokenizer: "CompiledTokenizer", text: str, ids: list[int]) -> NDArray[np.int32]:
    pieces = tokenizer.decode_tokens(ids)
    data = text.encode()
    # A byte-level token has one letter for each byte, and such tokens cover the text.
    edges = list(accumulate(map(len, pieces), initial=0))
    if edges[-1] != len(data) or tokenizer.decode(ids, skip_special_tokens=False) != text:
        return _search(text, pieces)
    spans = np.array(list(pairwise(edges)), np.int32).reshape(-1, 2)
    if not text.isascii():
        begun = ((np.frombuffer(data, np.uint8) & 0xC0) != 0x80).cumsum()  # up to each byte
        spans[:, 0], spans[:, 1] = begun[spans[:, 0]] - 1, begun[spans[:, 1] - 1]
    return spans


def _search(text: str, pieces: list[str]) -> NDArray[np.int32]:
    """Find each piece in turn. One that the text does not spell, as `[UNK]`, has an empty span."""
    folded = text.lower()
    origins: Sequence[int] = range(len(text))
    if not text.isascii():
        letters = [_fold(letter) for letter in text]
        folded = "".join(letters)
        origins = [index for index, letter in enumerate(letters) for _ in letter]
    spans, cursor, end = [], 0, 0
    for piece in pieces:
        spelling = _fold(piece.removeprefix("##").lstrip("▁Ġ"))
        found = folded.find(spelling, cursor, cursor + len(spelling) + _LOOK_AHEAD)
        if found < 0 or not spelling:
            spans.append((end, end))
            continue
        cursor = found + len(spelling)
        end = origins[cursor - 1] + 1
        spans.append((origins[found], end))
    return np.array(spans, np.int32).reshape(-1, 2)


def _fold(text: str) -> str:
    """Drop what normalisers may: case, accents and invisible marks."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text).casefold()
    return "".join(each for each in letters if unicodedata.category(each) not in ("Mn", "Cf"))
