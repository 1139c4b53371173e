"""Finds the newer notes on a note's subject, so that a changed decision is never shown alone."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import combinations

from byheart.domain import facets
from byheart.memory.contradictions import Claim
from byheart.memory.search import SearchHit, Sources
from byheart.memory.similarity import SimilarNote, are_distinct, find_similar
from byheart.memory.stored import StoredMemory
from byheart.search import CURRENT_NOTES
from byheart.search.terms import terms
from byheart.text.strings import clip

COMPARED = 30
"""How many notes at the head of an answer are compared with each other."""
MOST_NEWER = 2
_QUOTED_CHARACTERS = 240
_ONE_BATCH = timedelta(minutes=1)


@dataclass(slots=True)
class Neighbours:
    """By a note's id, the current notes that contradict it, and the newer ones on its subject."""

    of: dict[str, dict[str, SimilarNote]] = field(default_factory=dict)

    def add(self, note: StoredMemory, similar: SimilarNote) -> None:
        if not are_distinct(note, similar.stored):
            self.of.setdefault(note.id, {}).setdefault(similar.stored.id, similar)

    def put_newer_first(self, hits: Sequence[SearchHit], query: str) -> list[SearchHit]:
        """Where the query asks for nothing that only the older note says, their order is chance.

        Each keeps its own confidence.
        """
        ordered: list[SearchHit] = []
        for hit in hits:
            note = hit.stored
            outdated = {
                id
                for id, other in self.of.get(note.id, {}).items()
                if other.relation == "disagrees"
                and other.stored.age_order < note.age_order
                and set(terms(query)).intersection(terms(other.stored.memory.text))
                <= set(terms(note.memory.text))
            }
            places = (place for place, older in enumerate(ordered) if older.stored.id in outdated)
            ordered.insert(next(places, len(ordered)), hit)
        return ordered

    def marks(self, note: StoredMemory, shown: Collection[str]) -> list[str]:
        """A newer note is quoted, unless it is among those `shown` in the same answer."""
        if note.id not in self.of:
            return []
        found = sorted(self.of[note.id].values(), key=lambda similar: similar.stored.age_order)
        newer = [similar for similar in found if similar.stored.age_order > note.age_order]
        if not newer:
            return [f"disagrees with older {found[-1].stored.id}"]
        # A contradiction first, since it is surer, and then the latest.
        newer.sort(key=lambda similar: similar.relation == "disagrees")
        return [_mark_newer(similar, shown) for similar in reversed(newer[-MOST_NEWER:])]


def find_neighbours(
    sources: Sources, notes: Sequence[StoredMemory], count: int | None, *, search: bool
) -> Neighbours:
    """The neighbours of the first `count` notes: among `notes`, and as recorded when saved.

    Imports and hooks record none when they save, so only a `search` finds theirs.
    """
    neighbours = Neighbours()
    _add_contradictions(neighbours, notes[:COMPARED], count)
    wanted = [note for note in notes[:count] if note.memory.form == "note"]
    _add_recorded(neighbours, sources, wanted)
    for note in wanted[:COMPARED] if search else ():
        if note.id not in neighbours.of:
            _add_searched(neighbours, sources, note)
    return neighbours


def _add_contradictions(
    neighbours: Neighbours, notes: Sequence[StoredMemory], count: int | None
) -> None:
    claims = [
        (place, note, claim)
        for place, note in enumerate(notes)
        if note.memory.form == "note" and (claim := Claim(note.memory)).opening
    ]
    for (place, note, claim), (_, other, other_claim) in combinations(claims, 2):
        if count is not None and place >= count:
            break
        if claim.disagrees_with(other_claim):
            neighbours.add(note, SimilarNote(other, "disagrees"))
            neighbours.add(other, SimilarNote(note, "disagrees"))


def _add_recorded(neighbours: Neighbours, sources: Sources, notes: Sequence[StoredMemory]) -> None:
    by_id = {note.id: note for note in notes}
    ids: list[str] = []
    for space in {note.space for note in notes}:
        index = sources.context.engine.indexes[space]
        wanted = [facets.follows(note.id) for note in notes if note.space == space]
        if existing := index.existing_facets(wanted):
            current = sources.narrow(CURRENT_NOTES)
            following = current.having_any(facet for facet in wanted if facet in existing)
            most = COMPARED * len(existing)
            ids += [id for id, _ in index.select(following, newest_first=True, limit=most)]
    missing = [id for id in ids if id not in by_id]
    known = by_id | sources.load(missing) if missing else by_id
    for newer in (known[id] for id in ids if id in known):
        for note in (by_id[id] for id in newer.memory.follows if id in by_id):
            if newer.age_order > note.age_order:
                disagrees = Claim(note.memory).disagrees_with(Claim(newer.memory))
                neighbours.add(note, SimilarNote(newer, "disagrees" if disagrees else "resembles"))


def _add_searched(neighbours: Neighbours, sources: Sources, note: StoredMemory) -> None:
    engine = sources.context.engine
    ids, vectors = engine.indexes[note.space].vectors(CURRENT_NOTES, [note.id])
    for similar in find_similar(
        sources, note, vectors[0] if ids and engine.model.on_disk else None
    ):
        other = similar.stored
        # The notes of one import hold together, unless one of them tells of a change.
        is_later = other.age_order > note.age_order and (
            other.memory.created_at - note.memory.created_at > _ONE_BATCH
            or other.memory.is_captured_rule
            or Claim(other.memory).tells_of_change
        )
        if is_later or similar.relation == "disagrees":
            neighbours.add(note, similar)


def _mark_newer(similar: SimilarNote, shown: Collection[str]) -> str:
    newer = similar.stored
    relation = "disagrees with" if similar.relation == "disagrees" else "same subject as"
    mark = f"{relation} newer {newer.id}"
    if newer.id in shown:
        return mark
    text = " ".join(newer.memory.text[: 2 * _QUOTED_CHARACTERS].split())
    return f'{mark}, "{clip(text, _QUOTED_CHARACTERS)}"'
