"""Operations that run a consolidation, and show, pause and resume its schedules."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field

from byheart.consolidation.state import (
    LISTED,
    PLANS,
    Horizon,
    Job,
    RunChanges,
    read_state,
    schedules,
)
from byheart.errors import NotFound
from byheart.memory.context import Context
from byheart.operations.arguments import Unlisted
from byheart.operations.registry import Command, Result, operation
from byheart.operations.views import ResultPart

if TYPE_CHECKING:
    from byheart.consolidation.phases import Outcome

SHOWN = 5
RECENT_JOBS = 10
Everywhere = Annotated[bool, Field(description="Every project, not only this one")]
AnyHorizon = Annotated[Horizon | None, Field(description="Default: all")]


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
    def of(cls, context: Context, job: Job, outcome: "Outcome", *, dry_run: bool = False) -> Self:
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
            **job.model_dump(exclude={"start_time", "end_time", "errors", "changes"}),
            dry_run=dry_run,
            start_time=job.start_time.astimezone(context.caller.zone),
            end_time=job.end_time.astimezone(context.caller.zone),
            memories_replayed=outcome.replayed,
            links_pruned=outcome.links_pruned,
            average_relevance=round(outcome.total_relevance / (outcome.processed or 1), 4),
            errors=context.redact_errors(job.errors),
            performance_metrics=Performance(
                duration_seconds=job.duration_seconds,
                memories_per_second=rate,
                success=not job.errors,
            ),
            associations=[
                Linked(ids=link.ids, similarity=round(link.similarity, 3), reasons=link.reasons)
                for link in outcome.associations[:LISTED]
            ],
            summaries=[
                Summary(id=summary.id, content=summary.memory.content)
                for summary in outcome.summaries[:LISTED]
            ],
            archived=job.changes.archived if job.changes else {},
        )

    def text(self) -> str:
        seconds = self.performance_metrics.duration_seconds
        head = f"{self.time_horizon} run: {self.memories_processed:,} memories in {seconds:.1f} s"
        links = [f"{' + '.join(link.ids)} {'; '.join(link.reasons)}" for link in self.associations]
        summaries = [
            f"{summary.id} {summary.content.splitlines()[0]}" for summary in self.summaries
        ]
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


@operation(
    "consolidation",
    idempotent=True,
    slow=True,
    commands=[Command("consolidate", omit="time_horizon")],
)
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
    job, outcome = context.services.consolidation.run(
        context, spaces_for(context, everywhere), request
    )
    return Consolidated.of(context, job, outcome, dry_run=dry_run)


@operation(None, read_only=True, slow=True)
def consolidation_progress(context: Context) -> Running:
    """Say how far the consolidation that this process is running has come."""

    if progress := context.services.consolidation.progress:
        return Running(phase=progress.phase, share=progress.share)
    return Running(phase=None, share=0)


def spaces_for(context: Context, everywhere: bool) -> list[str]:
    return context.every_space() if everywhere else context.spaces(episodes=True)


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
    project: str | None
    """The id of the project that it covered, if that was only one."""

    @classmethod
    def of(cls, context: Context, job: Job) -> Self:
        start_time = job.start_time.astimezone(context.caller.zone)
        return cls.model_validate(
            dict(job, start_time=start_time, errors=context.redact_errors(job.errors))
        )


class PastRun(PastJob, Result):
    associations_discovered: int
    clusters_created: int
    memories_compressed: int
    changes: RunChanges | None

    def text(self) -> str:
        return self.model_dump_json(indent=2, exclude={"notices"})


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
    context.require_every_project("Schedules and past runs")
    engine, zone, timetable = context.engine, context.caller.zone, context.services.timetable
    state = read_state(engine)
    due = {name: at.astimezone(zone) for name, at in timetable.next_runs(state).items()}
    jobs = [
        ScheduledJob(
            id=f"consolidation_{name}", name=name, next_run_time=due.get(name), trigger=text
        )
        for name, text in schedules(engine.settings).items()
    ]
    jobs += [
        ScheduledJob(
            id=f"once_{name}", name=name, next_run_time=run.at.astimezone(zone), trigger="once"
        )
        for name, waiting in state.deferred.items()
        for run in waiting
    ]
    return SchedulerStatus(
        enabled=engine.settings.consolidation_enabled,
        running=context.services.scheduler.started,
        jobs=jobs,
        execution_stats=Executions(
            total_jobs=state.total_runs,
            successful_jobs=state.successful_runs,
            failed_jobs=state.total_runs - state.successful_runs,
        ),
        last_execution_times={name: at.astimezone(zone) for name, at in state.last_runs.items()},
        recent_jobs=[PastJob.of(context, job) for job in state.jobs[offset : offset + RECENT_JOBS]],
        kept_jobs=len(state.jobs),
    )


@operation(None, read_only=True)
def consolidation_run(context: Context, id: str) -> PastRun:
    """Show a past run, with the ids of what it archived, summarised and linked."""
    context.require_every_project("Schedules and past runs")
    for job in read_state(context.engine).jobs:
        if job.id == id:
            return PastRun.of(context, job)
    raise NotFound("That run is not on record. `scheduler_status` lists those that are.")


@operation("consolidation", idempotent=True)
def pause_consolidation(context: Context, time_horizon: AnyHorizon = None) -> Paused:
    """Pause a schedule until it is resumed."""
    return Paused(
        paused=list(context.services.timetable.pause(_chosen(context, time_horizon)).paused)
    )


@operation("consolidation", idempotent=True)
def resume_consolidation(context: Context, time_horizon: AnyHorizon = None) -> Paused:
    """Resume a paused schedule."""
    state = context.services.timetable.resume(_chosen(context, time_horizon))
    context.services.scheduler.wake()
    return Paused(paused=list(state.paused))


def _chosen(context: Context, horizon: Horizon | None) -> list[Horizon]:
    context.require_every_project("Schedules")
    context.require_operator("Pausing or resuming a schedule")
    return [horizon] if horizon else list(PLANS)
