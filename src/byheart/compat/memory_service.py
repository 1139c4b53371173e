"""MCP Memory Service's reports on consolidation, and its trigger.

Its tools that run, pause and resume are byheart's own, in `operations.consolidation`.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Annotated, Literal

from pydantic import Field

from byheart.consolidation.state import PLANS, Horizon, SchedulerState, read_state
from byheart.memory.context import Context
from byheart.memory.engine import Engine
from byheart.memory.search import MODEL_MISSING
from byheart.operations.consolidation import (
    Consolidated,
    Everywhere,
    consolidate_memories,
    spaces_for,
)
from byheart.operations.registry import Result, operation
from byheart.operations.views import ResultFigures, ResultPart
from byheart.stats.counts import by_type

Recommendation = Literal["no_action", "optional", "consolidation_beneficial"]

OLD = timedelta(days=30)
WORTH_COMPRESSING, WORTH_ASSOCIATING = 1000, 100
GUESSED_MEMORIES_A_SECOND = 3000


@dataclass
class Advice:
    """Whether a consolidation is worth running, and the figures that say so."""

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
        figures = context.engine.indexes[space].stats(filter)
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
    """The speed of the last run of this horizon that was large enough to tell."""
    rates = (
        job.memories_processed / job.duration_seconds
        for job in read_state(context.engine).jobs
        if job.time_horizon == horizon
        and job.memories_processed > WORTH_ASSOCIATING
        and job.duration_seconds
    )
    return next(rates, GUESSED_MEMORIES_A_SECOND)


Status = Literal["healthy", "degraded", "unhealthy"]

JUDGED_JOBS = 20

_BY_SEVERITY: tuple[Status, ...] = ("healthy", "degraded", "unhealthy")
_COMPONENTS = {
    "decay": "decay_calculator",
    "associate": "association_engine",
    "cluster": "clustering_engine",
    "compress": "compression_engine",
    "forget": "forgetting_engine",
}
_SUCCESS_RATES: tuple[tuple[Status, float], ...] = (("unhealthy", 0.6), ("degraded", 0.8))
_SECONDS: tuple[tuple[Status, float], ...] = (("unhealthy", 600), ("degraded", 300))


def assess_health(
    engine: Engine, state: SchedulerState
) -> tuple[Status, dict[str, Status], list[str]]:
    """The worst status, that of each component, and an alert for each thing that is wrong."""
    findings: list[tuple[str, Status, str]] = []
    jobs = state.jobs[:JUDGED_JOBS]
    for job in {job.time_horizon: job for job in reversed(jobs)}.values():
        run = f"The last {job.time_horizon} run"
        for phase, _, cause in (error.partition(": ") for error in job.errors):
            findings.append((_COMPONENTS[phase], "degraded", f"{run} failed: {cause}"))
        if slow := [status for status, most in _SECONDS if job.duration_seconds > most]:
            findings.append(("scheduler", slow[0], f"{run} took {job.duration_seconds:.0f} s."))
    rate = sum(not job.errors for job in jobs) / len(jobs) if jobs else 1
    if poor := [status for status, least in _SUCCESS_RATES if rate < least]:
        findings.append(("scheduler", poor[0], f"Only {rate:.0%} of recent runs succeeded."))
    findings += [
        ("storage_backend", "unhealthy", problem) for problem in engine.store.health().problems
    ]
    if not engine.model.on_disk:
        findings += [
            (_COMPONENTS[phase], "degraded", MODEL_MISSING) for phase in ("associate", "cluster")
        ]
    components = {
        name: _worst([status for component, status, _ in findings if component == name])
        for name in (*_COMPONENTS.values(), "scheduler", "storage_backend")
    }
    alerts = list(dict.fromkeys(alert for _, _, alert in findings))
    return _worst(list(components.values())), components, alerts


def _worst(statuses: list[Status]) -> Status:
    return max(statuses, key=_BY_SEVERITY.index, default=_BY_SEVERITY[0])


class RunStatistics(ResultPart):
    total_runs: int
    successful_runs: int
    total_memories_processed: int


class ConsolidationStatus(Result):
    status: Status
    components: dict[str, str]
    alerts: list[str]
    statistics: RunStatistics
    last_runs: dict[Horizon, datetime]

    def text(self) -> str:
        runs = self.statistics
        lines = [f"{self.status}: {runs.successful_runs:,} of {runs.total_runs:,} runs succeeded"]
        lines += [
            f"last {name}: {at.isoformat(' ', 'minutes')}" for name, at in self.last_runs.items()
        ]
        return "\n".join([*lines, *self.alerts])


class Recommended(ResultFigures):
    recommendation: Recommendation
    reasons: list[str]
    phases_due: dict[str, bool]
    memory_count: int
    memory_types: dict[str, int]
    total_size_bytes: int
    old_memory_percentage: float
    estimated_duration_seconds: float


@operation("consolidation", read_only=True)
def consolidation_status(context: Context) -> ConsolidationStatus:
    """Show the health of consolidation, its totals, and the last run of each horizon."""
    context.require_every_project("Past runs")
    state = read_state(context.engine)
    status, components, alerts = assess_health(context.engine, state)
    return ConsolidationStatus(
        status=status,
        components=dict(components),
        alerts=context.redact_errors(alerts),
        statistics=RunStatistics.model_validate(dict(state)),
        last_runs={
            name: at.astimezone(context.caller.zone) for name, at in state.last_runs.items()
        },
    )


@operation("consolidation", read_only=True, slow=True)
def consolidation_recommendations(context: Context, time_horizon: Horizon) -> Recommended:
    """Say whether a run of this horizon is worth its time, and why."""

    advice = advise(context, spaces_for(context, everywhere=False), time_horizon)
    return Recommended(
        recommendation=advice.recommendation,
        reasons=advice.reasons,
        phases_due=advice.due,
        memory_count=advice.types.total(),
        memory_types=dict(advice.types),
        total_size_bytes=advice.size_bytes,
        old_memory_percentage=round(100 * advice.old_share, 1),
        estimated_duration_seconds=round(advice.seconds, 2),
    )


class Triggered(Result):
    success: bool
    time_horizon: Horizon
    run_time: datetime
    result: Consolidated | None = None

    def text(self) -> str:
        when = self.run_time.isoformat(" ", "seconds")
        return self.result.text() if self.result else f"A {self.time_horizon} run is due at {when}."


@operation("consolidation", idempotent=True, slow=True)
def trigger_consolidation(
    context: Context,
    time_horizon: Horizon,
    immediate: Annotated[bool, Field(description="If false, run once in a minute")] = True,
    everywhere: Everywhere = False,
) -> Triggered:
    """Run a consolidation as a recorded job, now or in a minute."""
    if immediate:
        result = consolidate_memories(context, time_horizon, everywhere=everywhere)
        return Triggered(
            success=not result.errors,
            time_horizon=time_horizon,
            run_time=result.start_time,
            result=result,
        )
    run_time = context.services.timetable.defer(
        context, time_horizon, spaces_for(context, everywhere)
    )
    scheduler = context.services.scheduler
    scheduler.wake()
    if not scheduler.started:
        context.notice("This process keeps no schedule: the daemon will run it when it is up.")
    return Triggered(success=True, time_horizon=time_horizon, run_time=run_time)
