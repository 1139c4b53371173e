"""Whether a run is worth its time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

from byheart.lifecycle.horizons import PLANS, Horizon
from byheart.lifecycle.ledger import read_ledger
from byheart.lifecycle.statistics import by_type
from byheart.memory.context import Context

Recommendation = Literal["no_action", "optional", "consolidation_beneficial"]

OLD = timedelta(days=30)
WORTH_COMPRESSING, WORTH_ASSOCIATING = 1000, 100
GUESSED_MEMORIES_A_SECOND = 3000


@dataclass
class Advice:
    recommendation: Recommendation = "no_action"
    reasons: list[str] = field(default_factory=list)
    due: dict[str, bool] = field(default_factory=dict)
    """The phases that have work, and whether this horizon runs each."""
    types: Counter[str] = field(default_factory=Counter)
    size_bytes: int = 0
    old_share: float = 0
    seconds: float = 0


def advise(context: Context, spaces: Sequence[str], horizon: Horizon) -> Advice:
    filter, old = PLANS[horizon].filter(context.now), 0
    advice = Advice(types=by_type(context, spaces, filter))
    for space in spaces:
        figures = context.engine.indexes[space].figures(filter)
        advice.size_bytes += int(figures.size.sum())
        old += int((context.now.timestamp() - figures.created > OLD.total_seconds()).sum())
    if not (count := advice.types.total()):
        advice.reasons.append(f"A {horizon} run would find no memories.")
        return advice
    advice.old_share = old / count
    due = {
        "compress": count > WORTH_COMPRESSING and f"{count:,} memories are worth summarising",
        "associate": count > WORTH_ASSOCIATING and f"{count:,} memories are worth linking",
        "forget": advice.old_share > 0.5
        and f"{advice.old_share:.0%} are over 30 days old, so some may be ready for the archive",
    }
    phases = PLANS[horizon].enabled_phases(context.engine.settings)
    reasons = {phase: reason for phase, reason in due.items() if reason}
    advice.recommendation = "consolidation_beneficial" if reasons.keys() & phases else "optional"
    advice.due = {phase: phase in phases for phase in reasons}
    advice.reasons = [
        f"{reason}." if phase in phases else f"{reason}, which a {horizon} run does not do."
        for phase, reason in reasons.items()
    ] or ["The memories are few and recent."]
    advice.seconds = count / _memories_a_second(context, horizon)
    return advice


def _memories_a_second(context: Context, horizon: Horizon) -> float:
    """As in the last run of this horizon that was large enough to tell."""
    rates = (
        job.memories_processed / job.duration_seconds
        for job in read_ledger(context.engine).jobs
        if job.time_horizon == horizon
        and job.memories_processed > WORTH_ASSOCIATING
        and job.duration_seconds
    )
    return next(rates, GUESSED_MEMORIES_A_SECOND)
