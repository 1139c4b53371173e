"""What is particular to a kind of record when two versions meet. Most kinds need no entry."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from byheart import limits

Join = Callable[[Any, Any], Any]
"""Makes one value of two that differ. The winner's comes first."""


@dataclass(frozen=True, slots=True)
class Rule:
    fields: Mapping[str, Join] = field(default_factory=dict)
    """For fields, at any depth, whose rival values are joined and so never conflict."""
    bookkeeping: bool = False
    """Nobody wrote its values, so a value that loses is not worth keeping."""
    fleeting: bool = False
    """It is rewritten all day, so a version too far behind to place is out of date, not a rival."""
    reborn: bool = False
    """Deleting it says nothing of one that another machine created by itself under the same id."""
    numbered: bool = False
    """Its id follows from a counter, so two that were created apart are different things."""


def _earliest(*times: str) -> str:
    return min(times, key=datetime.fromisoformat)


def _latest(*times: str) -> str:
    return max(times, key=datetime.fromisoformat)


def _either(winner: Any, _: Any) -> Any:
    return winner


def _tags(winner: list[str], loser: list[str]) -> list[str]:
    return list(dict.fromkeys(winner + loser))[: limits.TAGS]


_WORK_ITEM = Rule({"number": max, "parent": _either, "sort_order": min}, numbered=True)

RULES = {
    "memory": Rule({"tags": _tags, "sequence": min, "importance": max}),
    "issue": _WORK_ITEM,
    "task": _WORK_ITEM,
    "status": Rule(fleeting=True),
    "usage": Rule({"uses": max, "replays": max}, bookkeeping=True),
    "links": Rule({"uses": max, "peak": max}, bookkeeping=True),
    "ledger": Rule(bookkeeping=True),
    "project": Rule(bookkeeping=True, reborn=True),
    "session": Rule({"last_active": _latest}, bookkeeping=True),
}

_PLAIN = Rule()
_MOMENT = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)")


def rule_for(kind: str) -> Rule:
    return RULES.get(kind, _PLAIN)


def is_made_by_machine(rule: Rule, body: dict[str, Any]) -> bool:
    return rule.bookkeeping or (body.get("form") == "summary" and "history" not in body)


def join_for(rule: Rule, name: str, *values: Any) -> Join | None:
    """Dates are joined only to be shown: no clock decides which edit wins."""
    is_date = name.endswith("_at") and all(v is None or _MOMENT.fullmatch(str(v)) for v in values)
    if name in rule.fields or not is_date:
        return rule.fields.get(name)
    return _earliest if name in ("created_at", "formed_at") else _latest
