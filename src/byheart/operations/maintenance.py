"""Operations that check the store, and build its vectors and indexes."""

import time
from pathlib import PurePath
from typing import Annotated, Literal

from pydantic import Field

from byheart.errors import ModelUnavailable
from byheart.memory.context import Context
from byheart.memory.search import MODEL_MISSING, count_of, try_model
from byheart.operations.registry import Result, operation
from byheart.operations.views import ResultFigures
from byheart.search import Filter
from byheart.stores import sqlite_path
from byheart.team.access import team_spaces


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
    """In this project and the user's scope, with episodes and the archive."""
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
    engine, caller, spaces = context.engine, context.caller, context.spaces(episodes=True)
    health = engine.store.health(thorough=thorough)
    model_problem = _model_problem(context, thorough)
    unembedded = sum(engine.indexes[space].unembedded_count() for space in spaces)
    is_wanting = health.warnings or model_problem or unembedded
    return Checked(
        state="problem" if health.problems else "warning" if is_wanting else "ok",
        store_problems=context.told(health.problems),
        store_warnings=context.told(health.warnings),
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
        return context.told([str(error)])[0]
    return None


class Embedded(Result):
    waiting: int
    """How many memories still have no vector for the current model."""

    def text(self) -> str:
        return f"{self.waiting:,} still to be embedded." if self.waiting else "All is embedded."


@operation(None, idempotent=True, slow=True)
def embed(context: Context, seconds: Annotated[float, Field(ge=0, le=3600)] = 60) -> Embedded:
    """Embed what has no vector for the current model, in every project, for up to `seconds`."""
    engine, spaces = context.engine, context.every_space()
    engine.model.load()
    engine.embed_queue.drain(spaces, until := time.monotonic() + seconds)
    spaces += team_spaces(context)
    while (team := context.team) and time.monotonic() < until and team.unembedded():
        team.embed()
        time.sleep(0.05)  # most of them are embedded by another thread
    return Embedded(waiting=sum(engine.indexes[space].unembedded_count() for space in spaces))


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
