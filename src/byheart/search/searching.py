"""A search, from the query to its matches."""

from collections.abc import Sequence
from contextlib import ExitStack

from byheart.search.collection import Collection
from byheart.search.filters import Filter
from byheart.search.index import Index
from byheart.search.queries import Match, Query
from byheart.search.ranking import deep
from byheart.search.ranking.rank import Hit, rank
from byheart.search.ranking.reading import read_query


def search(indexes: Sequence[Index], query: Query, filter: Filter, k: int) -> list[Match]:
    """The best `k` memories that pass the filter, from the indexes as one collection."""
    reading = read_query(query)  # models run before and after the locks, never under them
    reranker = query.reranker if query.reranker and deep.can_help(query.text) else None
    wanted = max(k, deep.DEPTH) if reranker else k

    def judge(collection: Collection) -> tuple[list[Hit], dict[str, str]]:
        hits = rank(collection, reading, wanted) if collection.allowed.any() else []
        return hits, deep.turns_to_read(collection, hits) if reranker else {}

    if k <= 0:
        return []
    with ExitStack() as stack:
        # Every thread locks in the same order.
        ordered = sorted(set(indexes), key=lambda index: (index.space, id(index)))
        tables = {one: stack.enter_context(one.reading()) for one in ordered if one.is_in_memory}
        if len(tables) < len(ordered):
            from byheart.search.postgres.searching import judge_sample

            hits, turns = judge_sample(ordered, tables, reading, filter, wanted, judge)
        elif spaces := [(table, index.source) for index, table in tables.items() if len(table)]:
            hits, turns = judge(Collection(spaces, filter))
        else:
            return []
    matches = [hit.match for hit in hits]
    if reranker and turns:
        matches = deep.reranked(matches, turns, reranker, query.text, query.explain)
    return matches[:k]
