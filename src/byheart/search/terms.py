"""The terms by which text is found: stemmed words, identifiers whole and split, and bigrams."""

import re
import threading
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain

import regex
import Stemmer
from xxhash import xxh3_64_intdigest

TERMS_VERSION = f"1 {Stemmer.version()}"
"""Raise the number when the terms of any text change: snapshots are then rebuilt."""

_LONGEST_CACHED = 40
_LONGEST_STEMMED = 40

# Korean has spaces, but its particles join the word before them.
_UNSPACED = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
)
_WORD = rf"[[\p{{L}}\p{{N}}\p{{M}}]--{_UNSPACED}]++"
_PIECE = regex.compile(
    rf"""(?P<unspaced>{_UNSPACED}+)
       | (?:(?<![\w.-])(?:--?|__?|[.$@\#]))?
         {_WORD} (?:(?:[-_./:\\'@]|::|__|://|->){_WORD})*+
         (?:(?:\+\+|[\#%]|__)(?![a-zA-Z]))?""",
    regex.VERBOSE | regex.V1,
)
_PATH_SEPARATOR = regex.compile(r"[/:\\]+|->")
_PLAIN_WORD = regex.compile(rf"{_WORD}(?:'t\b|\+\+|\#)?", regex.V1)
_HUMP = regex.compile(r"\p{Lu}+s?(?!\p{Ll})|\p{Lu}?[^\p{Lu}\d]+|\d+")
_CLITIC = regex.compile(r"(?<=\w)'(?:s|m|d|re|ve|ll)\b", regex.IGNORECASE)
# Latin, Greek and Cyrillic accents, optional Hebrew and Arabic vowels, and invisible marks.
_ACCENT = regex.compile("[\u0300-\u036f\u0591-\u05bd\u0640\u064b-\u065f\xad\ufe0f\ufeff]")
_UNDECOMPOSED = str.maketrans("đĐłŁøØı’‐‑", "dDlLoOi'--")
_IDEOGRAPH = regex.compile(r"\p{Han}")
_CHUNK = regex.compile(rf"{_UNSPACED}{{1,{_LONGEST_CACHED}}}|[\S--{_UNSPACED}]+", regex.V1)
_ASCII_CHUNK = re.compile(r"\S+")  # the same there, and twice as quick

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()


def terms(text: str) -> list[str]:
    """Every term of the text, in order, with repeats."""
    return [term for chunk in text.split() for term in terms_in_chunk(chunk)]


def term_hash(term: str) -> int:
    return xxh3_64_intdigest(term.encode())


def term_hashes(text: str) -> Iterator[int]:
    """The hash of each of `terms(text)`, several times quicker."""
    chunks = text.split()
    all_short = max(map(len, chunks), default=0) <= _LONGEST_CACHED
    return chain.from_iterable(map(_cached_hashes if all_short else _hashes_in, chunks))


def located_hashes(text: str) -> list[tuple[int, int, tuple[int, ...]]]:
    """Start, end and term hashes of each run of the text between spaces or changes of script."""
    chunks = _ASCII_CHUNK.finditer(text) if text.isascii() else _CHUNK.finditer(text)
    return [(chunk.start(), chunk.end(), _hashes_in(chunk[0])) for chunk in chunks]


def forget_cached_words() -> None:
    _cached_hashes.cache_clear()
    _cached_terms.cache_clear()


def _hashes_in(chunk: str) -> tuple[int, ...]:
    return _cached_hashes(chunk) if len(chunk) <= _LONGEST_CACHED else _chunk_hashes(chunk)


def terms_in_chunk(chunk: str) -> Sequence[str]:
    """`terms` of a text that has no spaces."""
    return _cached_terms(chunk) if len(chunk) <= _LONGEST_CACHED else _chunk_terms(chunk)


def _chunk_hashes(chunk: str) -> tuple[int, ...]:
    return tuple(map(term_hash, terms_in_chunk(chunk)))


_cached_hashes = lru_cache(maxsize=1 << 15)(_chunk_hashes)


def _chunk_terms(chunk: str) -> list[str]:
    if not chunk.isascii():
        bare = _ACCENT.sub("", unicodedata.normalize("NFKD", chunk))
        chunk = unicodedata.normalize("NFC", bare).translate(_UNDECOMPOSED)
    elif (word := chunk.lstrip('"([`').rstrip('")]`.,:;!?')).isalnum():
        return _word_terms(word)
    found: list[str] = []
    for piece in _PIECE.finditer(_CLITIC.sub("", chunk)):
        found += _bigrams(piece[0]) if piece["unspaced"] else _name_terms(piece[0])
    return found


_cached_terms = lru_cache(maxsize=1 << 12)(_chunk_terms)


def _bigrams(run: str) -> list[str]:
    if len(run) == 1:
        return [run]
    # An ideograph is often a word by itself.
    return [run[at : at + 2] for at in range(len(run) - 1)] + _IDEOGRAPH.findall(run)


def _name_terms(name: str) -> list[str]:
    """A word, or a flag, path or identifier followed by its parts."""
    words = _PLAIN_WORD.findall(name)
    if words == [name]:
        return _word_terms(name)
    is_short_flag = len(name) == 2 and name[0] == "-"  # `-d` and `-D` differ
    found = [name if is_short_flag else name.casefold()]
    if len(steps := _PATH_SEPARATOR.split(name)) > 1:
        found += [step.casefold() for step in steps if not _PLAIN_WORD.fullmatch(step)]
    return found + [term for word in words for term in _word_terms(word)]


def _word_terms(word: str) -> list[str]:
    if not word.isalnum() or word.isdigit() or (word.isalpha() and word[1:].islower()):
        return [_stem(word)]
    humps = _HUMP.findall(word)
    is_hash = sum(map(str.isdigit, humps)) > 2
    parts = [hump for hump in humps if len(hump) > 1] if len(humps) > 1 and not is_hash else []
    return [_stem(part) for part in (word, *parts)]


def _stem(word: str) -> str:
    word = word.casefold()
    if len(word) > _LONGEST_STEMMED:
        return word
    with _stemmer_lock:
        stem: str = _stemmer.stemWord(word)
    return stem
