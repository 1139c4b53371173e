"""The thread that keeps the timetable in a long-lived process. Between runs it sleeps."""

import logging
import threading

from byheart.errors import ByheartError
from byheart.memory.engine import Engine

LONGEST_SLEEP_SECONDS = 600
"""A timer stands still while a laptop sleeps, so the clock must be read now and then."""
RETRY_SECONDS = 60

log = logging.getLogger(__name__)


class Scheduler:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._thread = threading.Thread(target=self._work, name="scheduler", daemon=True)
        self._starting = threading.Lock()
        self._woken = threading.Event()
        self._closed = threading.Event()
        self.started = False
        self.busy = False

    def start(self) -> None:
        with self._starting:
            if not self.started:
                self.started = True
                self._engine.on_close(self._close)
                self._thread.start()

    def wake(self) -> None:
        """Read the timetable again, since it has changed."""
        self._woken.set()

    def _work(self) -> None:
        # A start belongs to the first answers: until then, not even the imports are paid for.
        self._closed.wait(self._engine.settings.schedule_delay_seconds)
        while not self._closed.is_set():
            self.busy, seconds = True, float(LONGEST_SLEEP_SECONDS)
            try:
                seconds = min(self._run_due(), seconds)
            except ByheartError as error:
                log.warning("A scheduled consolidation is still owed: %s", error)
            except Exception:  # the schedule must outlive one bad run
                log.exception("A scheduled consolidation failed")
            finally:
                self.busy = False
            self._woken.wait(seconds)
            self._woken.clear()

    def _run_due(self) -> float:
        """Returns the seconds until there is more to do."""
        from byheart.lifecycle.timetable import Timetable

        if (due := self._engine.part(Timetable).run_due()) is None:
            return LONGEST_SLEEP_SECONDS
        left = (due - self._engine.clock()).total_seconds()
        return left if left > 0 else RETRY_SECONDS

    def _close(self) -> None:
        self._closed.set()
        self._woken.set()
        if self.busy:
            from byheart.lifecycle.runs import Runner

            self._engine.part(Runner).close()
        self._thread.join()
