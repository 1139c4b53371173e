"""Values as they are written in a file or a variable."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import BeforeValidator, ByteSize, Field

UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_PART = re.compile(r"(?<!\d)(\d+(?:\.\d+)?) *(ms|[dhms]) *", re.I)


def _duration(value: object) -> object:
    if not isinstance(value, str):
        return value
    if not value.strip() or _PART.sub("", value.strip()):
        raise ValueError("write a time with its unit, such as 90s, 10m, 24h or 7d")
    return sum(float(count) * UNIT_SECONDS[unit.lower()] for count, unit in _PART.findall(value))


def _names(value: object) -> object:
    if not isinstance(value, str):
        return value
    return tuple(filter(None, map(str.strip, value.split(","))))


Duration = Annotated[timedelta, Field(ge=timedelta(0)), BeforeValidator(_duration)]
Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
"""A list, which a variable gives with commas."""


def spelled(value: object) -> str:
    """A setting's value as a variable would give it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, ByteSize) and value % 1000 == 0:
        return f"{value / 1_000_000:.15g}MB"
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
        unit = next((unit for unit in "hm" if seconds % UNIT_SECONDS[unit] == 0), "s")
        return f"{seconds / UNIT_SECONDS[unit]:.15g}{unit}"
    if isinstance(value, dict):
        return ",".join(f"{key}={item}" for key, item in value.items())
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return "" if value is None else str(value)
