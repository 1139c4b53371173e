"""Whether the store, the model and the vectors are in order."""

from pathlib import PurePath
from typing import Annotated, Literal

from pydantic import Field

from byheart.errors import ModelUnavailable
from byheart.memory.context import Context
from byheart.memory.meaning import MODEL_MISSING, try_model
from byheart.memory.recalling import count_of
from byheart.operations.parts import Figures
from byheart.operations.registry import operation
from byheart.search import Filter
from byheart.stores import sqlite_path


class Checked(Figures):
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
