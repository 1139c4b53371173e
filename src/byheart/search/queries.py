"""What a search asks, which memories it considers, and what it answers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING, Literal

import numpy as np

from byheart.domain import facets
from byheart.domain.facets import Facet
from byheart.search.arrays import Array, Mask, Rows
from byheart.search.entries import facet_hash, key_of
from byheart.search.local.segments import COUNT_BITS
from byheart.search.local.table import Table

if TYPE_CHECKING:
    from byheart.embedding import Model, Reranker


@dataclass(frozen=True, slots=True)
class Filter:
    all_of: tuple[Facet, ...] = ()
    any_of: tuple[tuple[Facet, ...], ...] = ()
    """Each group needs one match."""
    none_of: tuple[Facet, ...] = ()
    since: datetime | None = None
    """On `created_at`, inclusive."""
    until: datetime | None = None
    """On `created_at`, exclusive."""
    superseded: bool | None = None
    """Whether a memory or tombstone of the same space names it in `supersedes`. None: either."""
    except_ids: tuple[str, ...] = ()

    def having(self, *required: Facet) -> Filter:
        """This filter, requiring each facet, even one that it excluded."""
        none_of = tuple(facet for facet in self.none_of if facet not in required)
        return replace(self, all_of=(*self.all_of, *required), none_of=none_of)

    def having_any(self, choices: Iterable[Facet]) -> Filter:
        """This filter, requiring one of the facets. No facets require nothing."""
        group = tuple(choices)
        return replace(self, any_of=(*self.any_of, group)) if group else self

    def without(self, *excluded: Facet) -> Filter:
        return replace(self, none_of=(*self.none_of, *excluded))

    def allowing(self, facet: Facet) -> Filter:
        return replace(self, none_of=tuple(other for other in self.none_of if other != facet))


UNARCHIVED = Filter(none_of=(facets.ARCHIVED, facets.form("summary")))
"""Memories outside the archive, superseded or not. Summaries only restate others."""
CURRENT = replace(UNARCHIVED, superseded=False)
"""The memories that hold today: neither archived nor superseded."""
CURRENT_NOTES = CURRENT.having(facets.form("note"))


def allowed_rows(table: Table, filter: Filter) -> Mask:
    """Read only: for each row, whether its memory passes."""
    return table.derived(_allowed_rows, filter)


def _allowed_rows(table: Table, filter: Filter) -> Mask:
    allowed = np.zeros(len(table), bool)
    for rows, mask in _labelled(table, filter):
        allowed[rows] = mask
    _narrowed(allowed, table, filter, slice(None)).setflags(write=False)
    return allowed


def allowed_heads(table: Table, filter: Filter) -> Rows:
    """Read only: the first row of each memory that passes."""
    return table.derived(_allowed_heads, filter)


def _allowed_heads(table: Table, filter: Filter) -> Rows:
    found = [mask.nonzero()[0] + base for base, mask in _heads(table, filter)]
    return np.concatenate(found) if found else np.zeros(0, np.intp)


def count_allowed(table: Table, filter: Filter) -> int:
    return table.derived(_count_allowed, filter)


def _count_allowed(table: Table, filter: Filter) -> int:
    return sum(int(np.count_nonzero(mask)) for _, mask in _heads(table, filter))


def _heads(table: Table, filter: Filter) -> Iterator[tuple[int, Mask]]:
    is_head = table.column("is_head")
    for rows, mask in _labelled(table, filter):
        # NumPy is many times slower with a single value than with a second array.
        heads = is_head[rows].copy() if mask is True else is_head[rows] & mask
        yield rows.start, _narrowed(heads, table, filter, rows)


def _labelled(table: Table, filter: Filter) -> Iterator[tuple[slice, Mask | bool]]:
    """The rows with the right facets. A segment that lacks a required one is not scanned."""
    if not len(table):  # as a user's own space often is
        return
    groups = [*((facet,) for facet in filter.all_of), *filter.any_of]
    group_of = [number for number, group in enumerate(groups) for _ in group]
    facets = [*(facet for group in groups for facet in group), *filter.none_of]
    hashes = np.array([*map(facet_hash, facets), *map(key_of, filter.except_ids)], np.uint64)
    for base, part in table.parts:
        size = len(part)
        required: list[list[Array]] = [[] for _ in groups]
        excluded: list[Array] = []
        for place, postings in part.find(hashes) if len(hashes) else ():
            (required[group_of[place]] if place < len(group_of) else excluded).append(postings)
        if not all(required):
            continue
        mask: Mask | bool = ~_members(excluded, size) if excluded else True
        for matches in required:
            if len(matches[0]) < size:
                mask = _members(matches, size) & mask
        yield slice(base, base + size), mask


def _members(matches: list[Array], size: int) -> Mask:
    members = np.zeros(size, bool)
    for postings in matches:
        members[postings >> COUNT_BITS] = True
    return members


def _narrowed(mask: Mask, table: Table, filter: Filter, rows: slice) -> Mask:
    mask &= table.column("visible")[rows]
    if filter.since is not None:
        mask &= table.column("created")[rows] >= filter.since.timestamp()
    if filter.until is not None:
        mask &= table.column("created")[rows] < filter.until.timestamp()
    if filter.superseded is not None:
        superseded = table.column("superseded")[rows]
        mask &= superseded if filter.superseded else ~superseded
    return mask


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    model: Model | None
    """The model of the indexes, which the search loads. None searches by keywords alone."""
    now: datetime
    """In the caller's time zone."""
    signals: Literal["all", "meaning", "keywords"] = "all"
    reranker: Reranker | None = None
    can_rerank: Callable[[], bool] = lambda: True
    """Asked only when there are turns to rerank, so that a reranker is fetched only for use."""
    explain: bool = False


FITS = 0.45
"""Below this fit, recall warns that its hits may not answer."""
POOR_FIT = 0.3
"""Below this fit, it says that nothing fits well."""
UNSURE = 0.1
"""Below this confidence, a hit is seldom an answer."""


@dataclass(frozen=True, slots=True)
class Match:
    id: str
    span: tuple[int, int]
    """The best passage in `Memory.text`."""
    score: float
    similarity: float | None
    """The cosine of that passage to the query, if both have a vector."""
    confidence: float
    """The chance that this memory answers the query."""
    fit: float
    """The chance that one of the search's first hits does."""
    shares: dict[str, float] = field(default_factory=dict)
    """Each signal's part of the score, if the query asks to explain."""

    @property
    def fits(self) -> bool:
        return self.fit >= FITS and self.confidence >= UNSURE
