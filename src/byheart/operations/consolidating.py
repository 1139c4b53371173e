"""Operations that run consolidation, and that say how it has gone."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field

from byheart.lifecycle.horizons import Horizon
from byheart.memory.context import Context
from byheart.operations.parts import Figures, Part
from byheart.operations.registry import Result, operation

if TYPE_CHECKING:
    from byheart.lifecycle.consolidation import Outcome
    from byheart.lifecycle.ledger import Job

LISTED = 100
SHOWN = 5

Everywhere = Annotated[bool, Field(description="Every project, not only this one")]


class Performance(Part):
    duration_seconds: float
    memories_per_second: float
    success: bool


class Linked(Part):
    ids: tuple[str, str]
    similarity: float
    reasons: list[str]


class Summary(Part):
    id: str
    content: str


class Consolidated(Result):
    time_horizon: Horizon
    dry_run: bool
    start_time: datetime
    end_time: datetime
    memories_processed: int
    associations_discovered: int
    clusters_created: int
    memories_compressed: int
    """Summaries that were written or revised."""
    memories_archived: int
    memories_replayed: int
    links_pruned: int
    average_relevance: float
    errors: list[str]
    performance_metrics: Performance
    associations: list[Linked]
    """The first 100, as for the next two."""
    summaries: list[Summary]
    archived: dict[str, str]
    """The reason for each."""

    @classmethod
    def of(cls, context: Context, job: "Job", outcome: "Outcome", *, dry_run: bool = False) -> Self:
        if outcome.spared:
            context.notice(
                f"{outcome.spared:,} idle notes were kept. Only full forgetting archives those."
            )
        if outcome.unembedded:
            context.notice(
                f"{outcome.unembedded:,} notes have no vector yet, so they were not clustered or "
                "linked. Run `byheart embed`, then this again."
            )
        rate = round(job.memories_processed / (job.duration_seconds or 0.001), 1)
        return cls(
            **job.model_dump(exclude={"start_time", "end_time", "errors"}),
            dry_run=dry_run,
            start_time=job.start_time.astimezone(context.caller.zone),
            end_time=job.end_time.astimezone(context.caller.zone),
            memories_replayed=outcome.replayed,
            links_pruned=outcome.links_pruned,
            average_relevance=round(outcome.total_relevance / (outcome.processed or 1), 4),
            errors=context.told(job.errors),
            performance_metrics=Performance(
                duration_seconds=job.duration_seconds,
                memories_per_second=rate,
                success=not job.errors,
            ),
            associations=[
                Linked(ids=one.ids, similarity=round(one.similarity, 3), reasons=one.reasons)
                for one in outcome.associations[:LISTED]
            ],
            summaries=[
                Summary(id=one.id, content=one.memory.content) for one in outcome.summaries[:LISTED]
            ],
            archived=dict(list(outcome.archived.items())[:LISTED]),
        )

    def text(self) -> str:
        seconds = self.performance_metrics.duration_seconds
        head = f"{self.time_horizon} run: {self.memories_processed:,} memories in {seconds:.1f} s"
        links = [f"{' + '.join(one.ids)} {'; '.join(one.reasons)}" for one in self.associations]
        summaries = [f"{one.id} {one.content.splitlines()[0]}" for one in self.summaries]
        archived = [f"{id} {reason}" for id, reason in self.archived.items()]
        sections = {
            f"replayed {self.memories_replayed:,}, pruned links {self.links_pruned:,}": [],
            f"associations {self.associations_discovered:,}": links,
            f"clusters {self.clusters_created:,}": [],
            f"summaries written {self.memories_compressed:,}": summaries,
            f"archived {self.memories_archived:,}": archived,
        }
        lines = [f"Dry run, so nothing changed. A {head}" if self.dry_run else head]
        for heading, examples in sections.items():
            lines += [heading, *(f"  {example.rstrip(':')}" for example in examples[:SHOWN])]
        return "\n".join([*lines, *(f"Failed in {error}" for error in self.errors)])


class Running(Result):
    phase: str | None
    share: float


class Statistics(Part):
    total_runs: int
    successful_runs: int
    total_memories_processed: int


class ConsolidationStatus(Result):
    status: Literal["healthy", "degraded", "unhealthy"]
    components: dict[str, str]
    alerts: list[str]
    statistics: Statistics
    last_runs: dict[Horizon, datetime]

    def text(self) -> str:
        runs = self.statistics
        lines = [f"{self.status}: {runs.successful_runs:,} of {runs.total_runs:,} runs succeeded"]
        lines += [
            f"last {name}: {at.isoformat(' ', 'minutes')}" for name, at in self.last_runs.items()
        ]
        return "\n".join([*lines, *self.alerts])


class Recommended(Figures):
    recommendation: Literal["no_action", "optional", "consolidation_beneficial"]
    reasons: list[str]
    phases_due: dict[str, bool]
    memory_count: int
    memory_types: dict[str, int]
    total_size_bytes: int
    old_memory_percentage: float
    estimated_duration_seconds: float


@operation("consolidation", idempotent=True, slow=True)
def consolidate_memories(
    context: Context,
    time_horizon: Horizon,
    dry_run: Annotated[bool, Field(description="Only show what would change")] = False,
    full_forgetting: Annotated[bool, Field(description="Archive idle notes of any kind")] = False,
    everywhere: Everywhere = False,
) -> Consolidated:
    """Score, link, summarise and archive memories now. Nothing is erased."""
    from byheart.lifecycle.consolidation import Request
    from byheart.lifecycle.runs import Runner

    request = Request(time_horizon, dry_run, full_forgetting)
    job, outcome = context.engine.part(Runner).run(context, spaces(context, everywhere), request)
    return Consolidated.of(context, job, outcome, dry_run=dry_run)


@operation(None, read_only=True, slow=True)
def consolidation_progress(context: Context) -> Running:
    """Say how far the consolidation that this process is running has come."""
    from byheart.lifecycle.runs import Runner

    if progress := context.engine.part(Runner).progress:
        return Running(phase=progress.phase, share=progress.share)
    return Running(phase=None, share=0)


@operation("consolidation", read_only=True)
def consolidation_status(context: Context) -> ConsolidationStatus:
    """Show the health of consolidation, its totals, and the last run of each horizon."""
    from byheart.lifecycle.health import examine
    from byheart.lifecycle.ledger import read_ledger

    context.require_every_project("Past runs")
    ledger = read_ledger(context.engine)
    status, components, alerts = examine(context.engine, ledger)
    return ConsolidationStatus(
        status=status,
        components=dict(components),
        alerts=context.told(alerts),
        statistics=Statistics.model_validate(dict(ledger)),
        last_runs={
            name: at.astimezone(context.caller.zone) for name, at in ledger.last_runs.items()
        },
    )


@operation("consolidation", read_only=True, slow=True)
def consolidation_recommendations(context: Context, time_horizon: Horizon) -> Recommended:
    """Say whether a run of this horizon is worth its time, and why."""
    from byheart.lifecycle.advice import advise

    advice = advise(context, spaces(context, everywhere=False), time_horizon)
    return Recommended(
        recommendation=advice.recommendation,
        reasons=advice.reasons,
        phases_due=advice.due,
        memory_count=advice.types.total(),
        memory_types=dict(advice.types),
        total_size_bytes=advice.size_bytes,
        old_memory_percentage=round(100 * advice.old_share, 1),
        estimated_duration_seconds=round(advice.seconds, 2),
    )


def spaces(context: Context, everywhere: bool) -> list[str]:
    return context.every_space() if everywhere else context.spaces(episodes=True)
