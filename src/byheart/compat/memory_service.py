"""MCP Memory Service's tools that run and schedule consolidation, and report on it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field

from byheart.consolidation.state import PLANS, Horizon, SchedulerState, read_state, schedules
from byheart.memory.context import Context
from byheart.memory.engine import Engine
from byheart.memory.search import MODEL_MISSING
from byheart.operations.arguments import Unlisted
from byheart.operations.registry import Result, operation
from byheart.operations.views import ResultFigures, ResultPart
from byheart.stats.counts import by_type

if TYPE_CHECKING:
    from byheart.consolidation.phases import Outcome
    from byheart.consolidation.scheduler import Timetable
    from byheart.consolidation.state import Job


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
        for job in read_state(context.engine).jobs
        if job.time_horizon == horizon
        and job.memories_processed > WORTH_ASSOCIATING
        and job.duration_seconds
    )
    return next(rates, GUESSED_MEMORIES_A_SECOND)


Status = Literal["healthy", "degraded", "unhealthy"]

JUDGED_JOBS = 20

_BY_GRAVITY: tuple[Status, ...] = ("healthy", "degraded", "unhealthy")
_COMPONENTS = {
    "decay": "decay_calculator",
    "associate": "association_engine",
    "cluster": "clustering_engine",
    "compress": "compression_engine",
    "forget": "forgetting_engine",
}
_SUCCESS_RATES: tuple[tuple[Status, float], ...] = (("unhealthy", 0.6), ("degraded", 0.8))
_SECONDS: tuple[tuple[Status, float], ...] = (("unhealthy", 600), ("degraded", 300))


def examine(engine: Engine, ledger: SchedulerState) -> tuple[Status, dict[str, Status], list[str]]:
    """The worst status, that of each component, and an alert for each thing that is wrong."""
    findings: list[tuple[str, Status, str]] = []
    jobs = ledger.jobs[:JUDGED_JOBS]
    for job in {job.time_horizon: job for job in reversed(jobs)}.values():
        run = f"The last {job.time_horizon} run"
        for phase, _, cause in (error.partition(": ") for error in job.errors):
            findings.append((_COMPONENTS[phase], "degraded", f"{run} failed: {cause}"))
        if slow := [status for status, most in _SECONDS if job.duration_seconds > most]:
            findings.append(("scheduler", slow[0], f"{run} took {job.duration_seconds:.0f} s."))
    rate = sum(not job.errors for job in jobs) / len(jobs) if jobs else 1
    if poor := [status for status, least in _SUCCESS_RATES if rate < least]:
        findings.append(("scheduler", poor[0], f"Only {rate:.0%} of recent runs succeeded."))
    findings += [("storage_backend", "unhealthy", one) for one in engine.store.health().problems]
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
    return max(statuses, key=_BY_GRAVITY.index, default=_BY_GRAVITY[0])


LISTED = 100
SHOWN = 5

Everywhere = Annotated[bool, Field(description="Every project, not only this one")]


class Performance(ResultPart):
    duration_seconds: float
    memories_per_second: float
    success: bool


class Linked(ResultPart):
    ids: tuple[str, str]
    similarity: float
    reasons: list[str]


class Summary(ResultPart):
    id: str
    content: str


class Consolidated(Result):
    time_horizon: Horizon
    dry_run: bool
    start_time: datetime
    end_time: datetime
    memories_processed: int
    associations_discovered: int
    clusters_created: int
    memories_compressed: int
    """Summaries that were written or revised."""
    memories_archived: int
    memories_replayed: int
    links_pruned: int
    average_relevance: float
    errors: list[str]
    performance_metrics: Performance
    associations: list[Linked]
    """The first 100, as for the next two."""
    summaries: list[Summary]
    archived: dict[str, str]
    """The reason for each."""

    @classmethod
    def of(cls, context: Context, job: "Job", outcome: "Outcome", *, dry_run: bool = False) -> Self:
        if outcome.spared:
            context.notice(
                f"{outcome.spared:,} idle notes were kept. Only full forgetting archives those."
            )
        if outcome.unembedded:
            context.notice(
                f"{outcome.unembedded:,} notes have no vector yet, so they were not clustered or "
                "linked. Run `byheart embed`, then this again."
            )
        rate = round(job.memories_processed / (job.duration_seconds or 0.001), 1)
        return cls(
            **job.model_dump(exclude={"start_time", "end_time", "errors"}),
            dry_run=dry_run,
            start_time=job.start_time.astimezone(context.caller.zone),
            end_time=job.end_time.astimezone(context.caller.zone),
            memories_replayed=outcome.replayed,
            links_pruned=outcome.links_pruned,
            average_relevance=round(outcome.total_relevance / (outcome.processed or 1), 4),
            errors=context.told(job.errors),
            performance_metrics=Performance(
                duration_seconds=job.duration_seconds,
                memories_per_second=rate,
                success=not job.errors,
            ),
            associations=[
                Linked(ids=one.ids, similarity=round(one.similarity, 3), reasons=one.reasons)
                for one in outcome.associations[:LISTED]
            ],
            summaries=[
                Summary(id=one.id, content=one.memory.content) for one in outcome.summaries[:LISTED]
            ],
            archived=dict(list(outcome.archived.items())[:LISTED]),
        )

    def text(self) -> str:
        seconds = self.performance_metrics.duration_seconds
        head = f"{self.time_horizon} run: {self.memories_processed:,} memories in {seconds:.1f} s"
        links = [f"{' + '.join(one.ids)} {'; '.join(one.reasons)}" for one in self.associations]
        summaries = [f"{one.id} {one.content.splitlines()[0]}" for one in self.summaries]
        archived = [f"{id} {reason}" for id, reason in self.archived.items()]
        sections = {
            f"replayed {self.memories_replayed:,}, pruned links {self.links_pruned:,}": [],
            f"associations {self.associations_discovered:,}": links,
            f"clusters {self.clusters_created:,}": [],
            f"summaries written {self.memories_compressed:,}": summaries,
            f"archived {self.memories_archived:,}": archived,
        }
        lines = [f"Dry run, so nothing changed. A {head}" if self.dry_run else head]
        for heading, examples in sections.items():
            lines += [heading, *(f"  {example.rstrip(':')}" for example in examples[:SHOWN])]
        return "\n".join([*lines, *(f"Failed in {error}" for error in self.errors)])


class Running(Result):
    phase: str | None
    share: float


class RunStatistics(ResultPart):
    total_runs: int
    successful_runs: int
    total_memories_processed: int


class ConsolidationStatus(Result):
    status: Literal["healthy", "degraded", "unhealthy"]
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
    recommendation: Literal["no_action", "optional", "consolidation_beneficial"]
    reasons: list[str]
    phases_due: dict[str, bool]
    memory_count: int
    memory_types: dict[str, int]
    total_size_bytes: int
    old_memory_percentage: float
    estimated_duration_seconds: float


@operation("consolidation", idempotent=True, slow=True)
def consolidate_memories(
    context: Context,
    time_horizon: Horizon,
    dry_run: Annotated[bool, Field(description="Only show what would change")] = False,
    full_forgetting: Annotated[bool, Field(description="Archive idle notes of any kind")] = False,
    everywhere: Everywhere = False,
) -> Consolidated:
    """Score, link, summarise and archive memories now. Nothing is erased."""
    from byheart.consolidation.phases import Request

    request = Request(time_horizon, dry_run, full_forgetting)
    job, outcome = context.services.consolidation.run(context, spaces(context, everywhere), request)
    return Consolidated.of(context, job, outcome, dry_run=dry_run)


@operation(None, read_only=True, slow=True)
def consolidation_progress(context: Context) -> Running:
    """Say how far the consolidation that this process is running has come."""

    if progress := context.services.consolidation.progress:
        return Running(phase=progress.phase, share=progress.share)
    return Running(phase=None, share=0)


@operation("consolidation", read_only=True)
def consolidation_status(context: Context) -> ConsolidationStatus:
    """Show the health of consolidation, its totals, and the last run of each horizon."""
    from byheart.consolidation.state import read_state

    context.require_every_project("Past runs")
    ledger = read_state(context.engine)
    status, components, alerts = examine(context.engine, ledger)
    return ConsolidationStatus(
        status=status,
        components=dict(components),
        alerts=context.told(alerts),
        statistics=RunStatistics.model_validate(dict(ledger)),
        last_runs={
            name: at.astimezone(context.caller.zone) for name, at in ledger.last_runs.items()
        },
    )


@operation("consolidation", read_only=True, slow=True)
def consolidation_recommendations(context: Context, time_horizon: Horizon) -> Recommended:
    """Say whether a run of this horizon is worth its time, and why."""

    advice = advise(context, spaces(context, everywhere=False), time_horizon)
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


def spaces(context: Context, everywhere: bool) -> list[str]:
    return context.every_space() if everywhere else context.spaces(episodes=True)


RECENT_JOBS = 10

AnyHorizon = Annotated[Horizon | None, Field(description="Default: all")]


class ScheduledJob(ResultPart):
    id: str
    name: str
    next_run_time: datetime | None
    """None while it is paused. A time in the past is a missed run, which will be made up."""
    trigger: str


class Executions(ResultPart):
    total_jobs: int
    successful_jobs: int
    failed_jobs: int


class PastJob(ResultPart):
    id: str
    time_horizon: Horizon
    cause: str
    start_time: datetime
    duration_seconds: float
    memories_processed: int
    memories_archived: int
    errors: list[str]


class SchedulerStatus(Result):
    enabled: bool
    running: bool
    """Whether this process keeps the schedules, as the daemon does."""
    jobs: list[ScheduledJob]
    execution_stats: Executions
    last_execution_times: dict[Horizon, datetime]
    recent_jobs: list[PastJob]
    kept_jobs: int

    def text(self) -> str:
        lines = [] if self.enabled else ["The schedules are off: see `consolidation_enabled`."]
        for job in self.jobs:
            due = job.next_run_time and f"next {job.next_run_time.isoformat(' ', 'minutes')}"
            lines.append(f"{job.name} ({job.trigger}): {due or 'paused'}")
        for past in self.recent_jobs:
            done = f"{past.memories_processed:,} memories, {past.memories_archived:,} archived"
            when = past.start_time.isoformat(" ", "minutes")
            lines.append(
                f"{when} {past.time_horizon} ({past.cause}): {' '.join(past.errors) or done}"
            )
        return "\n".join(lines) or "Every schedule is disabled."


class Triggered(Result):
    success: bool
    time_horizon: Horizon
    run_time: datetime
    result: Consolidated | None = None

    def text(self) -> str:
        when = self.run_time.isoformat(" ", "seconds")
        return self.result.text() if self.result else f"A {self.time_horizon} run is due at {when}."


class Paused(Result):
    success: bool = True
    paused: list[Horizon]

    def text(self) -> str:
        return f"Paused: {', '.join(self.paused)}" if self.paused else "No schedule is paused."


@operation("consolidation", read_only=True)
def scheduler_status(
    context: Context, offset: Annotated[int, Unlisted, Field(ge=0, description="Runs to skip")] = 0
) -> SchedulerStatus:
    """Show the schedules, when each runs next, and the last ten runs."""
    from byheart.consolidation.state import read_state

    context.require_every_project("Schedules and past runs")
    engine, zone, timetable = context.engine, context.caller.zone, _timetable(context)
    ledger = read_state(engine)
    due = {name: at.astimezone(zone) for name, at in timetable.next_runs(ledger).items()}
    jobs = [
        ScheduledJob(
            id=f"consolidation_{name}", name=name, next_run_time=due.get(name), trigger=text
        )
        for name, text in schedules(engine.settings).items()
    ]
    jobs += [
        ScheduledJob(
            id=f"once_{name}", name=name, next_run_time=one.at.astimezone(zone), trigger="once"
        )
        for name, waiting in ledger.deferred.items()
        for one in waiting
    ]
    return SchedulerStatus(
        enabled=engine.settings.consolidation_enabled,
        running=context.services.scheduler.started,
        jobs=jobs,
        execution_stats=Executions(
            total_jobs=ledger.total_runs,
            successful_jobs=ledger.successful_runs,
            failed_jobs=ledger.total_runs - ledger.successful_runs,
        ),
        last_execution_times={name: at.astimezone(zone) for name, at in ledger.last_runs.items()},
        recent_jobs=[
            PastJob.model_validate(
                dict(job)
                | {
                    "start_time": job.start_time.astimezone(zone),
                    "errors": context.told(job.errors),
                }
            )
            for job in ledger.jobs[offset : offset + RECENT_JOBS]
        ],
        kept_jobs=len(ledger.jobs),
    )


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
    run_time = _timetable(context).defer(context, time_horizon, spaces(context, everywhere))
    scheduler = context.services.scheduler
    scheduler.wake()
    if not scheduler.started:
        context.notice("This process keeps no schedule: the daemon will run it when it is up.")
    return Triggered(success=True, time_horizon=time_horizon, run_time=run_time)


@operation("consolidation", idempotent=True)
def pause_consolidation(context: Context, time_horizon: AnyHorizon = None) -> Paused:
    """Pause a schedule until it is resumed."""
    return Paused(paused=list(_timetable(context).pause(_chosen(context, time_horizon)).paused))


@operation("consolidation", idempotent=True)
def resume_consolidation(context: Context, time_horizon: AnyHorizon = None) -> Paused:
    """Resume a paused schedule."""
    ledger = _timetable(context).resume(_chosen(context, time_horizon))
    context.services.scheduler.wake()
    return Paused(paused=list(ledger.paused))


def _chosen(context: Context, horizon: Horizon | None) -> list[Horizon]:
    context.require_every_project("Schedules")
    context.require_operator("Pausing or resuming a schedule")
    return [horizon] if horizon else list(PLANS)


def _timetable(context: Context) -> "Timetable":

    return context.services.timetable
