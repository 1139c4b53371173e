"""The five horizons: which memories each covers, what it does to them, and when it runs."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

from byheart.lifecycle.survey import LIVE
from byheart.search import Filter
from byheart.settings import Settings

Horizon = Literal["daily", "weekly", "monthly", "quarterly", "yearly"]
Phase = Literal["decay", "cluster", "associate", "compress", "forget"]

_WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")


@dataclass(frozen=True, slots=True)
class Plan:
    phases: tuple[Phase, ...]
    newer_than: timedelta | None = None
    older_than: timedelta | None = None

    def filter(self, now: datetime) -> Filter:
        since = now - self.newer_than if self.newer_than else None
        return replace(LIVE, since=since, until=now - self.older_than if self.older_than else None)

    def enabled_phases(self, settings: Settings) -> list[Phase]:
        enabled = {
            "decay": settings.decay_enabled,
            "cluster": settings.clustering_enabled,
            "associate": settings.associations_enabled,
            "compress": settings.compression_enabled and settings.clustering_enabled,
            "forget": settings.forgetting_enabled and settings.decay_enabled,
        }
        return [phase for phase in self.phases if enabled[phase]]


PLANS: dict[Horizon, Plan] = {
    "daily": Plan(("decay",), newer_than=timedelta(days=2)),
    "weekly": Plan(("decay", "cluster", "associate", "compress")),
    "monthly": Plan(("decay", "cluster", "associate", "compress", "forget")),
    "quarterly": Plan(("decay", "cluster", "compress", "forget"), older_than=timedelta(days=90)),
    "yearly": Plan(("decay", "forget"), older_than=timedelta(days=365)),
}


def schedules(settings: Settings) -> dict[Horizon, str]:
    """Those that are switched on."""
    given = {horizon: getattr(settings, f"schedule_{horizon}") for horizon in PLANS}
    enabled = {horizon: text for horizon, text in given.items() if text != "disabled"}
    return enabled if settings.consolidation_enabled else {}


def next_time(horizon: Horizon, schedule: str, after: datetime) -> datetime:
    """By the wall clock of `after`'s zone. A day that a month lacks means its last."""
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
    return next(one for one in times if one.timestamp() > after.timestamp())
