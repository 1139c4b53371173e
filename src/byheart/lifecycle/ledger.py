"""What outlives the process: past runs, pauses, runs that are owed, and who is running one now."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, Literal, Self

from byheart.lifecycle.horizons import Horizon
from byheart.memory.engine import Engine
from byheart.memory.transactions import atomically
from byheart.records import Body, Record, derived_id, user_space

KEPT_JOBS = 100
FARTHEST_AHEAD = timedelta(minutes=15)
"""A lease or a deferral that ends later than this from now was made by a clock that was ahead."""

Cause = Literal["manual", "schedule", "deferred"]


class Job(Body):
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


class Deferred(Body):
    at: datetime
    owner: str
    spaces: tuple[str, ...]


class Lease(Body):
    job: str
    horizon: Horizon
    until: datetime


class Ledger(Body):
    """The body of the one record of kind `ledger`. It holds no text of any memory."""

    settled: dict[Horizon, datetime] = {}
    """Each schedule owes no run for the time up to this."""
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

    def but(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)

    def running(self, now: datetime) -> Lease | None:
        return self.lease if self.lease and now < self.lease.until < now + FARTHEST_AHEAD else None

    def recorded(self, job: Job) -> Self:
        return self.but(
            jobs=(job, *self.jobs)[:KEPT_JOBS],
            last_runs={**self.last_runs, job.time_horizon: job.end_time},
            total_runs=self.total_runs + 1,
            successful_runs=self.successful_runs + (not job.errors),
            total_memories_processed=self.total_memories_processed + job.memories_processed,
        )


def read_ledger(engine: Engine) -> Ledger:
    record = _record(engine)
    return record.read(Ledger) if record else Ledger()


def change_ledger(engine: Engine, change: Callable[[Ledger], Ledger]) -> Ledger:
    def write() -> Ledger:
        record, owner = _record(engine), engine.settings.owner
        old = record.read(Ledger) if record else Ledger()
        if (new := change(old)) != old:
            created = Record.create(_id(engine), "ledger", user_space(owner), owner, new)
            engine.store.write([record.revised(new) if record else created])
        return new

    return atomically(engine, write)


def _id(engine: Engine) -> str:
    return derived_id("ledger", engine.settings.owner)


def _record(engine: Engine) -> Record | None:
    return engine.store.get([id := _id(engine)]).get(id)
