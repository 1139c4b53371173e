"""A search, from the query to its matches."""

from collections.abc import Sequence
from contextlib import ExitStack

from byheart.search.collection import Collection
from byheart.search.filters import Filter
from byheart.search.index import Index
from byheart.search.queries import Match, Query
from byheart.search.ranking import deep
from byheart.search.ranking.rank import rank
from byheart.search.ranking.reading import read_query


def search(indexes: Sequence[Index], query: Query, filter: Filter, k: int) -> list[Match]:
    """The best `k` memories that pass the filter, from the indexes as one collection."""
    reading = read_query(query)  # models run before and after the locks, never under them
    reranker = query.reranker if query.reranker and deep.can_help(query.text) else None
    with ExitStack() as stack:
        # Every thread locks in the same order.
        ordered = sorted(set(indexes), key=lambda index: (index.space, id(index)))
        tables = [(stack.enter_context(index.reading()), index.source) for index in ordered]
        spaces = [(table, source) for table, source in tables if len(table)]
        if not spaces or k <= 0:
            return []
        collection = Collection(spaces, filter)
        if not collection.allowed.any():
            return []
        hits = rank(collection, reading, max(k, deep.DEPTH) if reranker else k)
        turns = deep.turns_to_read(collection, hits) if reranker else {}
    matches = [hit.match for hit in hits]
    if reranker and turns:
        matches = deep.reranked(matches, turns, reranker, query.text, query.explain)
    return matches[:k]
