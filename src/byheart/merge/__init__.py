"""The one merge behind sync, import, failover and moving between stores."""

from byheart.merge.absorbing import (
    Change,
    absorb,
    every_record,
    giving_way,
    is_displaced,
)
from byheart.merge.versions import reconcile, rivals_of

__all__ = [
    "Change",
    "absorb",
    "every_record",
    "giving_way",
    "is_displaced",
    "reconcile",
    "rivals_of",
]
