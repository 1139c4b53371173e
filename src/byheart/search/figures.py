"""What an index knows of all its memories at once, for statistics that read none of them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from byheart.records import Memory
from byheart.search.arrays import Array, Mask
from byheart.search.entries import facet_hash
from byheart.search.filters import Filter, allowed_rows
from byheart.search.segments import Segment
from byheart.search.table import Table
from byheart.stores.base import Source


@dataclass(frozen=True, slots=True)
class Figures:
    """An item for each memory, in no order."""

    ids: Array
    """As bytes."""
    created: Array
    updated: Array
    """Both in Unix seconds."""
    importance: Array
    """Before any use."""
    size: Array
    """Of the text, in bytes."""

    def __len__(self) -> int:
        return len(self.ids)


def figures_of(table: Table, filter: Filter) -> Figures:
    columns: dict[str, list[Array]] = {
        name: [np.zeros(0)] for name in ("created", "updated", "importance", "size")
    }
    ids = [np.zeros(0, np.bytes_)]
    for segment, chosen in _chosen_heads(table, filter):
        rows = chosen.nonzero()[0]
        ids.append(segment.ids[rows])
        for name, pieces in columns.items():
            pieces.append(segment.rows[name][rows])
    joined = {name: np.concatenate(pieces) for name, pieces in columns.items()}
    return Figures(np.concatenate(ids), **joined)


def tags_of(table: Table, source: Source, filter: Filter, known: dict[int, str]) -> dict[str, int]:
    """`known` has the names of the tags found before, by hash, and gains the others."""
    tagged = [
        (segment, segment.tags.compress(chosen[segment.tags[:, 0]], axis=0))
        for segment, chosen in _chosen_heads(table, filter)
    ]
    hashes = np.concatenate([np.zeros(0, np.uint64), *(pairs[:, 1] for _, pairs in tagged)])
    tags, counts = np.unique(hashes, return_counts=True)
    count_of = dict(zip(tags.tolist(), counts.tolist(), strict=True))
    if any(is_new := [tag not in known for tag in count_of]):
        holders = np.concatenate([segment.ids[pairs[:, 0]] for segment, pairs in tagged])
        firsts = np.unique(hashes, return_index=True)[1]
        ids = {id.decode() for id in holders[firsts[is_new]].tolist()}
        known |= {facet_hash(f"tag:{name}"): name for name in named_tags(source, count_of, ids)}
    return {known[tag]: count for tag, count in count_of.items() if tag in known}


def named_tags(source: Source, count_of: dict[int, int], holders: set[str]) -> dict[str, int]:
    """An index holds only a hash of each tag, so one memory that has it is read for its name."""
    records = source.get(holders)
    names = {tag for one in records.values() if not one.erased for tag in one.read(Memory).tags}
    return {name: count for name in names if (count := count_of.get(facet_hash(f"tag:{name}")))}


def _chosen_heads(table: Table, filter: Filter) -> Iterator[tuple[Segment, Mask]]:
    heads = allowed_rows(table, filter) & table.column("is_head")
    for base, part in table.parts:
        if (chosen := heads[base : base + len(part)]).any():
            yield part if isinstance(part, Segment) else part.frozen(), chosen
