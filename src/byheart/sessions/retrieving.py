"""Searching a session, plainly or for a kind of task."""

import re
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from byheart.errors import InvalidInput, ModelUnavailable
from byheart.lifecycle.associative import Reached, linked
from byheart.memory import recalling
from byheart.memory.context import Context
from byheart.memory.engine import Engine
from byheart.memory.recalling import Found
from byheart.memory.vetting import vetted
from byheart.records import Memory, derived_id
from byheart.search import Filter, Match
from byheart.sessions.finding import Open

TaskType = Literal["analysis", "development", "debugging", "refactoring", "testing", "deployment"]

BIAS = 2
PLANS_KEPT = 64
AWAITED_MEMORIES = 100
AWAITED_SECONDS = 3

_FAVOURED: dict[TaskType, tuple[str, tuple[str, ...]]] = {
    "analysis": ("architect|design|overview|structure|requirement|decid|decision", ("Decision",)),
    "development": (r"implement|feature|endpoint|function|convention|api\b", ("Pattern",)),
    "debugging": (r"\w*error|\w*exception|bug|fix|fail|crash|traceback|debug", ("Error",)),
    "refactoring": ("refactor|duplicat|renam|extract|coupl|clean|simplif|debt", ("Pattern",)),
    "testing": (r"\w*test|coverage|assert|mock|fixture|flak", ()),
    "deployment": (r"deploy|releas|docker|kubernetes|production|staging|roll(?:out|back)", ()),
}


@dataclass(frozen=True, slots=True)
class Plan:
    """What one retrieval answers, over all its pages. It holds no text."""

    primary: list[Match]
    related: list[Reached]
    favoured: int


def search(context: Context, field: str, text: str, filter: Filter, count: int) -> list[Found]:
    """In the context's project. What was stored a moment ago is given time to be embedded."""
    if not text.strip():
        raise InvalidInput(f"{field}: is empty. Say what to look for.")
    engine, spaces = context.engine, context.spaces("project")
    waiting = sum(engine.indexes[space].unembedded_count() for space in spaces)
    if 0 < waiting <= AWAITED_MEMORIES and engine.model.on_disk:
        with suppress(ModelUnavailable):  # the search meets the same failure, and explains it
            engine.model.load()
        engine.backlog.wake(spaces)
        engine.backlog.wait(AWAITED_SECONDS)
    with engine.backlog.foreground():
        return recalling.recall(context, text, spaces, filter, count)


def allowed_count(context: Context, wanted: int) -> int:
    if wanted > (most := context.engine.settings.max_chunks_per_query):
        context.notice(f"`max_chunks_per_query` limits the answer to {most}.")
    return min(wanted, most)


def plan_for(
    opened: Open, task: str, type: TaskType, count: int, hops: int, *, fresh: bool
) -> Plan:
    """Later pages follow the plan of the first, so that a write in between shifts nothing."""
    context = opened.context
    plans = context.engine.part(_plans)
    key = derived_id("plan", context.caller.owner, opened.key, type, f"{count} {hops}", task)
    plan = None if fresh else plans.get(key)
    if plan is None:
        plan = plans[key] = _plan(opened, task, type, count, hops)
        if len(plans) > PLANS_KEPT:
            plans.popitem(last=False)
    return plan


def readable(context: Context, plan: Plan) -> dict[str, Found]:
    """Those of the plan's memories that still exist, with their marks."""
    matches = {match.id: match for match in plan.primary}
    stored = context.load([*matches, *(one.id for one in plan.related)])
    found = [Found(one, matches.get(id)) for id, one in stored.items()]
    return {one.stored.id: one for one in vetted(context, found)}


def _plan(opened: Open, task: str, type: TaskType, count: int, hops: int) -> Plan:
    context, visible = opened.context, opened.visible()
    weights: list[tuple[float, bool, Match]] = []
    confidence = 1.0
    for one in search(context, "current_task", task, visible, 3 * count):
        if one.match:
            confidence = min(confidence, one.match.confidence)  # keeps the search's own order
            suits = _suits(one.stored.memory, one.match, type)
            weights.append((confidence * (BIAS if suits else 1), suits, one.match))
    chosen = sorted(weights, key=lambda entry: -entry[0])[:count]
    primary = [replace(match, confidence=min(weight, 1)) for weight, _, match in chosen]
    seeds = {match.id: match.confidence for match in primary}
    related = linked(context, seeds, [opened.project.id], visible, hops)
    most = context.engine.settings.max_chunks_per_query
    return Plan(primary, related[:most], sum(suits for _, suits, _ in chosen))


def _suits(memory: Memory, match: Match, type: TaskType) -> bool:
    words, types = _FAVOURED[type]
    text = " ".join([*memory.tags, memory.text[slice(*match.span)]])
    return memory.type in types or re.search(rf"\b(?:{words})", text, re.I) is not None


def _plans(engine: Engine) -> OrderedDict[str, Plan]:
    return OrderedDict()
