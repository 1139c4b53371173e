"""Operations whose answers are drawn: counts for charts, and the memory network."""

from collections import Counter
from datetime import date
from typing import Annotated, Literal

from pydantic import Field

from byheart.clipping import clipped
from byheart.errors import InvalidInput
from byheart.memory.context import Context
from byheart.memory.recalling import count_of
from byheart.memory.succession import superseded_among
from byheart.memory.vetting import stale_marks
from byheart.operations.parts import Figures, Part
from byheart.operations.registry import Result, operation
from byheart.records import Memory, MemoryType
from byheart.search import catching_up_once

LABEL_CHARACTERS = 90


class Overview(Figures):
    by_state: dict[str, int]
    by_type: dict[str, int]
    """Of current memories without episodes, as is the next."""
    by_scope: dict[str, int]
    by_form: dict[str, int]
    periods: list[date]
    """The first day of each, oldest first."""
    saved: list[int]
    """For each period, as is the next."""
    delivered: list[int]
    delivered_by_reason: dict[str, int]


class Node(Part):
    id: str
    label: str
    memory_type: MemoryType
    retired: bool
    """Archived or superseded."""
    stale: bool
    position: tuple[float, float, float]
    """Within the unit sphere."""


class Connection(Part):
    source: str
    target: str
    kind: Literal["supersedes", "linked", "similar"]
    weight: float


class MemoryNetwork(Result):
    nodes: list[Node]
    edges: list[Connection]
    total: int
    """The current memories that the nodes were chosen from."""

    def text(self) -> str:
        edges = (f"{one.source} {one.kind} {one.target} {one.weight:.2f}" for one in self.edges)
        return "\n".join([*(f"{one.id} {one.label}" for one in self.nodes), *edges]) or "No nodes."


@operation(None, read_only=True)
@catching_up_once()
def memory_overview(
    context: Context,
    unit: Literal["day", "week", "month"] = "day",
    periods: Annotated[int, Field(ge=1, le=366, description="How many, up to now")] = 30,
) -> Overview:
    """Count the memories by state, type, scope and form, and what was saved and delivered when."""
    from byheart.delivery.journal import Journal, journal_key
    from byheart.lifecycle import statistics

    spaces, calendar = context.spaces(), statistics.Calendar.until(context.now, unit, periods)
    key = journal_key(context)
    delivered = [] if key is None else context.engine.part(Journal).times(key, calendar.starts[0])
    return Overview(
        by_state=statistics.by_state(context, spaces),
        by_type=dict(statistics.by_type(context, spaces).most_common()),
        by_scope={
            scope: count_of(context, context.spaces(scope), statistics.CURRENT)
            for scope in ("project", "user")
        },
        by_form=dict(statistics.by_form(context, context.spaces(episodes=True)).most_common()),
        periods=[start.date() for start in calendar.starts],
        saved=statistics.saved_in(context, spaces, calendar),
        delivered=calendar.tally([at for at, _ in delivered]),
        delivered_by_reason=dict(Counter(reason for _, reason in delivered).most_common()),
    )


@operation(None, read_only=True)
@catching_up_once()
def memory_network(
    context: Context,
    around: Annotated[str | None, Field(description="A memory's id")] = None,
    query: str = "",
    limit: Annotated[int, Field(ge=1, le=2000)] = 400,
) -> MemoryNetwork:
    """Place a sample, a search's hits or one memory's neighbours in 3D, with what joins them."""
    from byheart.lifecycle import network
    from byheart.lifecycle.statistics import CURRENT

    spaces = context.spaces()
    if around and query.strip():
        raise InvalidInput("around and query: give one of them, or neither for a sample.")
    if around:
        found = network.around(context, context.require(around), limit)
    elif query.strip():
        found = network.of_search(context, spaces, query, limit)
    else:
        found = network.of_sample(context, spaces, limit)
    superseded = superseded_among(context, found.notes)
    stale = stale_marks(context, found.notes)
    nodes = [
        Node(
            id=note.id,
            label=_label(note.memory),
            memory_type=note.memory.type,
            retired=note.id in superseded or bool(note.memory.archived_at),
            stale=note.id in stale,
            position=point,
        )
        for note, point in zip(found.notes, found.points.round(4).tolist(), strict=True)
    ]
    edges = [
        Connection(source=one.source, target=one.target, kind=one.kind, weight=round(one.weight, 3))
        for one in found.edges
    ]
    return MemoryNetwork(nodes=nodes, edges=edges, total=count_of(context, spaces, CURRENT))


def _label(memory: Memory) -> str:
    """Its title, heading or first paragraph."""
    opening = memory.text[: 4 * LABEL_CHARACTERS].strip().partition("\n\n")[0]
    return clipped(" ".join(opening.lstrip("# ").split()), LABEL_CHARACTERS)
