"""Operations on the schedules by which consolidation runs unasked."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from byheart.lifecycle.horizons import PLANS, Horizon, schedules
from byheart.lifecycle.scheduler import Scheduler
from byheart.memory.context import Context
from byheart.operations.consolidating import (
    Consolidated,
    Everywhere,
    consolidate_memories,
    spaces,
)
from byheart.operations.parts import Part
from byheart.operations.registry import Result, operation
from byheart.operations.schemas import Unlisted

if TYPE_CHECKING:
    from byheart.lifecycle.timetable import Timetable

RECENT_JOBS = 10

AnyHorizon = Annotated[Horizon | None, Field(description="Default: all")]


class Planned(Part):
    id: str
    name: str
    next_run_time: datetime | None
    """None while it is paused. A time in the past is a missed run, which will be made up."""
    trigger: str


class Executions(Part):
    total_jobs: int
    successful_jobs: int
    failed_jobs: int


class PastJob(Part):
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
    """Whether this process keeps the schedules, as the resident does."""
    jobs: list[Planned]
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
    from byheart.lifecycle.ledger import read_ledger

    context.require_every_project("Schedules and past runs")
    engine, zone, timetable = context.engine, context.caller.zone, _timetable(context)
    ledger = read_ledger(engine)
    due = {name: at.astimezone(zone) for name, at in timetable.next_runs(ledger).items()}
    jobs = [
        Planned(id=f"consolidation_{name}", name=name, next_run_time=due.get(name), trigger=text)
        for name, text in schedules(engine.settings).items()
    ]
    jobs += [
        Planned(id=f"once_{name}", name=name, next_run_time=one.at.astimezone(zone), trigger="once")
        for name, waiting in ledger.deferred.items()
        for one in waiting
    ]
    return SchedulerStatus(
        enabled=engine.settings.consolidation_enabled,
        running=engine.part(Scheduler).started,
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
    scheduler = context.engine.part(Scheduler)
    scheduler.wake()
    if not scheduler.started:
        context.notice("This process keeps no schedule: the resident will run it when it is up.")
    return Triggered(success=True, time_horizon=time_horizon, run_time=run_time)


@operation("consolidation", idempotent=True)
def pause_consolidation(context: Context, time_horizon: AnyHorizon = None) -> Paused:
    """Pause a schedule until it is resumed."""
    return Paused(paused=list(_timetable(context).pause(_chosen(context, time_horizon)).paused))


@operation("consolidation", idempotent=True)
def resume_consolidation(context: Context, time_horizon: AnyHorizon = None) -> Paused:
    """Resume a paused schedule."""
    ledger = _timetable(context).resume(_chosen(context, time_horizon))
    context.engine.part(Scheduler).wake()
    return Paused(paused=list(ledger.paused))


def _chosen(context: Context, horizon: Horizon | None) -> list[Horizon]:
    context.require_every_project("Schedules")
    context.require_operator("Pausing or resuming a schedule")
    return [horizon] if horizon else list(PLANS)


def _timetable(context: Context) -> "Timetable":
    from byheart.lifecycle.timetable import Timetable

    return context.engine.part(Timetable)
