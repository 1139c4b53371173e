"""Indexes derived from the store, and search over them."""

from collections.abc import Sequence
from contextlib import ExitStack

from byheart.embedding import Model
from byheart.search.collection import Corpus
from byheart.search.encodings import encode_memory
from byheart.search.index import Index, Indexes, catching_up_once
from byheart.search.passages import best_excerpt
from byheart.search.queries import CURRENT, CURRENT_NOTES, UNARCHIVED, Filter, Match, Query
from byheart.search.ranking.query import read_query
from byheart.search.ranking.rank import (
    DEPTH,
    NOTHING_FITS,
    RankedHit,
    can_help,
    rank,
    rerank,
    turns_to_read,
)
from byheart.settings import Settings
from byheart.stores import Store


def open_indexes(store: Store, settings: Settings, model: Model) -> Indexes:
    if settings.index == "local":
        return Indexes(store, settings.home / "index" / store.identity, model)
    from byheart.search.postgres import PostgresIndexes
    from byheart.stores.postgres import PostgresStore

    assert isinstance(store, PostgresStore)  # the settings allow no other
    return PostgresIndexes(store, model)


def search(indexes: Sequence[Index], query: Query, filter: Filter, k: int) -> list[Match]:
    """The best `k` memories that pass the filter, from the indexes as one collection."""
    reading = read_query(query)  # models run before and after the locks, never under them
    reranker = query.reranker if query.reranker and can_help(query.text) else None
    wanted = max(k, DEPTH) if reranker else k

    def judge(collection: Corpus) -> tuple[list[RankedHit], dict[str, str]]:
        hits = rank(collection, reading, wanted) if collection.allowed.any() else []
        return hits, turns_to_read(collection, hits) if reranker else {}

    if k <= 0:
        return []
    with ExitStack() as stack:
        # Every thread locks in the same order.
        ordered = sorted(set(indexes), key=lambda index: (index.space, id(index)))
        tables = {one: stack.enter_context(one.reading()) for one in ordered if one.is_in_memory}
        if len(tables) < len(ordered):
            from byheart.search.postgres.index import rank_candidates

            hits, turns = rank_candidates(ordered, tables, reading, filter, wanted, judge)
        elif spaces := [(table, index.source) for index, table in tables.items() if len(table)]:
            hits, turns = judge(Corpus(spaces, filter))
        else:
            return []
    matches = [hit.match for hit in hits]
    if reranker and turns and query.can_rerank():
        matches = rerank(matches, turns, reranker, query.text, query.explain)
    return matches[:k]


__all__ = [
    "CURRENT",
    "CURRENT_NOTES",
    "NOTHING_FITS",
    "UNARCHIVED",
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
