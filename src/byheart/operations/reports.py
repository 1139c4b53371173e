"""Operations that report: counts, the memory network, the briefing and a memory's strength."""

from collections import Counter
from dataclasses import asdict
from datetime import date, datetime, timedelta
from typing import Annotated, Literal

from pydantic import Field

from byheart.domain import facets
from byheart.domain.importance import entities
from byheart.domain.records import Memory, MemoryType, derived_id
from byheart.errors import InvalidInput
from byheart.memory.context import Context
from byheart.memory.history import superseded_among
from byheart.memory.read import resolve, stale_marks
from byheart.memory.search import Sources, count_of
from byheart.memory.usage import (
    Tier,
    importance,
    links_of,
    strength,
    tier,
    usage_of,
)
from byheart.operations.registry import Command, Result, operation
from byheart.operations.views import Hit, ResultFigures, ResultPart
from byheart.search import CURRENT, Filter, catching_up_once
from byheart.text.strings import clip

LABEL_CHARACTERS = 90


class Overview(ResultFigures):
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


class Node(ResultPart):
    id: str
    label: str
    memory_type: MemoryType
    retired: bool
    """Archived or superseded."""
    stale: bool
    position: tuple[float, float, float]
    """Within the unit sphere."""


class EdgeView(ResultPart):
    source: str
    target: str
    kind: Literal["supersedes", "linked", "similar"]
    weight: float


class MemoryNetwork(Result):
    nodes: list[Node]
    edges: list[EdgeView]
    total: int
    """The current memories that the nodes were chosen from."""

    def text(self) -> str:
        edges = (
            f"{edge.source} {edge.kind} {edge.target} {edge.weight:.2f}" for edge in self.edges
        )
        return (
            "\n".join([*(f"{node.id} {node.label}" for node in self.nodes), *edges]) or "No nodes."
        )


@operation(None, read_only=True)
@catching_up_once()
def memory_overview(
    context: Context,
    unit: Literal["day", "week", "month"] = "day",
    periods: Annotated[int, Field(ge=1, le=366, description="How many, up to now")] = 30,
) -> Overview:
    """Count the memories by state, type, scope and form, and what was saved and delivered when."""
    from byheart.hooks.journal import journal_keys
    from byheart.stats import counts

    spaces, calendar = context.spaces(), counts.Calendar.until(context.now, unit, periods)
    delivered = context.services.journal.times(journal_keys(context), calendar.starts[0])
    return Overview(
        by_state=counts.by_state(context, spaces),
        by_type=dict(counts.by_type(context, spaces).most_common()),
        by_scope={
            scope: count_of(context, context.spaces(scope), CURRENT)
            for scope in ("project", "user")
        },
        by_form=dict(counts.by_form(context, context.spaces(episodes=True)).most_common()),
        periods=[start.date() for start in calendar.starts],
        saved=counts.saved_in(context, spaces, calendar),
        delivered=calendar.count([at for at, _ in delivered]),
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
    from byheart.stats import network

    spaces = context.spaces()
    if around and query.strip():
        raise InvalidInput("Give either `around` or `query`, or neither for a sample.")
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
        EdgeView(
            source=edge.source, target=edge.target, kind=edge.kind, weight=round(edge.weight, 3)
        )
        for edge in found.edges
    ]
    return MemoryNetwork(nodes=nodes, edges=edges, total=count_of(context, spaces, CURRENT))


def _label(memory: Memory) -> str:
    """The memory's title, heading or first paragraph."""
    opening = memory.text[: 4 * LABEL_CHARACTERS].strip().partition("\n\n")[0]
    return clip(" ".join(opening.lstrip("# ").split()), LABEL_CHARACTERS)


class Briefed(Result):
    briefing: str
    ids: list[str]
    other_notes: int

    def text(self) -> str:
        return self.briefing or "Nothing has been saved here yet."


