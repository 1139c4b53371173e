"""Checks each thing that byheart needs, and says what to do about those that fail."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Literal

from byheart.app import App
from byheart.errors import ByheartError
from byheart.install.health import examine_clients
from byheart.memory import search, write
from byheart.memory.context import Context
from byheart.memory.drafts import draft
from byheart.memory.search import try_model
from byheart.mirror.owners import describe_former_owners
from byheart.relay import daemons
from byheart.relay.failures import failures_file, recent_failures
from byheart.search import Filter
from byheart.stores import sqlite_path
from byheart.team.access import has_notes
from byheart.team.checkout import checkout_of
from byheart.team.sharing import check_notes

State = Literal["ok", "warning", "problem"]
Findings = Iterator[tuple[State, str]]


@dataclass(frozen=True)
class Finding:
    check: str
    state: State
    detail: str


def examine() -> list[Finding]:
    findings: list[Finding] = []
    with closing(App()) as app:
        for name, check in CHECKS.items():
            try:
                findings += (Finding(name, *found) for found in check(app))
            except ByheartError as error:
                if all(str(error) != finding.detail for finding in findings):
                    findings.append(Finding(name, "problem", str(error)))
            except OSError as error:
                step = "Check that the disk has room, and that the folder can be written."
                findings.append(Finding(name, "problem", f"{error}. {step}"))
    return findings


def _call(app: App) -> AbstractContextManager[Context]:
    return app.call(app.local_caller(zone=os.environ.get("TZ")), wait=0, slow=True)


def _in_call(check: Callable[[Context], Findings]) -> Callable[[App], Findings]:
    def run(app: App) -> Findings:
        with _call(app) as context:
            yield from check(context)

    return run


def _settings(app: App) -> Findings:
    yield "ok", f"home folder {app.settings.home}"


def _store(app: App) -> Findings:
    health = app.engine.store.health(thorough=True)
    for problem in health.problems:
        yield "problem", problem
    if not health.problems:
        size = f"{health.size_bytes / 1e6:.1f} MB, " if health.size_bytes else ""  # not all tell
        yield "ok", f"{health.location}, {size}intact and writable"
    for warning in (*health.warnings, *describe_former_owners(app.settings, app.engine.store)):
        yield "warning", warning
    mirror = app.engine.mirror
    file = mirror.file.path if mirror else sqlite_path(app.settings.store)
    if mirror:
        waiting = f"changes that wait to be sent: {mirror.outbox().waiting:,}"
        yield "ok", f"owner {app.settings.owner}, mirror {file}, {waiting}"
    for other in sorted(set(app.settings.home.glob("mirrors/*/mirror.db")) - {file}):
        from byheart.mirror.store import unsent_in

        if unsent := unsent_in(other):
            step = "`byheart migrate` can bring them in from that file."
            yield "warning", f"{unsent:,} unsent for another address or owner, in {other}. {step}"
    if os.name == "posix" and file and file.stat().st_mode & 0o077:
        yield "warning", f"Others can read it. Run: chmod 600 {file}"


def _project(context: Context) -> Findings:
    if project := context.project:
        count = search.count_of(context, [project.id], Filter())
        policy = " and ".join(sorted(context.restrictions)) or "on"
        yield "ok", f"{project.name} ({project.id}), {count:,} memories, policy {policy}"
    else:
        yield "ok", "nothing has been saved from this folder yet"


def _model(context: Context) -> Findings:
    model = context.engine.model
    try_model(context)
    yield "ok", f"{model.name}, in {model.folder}"


def _vectors(context: Context) -> Findings:
    indexes = [context.engine.indexes[space] for space in context.every_space()]
    if waiting := sum(index.unembedded_count() for index in indexes):
        yield "warning", f"{waiting:,} not embedded, so found by keyword only. Run `byheart embed`."
    else:
        yield "ok", f"all {sum(index.count(Filter()) for index in indexes):,} memories are embedded"


def _clock(context: Context) -> Findings:
    later, spaces = Filter(since=context.now + timedelta(days=1)), context.every_space()
    if count := sum(context.engine.indexes[space].count(later) for space in spaces):
        yield (
            "warning",
            f"It says {context.now:%Y-%m-%d}, and {count:,} memories are dated later. If it is "
            "slow, set it. If it was fast, `byheart list --since tomorrow` shows the notes, and "
            "`byheart confirm ID` dates one today.",
        )


def _round_trip(app: App) -> Findings:
    with tempfile.TemporaryDirectory() as folder:
        scratch = {"home": Path(folder), "store": str(Path(folder, "memory.db")), "folders": {}}
        scratch["index"] = "local"
        trial = App(app.settings.model_copy(update=scratch), model=app.engine.model)
        with closing(trial), _call(trial) as context:
            note = draft(context, "Invoices round half-even", scope="user")
            saved = write.remember(context, note).stored
            found = search.Sources(context, [saved.space]).matches(
                "rounding of an invoice", Filter(), 1
            )
    if [hit.stored.id for hit in found] == [saved.id]:
        yield "ok", "saved a note in a throwaway store, and found it"
    else:
        yield "problem", "A note saved in a throwaway store was not found. Reinstall byheart."


def _daemons(app: App) -> Findings:
    running = daemons.statuses()
    for status in running:
        if "error" in status:
            yield "problem", status["error"]
        else:
            yield "ok", "process {pid}, {version}, on {store}, clients: {clients}".format(**status)
            if requests := status.get("remote_requests"):  # an older one does not tell
                minutes = status["uptime_seconds"] / 60
                yield "ok", f"requests to that store: {requests:,} in {minutes:,.0f} min"
    if not running:
        yield "ok", "none is running; one starts when an agent needs it"


def _hooks(app: App) -> Findings:
    failures = recent_failures(seconds=24 * 3600)
    latest: dict[tuple[str, str], int] = {}
    for at, client, cause in reversed(failures):
        latest.setdefault((client, cause), at)
    for (client, cause), at in list(latest.items())[:3]:
        yield "warning", f"{client}, {(time.time() - at) / 60:.0f} min ago: {cause}"
    if failures:
        yield "warning", f"{len(failures):,} failed in the last day. See {failures_file()}."
    else:
        yield "ok", "none failed in the last day"


def _team(context: Context) -> Findings:
    if not has_notes(context):
        return
    (checkout := checkout_of(context)).refresh(context)
    count, faults = check_notes(checkout.folder.path.parents[1])
    if faults:
        yield "warning", f"{faults[0].text()} `byheart check` lists all {len(faults):,}."
    if checkout.consent.failure:
        yield "warning", checkout.consent.failure
    if waiting := sum(bool(file.note) and file not in checkout.approved for file in checkout.files):
        yield (
            "warning",
            f"{waiting:,} are not approved. See `byheart approve` and `trust`.",
        )
    trusted = f", and {checkout.consent.branch} is trusted" if checkout.consent.branch else ""
    yield "ok", f"{count:,} in {checkout.folder.path}{trusted}"


CHECKS: dict[str, Callable[[App], Findings]] = {
    "settings": _settings,
    "store": _store,
    "project": _in_call(_project),
    "team notes": _in_call(_team),
    "model": _in_call(_model),
    "vectors": _in_call(_vectors),
    "clock": _in_call(_clock),
    "round trip": _round_trip,
    "resident": _daemons,
    "clients": lambda app: examine_clients(),
    "hooks": _hooks,
}
