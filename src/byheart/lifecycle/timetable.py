"""Runs what the schedules owe. However many runs of a horizon were missed, it makes up one."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from byheart.dates import time_zone
from byheart.lifecycle.consolidation import Request
from byheart.lifecycle.horizons import Horizon, next_time, schedules
from byheart.lifecycle.ledger import FARTHEST_AHEAD, Deferred, Ledger, change_ledger, read_ledger
from byheart.lifecycle.runs import Busy, Owed, Runner
from byheart.memory.context import Caller, Context
from byheart.memory.engine import Engine

DEFERRAL = timedelta(seconds=60)
LONGEST_DELAY = timedelta(days=365)
"""A run that is later than this more likely means a wrong clock, by which all would look idle."""


class Timetable:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._runner = engine.part(Runner)

    def next_runs(self, ledger: Ledger) -> dict[Horizon, datetime]:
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
        ledger = change_ledger(engine, partial(self._in_step, now))
        with suppress(Busy):
            for horizon, due in self.next_runs(ledger).items():
                if due <= now:
                    context = Context(engine, Caller(engine.settings.owner))
                    owed = _Scheduled(self, horizon, now)
                    self._runner.run(context, context.every_space(), Request(horizon), owed)
            for horizon, waiting in ledger.deferred.items():
                for one in (one for one in waiting if not now < one.at < now + FARTHEST_AHEAD):
                    context = Context(engine, Caller(one.owner))
                    self._runner.run(
                        context, one.spaces, Request(horizon), _Postponed(horizon, one)
                    )
        ledger = read_ledger(engine)
        deferred = [one.at for waiting in ledger.deferred.values() for one in waiting]
        return min([*self.next_runs(ledger).values(), *deferred], default=None)

    def _in_step(self, now: datetime, ledger: Ledger) -> Ledger:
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

        def added(ledger: Ledger) -> Ledger:
            others = [one for one in ledger.deferred.get(horizon, ()) if one.spaces != new.spaces]
            return ledger.but(deferred={**ledger.deferred, horizon: (*others, new)})

        change_ledger(self._engine, added)
        return new.at

    def pause(self, horizons: Collection[Horizon]) -> Ledger:
        return change_ledger(
            self._engine, lambda old: old.but(paused=tuple(dict.fromkeys((*old.paused, *horizons))))
        )

    def resume(self, horizons: Collection[Horizon]) -> Ledger:
        """Runs that fell in the pause were not missed, and are not made up."""

        def resumed(ledger: Ledger) -> Ledger:
            ended = {one: self._engine.clock() for one in ledger.paused if one in horizons}
            paused = tuple(one for one in ledger.paused if one not in ended)
            return ledger.but(paused=paused, settled=ledger.settled | ended)

        return change_ledger(self._engine, resumed)


@dataclass(frozen=True)
class _Scheduled(Owed):
    timetable: Timetable
    horizon: Horizon
    now: datetime
    cause = "schedule"

    def claim(self, ledger: Ledger) -> Sequence[str]:
        due = self.timetable.next_runs(ledger).get(self.horizon)
        if due is None or due > self.now:
            raise Busy("Another process has done or paused this run.")
        return ledger.unfinished.get(self.horizon, ())

    def after_space(self, space: str, ledger: Ledger) -> Ledger:
        done = (*ledger.unfinished.get(self.horizon, ()), space)
        return ledger.but(unfinished={**ledger.unfinished, self.horizon: done})

    def after_run(self, ledger: Ledger) -> Ledger:
        return ledger.but(
            settled={**ledger.settled, self.horizon: self.now},
            unfinished={**ledger.unfinished, self.horizon: ()},
        )


@dataclass(frozen=True)
class _Postponed(Owed):
    horizon: Horizon
    deferred: Deferred
    cause = "deferred"

    def claim(self, ledger: Ledger) -> Sequence[str]:
        if self.deferred not in ledger.deferred.get(self.horizon, ()):
            raise Busy("Another process has done this run.")
        return ()

    def after_run(self, ledger: Ledger) -> Ledger:
        left = tuple(one for one in ledger.deferred[self.horizon] if one != self.deferred)
        return ledger.but(deferred={**ledger.deferred, self.horizon: left})
