"""The memories that a message calls for, unasked, each with the reason."""

from collections.abc import Sequence
from dataclasses import dataclass

from byheart.importance import entities
from byheart.lifecycle.calibration import calibrated
from byheart.lifecycle.strength import freshness
from byheart.lifecycle.usage import usage_of
from byheart.memory.context import Context
from byheart.memory.recalling import Found
from byheart.search import Match


@dataclass(frozen=True, slots=True)
class Surfaced:
    found: Found
    score: float
    entities: list[str]


def sure_enough(context: Context, matches: Sequence[Found], threshold: float) -> list[Found]:
    """Those that are this similar, or likely enough to be the answer although worded apart.

    Confidence alone would not do: of two notes that fit, the better takes nearly all of it.
    """

    def clears(match: Match) -> bool:
        if match.confidence >= threshold**3:
            return True
        cosine = match.similarity
        return cosine is not None and calibrated(cosine, context.engine.model) >= threshold

    return [one for one in matches if one.match and clears(one.match)]


def weigh(
    context: Context,
    message: str,
    matches: Sequence[Found],
    entity_weight: float,
    recency_weight: float,
) -> list[Surfaced]:
    """Shared entities and recent use multiply a match's confidence, and never replace it."""
    named, surfaced = set(entities(message)), []
    usage = usage_of(context.engine, [one.stored.id for one in matches])
    for one in matches:
        memory = one.stored.memory
        shared = [entity for entity in entities(memory.text) if entity in named]
        lift = entity_weight * len(shared) / (len(named) or 1)
        lift += recency_weight * freshness(memory, usage[one.stored.id], context.now)
        confidence = one.match.confidence if one.match else 0
        score = confidence * (1 + lift) / (1 + entity_weight * bool(named) + recency_weight)
        surfaced.append(Surfaced(one, score, shared))
    return surfaced
