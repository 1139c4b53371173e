"""Operations on the vectors and indexes of a store."""

import time
from typing import Annotated

from pydantic import Field

from byheart.memory.context import Context
from byheart.operations.registry import Result, operation
from byheart.team.reading import team_spaces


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
    engine.backlog.drain(spaces, until := time.monotonic() + seconds)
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
