"""Making room in a session. Tapes go to the archive, from which they can be restored."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal, get_args

from byheart.lifecycle.relevance import is_protected
from byheart.memory.archiving import archive
from byheart.sessions.chunks import Weighed, held_in, importance_of
from byheart.sessions.finding import Open

Strategy = Literal["ttl", "lru", "relevance"]
Phase = Literal["analysis", "development", "testing", "deployment"]
Manner = Literal["aggressive", "balanced", "conservative"]

_PERCENT_BY_PHASE: dict[Manner, tuple[int, ...]] = {
    "aggressive": (30, 20, 40, 10),
    "balanced": (20, 10, 25, 5),
    "conservative": (10, 5, 15, 0),
}


@dataclass(frozen=True, slots=True)
class Tidied:
    archived: list[Weighed]
    remaining: list[Weighed]

    @property
    def freed(self) -> int:
        return sum(one.size for one in self.archived)


def clean_up(opened: Open, strategy: Strategy) -> Tidied:
    context, held = opened.context, held_in(opened)
    if strategy == "ttl":
        written_by = context.now - context.engine.settings.ttl_default
        due = [one for one in held if one.stored.memory.updated_at <= written_by]
    elif strategy == "lru":
        due = sorted(held, key=lambda one: one.used_at)
    else:
        due = _least_valuable_first(held)
    return _archive(opened, held, due, 50, f"cleanup by {strategy}")


def manage(opened: Open, phase: Phase, manner: Manner, *, spare_important: bool) -> Tidied:
    held = held_in(opened)
    due = _least_valuable_first(held)
    if spare_important:
        due = [one for one in due if importance_of(one.stored) != "high"]
    if manner == "conservative":
        yesterday = opened.context.now - timedelta(days=1)
        due = [one for one in due if importance_of(one.stored) == "low"]
        due = [one for one in due if one.stored.memory.created_at < yesterday]
    return _archive(opened, held, due, percent_for(phase, manner), f"{manner} cleanup")


def percent_for(phase: Phase, manner: Manner) -> int:
    return _PERCENT_BY_PHASE[manner][get_args(Phase).index(phase)]


def _least_valuable_first(held: list[Weighed]) -> list[Weighed]:
    return sorted(held, key=lambda one: (one.relevance, one.used_at))


def _archive(
    opened: Open, held: list[Weighed], due: list[Weighed], percent: int, reason: str
) -> Tidied:
    tapes = [one.stored for one in due if one.stored.memory.form == "tape"]
    ids = [tape.id for tape in tapes if not is_protected(tape.memory)][: len(held) * percent // 100]
    done = archive(opened.context, ids, reason, only_if=lambda one: not is_protected(one.memory))
    gone = {stored.id for stored in done}
    return Tidied(
        [one for one in held if one.stored.id in gone],
        [one for one in held if one.stored.id not in gone],
    )
