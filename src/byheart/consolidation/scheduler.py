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
    def __init__(
        self,
        engine: Engine,
        runner: Runner,
        call: Callable[[Caller], AbstractContextManager[Context]],
    ) -> None:
        self._engine = engine
        self._runner = runner
        self._call = call

    def next_runs(self, ledger: SchedulerState) -> dict[Horizon, datetime]:
        """For each schedule that is on and not paused. A time in the past is a missed run."""
        now, zone = self._engine.clock(), time_zone(None)
        return {
            horizon: next_time(
                horizon, schedule, min(ledger.settled.get(horizon, now), now).astimezone(zone)
            )
            for horizon, schedule in schedules(self._engine.settings).items()
            if horizon not in ledger.paused
        }

    def run_due(self) -> datetime | None:
        """Run all that is owed, and return when there is more."""
        engine, now = self._engine, self._engine.clock()
        ledger = change_state(engine, partial(self._in_step, now))
        with suppress(Busy):
            for horizon, due in self.next_runs(ledger).items():
                if due <= now:
                    owed = _Scheduled(self, horizon, now)
                    with self._call(Caller(engine.settings.owner)) as context:
                        self._runner.run(context, context.every_space(), Request(horizon), owed)
            for horizon, waiting in ledger.deferred.items():
                for one in (one for one in waiting if not now < one.at < now + FARTHEST_AHEAD):
                    with self._call(Caller(one.owner)) as context:
                        self._runner.run(
                            context, one.spaces, Request(horizon), _Postponed(horizon, one)
                        )
        ledger = read_state(engine)
        deferred = [one.at for waiting in ledger.deferred.values() for one in waiting]
        return min([*self.next_runs(ledger).values(), *deferred], default=None)

    def _in_step(self, now: datetime, ledger: SchedulerState) -> SchedulerState:
        """A schedule starts now and owes nothing if it is new, or if the clock has jumped."""
        begun = {
            horizon: now
            for horizon, due in self.next_runs(ledger.but(paused=())).items()
            if horizon not in ledger.settled
            or ledger.settled[horizon] > now + FARTHEST_AHEAD
            or due < now - LONGEST_DELAY
        }
        return ledger.but(settled=ledger.settled | begun)

    def defer(self, context: Context, horizon: Horizon, spaces: Sequence[str]) -> datetime:
        """Run once, a minute after it was last asked for."""
        new = Deferred(at=context.now + DEFERRAL, owner=context.caller.owner, spaces=tuple(spaces))

        def added(ledger: SchedulerState) -> SchedulerState:
            others = [one for one in ledger.deferred.get(horizon, ()) if one.spaces != new.spaces]
            return ledger.but(deferred={**ledger.deferred, horizon: (*others, new)})

        change_state(self._engine, added)
        return new.at

    def pause(self, horizons: Collection[Horizon]) -> SchedulerState:
        return change_state(
            self._engine, lambda old: old.but(paused=tuple(dict.fromkeys((*old.paused, *horizons))))
        )

    def resume(self, horizons: Collection[Horizon]) -> SchedulerState:
        """Runs that fell in the pause were not missed, and are not made up."""

        def resumed(ledger: SchedulerState) -> SchedulerState:
            ended = {one: self._engine.clock() for one in ledger.paused if one in horizons}
            paused = tuple(one for one in ledger.paused if one not in ended)
            return ledger.but(paused=paused, settled=ledger.settled | ended)

        return change_state(self._engine, resumed)


@dataclass(frozen=True)
class _Scheduled(PendingRun):
    timetable: Timetable
    horizon: Horizon
    now: datetime
    cause = "schedule"

    def claim(self, ledger: SchedulerState) -> Sequence[str]:
        due = self.timetable.next_runs(ledger).get(self.horizon)
        if due is None or due > self.now:
            raise Busy("Another process has done or paused this run.")
        return ledger.unfinished.get(self.horizon, ())

    def after_space(self, space: str, ledger: SchedulerState) -> SchedulerState:
        done = (*ledger.unfinished.get(self.horizon, ()), space)
        return ledger.but(unfinished={**ledger.unfinished, self.horizon: done})

    def after_run(self, ledger: SchedulerState) -> SchedulerState:
        return ledger.but(
            settled={**ledger.settled, self.horizon: self.now},
            unfinished={**ledger.unfinished, self.horizon: ()},
        )


@dataclass(frozen=True)
class _Postponed(PendingRun):
    horizon: Horizon
    deferred: Deferred
    cause = "deferred"

    def claim(self, ledger: SchedulerState) -> Sequence[str]:
        if self.deferred not in ledger.deferred.get(self.horizon, ()):
            raise Busy("Another process has done this run.")
        return ()

    def after_run(self, ledger: SchedulerState) -> SchedulerState:
        left = tuple(one for one in ledger.deferred[self.horizon] if one != self.deferred)
        return ledger.but(deferred={**ledger.deferred, self.horizon: left})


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