@operation(
    "manage",
    read_only=True,
    commands=[
        Command(
            "briefing",
            summary="Show what an agent is told when a conversation starts.",
            help={"tokens": "The budget. Default: the setting briefing_tokens"},
        )
    ],
)
def briefing(
    context: Context, tokens: Annotated[int | None, Field(ge=200, le=100_000)] = None
) -> Briefed:
    """Show what to know before starting: pinned notes, rules, preferences, recent decisions."""
    from byheart.hooks.briefing import brief
    from byheart.hooks.journal import journal_keys

    dismissed = context.services.journal.dismissed_from_briefing(journal_keys(context))
    made = brief(context, tokens, is_news=lambda item: item.id not in dismissed)
    ids = [item.id for item in made.items]
    return Briefed(briefing=made.text, ids=ids, other_notes=made.other_notes)


class RecentActivity(ResultFigures):
    delivered: int
    conversations: int
    """Those that hooks said anything to. A subagent counts as one."""
    tokens: int
    """Of all that hooks said, estimated at three bytes a token."""
    unmeasured: int
    """The deliveries whose tokens are not on record."""
    stopped: int
    slips: int


@operation(None, read_only=True)
def recent_activity(
    context: Context, days: Annotated[int, Field(ge=1, le=366)] = 7
) -> RecentActivity:
    """Count what hooks delivered, stopped and learnt in this project in the last days."""
    from byheart.hooks.journal import journal_keys

    journal, keys = context.services.journal, journal_keys(context)
    since = context.now - timedelta(days)
    slips = Filter(since=since).having(facets.form("episode"), facets.tag("slip"))
    return RecentActivity(
        **asdict(journal.totals(keys, since)),
        slips=count_of(context, context.spaces("project", episodes=True), slips),
    )


class Stamp(Result):
    stamp: str


@operation(None, read_only=True, is_poll=True)
def change_stamp(context: Context) -> Stamp:
    """Give a value that changes with the store, the deliveries and the git log. It is cheap."""
    from byheart.history.commits import stamp_log
    from byheart.hooks.journal import journal_keys

    services = context.services
    state: list[object] = [*services.latest_changes.seen_by(context.access)]
    if journal_keys(context):
        repository = context.checkout and context.checkout.repository
        commits = sum(len(past.commits) for past in services.pasts.all())
        state += [services.journal.stamp(), repository and stamp_log(repository), commits]
    return Stamp(stamp=derived_id("s", repr(state)))


class Related(Hit):
    link_strength: float
    reasons: list[str]


class Strength(Result):
    id: str
    tier: Tier
    importance: float
    strength: float
    relevance: float
    uses: int
    used_at: datetime | None
    entities: list[str]
    links: list[Related]

    def text(self) -> str:
        head = (
            f"{self.id} {self.tier}: importance {self.importance:.2f}, strength "
            f"{self.strength:.2f}, relevance {self.relevance:.2f}, uses {self.uses}"
        )
        links = (
            f"{link.link_strength:.2f} {link.text()}\n    {'; '.join(link.reasons)}"
            for link in self.links
        )
        return "\n".join([head, *links])


@operation("manage", read_only=True)
def memory_strength(context: Context, id: str) -> Strength:
    """Show one memory's tier, strength and uses, and the notes that it is linked to, with why."""
    from byheart.consolidation.relevance import relevance
    from byheart.consolidation.summaries import Vocabulary, reasons

    engine, memory, now = context.engine, context.require(id).memory, context.now
    usage, links = usage_of(context, [id])[id], links_of(context, [id])[id]
    strengths, related = links.strengths(now), []
    for found in resolve(Sources(context), context.load(strengths).values()):
        if link := links.to.get(found.stored.id):
            why = [f"recalled together: {link.uses}"] if link.uses else []
            why += reasons(memory, found.stored.memory, Vocabulary())
            hit = dict(Hit.found(context, found))
            related.append(Related(**hit, link_strength=round(link.strength(now), 3), reasons=why))
    return Strength(
        id=id,
        tier=tier(memory, usage, now),
        importance=importance(memory, usage),
        strength=strength(memory, usage, now),
        relevance=relevance(memory, usage, len(strengths), now, engine.settings),
        uses=usage.uses,
        used_at=usage.used_at and usage.used_at.astimezone(context.caller.zone),
        entities=entities(memory.text),
        links=related,
    )
