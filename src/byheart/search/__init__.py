"""Indexes derived from the store, and search over them."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TypeVar

from byheart.embedding import Model
from byheart.search.corpus import Corpus, TableCorpus
from byheart.search.encodings import encode_memory
from byheart.search.index import Index, catching_up_once
from byheart.search.local.index import LocalIndex
from byheart.search.local.table import Table
from byheart.search.passages import best_excerpt
from byheart.search.queries import CURRENT, CURRENT_NOTES, UNARCHIVED, UNSURE, Filter, Match, Query
from byheart.search.ranking.query import ParsedQuery, read_query
from byheart.search.ranking.rank import DEPTH, can_help, rank, rerank, turns_to_read
from byheart.settings import Settings
from byheart.stores import RecordSource, Store

__all__ = [
    "CURRENT",
    "CURRENT_NOTES",
    "UNARCHIVED",
    "UNSURE",
    "Filter",
    "Index",
    "Indexes",
    "Match",
    "Query",
    "best_excerpt",
    "catching_up_once",
    "encode_memory",
    "open_indexes",
    "read_corpus",
    "search",
]

T = TypeVar("T")


class Indexes:
    """The index of each space, opened on first use."""

    def __init__(self, open_index: Callable[[str], Index], model: Model) -> None:
        self._open = open_index
        self._model = model
        self._indexes: dict[str, Index] = {}

    @classmethod
    def local(cls, source: RecordSource, folder: Path, model: Model) -> "Indexes":
        return cls(partial(LocalIndex, source, folder, model), model)

    @classmethod
    def in_postgres(cls, store: Store, model: Model) -> "Indexes":
        from byheart.search.postgres.index import PostgresIndex
        from byheart.search.postgres.tables import Database
        from byheart.stores.postgres import PostgresStore

        assert isinstance(store, PostgresStore)  # the settings allow no other
        return cls(partial(PostgresIndex, Database(store), model), model)

    def __getitem__(self, space: str) -> Index:
        return self._indexes.get(space) or self._indexes.setdefault(space, self._open(space))

    def mount(self, space: str, source: RecordSource) -> None:
        """Index a space of another source, in memory only."""
        self._indexes[space] = LocalIndex(source, None, self._model, space)

    def unmount(self, space: str) -> None:
        del self._indexes[space]

    def close(self) -> None:
        for index in list(self._indexes.values()):
            index.close()


def open_indexes(store: Store, settings: Settings, model: Model) -> Indexes:
    if settings.index == "postgres":
        return Indexes.in_postgres(store, model)
    return Indexes.local(store, settings.home / "index" / store.identity, model)


def search(indexes: Sequence[Index], query: Query, filter: Filter, k: int) -> list[Match]:
    """The best `k` memories that pass the filter, from all the indexes together."""
    if k <= 0:
        return []
    parsed = read_query(query)  # models run before and after the locks, never under them
    reranker = query.reranker if query.reranker and can_help(query.text) else None
    wanted = max(k, DEPTH) if reranker else k
    turns: dict[str, str] = {}

    def best_matches(corpus: Corpus) -> list[Match]:
        nonlocal turns
        hits = rank(corpus, parsed, wanted) if corpus.allowed.any() else []
        turns = turns_to_read(corpus, hits) if reranker else {}
        return [hit.match for hit in hits]

    matches = read_corpus(indexes, parsed, filter, wanted, best_matches)
    if reranker and turns and query.can_rerank():
        matches = rerank(matches, turns, reranker, query.text, query.explain)
    return matches[:k]


def read_corpus(
    indexes: Sequence[Index],
    parsed: ParsedQuery,
    filter: Filter,
    k: int,
    read: Callable[[Corpus], list[T]],
) -> list[T]:
    """What `read` finds in the indexes as one corpus, which is valid only during that call.

    An index in PostgreSQL contributes only its best candidates for the query. While `read`
    returns fewer than `k` items, it is called again with more of them.
    """
    ordered = sorted(set(indexes), key=lambda index: (index.space, id(index)))
    with ExitStack() as locks:  # which every thread takes in this order
        tables: dict[Index, Table] = {
            index: locks.enter_context(index.reading())
            for index in ordered
            if isinstance(index, LocalIndex)
        }
        if len(tables) < len(ordered):
            from byheart.search.postgres.index import read_candidates

            return read_candidates(ordered, tables, parsed, filter, k, read)
        spaces = [(table, index.source) for index, table in tables.items() if len(table)]
        return read(TableCorpus(spaces, filter)) if spaces else []
