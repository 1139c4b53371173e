"""Which products are of which kind, so that "database" finds a note that says only "PostgreSQL".

A small model knows few products by name. Each line of `data/products.txt` has the phrases for a
kind, and then its products. Names that are everyday words in notes, such as Go, are left out.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from byheart.search.terms import term_hashes

_PRODUCTS_FILE = Path(__file__).parent / "data" / "products.txt"
_GENERAL_NOUNS = frozenset(term_hashes("tool library framework service provider system platform"))
"""They belong to the phrase before them, as in "payment provider"."""


def find_kinds(terms: list[int]) -> Iterator[tuple[list[int], list[int]]]:
    """For each kind that a query's terms name in a row: those terms, and its products' terms.

    A query that names one of the products itself is not about the others.
    """
    kinds = _read_kinds()
    for place, term in enumerate(terms):
        for phrase, names in kinds.get(term, ()):
            if terms[place : (end := place + len(phrase))] == phrase:
                products = [next(term_hashes(name)) for name in names.split()]
                if set(products).isdisjoint(terms):
                    yield [*phrase, *_GENERAL_NOUNS.intersection(terms[end : end + 1])], products


@cache
def _read_kinds() -> dict[int, list[tuple[list[int], str]]]:
    """Each phrase with its products, by its first term."""
    kinds: dict[int, list[tuple[list[int], str]]] = {}
    for line in _PRODUCTS_FILE.read_text(encoding="utf-8").splitlines():
        phrases, _, names = line.partition(":")
        for phrase in phrases.split(","):
            terms = [next(term_hashes(word)) for word in phrase.split()]
            kinds.setdefault(terms[0], []).append((terms, names))
    return kinds
