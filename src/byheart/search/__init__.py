"""Indexes derived from the store, and search over them."""

from byheart.search.encodings import encode_memory
from byheart.search.excerpts import best_excerpt
from byheart.search.filters import Filter
from byheart.search.index import Index, Indexes, catching_up_once
from byheart.search.opening import open_indexes
from byheart.search.queries import Match, Query
from byheart.search.ranking.confidence import NOTHING_FITS
from byheart.search.searching import search

__all__ = [
    "NOTHING_FITS",
    "Filter",
    "Index",
    "Indexes",
    "Match",
    "Query",
    "best_excerpt",
    "catching_up_once",
    "encode_memory",
    "open_indexes",
    "search",
]
