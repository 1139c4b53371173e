"""The application: the one way in for the Python API, daemon, hooks, web server and CLI.

`App` opens the store and reopens it when it has been replaced. `App.call` gives a caller its
`Context`. `Services` names everything that lives as long as the open store.
"""

from __future__ import annotations

import os
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from byheart.errors import NotAllowed, NotFound
from byheart.memory.context import Caller, Context
from byheart.memory.engine import Engine, system_clock
from byheart.mirror import CALL_SECONDS
from byheart.mirror.owners import describe_former_owners, record_owner, with_owner
from byheart.runtime.background import Worker
from byheart.settings.loading import read_settings
from byheart.stats.counters import Counters
from byheart.text.dates import time_zone

if TYPE_CHECKING:
    from byheart.auth.logins import Logins
    from byheart.consolidation.runner import Runner
    from byheart.consolidation.scheduler import Scheduler, Timetable
    from byheart.embedding import Model
    from byheart.history.erasure import WorkEraser
    from byheart.history.past import Pasts
    from byheart.history.turns import Activity, TurnLog
    from byheart.hooks.core import BackgroundWriter
    from byheart.hooks.journal import Journal
    from byheart.memory.anchors.checks import AnchorCache
    from byheart.memory.review import ComparedNotes
    from byheart.memory.usage import UsageBuffer
    from byheart.mirror.store import MirroredStore
    from byheart.sessions.lookup import ProjectSessions
    from byheart.settings import Settings
    from byheart.stats.changes import LatestChanges
    from byheart.stats.counts import UsageTotals
    from byheart.team.checkout import TeamCheckouts
    from byheart.work.board import Board

WARM_UP_DELAY_SECONDS = 0.05
FINISH_EMBEDDING_SECONDS = 10


T = TypeVar("T")


class App:
    """byheart in one process. Threads may share it. Nothing is opened before its first use."""

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        clock: Callable[[], datetime] = system_clock,
        everyone: bool = False,
        schedules: bool = False,
        model: Model | None = None,
    ) -> None:
        """Without `settings`, they are read from the environment and `config.toml`.

        `everyone` is for a team's server, which holds the spaces of all owners. `schedules` is
        for a long-lived process, which runs the consolidations that are due.
        """
        self.everyone = everyone
        self.settings_notices: list[str] = []
        self.opened: Services | None = None
        """What is open, for those who must neither wait nor open anything."""
        self._given = settings
        self._open_engine = partial(Engine, clock=clock, everyone=everyone, model=model)
        self._schedules = schedules
        self._warming = Worker("model")  # never closed: nothing should wait for a download
        self._opening = threading.Lock()

    @cached_property
    def settings(self) -> Settings:
        if self._given:
            return with_owner(self._given)
        loaded = read_settings(dict(os.environ))
        self.settings_notices = loaded.notices
        return with_owner(loaded.settings)

    @property
    def services(self) -> Services:
        """Opened on first use, and again after a failure or once the store has been replaced."""
        with self._opening:
            lost: list[str] = []
            if self.opened and self.opened.engine.store.is_detached():
                stale, self.opened = self.opened.engine, None
                lost = stale.mirror.describe_loss() if stale.mirror else []
                stale.close()
            if self.opened is None:
                self.opened = opened = Services(self._open_engine(self.settings))
                record_owner(self.settings)
                opened.startup_notices = lost + describe_former_owners(
                    self.settings, opened.engine.store
                )
                if self._schedules:
                    opened.scheduler.start()
            return self.opened

    @property
    def engine(self) -> Engine:
        return self.services.engine

    def local_caller(self, folder: Path | None = None, zone: str | None = None) -> Caller:
        """This machine's user, by default in this process's folder."""
        return Caller(self.settings.owner, folder or Path.cwd(), zone=time_zone(zone))

    def call(
        self,
        caller: Caller,
        name: str = "",
        *,
        writes: bool | None = None,
        wait: float = CALL_SECONDS,
        slow: bool = False,
        shows_notices: bool = False,
        progress: Callable[[float], object] | None = None,
    ) -> AbstractContextManager[Context]:
        """One call into byheart, counted under `name` if it has one.

        With `writes` true or false, a caller who may not write, or read, is refused. It waits up
        to `wait` seconds for the mirror of a database to catch up. Background work pauses
        meanwhile, unless the call is `slow`. Notices that are given only once stay due until a
        call that `shows_notices` has succeeded.
        """
        return _call(self.services, caller, name, writes, wait, slow, shows_notices, progress)

    def warm_up(self) -> None:
        """Fetch and load the model in the background, once the current answer has left."""
        if not (self.opened and self.opened.engine.model.loaded):
            self._warming.wake(self._prepare_model, after=WARM_UP_DELAY_SECONDS)

    def finish_embedding(self) -> None:
        """Embed what a short command wrote, since no daemon will do it."""
        if self.opened and (engine := self.opened.engine).embed_queue.has_work:
            engine.downloads.fetch(engine.model, progress=True)
            engine.embed_queue.wait(FINISH_EMBEDDING_SECONDS)

    def block_calls(self) -> None:
        """Make every later call wait for ever, in a process that is about to end."""
        self._opening.acquire()

    def close(self) -> None:
        """Services close first, the newest first, so each closes before those that it uses."""
        if self.opened:
            self.opened.engine.close()

    def _prepare_model(self) -> None:
        engine = self.engine
        if engine.downloads.fetch(engine.model, progress=False):
            engine.model.load()
            engine.embed_queue.wake()


