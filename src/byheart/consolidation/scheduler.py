"""Runs the consolidations that are due, on a background thread. Missed runs are made up once."""

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from byheart.consolidation.phases import Request
from byheart.consolidation.runner import Busy, PendingRun, Runner
from byheart.consolidation.state import (
    FARTHEST_AHEAD,
    Deferred,
    Horizon,
    SchedulerState,
    change_state,
    next_time,
    read_state,
    schedules,
)
from byheart.memory.context import Caller, Context
from byheart.memory.engine import Engine
from byheart.runtime.background import Worker
from byheart.text.dates import time_zone

DEFERRAL = timedelta(seconds=60)
LONGEST_DELAY = timedelta(days=365)
"""A run that is later than this more likely means a wrong clock, by which all would look idle."""


class Timetable:
    """Works out which runs are due, and runs, defers, pauses and resumes them."""

    def __init__(
        self,
        engine: Engine,
        runner: Runner,
        call: Callable[[Caller], AbstractContextManager[Context]],
    ) -> None:
        self._engine = engine
        self._runner = runner
        self._call = call

    def next_runs(self, state: SchedulerState) -> dict[Horizon, datetime]:
        """When each active schedule runs next. A time in the past is a missed run."""
        now, zone = self._engine.clock(), time_zone(None)
        return {
            horizon: next_time(
                horizon, schedule, min(state.settled.get(horizon, now), now).astimezone(zone)
            )
            for horizon, schedule in schedules(self._engine.settings).items()
            if horizon not in state.paused
        }

    def run_due(self) -> datetime | None:
        """Run all that is due, and return when there is more."""
        engine, now = self._engine, self._engine.clock()
        state = change_state(engine, partial(self._start_schedules, now))
        with suppress(Busy):
            for horizon, due in self.next_runs(state).items():
                if due <= now:
                    pending = _ScheduledRun(self, horizon, now)
                    with self._call(Caller(engine.settings.owner)) as context:
                        self._runner.run(context, context.every_space(), Request(horizon), pending)
            for horizon, waiting in state.deferred.items():
                for run in waiting:
                    if now < run.at < now + FARTHEST_AHEAD:
                        continue
                    with self._call(Caller(run.owner)) as context:
                        self._runner.run(
                            context, run.spaces, Request(horizon), _DeferredRun(horizon, run)
                        )
        state = read_state(engine)
        deferred = [run.at for waiting in state.deferred.values() for run in waiting]
        return min([*self.next_runs(state).values(), *deferred], default=None)

    def _start_schedules(self, now: datetime, state: SchedulerState) -> SchedulerState:
        """Start a schedule afresh, with no missed run, if it is new or the clock has jumped."""
        begun = {
            horizon: now
            for horizon, due in self.next_runs(state.with_fields(paused=())).items()
            if horizon not in state.settled
            or state.settled[horizon] > now + FARTHEST_AHEAD
            or due < now - LONGEST_DELAY
        }
        return state.with_fields(settled=state.settled | begun)

    def defer(self, context: Context, horizon: Horizon, spaces: Sequence[str]) -> datetime:
        """Run once, a minute after it was last asked for."""
        new = Deferred(at=context.now + DEFERRAL, owner=context.caller.owner, spaces=tuple(spaces))

        def add(state: SchedulerState) -> SchedulerState:
            others = [run for run in state.deferred.get(horizon, ()) if run.spaces != new.spaces]
            return state.with_fields(deferred={**state.deferred, horizon: (*others, new)})

        change_state(self._engine, add)
        return new.at

    def pause(self, horizons: Collection[Horizon]) -> SchedulerState:
        return change_state(
            self._engine,
            lambda old: old.with_fields(paused=tuple(dict.fromkeys((*old.paused, *horizons)))),
        )

    def resume(self, horizons: Collection[Horizon]) -> SchedulerState:
        """Runs that fell in the pause were not missed, and are not made up."""

        def end_pauses(state: SchedulerState) -> SchedulerState:
            ended = {
                horizon: self._engine.clock() for horizon in state.paused if horizon in horizons
            }
            paused = tuple(horizon for horizon in state.paused if horizon not in ended)
            return state.with_fields(paused=paused, settled=state.settled | ended)

        return change_state(self._engine, end_pauses)


@dataclass(frozen=True)
class _ScheduledRun(PendingRun):
    timetable: Timetable
    horizon: Horizon
    now: datetime
    cause = "schedule"

    def claim(self, state: SchedulerState) -> Sequence[str]:
        due = self.timetable.next_runs(state).get(self.horizon)
        if due is None or due > self.now:
            raise Busy("Another process has done or paused this run.")
        return state.unfinished.get(self.horizon, ())

    def after_space(self, space: str, state: SchedulerState) -> SchedulerState:
        done = (*state.unfinished.get(self.horizon, ()), space)
        return state.with_fields(unfinished={**state.unfinished, self.horizon: done})

    def after_run(self, state: SchedulerState) -> SchedulerState:
        return state.with_fields(
            settled={**state.settled, self.horizon: self.now},
            unfinished={**state.unfinished, self.horizon: ()},
        )


@dataclass(frozen=True)
class _DeferredRun(PendingRun):
    horizon: Horizon
    deferred: Deferred
    cause = "deferred"

    def claim(self, state: SchedulerState) -> Sequence[str]:
        if self.deferred not in state.deferred.get(self.horizon, ()):
            raise Busy("Another process has done this run.")
        return ()

    def after_run(self, state: SchedulerState) -> SchedulerState:
        left = tuple(run for run in state.deferred[self.horizon] if run != self.deferred)
        return state.with_fields(deferred={**state.deferred, self.horizon: left})


LONGEST_SLEEP_SECONDS = 600
"""A timer stands still while a laptop sleeps, so the clock must be read now and then."""
RETRY_SECONDS = 60


class Scheduler:
    """Looks at the timetable in the background, once it has been started."""

    def __init__(self, engine: Engine, timetable: Timetable, runner: Runner) -> None:
        self._engine = engine
        self._timetable = timetable
        self._runner = runner
        self._worker = Worker("scheduled consolidation")
        self._not_before = 0.0
        self.started = False

    @property
    def busy(self) -> bool:
        return self._worker.busy

    def start(self) -> None:
        """The first run is delayed, since a start belongs to the first answers."""
        self._not_before = time.monotonic() + self._engine.settings.schedule_delay_seconds
        self.started = True
        self._engine.on_close(self._close)
        self.wake()

    def wake(self) -> None:
        """Read the timetable again, since it has changed."""
        if self.started:
            self._worker.wake(self._run_due, after=self._not_before - time.monotonic())

    def _run_due(self) -> None:
        seconds: float = LONGEST_SLEEP_SECONDS
        try:
            if due := self._timetable.run_due():
                left = (due - self._engine.clock()).total_seconds()
                seconds = min(left if left > 0 else RETRY_SECONDS, seconds)
        finally:  # the schedule must outlive one bad run
            self._worker.wake(self._run_due, after=seconds)

    def _close(self) -> None:
        self._runner.close()  # which interrupts a run
        self._worker.close()
