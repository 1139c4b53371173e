"""The five horizons, their schedules, and the stored state of their runs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Literal, Self

from byheart.domain.records import Body, Record, derived_id, user_space
from byheart.memory.engine import Engine
from byheart.memory.stored import atomically
from byheart.search import UNARCHIVED, Filter
from byheart.settings import Settings

Horizon = Literal["daily", "weekly", "monthly", "quarterly", "yearly"]
Phase = Literal["decay", "cluster", "associate", "compress", "forget"]

_WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")


@dataclass(frozen=True, slots=True)
class HorizonPlan:
    """The phases that a horizon runs, and the age of the memories that it takes."""

    phases: tuple[Phase, ...]
    newer_than: timedelta | None = None
    older_than: timedelta | None = None

    def filter(self, now: datetime) -> Filter:
        since = now - self.newer_than if self.newer_than else None
        return replace(
            UNARCHIVED, since=since, until=now - self.older_than if self.older_than else None
        )

    def enabled_phases(self, settings: Settings) -> list[Phase]:
        enabled = {
            "decay": settings.decay_enabled,
            "cluster": settings.clustering_enabled,
            "associate": settings.associations_enabled,
            "compress": settings.compression_enabled and settings.clustering_enabled,
            "forget": settings.forgetting_enabled and settings.decay_enabled,
        }
        return [phase for phase in self.phases if enabled[phase]]


PLANS: dict[Horizon, HorizonPlan] = {
    "daily": HorizonPlan(("decay",), newer_than=timedelta(days=2)),
    "weekly": HorizonPlan(("decay", "cluster", "associate", "compress")),
    "monthly": HorizonPlan(("decay", "cluster", "associate", "compress", "forget")),
    "quarterly": HorizonPlan(
        ("decay", "cluster", "compress", "forget"), older_than=timedelta(days=90)
    ),
    "yearly": HorizonPlan(("decay", "forget"), older_than=timedelta(days=365)),
}


def schedules(settings: Settings) -> dict[Horizon, str]:
    """The schedule of each horizon that is switched on."""
    given = {horizon: getattr(settings, f"schedule_{horizon}") for horizon in PLANS}
    enabled = {horizon: text for horizon, text in given.items() if text != "disabled"}
    return enabled if settings.consolidation_enabled else {}


def next_time(horizon: Horizon, schedule: str, after: datetime) -> datetime:
    """The next run by the wall clock of `after`'s zone. A day that a month lacks means its last."""
    from dateutil.relativedelta import relativedelta

    day, _, time = schedule.rpartition(" ")
    hour, minute = map(int, time.split(":"))
    first = after.replace(hour=hour, minute=minute, second=0, microsecond=0, fold=0)
    if horizon == "daily":
        offsets = [relativedelta(days=days) for days in (0, 1)]
    elif horizon == "weekly":
        offsets = [relativedelta(weeks=weeks, weekday=_WEEKDAYS.index(day)) for weeks in (0, 1)]
    else:
        month, _, day = day.rpartition("-")
        months = {"monthly": range(1, 13), "quarterly": (1, 4, 7, 10)}.get(horizon) or [int(month)]
        offsets = [
            relativedelta(years=years, month=month, day=int(day))
            for years in (0, 1)
            for month in months
        ]
    # Within one zone Python compares wall clocks, which repeat an hour each autumn.
    times = (first + offset for offset in offsets)
    return next(moment for moment in times if moment.timestamp() > after.timestamp())


KEPT_JOBS = 100
DETAILED_JOBS = 12
"""How many runs keep the ids of what they changed. The whole state is written at every run."""
LISTED = 100
FARTHEST_AHEAD = timedelta(minutes=15)
"""A lease or a deferral that ends later than this from now was made by a clock that was ahead."""

Cause = Literal["manual", "schedule", "deferred"]


class RunChanges(Body):
    """The ids of what a run changed: the first hundred of each kind."""

    archived: dict[str, str]
    """The reason for each."""
    summaries: tuple[str, ...]
    links: tuple[tuple[str, str], ...]


class Job(Body):
    """The record of one finished run."""

    id: str
    time_horizon: Horizon
    cause: Cause
    start_time: datetime
    end_time: datetime
    duration_seconds: float
    memories_processed: int
    associations_discovered: int
    clusters_created: int
    memories_compressed: int
    memories_archived: int
    errors: tuple[str, ...] = ()
    """Each starts with the name of its phase."""
    project: str | None = None
    """The id of the project that it covered, if that was only one."""
    changes: RunChanges | None = None
    """None if it changed nothing, and for older runs."""


class Deferred(Body):
    """A single run that was asked for and is due later."""

    at: datetime
    owner: str
    spaces: tuple[str, ...]


class Lease(Body):
    """The right to run, held by one process at a time and renewed while it works."""

    job: str
    horizon: Horizon
    until: datetime


class SchedulerState(Body):
    """The body of the one record of kind `ledger`. It holds no text of any memory."""

    settled: dict[Horizon, datetime] = {}
    """For each schedule, the time up to which no run is due."""
    unfinished: dict[Horizon, tuple[str, ...]] = {}
    """The spaces that a scheduled run had done when it was cut short."""
    paused: tuple[Horizon, ...] = ()
    deferred: dict[Horizon, tuple[Deferred, ...]] = {}
    lease: Lease | None = None
    jobs: tuple[Job, ...] = ()
    """The latest first."""
    last_runs: dict[Horizon, datetime] = {}
    total_runs: int = 0
    successful_runs: int = 0
    total_memories_processed: int = 0

    def with_fields(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)

    def live_lease(self, now: datetime) -> Lease | None:
        return self.lease if self.lease and now < self.lease.until < now + FARTHEST_AHEAD else None

    def with_job(self, job: Job) -> Self:
        jobs = [job, *self.jobs][:KEPT_JOBS]
        for place in [place for place, kept in enumerate(jobs) if kept.changes][DETAILED_JOBS:]:
            jobs[place] = jobs[place].model_copy(update={"changes": None})
        return self.with_fields(
            jobs=tuple(jobs),
            last_runs={**self.last_runs, job.time_horizon: job.end_time},
            total_runs=self.total_runs + 1,
            successful_runs=self.successful_runs + (not job.errors),
            total_memories_processed=self.total_memories_processed + job.memories_processed,
        )


def read_state(engine: Engine) -> SchedulerState:
    record = _record(engine)
    return record.read(SchedulerState) if record else SchedulerState()


def change_state(
    engine: Engine, change: Callable[[SchedulerState], SchedulerState]
) -> SchedulerState:
    def write() -> SchedulerState:
        record, owner = _record(engine), engine.settings.owner
        old = record.read(SchedulerState) if record else SchedulerState()
        if (new := change(old)) != old:
            created = Record.create(_id(engine), "ledger", user_space(owner), owner, new)
            engine.store.write([record.revised(new) if record else created])
        return new

    return atomically(engine, write)


def _id(engine: Engine) -> str:
    return derived_id("ledger", engine.settings.owner)


def _record(engine: Engine) -> Record | None:
    return engine.store.get([id := _id(engine)]).get(id)
