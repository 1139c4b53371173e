"""The sources of a read, and the raw lookups in their indexes: by a query, or by date.

Whatever shows notes to a user or an agent goes through `memory.read`, which builds on these.
"""

import heapq
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Literal

from byheart import limits
from byheart.domain import facets
from byheart.errors import InvalidInput, ModelUnavailable
from byheart.memory.context import Context
from byheart.memory.stored import StoredMemory, TeamNotes, stored_spaces
from byheart.projects.identity import clone_tag
from byheart.search import Filter, Match, Query, search

Signals = Literal["all", "meaning", "keywords"]

MODEL_MISSING = "The model is not on this machine yet: `byheart model fetch` downloads it."


def try_model(context: Context) -> None:
    """Raises ModelUnavailable unless it loads and runs."""
    context.engine.model.load().encode("A sentence to prove that the model runs.")


def explain_missing_model(context: Context, error: ModelUnavailable | None = None) -> None:
    if error:
        (cause,) = context.redact_errors([str(error)])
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
    """A memory in an answer. It has a `match` if a query found it."""

    stored: StoredMemory
    match: Match | None = None
    marks: list[str] = field(default_factory=list)
    """What the reader must know before trusting it."""


@dataclass(frozen=True, slots=True)
class Sources:
    """Where one read looks. `team.access.open_sources` makes one that includes team notes.

    Team notes are files that anybody may have committed. A read can reach only those in `team`,
    so a read that was opened for approved notes has no way to an unapproved one.
    """

    context: Context
    spaces: Sequence[str] = ()
    """The store's spaces to read."""
    team: TeamNotes | None = None

    @property
    def all_spaces(self) -> list[str]:
        return [*self.spaces, self.team.space] if self.team else list(self.spaces)

    def load(self, ids: Collection[str]) -> dict[str, StoredMemory]:
        """The memories among these ids that the caller may see, in any space, in order."""
        found = self.context.load(ids)
        if self.team is None:
            return found
        shared = self.team.get(ids).values()
        found |= {
            record.id: StoredMemory.read(record)
            for record in shared
            if record.kind == "memory" and not record.erased
        }
        return {id: found[id] for id in ids if id in found}

    def count(self, filter: Filter) -> int:
        return count_of(self.context, self.all_spaces, self.narrow(filter))

    def newest(self, filter: Filter, count: int | None, offset: int = 0) -> list[StoredMemory]:
        filters = dict.fromkeys(self.all_spaces, self.narrow(filter))
        ids = _ids_by_date(self.context, filters, count, offset, newest_first=True)
        return list(self.load(ids).values())

    def matches(
        self,
        text: str,
        filter: Filter,
        count: int,
        *,
        signals: Signals = "all",
        deep: bool = False,
        explain: bool = False,
    ) -> list[SearchHit]:
        """The best matches as they are stored, without marks."""
        if len(text.encode()) > limits.QUERY_BYTES:
            raise InvalidInput("`query` is past the limit of 64 KB. Send the part that matters.")
        context, engine = self.context, self.context.engine
        query = Query(
            text,
            None if signals == "keywords" else engine.model,
            context.now,
            signals=signals,
            reranker=engine.reranker if deep else None,
            can_rerank=partial(_can_rerank, context),
            explain=explain,
        )
        matches = _search(self, query, self.narrow(filter), count)
        stored = self.load([match.id for match in matches])
        return [SearchHit(stored[match.id], match) for match in matches if match.id in stored]

    def narrow(self, filter: Filter) -> Filter:
        """Leave out diverged clones' notes, and those whose shared copy the team has edited."""
        for clone in self.context.diverged_clones:
            filter = filter.without(facets.tag(clone_tag(clone.git_stamp)))
        if self.team and self.team.replacements and filter.superseded is False:
            return replace(filter, except_ids=tuple(self.team.replacements))
        return filter


def newest(
    context: Context, spaces: Sequence[str], filter: Filter, count: int | None
) -> list[StoredMemory]:
    """The store's own memories, for code that changes or erases them."""
    return Sources(context, spaces).newest(filter, count)


def count_of(context: Context, spaces: Sequence[str], filter: Filter) -> int:
    return sum(context.engine.indexes[space].count(filter) for space in spaces)


def by_date(
    context: Context,
    filters: Mapping[str, Filter],
    count: int | None,
    offset: int,
    *,
    newest_first: bool,
) -> list[StoredMemory]:
    """One page over several spaces of the store, each with its own filter."""
    ids = _ids_by_date(context, filters, count, offset, newest_first=newest_first)
    return list(context.load(ids).values())


def _ids_by_date(
    context: Context,
    filters: Mapping[str, Filter],
    count: int | None,
    offset: int,
    *,
    newest_first: bool,
) -> list[str]:
    indexes = context.engine.indexes
    sizes = {
        space: indexes[space].count(filter) if offset else 0 for space, filter in filters.items()
    }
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
    return [id for id, _ in page]


def _search(sources: Sources, query: Query, filter: Filter, count: int) -> list[Match]:
    """Falls back to keywords, and says so, where the model is missing or fails."""
    context, engine, spaces = sources.context, sources.context.engine, sources.all_spaces
    indexes = [engine.indexes[space] for space in spaces]
    if query.signals == "keywords":
        return search(indexes, query, filter, count)
    failure = None
    if engine.model.on_disk:
        try:
            if sources.team:
                sources.team.embed()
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
    """Starts the reranker's download if it is missing."""
    engine = context.engine
    if engine.reranker.on_disk:
        return True
    engine.downloads.fetch_in_background(engine.reranker)
    context.notice(
        "This recall took the usual effort: the model for deep recall is not on this machine yet. "
        "`byheart model fetch --reranker` downloads it."
    )
    return False
