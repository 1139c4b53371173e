"""Which memories a read considers."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from byheart.search.arrays import Mask, Rows
from byheart.search.entries import facet_hash
from byheart.search.segments import COUNT_BITS
from byheart.search.table import Table


@dataclass(frozen=True, slots=True)
class Filter:
    all_of: tuple[str, ...] = ()
    """Facets, as `Memory.facets` gives them."""
    any_of: tuple[tuple[str, ...], ...] = ()
    """Each group needs one match."""
    none_of: tuple[str, ...] = ()
    since: datetime | None = None
    """On `created_at`, inclusive."""
    until: datetime | None = None
    """On `created_at`, exclusive."""
    superseded: bool | None = None
    """Whether a memory or tombstone of the same space names it in `supersedes`. None: either."""


def allowed_rows(table: Table, filter: Filter) -> Mask:
    """For each row, whether its memory passes."""
    allowed = np.zeros(len(table), bool)
    for rows, mask in _masks(table, filter):
        allowed[rows] = mask
    return allowed


def allowed_heads(table: Table, filter: Filter) -> Rows:
    """The first row of each memory that passes."""
    is_head = table.column("is_head")
    found = [
        (mask & is_head[rows]).nonzero()[0] + rows.start for rows, mask in _masks(table, filter)
    ]
    return np.concatenate(found) if found else np.zeros(0, np.intp)


def _masks(table: Table, filter: Filter) -> list[tuple[slice, Mask]]:
    """By segment, so that one that lacks a required facet costs a look-up and no scan."""
    groups = [*((facet,) for facet in filter.all_of), *filter.any_of]
    group_of = [number for number, group in enumerate(groups) for _ in group]
    facets = [*(facet for group in groups for facet in group), *filter.none_of]
    hashes = np.array([facet_hash(facet) for facet in facets], np.uint64)
    visible, created = table.column("visible"), table.column("created")
    masks = []
    for base, part in table.parts:
        found = part.find(hashes) if facets else []
        required = [(group_of[place], rows) for place, rows in found if place < len(group_of)]
        if len({group for group, _ in required}) < len(groups):
            continue
        rows = slice(base, base + len(part))
        mask = visible[rows].copy()
        for number in range(len(groups)):
            matches = [postings for group, postings in required if group == number]
            if max(map(len, matches)) < len(part):
                member = np.zeros(len(part), bool)
                for postings in matches:
                    member[postings >> COUNT_BITS] = True
                mask &= member
        for _, postings in found[len(required) :]:
            mask[postings >> COUNT_BITS] = False
        if filter.since is not None:
            mask &= created[rows] >= filter.since.timestamp()
        if filter.until is not None:
            mask &= created[rows] < filter.until.timestamp()
        if filter.superseded is not None:
            mask &= table.column("superseded")[rows] == filter.superseded
        masks.append((rows, mask))
    return masks
