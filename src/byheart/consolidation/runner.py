"""Running a consolidation: one at a time among all processes, pausing for calls, and recorded."""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from byheart.consolidation.phases import Consolidation, Outcome, Request
from byheart.consolidation.state import (
    LISTED,
    PLANS,
    Cause,
    Job,
    Lease,
    RunChanges,
    SchedulerState,
    change_state,
)
from byheart.domain.records import new_id, project_of
from byheart.errors import ByheartError
from byheart.memory.context import Context
from byheart.memory.engine import Engine
from byheart.memory.usage import UsageBuffer

LEASE = timedelta(minutes=2)

log = logging.getLogger(__name__)


class Busy(ByheartError):
    """Another run holds the lease."""


class Interrupted(ByheartError):
    """The process is ending, or was away for so long that another took the run over."""


@dataclass(frozen=True, slots=True)
class Progress:
    phase: str
    share: float


class PendingRun:
    """Marks a run as begun and done in the scheduler's state. A manual run needs no marks."""

    cause: Cause = "manual"

    def claim(self, state: SchedulerState) -> Sequence[str]:
        """The spaces to skip. Raises Busy if another process has done the run meanwhile."""
        return ()

    def after_space(self, space: str, state: SchedulerState) -> SchedulerState:
        return state

    def after_run(self, state: SchedulerState) -> SchedulerState:
        return state


class Runner:
    def __init__(self, engine: Engine, usage: UsageBuffer) -> None:
        self._engine = engine
        self._usage = usage
        self._running = threading.Lock()
        self._closed = False
        self._lease: Lease | None = None
        self.progress: Progress | None = None
        engine.on_close(self.close)

    def run(
        self,
        context: Context,
        spaces: Sequence[str],
        request: Request,
        pending: PendingRun | None = None,
    ) -> tuple[Job, Outcome]:
        if not self._running.acquire(blocking=False):
            raise Busy("A consolidation is running. Try again when it has finished.")
        try:
            return self._run(context, spaces, request, pending or PendingRun())
        finally:
            try:
                self._release(lambda state: state)
            finally:
                self.progress = None
                self._running.release()

    def close(self) -> None:
        """End a run at its next step, and wait for that."""
        self._closed = True
        with self._running:
            pass

    def _run(
        self, context: Context, spaces: Sequence[str], request: Request, pending: PendingRun
    ) -> tuple[Job, Outcome]:
        engine, id, started = self._engine, new_id("job"), time.monotonic()
        self._step("decay", 0, 0, 0)
        done: Sequence[str] = ()
        if not request.dry_run:
            lease = Lease(job=id, horizon=request.horizon, until=engine.clock() + LEASE)
            done = pending.claim(change_state(engine, partial(self._take_lease, lease, pending)))
            self._lease = lease
        self._usage.write()
        outcome, errors = Outcome(), list[str]()
        for number, space in enumerate(spaces):
            if space not in done and (inside := _context_for(context, space)):
                span = (number / len(spaces), 1 / len(spaces))
                errors += self._run_space(inside, space, request, outcome, *span)
                if self._lease:
                    change_state(engine, partial(pending.after_space, space))
        projects = set(map(project_of, spaces)) - {None}
        job = Job(
            id=id,
            time_horizon=request.horizon,
            cause=pending.cause,
            start_time=context.now,
            end_time=engine.clock(),
            duration_seconds=round(time.monotonic() - started, 3),
            memories_processed=outcome.processed,
            associations_discovered=len(outcome.associations),
            clusters_created=outcome.clusters,
            memories_compressed=len(outcome.summaries),
            memories_archived=len(outcome.archived),
            errors=tuple(dict.fromkeys(errors)),
            project=projects.pop() if len(projects) == 1 else None,
            changes=_changes(outcome),
        )
        self._release(lambda state: pending.after_run(state.with_job(job)))
        if not request.dry_run:
            engine.embed_queue.wake(summary.space for summary in outcome.summaries)
        return job, outcome

    def _run_space(
        self,
        context: Context,
        space: str,
        request: Request,
        outcome: Outcome,
        start: float,
        width: float,
    ) -> list[str]:
        """A phase that fails ends its space, since later phases rest on it. Others go on."""
        phases = PLANS[request.horizon].enabled_phases(self._engine.settings)
        failing = "decay"
        try:
            # A schedule makes no call that would catch up, and the machine may have slept.
            if mirror := self._engine.mirror:
                mirror.catch_up(math.inf)
            consolidation = Consolidation(context, space, request, outcome)
            for number, phase in enumerate(phases):
                failing, part = phase, width / len(phases)
                consolidation.run(phase, partial(self._step, phase, start + number * part, part))
        except Interrupted:
            raise
        except ByheartError as error:
            return [f"{failing}: {error}"]
        except Exception as error:  # on record, or a schedule would fail unseen and without end
            log.exception("Consolidation failed")
            return [f"{failing}: It failed with {type(error).__name__}. Run `byheart doctor`."]
        return []

    def _step(self, phase: str, start: float, width: float, share: float) -> None:
        """Report progress, wait for calls to finish, and renew the lease if it is aging."""
        engine = self._engine
        self.progress = Progress(phase, start + width * share)
        if not self._closed:
            engine.gate.wait_until_idle()
        if self._closed:
            raise Interrupted("Consolidation was stopped. Run it again to finish it.")
        if self._lease and not LEASE * 0.75 <= self._lease.until - engine.clock() <= LEASE:
            renewed = self._lease.model_copy(update={"until": engine.clock() + LEASE})
            change_state(engine, partial(_renew_lease, renewed))
            self._lease = renewed

    def _take_lease(
        self, lease: Lease, pending: PendingRun, state: SchedulerState
    ) -> SchedulerState:
        if other := state.live_lease(self._engine.clock()):
            raise Busy(
                f"Another process is running a {other.horizon} consolidation. Try again when it "
                "has finished, or in two minutes if it was killed."
            )
        pending.claim(state)
        return state.with_fields(lease=lease)

    def _release(self, change: Callable[[SchedulerState], SchedulerState]) -> None:
        if lease := self._lease:
            self._lease = None
            change_state(
                self._engine,
                lambda old: change(old).with_fields(lease=None) if _holds(lease, old) else old,
            )


def _changes(outcome: Outcome) -> RunChanges | None:
    if not (outcome.archived or outcome.summaries or outcome.associations):
        return None
    return RunChanges(
        archived=dict(list(outcome.archived.items())[:LISTED]),
        summaries=tuple(summary.id for summary in outcome.summaries[:LISTED]),
        links=tuple(link.ids for link in outcome.associations[:LISTED]),
    )


def _holds(lease: Lease, state: SchedulerState) -> bool:
    return state.lease is not None and state.lease.job == lease.job


def _renew_lease(lease: Lease, state: SchedulerState) -> SchedulerState:
    if not _holds(lease, state):
        raise Interrupted("Another process took over this consolidation, and will finish it.")
    return state.with_fields(lease=lease)


def _context_for(context: Context, space: str) -> Context | None:
    """The call as made from within this space, or None if a folder's policy keeps it out."""
    inside = context.as_caller(project=project_of(space))
    is_confined = context.policy == "confined" and project_of(space) is None
    return None if inside.policy == "off" or is_confined else inside
