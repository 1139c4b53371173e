"""Splits text into a model's tokens, and finds where in the text each token is."""

import unicodedata
from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from byheart.embedding import catalog


class Tokenizer(Protocol):
    opening: list[int]
    closing: list[int]
    """The special tokens that the model expects around a text."""

    def encode(self, text: str) -> list[int]:
        """The text's own tokens. Text that spells a special token, such as `[SEP]`, stays text."""

    def decode(self, ids: list[int]) -> str: ...

    def pieces(self, ids: list[int]) -> list[str]:
        """Each token as the vocabulary spells it."""


def open_tokenizer(folder: Path) -> Tokenizer:
    if (folder / catalog.VOCABULARY).exists():
        from byheart.embedding.vocabulary import Vocabulary

        return Vocabulary(folder / catalog.VOCABULARY)
    return JsonTokenizer(folder / catalog.TOKENIZER)


class JsonTokenizer:
    """Whatever a `tokenizer.json` describes."""

    def __init__(self, path: Path) -> None:
        import tokenizers

        described = tokenizers.Tokenizer.from_str(path.read_text(encoding="utf-8-sig"))
        described.padding = described.truncation = None
        self._compiled = described.compile()
        bare, wrapped = self.encode("a"), self._compiled.encode("a").ids
        start = wrapped.index(bare[0])
        self.opening, self.closing = wrapped[:start], wrapped[start + len(bare) :]

    def encode(self, text: str) -> list[int]:
        return self._compiled.encode(text, add_special_tokens=False, encode_special_tokens=True).ids

    def decode(self, ids: list[int]) -> str:
        return self._compiled.decode(ids, skip_special_tokens=False)

    def pieces(self, ids: list[int]) -> list[str]:
        return self._compiled.decode_tokens(ids)


# How far past the last token the next is sought. Unknown words in between are skipped.
_LOOK_AHEAD = 256


def token_spans(tokenizer: Tokenizer, text: str, ids: list[int]) -> NDArray[np.int32]:
    pieces = tokenizer.pieces(ids)
    data = text.encode()
    # A byte-level token has one letter for each byte, and such tokens cover the text.
    edges = list(accumulate(map(len, pieces), initial=0))
    if edges[-1] != len(data) or tokenizer.decode(ids) != text:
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