class service(Generic[T]):
    """Like `cached_property`, but two threads never build two."""

    def __init__(self, build: Callable[[Services], T]) -> None:
        self._build = build

    def __get__(self, services: Services, _: type) -> T:
        with services.building:
            if (name := self._build.__name__) not in vars(services):
                vars(services)[name] = self._build(services)
            built: T = vars(services)[name]
            return built


class Services:
    """What lives as long as one open store. Each service is imported and built on first use."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.building = threading.RLock()
        self.startup_notices: list[str] = []
        self.counters = Counters()
        self.boards: dict[str, Board] = {}
        self.project_sessions: dict[str, ProjectSessions] = {}
        self.turn_logs: dict[str, TurnLog] = {}
        self.inferred_turns: dict[str, dict[str, Activity]] = {}
        self.compared_notes: dict[str, ComparedNotes] = {}
        self.retrieval_plans: OrderedDict[str, Any] = OrderedDict()
        self.folder_glances: dict[str, tuple[float, Any]] = {}
        engine.on_erased = self._erase_derived

    def _erase_derived(self, space: str) -> None:
        if space.startswith("episodes:"):
            self.work_eraser.erase_derived(space)
        self.journal.erase_texts()

    @service
    def usage(self) -> UsageBuffer:
        from byheart.memory.usage import UsageBuffer

        return UsageBuffer(self.engine)

    @service
    def usage_totals(self) -> UsageTotals:
        from byheart.stats.counts import UsageTotals

        return UsageTotals(self.engine)

    @service
    def latest_changes(self) -> LatestChanges:
        from byheart.stats.changes import LatestChanges

        return LatestChanges(self.engine.store)

    @service
    def anchors(self) -> AnchorCache:
        from byheart.memory.anchors.checks import AnchorCache

        return AnchorCache(self.engine)

    @service
    def team_checkouts(self) -> TeamCheckouts:
        from byheart.team.checkout import TeamCheckouts

        return TeamCheckouts(self.engine)

    @service
    def consolidation(self) -> Runner:
        from byheart.consolidation.runner import Runner

        return Runner(self.engine, self.usage)

    @service
    def timetable(self) -> Timetable:
        from byheart.consolidation.scheduler import Timetable

        return Timetable(self.engine, self.consolidation, partial(_call, self, slow=True))

    @service
    def scheduler(self) -> Scheduler:
        from byheart.consolidation.scheduler import Scheduler

        return Scheduler(self.engine, self.timetable, self.consolidation)

    @service
    def pasts(self) -> Pasts:
        from byheart.history.past import Pasts

        return Pasts(self.engine)

    @service
    def work_eraser(self) -> WorkEraser:
        from byheart.history.erasure import WorkEraser

        return WorkEraser(self)

    @service
    def journal(self) -> Journal:
        from byheart.hooks.journal import Journal

        return Journal(self.engine)

    @service
    def fallback_journal(self) -> Journal:
        from byheart.hooks.journal import InMemoryJournal

        return InMemoryJournal(self.engine)

    @service
    def hook_writer(self) -> BackgroundWriter:
        from byheart.hooks.core import BackgroundWriter

        return BackgroundWriter(self.engine)

    @service
    def logins(self) -> Logins:
        from byheart.auth.logins import Logins

        return Logins(self.engine)


@contextmanager
def _call(
    services: Services,
    caller: Caller,
    name: str = "",
    writes: bool | None = None,
    wait: float = CALL_SECONDS,
    slow: bool = False,
    shows_notices: bool = False,
    progress: Callable[[float], object] | None = None,
) -> Iterator[Context]:
    engine, context = services.engine, Context(services, caller, progress)
    started, failed = time.perf_counter(), True
    if caller.folder:  # they name this machine's owners and files
        context.notices += services.startup_notices
    try:
        with ExitStack() as steps:
            if engine.mirror:
                steps.enter_context(_sync_mirror(context, engine.mirror, wait, shows_notices))
            if writes is not None:
                context.authorise(writes=writes)
            if not slow:
                steps.enter_context(engine.gate.foreground())
            yield context
        failed = False
        if shows_notices and caller.folder:
            services.startup_notices = []
    finally:
        if name:
            services.counters.add(name, context.session_key, time.perf_counter() - started, failed)


@contextmanager
def _sync_mirror(
    context: Context, mirror: MirroredStore, wait: float, shows_notices: bool
) -> Iterator[None]:
    """Catch up with the database, and say so if the call could not see or send everything."""
    is_synced = mirror.catch_up(wait)
    if mirror.has_tasks or not is_synced:  # a round that was cut short may have noted some
        _repair_after_merge(context, mirror, is_synced)
    if not (is_synced or shows_notices):  # a hook words its answer before the call ends
        context.notice(mirror.shortfall())
    try:
        yield
    except NotFound as error:
        if is_synced:
            raise
        raise NotFound(f"{error} {mirror.shortfall()}") from None
    if not shows_notices:
        return
    if not is_synced or mirror.is_down:
        context.notice(mirror.shortfall())
    if context.caller.operator and (refusal := mirror.new_refusal()):
        context.notice(refusal)


def _repair_after_merge(context: Context, mirror: MirroredStore, is_synced: bool) -> None:
    """Do the mirror's pending tasks. Erasures cannot wait for the database, but the rest must."""
    due = (
        "erase quotations",
        "erase work texts",
        "break ring",
        "tell of survivors",
        *["settle"] * is_synced,
    )
    if not (tasks := [row for row in mirror.file.pending_tasks() if row[1] in due]):
        return
    from byheart.memory.history import break_rings
    from byheart.stores.merge import survivors
    from byheart.sync.apply import Arrival, tell_of_survivors

    def subjects(task: str) -> list[str]:
        return [subject for _, name, subject in tasks if name == task]

    for project_id in subjects("erase work texts"):
        context.services.journal.erase_work_texts(project_id)
    engine = context.engine
    whole = context.as_caller(folder=None, project=None, allowed_projects=None)
    if context.caller.allowed_projects is not None:  # it must not hear of other projects
        whole.notices = []
    try:
        arrival = Arrival(whole)
        arrival.erase_quotations_of(subjects("erase quotations"))
        if spaces := subjects("settle"):
            arrival.finish(spaces)
        else:
            arrival.finish_erasures()
        break_rings(whole, subjects("break ring"))
    except NotAllowed as error:
        context.notice(
            "Changes from two machines were merged, and tidying up after that needs the right to "
            f"write. A teammate's byheart will do it. {error}"
        )
    for project in filter(None, map(engine.projects.get, subjects("tell of survivors"))):
        tell_of_survivors(whole, project, survivors(engine.store, project.id))
    mirror.file.finish_tasks(number for number, _, _ in tasks)
