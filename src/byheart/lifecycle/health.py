"""How consolidation is doing, judged from its recent runs and from the store."""

from typing import Literal

from byheart.lifecycle.ledger import Ledger
from byheart.memory.engine import Engine
from byheart.memory.meaning import MODEL_MISSING

Status = Literal["healthy", "degraded", "unhealthy"]

JUDGED_JOBS = 20

_BY_GRAVITY: tuple[Status, ...] = ("healthy", "degraded", "unhealthy")
_COMPONENTS = {
    "decay": "decay_calculator",
    "associate": "association_engine",
    "cluster": "clustering_engine",
    "compress": "compression_engine",
    "forget": "forgetting_engine",
}
_SUCCESS_RATES: tuple[tuple[Status, float], ...] = (("unhealthy", 0.6), ("degraded", 0.8))
_SECONDS: tuple[tuple[Status, float], ...] = (("unhealthy", 600), ("degraded", 300))


def examine(engine: Engine, ledger: Ledger) -> tuple[Status, dict[str, Status], list[str]]:
    """The worst status, that of each component, and an alert for each thing that is wrong."""
    findings: list[tuple[str, Status, str]] = []
    jobs = ledger.jobs[:JUDGED_JOBS]
    for job in {job.time_horizon: job for job in reversed(jobs)}.values():
        run = f"The last {job.time_horizon} run"
        for phase, _, cause in (error.partition(": ") for error in job.errors):
            findings.append((_COMPONENTS[phase], "degraded", f"{run} failed: {cause}"))
        if slow := [status for status, most in _SECONDS if job.duration_seconds > most]:
            findings.append(("scheduler", slow[0], f"{run} took {job.duration_seconds:.0f} s."))
    rate = sum(not job.errors for job in jobs) / len(jobs) if jobs else 1
    if poor := [status for status, least in _SUCCESS_RATES if rate < least]:
        findings.append(("scheduler", poor[0], f"Only {rate:.0%} of recent runs succeeded."))
    findings += [("storage_backend", "unhealthy", one) for one in engine.store.health().problems]
    if not engine.model.on_disk:
        findings += [
            (_COMPONENTS[phase], "degraded", MODEL_MISSING) for phase in ("associate", "cluster")
        ]
    components = {
        name: _worst([status for component, status, _ in findings if component == name])
        for name in (*_COMPONENTS.values(), "scheduler", "storage_backend")
    }
    alerts = list(dict.fromkeys(alert for _, _, alert in findings))
    return _worst(list(components.values())), components, alerts


def _worst(statuses: list[Status]) -> Status:
    return max(statuses, key=_BY_GRAVITY.index, default=_BY_GRAVITY[0])
