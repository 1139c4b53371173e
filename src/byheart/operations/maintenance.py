"""Operations that check the store, and build its vectors and indexes."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Annotated, Literal

from pydantic import Field

from byheart.consolidation.relevance import ids_in
from byheart.errors import ModelUnavailable
from byheart.memory.context import Context
from byheart.memory.search import MODEL_MISSING, count_of, try_model
from byheart.operations.registry import Result, operation
from byheart.operations.views import ResultFigures
from byheart.search import Filter
from byheart.stores import sqlite_path
from byheart.stores.merge import every_record
from byheart.team.access import open_team_notes


class Checked(ResultFigures):
    state: Literal["ok", "warning", "problem"]
    store_problems: list[str]
    store_warnings: list[str]
    location: str | None
    size_bytes: int | None
    """Both are of the whole store, so only its operator is told."""
    can_back_up: bool
    model: str
    model_problem: str | None
    memories: int
    """In this project and the user's scope, with episodes and the archive. If thorough, in all."""
    unembedded: int
    """Those that only keywords find so far."""


@operation(None, read_only=True, slow=True)
def check_health(
    context: Context,
    thorough: Annotated[bool, Field(description="Read the whole store, and run the model")] = False,
) -> Checked:
    """Say whether the store can be written, the model is there, and every memory has a vector."""
    if thorough:
        context.require_operator("A thorough check")
    engine, caller = context.engine, context.caller
    spaces = context.every_space() if thorough else context.spaces(episodes=True)
    health = engine.store.health(thorough=thorough)
    model_problem = _model_problem(context, thorough)
    unembedded = sum(engine.indexes[space].unembedded_count() for space in spaces)
    is_wanting = health.warnings or model_problem or unembedded
    return Checked(
        state="problem" if health.problems else "warning" if is_wanting else "ok",
        store_problems=context.redact_errors(health.problems),
        store_warnings=context.redact_errors(health.warnings),
        location=health.location if caller.operator and caller.sees_paths else None,
        size_bytes=health.size_bytes if caller.operator else None,
        can_back_up=caller.operator and sqlite_path(engine.settings.store) is not None,
        model=engine.model.name if caller.sees_paths else PurePath(engine.model.name).name,
        model_problem=model_problem,
        memories=count_of(context, spaces, Filter()),
        unembedded=unembedded,
    )


def _model_problem(context: Context, thorough: bool) -> str | None:
    if not context.engine.model.on_disk:
        return MODEL_MISSING
    try:
        if thorough:
            try_model(context)
    except ModelUnavailable as error:
        return context.redact_errors([str(error)])[0]
    return None


class Embedded(Result):
    waiting: int
    """How many memories still have no vector for the current model."""

    def text(self) -> str:
        return f"{self.waiting:,} still to be embedded." if self.waiting else "All is embedded."


@operation(None, idempotent=True, slow=True)
def embed(context: Context, seconds: Annotated[float, Field(ge=0, le=3600)] = 60) -> Embedded:
    """Embed what has no vector for the current model, in every project, for up to `seconds`."""
    from byheart.history.lookup import finish_reading

    engine, spaces = context.engine, context.every_space()
    engine.model.load()
    engine.embed_queue.drain(spaces, until := time.monotonic() + seconds)
    if team := open_team_notes(context, "all"):
        spaces.append(team.space)
    while team and time.monotonic() < until and team.unembedded():
        team.embed()
        time.sleep(0.05)  # most of them are embedded by another thread
    work = finish_reading(context, until)
    return Embedded(
        waiting=work + sum(engine.indexes[space].unembedded_count() for space in spaces)
    )


class Indexed(Result):
    is_ready: bool

    def text(self) -> str:
        return "The index is ready." if self.is_ready else "The index is still being built."


@operation(None, idempotent=True, slow=True)
def build_index(context: Context, seconds: Annotated[float, Field(ge=0, le=3600)] = 1) -> Indexed:
    """Bring the index of every project up to date, waiting for about `seconds` at most."""
    indexes, until = context.engine.indexes, time.monotonic() + seconds
    ready = (indexes[space].build(until - time.monotonic()) for space in context.every_space())
    return Indexed(is_ready=all(ready))


ORPHANS_LISTED = 50
REPAIR_SECONDS = 45


@dataclass
class IndexCheck:
    """How the index differs from the store."""

    stored: int = 0
    orphans: list[str] = field(default_factory=list)
    """Stored, but missing from the index or without a vector."""
    out_of_sync: list[str] = field(default_factory=list)
    """The spaces whose index lists other memories than the store."""


def check_index(context: Context, spaces: Sequence[str]) -> IndexCheck:
    check = IndexCheck()
    for space in spaces:
        index = context.engine.indexes[space]
        records = every_record(context.engine.store, space=space, kinds=["memory"])
        stored = {record.id for record in records if not record.erased}
        indexed = set(ids_in(context, space, Filter()))
        check.stored += len(stored)
        check.orphans += sorted(stored - (indexed - set(index.unembedded(len(indexed)))))
        # The store is asked again, since a memory may have been written meanwhile.
        if stored - indexed or len(context.load(indexed - stored)) < len(indexed - stored):
            check.out_of_sync.append(space)
    return check


def repair(context: Context, spaces: Sequence[str], check: IndexCheck, until: float) -> None:
    """Rebuild the indexes that are out of sync, and embed what is missing until `until`."""
    engine = context.engine
    for space in check.out_of_sync:
        engine.indexes[space].rebuild()
    if any(engine.indexes[space].unembedded_count() for space in spaces):
        engine.model.load()
        engine.embed_queue.drain(spaces, until)
        engine.embed_queue.wake(spaces)


class Verified(ResultFigures):
    total_storage: int
    total_indexed: int
    orphaned_count: int
    orphaned_ids: list[str]
    """The first 50."""
    is_healthy: bool


class Repaired(ResultFigures):
    success: bool
    total_storage: int
    total_indexed: int
    repaired: int
    failed: int
    is_healthy: bool


@operation("cognition", read_only=True, slow=True)
def verify_index(context: Context) -> Verified:
    """Find memories that are stored but that search, or search by meaning, cannot find."""

    check = check_index(context, context.spaces(episodes=True))
    return Verified(
        total_storage=check.stored,
        total_indexed=check.stored - len(check.orphans),
        orphaned_count=len(check.orphans),
        orphaned_ids=check.orphans[:ORPHANS_LISTED],
        is_healthy=not (check.orphans or check.out_of_sync),
    )


@operation("cognition", idempotent=True, slow=True)
def repair_index(context: Context) -> Repaired:
    """Index and embed the memories that verify_index finds."""

    spaces = context.spaces(episodes=True)
    before = check_index(context, spaces)
    repair(context, spaces, before, until=time.monotonic() + REPAIR_SECONDS)
    after = check_index(context, spaces)
    if after.orphans:
        context.notice("The rest is embedded in the background. `byheart embed` waits for it.")
    is_healthy = not (after.orphans or after.out_of_sync)
    return Repaired(
        success=is_healthy,
        total_storage=after.stored,
        total_indexed=after.stored - len(after.orphans),
        repaired=len(set(before.orphans) - set(after.orphans)),
        failed=len(after.orphans),
        is_healthy=is_healthy,
    )
