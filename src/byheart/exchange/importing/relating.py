"""The links between imported notes, made once all of them are in."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC
from typing import NamedTuple

from byheart.errors import InvalidInput
from byheart.lifecycle import attached
from byheart.lifecycle.links import Links
from byheart.memory import editing
from byheart.memory.context import Context
from byheart.memory.writing import id_for_source


class Relation(NamedTuple):
    source: str
    other: str
    replaces: bool


def apply(spaces: Mapping[str, Context], relations: Sequence[Relation]) -> int:
    """Returns how many join no two notes of one space."""
    joined = 0
    for space, context in spaces.items():
        for batch in attached.batches(relations, 1000):
            joined += _apply_in(context, space, batch)
    return max(0, len(relations) - joined)


def _apply_in(context: Context, space: str, relations: Sequence[Relation]) -> int:
    ids = {end: id_for_source(space, end) for relation in relations for end in relation[:2]}
    notes, now = context.load(ids.values()), context.now.astimezone(UTC)
    partners, joined = defaultdict(list), 0
    for source, other, replaces in relations:
        one, two = notes.get(ids[source]), notes.get(ids[other])
        if not one or not two or one is two:
            continue
        joined += 1
        if not replaces:
            partners[one.id].append(two.id)
            partners[two.id].append(one.id)
        elif two.id not in one.memory.supersedes:
            with suppress(InvalidInput):  # one of them was replaced here, which stands
                editing.supersede(context, [two.id], one.id)

    def linked(id: str, links: Links) -> Links:
        for partner in partners[id]:
            links = links if partner in links.pruned else links.joined(partner, now, used=False)
        return links

    attached.revise(context.engine, Links, list(partners), linked)
    return joined
