"""How near each memory is to the period that a query names."""

from datetime import datetime

import numpy as np

from byheart.search.arrays import Array, Mask
from byheart.search.cues import DAY_SECONDS, EPOCH
from byheart.search.periods import Period

_YEAR_DAYS = 365.25
# People tell of things after they happen more often than before.
_DAYS_BEFORE, _DAYS_AFTER = 3, 10


def is_near(dated: Array, period: Period, now: datetime) -> Mask:
    """A quick test over many rows."""
    start, end = near_span(period, now)
    return (dated >= start) & (dated < end)


def near_span(period: Period, now: datetime) -> tuple[float, float]:
    """A period without a year is taken as the latest one."""
    start, end = _bounds(period, now)
    if period.any_year and period.first > now.date():
        start, end = (moment - _YEAR_DAYS * DAY_SECONDS for moment in (start, end))
    return start, end + _DAYS_BEFORE * DAY_SECONDS


def nearness(dated: Array, period: Period, now: datetime) -> Array:
    """1 within the period, and less the further from it."""
    start, end = _bounds(period, now)
    days = (dated - (start + end) / 2) / DAY_SECONDS
    if period.any_year:
        days = (days + _YEAR_DAYS / 2) % _YEAR_DAYS - _YEAR_DAYS / 2
    outside = np.maximum(np.abs(days) - (end - start) / DAY_SECONDS / 2, 0)
    near: Array = 1 / (1 + np.ceil(outside) / np.where(days < 0, _DAYS_BEFORE, _DAYS_AFTER))
    return near


def _bounds(period: Period, now: datetime) -> tuple[float, float]:
    offset = now.utcoffset()
    start = (period.first - EPOCH).days * DAY_SECONDS - (offset.total_seconds() if offset else 0)
    return start, start + ((period.last - period.first).days + 1) * DAY_SECONDS
