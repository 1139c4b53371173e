"""Recall that goes on from its matches, along links and to notes that name the same things."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from byheart.domain.importance import entities
from byheart.memory.context import Context
from byheart.memory.search import SearchHit, Sources
from byheart.memory.usage import links_of
from byheart.search import Filter

HOPS = 3
SEEDS = 3
ENTITY_STRENGTH = 0.4
"""A little less than a new link."""

_FOR_A_HOP = 0.9
_FOLLOWED = 50
_ENTITIES = 5
_COMMON_ENTITY = 8
"""An entity in more notes than this, such as the project's name, ties none of them together."""


@dataclass(frozen=True, slots=True)
class LinkedHit:
    """A memory that links lead to from a match."""

    id: str
    via: str
    weight: float
    hops: int


def follow_links(
    context: Context,
    seeds: Mapping[str, float],
    spaces: Sequence[str],
    filter: Filter,
    hops: int = HOPS,
) -> list[LinkedHit]:
    """What links lead to, best first. Each hop weakens. Only what passes the filter leads on."""
    engine, reached, frontier = context.engine, dict[str, LinkedHit](), dict(seeds)
    for hop in range(1, hops + 1):
        offers = [
            LinkedHit(id, via, frontier[via] * strength * _FOR_A_HOP, hop)
            for via, links in links_of(context, frontier).items()
            for id, strength in links.strengths(context.now).items()
            if id not in seeds
        ]
        ids = [offer.id for offer in offers]
        passing = {id for space in spaces for id in engine.indexes[space].passing(ids, filter)}
        frontier = {}
        for offer in sorted(offers, key=lambda offer: -offer.weight):
            is_better = offer.id not in reached or offer.weight > reached[offer.id].weight
            if offer.id in passing and is_better and len(frontier) < _FOLLOWED:
                reached[offer.id], frontier[offer.id] = offer, offer.weight
    return sorted(reached.values(), key=lambda link: -link.weight)


def associate(
    sources: Sources, matches: Sequence[SearchHit], filter: Filter, count: int
) -> list[SearchHit]:
    """The matches and what they lead to, by weight. Nothing outranks the match that led to it."""
    weights = {hit.stored.id: hit.match.confidence for hit in matches if hit.match}
    if not weights:
        return list(matches)
    filter, seeds = replace(filter, superseded=False), dict(list(weights.items())[:SEEDS])
    best = matches[0]
    reached = [
        (link.id, link.weight, f"linked to {link.via}")
        for seed in seeds.items()  # apart, so that a weak match can be lifted by a strong one
        for link in follow_links(sources.context, dict([seed]), sources.all_spaces, filter)[:count]
    ]
    reached += [
        (
            id,
            seeds.get(best.stored.id, 0) * ENTITY_STRENGTH,
            f"shares an entity with {best.stored.id}",
        )
        for id in _naming_the_same(sources, best, filter)
    ]
    marks: dict[str, str] = {}
    room = max(HOPS, count // 3)  # the rest of the answer stays with the matches
    for id, weight, mark in sorted(reached, key=lambda entry: -entry[1]):
        if weight > weights.get(id, 0) and len(marks) < room:
            weights[id], marks[id] = weight, mark
    found = {hit.stored.id: hit for hit in matches}
    ids = sorted(weights, key=lambda id: -weights[id])[:count]
    loaded = sources.load([id for id in ids if id not in found])
    found |= {id: SearchHit(stored) for id, stored in loaded.items()}
    return [
        replace(found[id], marks=[*found[id].marks, marks[id]]) if id in marks else found[id]
        for id in ids
        if id in found
    ]


def _naming_the_same(sources: Sources, found: SearchHit, filter: Filter) -> list[str]:
    sharing = []
    for entity in entities(found.stored.memory.text)[:_ENTITIES]:
        candidates = sources.matches(entity, filter, _COMMON_ENTITY + 1, signals="keywords")
        ids = [hit.stored.id for hit in candidates if entity in entities(hit.stored.memory.text)]
        if len(ids) <= _COMMON_ENTITY:
            sharing += [id for id in ids if id != found.stored.id]
    return sharing
