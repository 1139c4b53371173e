"""Links the unlinked notes that are related, yet not so alike that any search finds both."""

from collections.abc import Sequence
from dataclasses import dataclass

from byheart.lifecycle import attached
from byheart.lifecycle.concepts import Vocabulary, reasons
from byheart.lifecycle.links import MOST_LINKS, Links
from byheart.lifecycle.neighbours import Graph, Step
from byheart.memory.context import Context


@dataclass(frozen=True, slots=True)
class Association:
    ids: tuple[str, str]
    similarity: float
    reasons: list[str]


def discover(
    context: Context, ids: Sequence[str], graph: Graph, vocabulary: Vocabulary, step: Step
) -> list[Association]:
    """The most similar pairs in the band, of notes that count each other among their nearest."""
    settings, found = context.engine.settings, list[Association]()
    in_band = graph.mutual & (graph.similarity >= settings.association_min_similarity)
    in_band &= graph.similarity <= settings.association_max_similarity
    held: dict[str, set[str]] = {}
    for edges in attached.batches(in_band.nonzero()[0].tolist()):
        step(len(found) / (settings.association_max_pairs or 1))
        pairs = [(ids[graph.first[edge]], ids[graph.second[edge]]) for edge in edges]
        unread = {id for pair in pairs for id in pair} - held.keys()
        for id, links in attached.read(context.engine, Links, unread).items():
            held[id] = set(links.strengths(context.now))
        for edge, (one, other) in zip(edges, pairs, strict=True):
            if len(found) >= settings.association_max_pairs:
                return found
            is_full = max(len(held[one]), len(held[other])) >= MOST_LINKS
            if is_full or other in held[one] or one in held[other]:
                continue
            notes = [stored.memory for stored in context.load([one, other]).values()]
            if len(notes) == 2 and (why := reasons(notes[0], notes[1], vocabulary)):
                found.append(Association((one, other), float(graph.similarity[edge]), why))
                held[one].add(other)
                held[other].add(one)
    return found


def link(context: Context, associations: Sequence[Association]) -> None:
    partners: dict[str, list[str]] = {}
    for one, other in (association.ids for association in associations):
        partners.setdefault(one, []).append(other)
        partners.setdefault(other, []).append(one)

    def joined(id: str, links: Links) -> Links:
        for other in partners[id]:
            links = links.joined(other, context.now, used=False)
        return links

    attached.revise(context.engine, Links, list(partners), joined)
