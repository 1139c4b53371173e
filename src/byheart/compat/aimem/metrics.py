"""AIMem's tools that report requests, errors and latency, and a session's state."""

import time
from datetime import datetime
from typing import Literal, Self

from byheart.compat.aimem.sessions import SessionSummary
from byheart.compat.aimem.views import (
    Chunk,
    SessionView,
    WeighedChunk,
    held_in,
)
from byheart.errors import InvalidInput
from byheart.memory.context import Context
from byheart.operations.registry import Result, operation
from byheart.operations.views import ResultPart
from byheart.sessions import lookup
from byheart.sessions.lookup import sessions_of
from byheart.stats.counters import Count

CHUNKS_SHOWN = 100


class SystemMetrics(ResultPart):
    uptime_seconds: float
    total_requests: int
    error_rate_percent: float
    average_latency_ms: float
    requests_per_second: float
    active_sessions: int


class SessionMetrics(ResultPart):
    """Latencies are in milliseconds, here and for operations."""

    request_count: int
    average_latency: float
    memory_usage_bytes: int
    chunk_count: int
    last_activity: datetime

    @classmethod
    def of(cls, opened: lookup.SessionHandle, held: list[WeighedChunk]) -> Self:
        count = opened.context.services.counters.of_session(opened.key)
        summary = SessionSummary.of(opened, held)
        return cls(
            request_count=count.requests,
            average_latency=count.average_ms,
            memory_usage_bytes=summary.memory_usage,
            chunk_count=summary.chunk_count,
            last_activity=summary.last_activity,
        )


class OperationMetrics(ResultPart):
    total_requests: int
    total_errors: int
    average_latency: float
    min_latency: float
    max_latency: float
    throughput: float
    """Requests a second, over the uptime."""


class Metrics(Result):
    system: SystemMetrics | None = None
    session: SessionMetrics | None = None
    operations: dict[str, OperationMetrics] | None = None


class SessionReport(Result):
    session: SessionView
    sees: list[str]
    """The sessions whose memories it can find."""
    memory: SessionMetrics | None = None
    chunks: list[Chunk] | None = None


@operation("sessions", read_only=True)
def get_performance_metrics(
    context: Context,
    metric_type: Literal["system", "session", "operation", "all"],
    session_id: str | None = None,
) -> Metrics:
    """Report requests, errors and latency since this server started."""
    if metric_type == "session" and not session_id:
        raise InvalidInput("`session_id` is required for the metrics of a session.")
    if metric_type != "session":
        context.require_every_project("The metrics of the system and of operations")
    counts = context.services.counters.of_operations()
    uptime, metrics = time.monotonic() - context.engine.opened_at, Metrics()
    if metric_type in ("system", "all"):
        metrics.system = _system(context, list(counts.values()), uptime)
    if metric_type in ("operation", "all"):
        metrics.operations = {name: _operation(count, uptime) for name, count in counts.items()}
    if metric_type in ("session", "all") and session_id:
        opened = lookup.require(context, session_id)
        metrics.session = SessionMetrics.of(opened, held_in(opened))
    return metrics


@operation("sessions", read_only=True)
def debug_session_state(
    context: Context, session_id: str, include_memory: bool = True, include_chunks: bool = False
) -> SessionReport:
    """Show a session, whose memories it sees, and optionally its metrics and chunks."""
    opened = lookup.require(context, session_id)
    state = SessionReport(
        session=SessionView.of(context, opened.project_sessions, opened.session),
        sees=opened.project_sessions.visible_ids(opened.session),
    )
    held = held_in(opened) if include_memory or include_chunks else []
    if include_memory:
        state.memory = SessionMetrics.of(opened, held)
    if include_chunks:
        state.chunks = [Chunk.of(context, chunk) for chunk in held[-CHUNKS_SHOWN:]]
        if len(held) > CHUNKS_SHOWN:
            context.notice(f"The newest {CHUNKS_SHOWN} of {len(held):,}. See continue_session.")
    return state


def _system(context: Context, counts: list[Count], uptime: float) -> SystemMetrics:
    total = Count(
        requests=sum(count.requests for count in counts),
        errors=sum(count.errors for count in counts),
        seconds=sum(count.seconds for count in counts),
    )
    engine = context.engine
    by_project = [
        sessions_of(context, project.id)
        for project in engine.projects.all()
        if context.access.may_see(project.id)
    ]
    return SystemMetrics(
        uptime_seconds=round(uptime, 3),
        total_requests=total.requests,
        error_rate_percent=round(100 * total.errors / (total.requests or 1), 2),
        average_latency_ms=total.average_ms,
        requests_per_second=round(total.requests / (uptime or 1), 4),
        active_sessions=sum(
            len(project_sessions.active(context.now)) for project_sessions in by_project
        ),
    )


def _operation(count: Count, uptime: float) -> OperationMetrics:
    return OperationMetrics(
        total_requests=count.requests,
        total_errors=count.errors,
        average_latency=count.average_ms,
        min_latency=round(1000 * count.fastest, 3),
        max_latency=round(1000 * count.slowest, 3),
        throughput=round(count.requests / (uptime or 1), 4),
    )
