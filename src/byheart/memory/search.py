"""Finds memories by a question or by labels, and says when search by meaning is incomplete."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Literal

from byheart import limits
from byheart.errors import InvalidInput, ModelUnavailable
from byheart.memory.context import Context
from byheart.memory.stored import StoredMemory, stored_spaces
from byheart.search import Filter, Match, Query, search

MODEL_MISSING = "The model is not on this machine yet: `byheart model fetch` downloads it."


def try_model(context: Context) -> None:
    """Raises ModelUnavailable unless it loads and runs."""
    context.engine.model.load().encode("A sentence to prove that the model runs.")


def explain_missing_model(context: Context, error: ModelUnavailable | None = None) -> None:
    if error:
        (cause,) = context.told([str(error)])
    elif context.engine.downloads.running:
        cause = "The model is being downloaded."
    else:
        cause = MODEL_MISSING
    context.notice(f"Search by meaning is not ready, so only keywords match. {cause}")


def explain_embed_queue(context: Context, spaces: Sequence[str]) -> None:
    """Count what has no vector yet, and see that it gets one."""
    engine = context.engine
    if waiting := sum(engine.indexes[space].unembedded_count() for space in spaces):
        engine.embed_queue.wake(stored_spaces(spaces))
        context.notice(
            f"Search by meaning is incomplete: {waiting:,} still to be embedded, "
            "which only keywords match until then."
        )


@dataclass(frozen=True, slots=True)
class SearchHit:
    stored: StoredMemory
    match: Match | None = None
    marks: list[str] = field(default_factory=list)
    """What the reader must know before trusting it."""


def recall(
    context: Context,
    text: str,
    spaces: Sequence[str],
    filter: Filter,
    count: int,
    *,
    signals: Literal["all", "meaning", "keywords"] = "all",
    deep: bool = False,
    explain: bool = False,
) -> list[SearchHit]:
    if len(text.encode()) > limits.QUERY_BYTES:
        raise InvalidInput("query: is past the limit of 64 KB. Send the part that matters.")
    reranker = context.engine.reranker if deep else None
    model = None if signals == "keywords" else context.engine.model
    query = Query(
        text, model, context.now, signals, reranker, partial(_can_rerank, context), explain
    )
    matches = _search(context, spaces, query, filter, count)
    stored = context.load([match.id for match in matches])
    return [SearchHit(stored[match.id], match) for match in matches if match.id in stored]


def newest(
    context: Context, spaces: Sequence[str], filter: Filter, count: int | None, offset: int = 0
) -> list[StoredMemory]:
    filter = _without_outdated(context, filter)
    return by_date(context, dict.fromkeys(spaces, filter), count, offset, newest_first=True)


def by_date(
    context: Context,
    filters: Mapping[str, Filter],
    count: int | None,
    offset: int,
    *,
    newest_first: bool,
) -> list[StoredMemory]:
    """One page over several spaces, each with its own filter."""
    indexes = context.engine.indexes
    sizes = {space: indexes[space].count(one) if offset else 0 for space, one in filters.items()}
    selections, start, total = [], offset, sum(sizes.values())
    if offset > total:
        return []
    for space, filter in filters.items():
        # These precede the page even if all of the other spaces precede them.
        skipped = min(max(offset - (total - sizes[space]), 0), sizes[space])
        limit = None if count is None else offset - skipped + count
        select = indexes[space].select
        selections.append(select(filter, newest_first=newest_first, limit=limit, offset=skipped))
        start -= skipped
    merged = heapq.merge(*selections, key=lambda entry: entry[1], reverse=newest_first)
    page = islice(merged, start, None if count is None else start + count)
    return list(context.load([id for id, _ in page]).values())


def count_of(context: Context, spaces: Sequence[str], filter: Filter) -> int:
    filter = _without_outdated(context, filter)
    return sum(context.engine.indexes[space].count(filter) for space in spaces)


def _without_outdated(context: Context, filter: Filter) -> Filter:
    """A local note that a team note stands in for counts as superseded."""
    if context.team and context.team.heirs and filter.superseded is False:
        return replace(filter, except_ids=tuple(context.team.heirs))
    return filter


def _search(
    context: Context, spaces: Sequence[str], query: Query, filter: Filter, count: int
) -> list[Match]:
    engine = context.engine
    indexes = [engine.indexes[space] for space in spaces]
    if query.signals == "keywords":
        return search(indexes, query, filter, count)
    failure = None
    if engine.model.on_disk:
        try:
            if context.team:
                context.team.embed()
            matches = search(indexes, query, filter, count)
        except ModelUnavailable as error:
            failure = error
        else:
            explain_embed_queue(context, spaces)
            return matches
    explain_missing_model(context, failure)
    engine.embed_queue.wake(stored_spaces(spaces))
    by_keywords = replace(query, model=None, signals="keywords", reranker=None)
    return search(indexes, by_keywords, filter, count)


def _can_rerank(context: Context) -> bool:
    engine = context.engine
    if engine.reranker.on_disk:
        return True
    engine.downloads.fetch_in_background(engine.reranker)
    context.notice(
        "This recall took the usual effort: the model for deep recall is not on this machine yet. "
        "`byheart model fetch --reranker` downloads it."
    )
    return False
