"""Health for a probe, and metrics for Prometheus."""

import time
from collections.abc import Iterator

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    Metric,
    SummaryMetricFamily,
)
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from byheart.app import Services
from byheart.errors import StoreError
from byheart.memory.context import Context
from byheart.search import CURRENT
from byheart.web.requests import in_context, site_of


async def health(request: Request) -> Response:
    """Whether the server can use its store. It needs no token, and tells nothing else.

    `degraded` means that the local copy is not in sync with the database, as in a failover.
    """

    def is_in_sync(services: Services) -> bool:
        services.engine.store.get(["none"])
        services.logins.tokens.with_digest("none")
        mirror = services.engine.mirror
        return mirror is None or mirror.catch_up()

    try:
        in_sync = await site_of(request).work("identify", is_in_sync)
    except StoreError:
        return JSONResponse({"status": "unavailable"}, 503)
    return JSONResponse({"status": "ok" if in_sync else "degraded"})


async def metrics(request: Request) -> Response:
    """Calls, failures and time by operation, and memories by project, for Prometheus."""
    text = await in_context(request, lambda context: generate_latest(_Metrics(context)))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Metrics(Collector):
    def __init__(self, context: Context) -> None:
        self._context = context

    def collect(self) -> Iterator[Metric]:
        context, engine = self._context, self._context.engine
        context.require_every_project("The metrics")
        by = ["operation"]
        seconds = SummaryMetricFamily("byheart_operation_seconds", "Time in calls.", labels=by)
        errors = CounterMetricFamily("byheart_operation_errors", "Calls that failed.", labels=by)
        for name, count in context.services.counters.of_operations().items():
            seconds.add_metric([name], count.requests, count.seconds)
            errors.add_metric([name], count.errors)
        by = ["project_id", "project"]
        held = GaugeMetricFamily("byheart_memories", "Current memories.", labels=by)
        waiting = GaugeMetricFamily("byheart_unembedded", "Memories with no vector.", labels=by)
        for project in (
            known for known in engine.projects.all() if context.access.may_see(known.id)
        ):
            index, labels = engine.indexes[project.id], [project.id, project.name]
            held.add_metric(labels, index.count(CURRENT))
            waiting.add_metric(labels, index.unembedded_count())
        yield from (seconds, errors, held, waiting)
        yield GaugeMetricFamily("byheart_model_loaded", "1 once it is.", engine.model.loaded)
        uptime = time.monotonic() - engine.opened_at
        yield GaugeMetricFamily("byheart_uptime_seconds", "Since the store was opened.", uptime)


ROUTES = [Route("/health", health), Route("/metrics", metrics)]
