"""Background work: a gate that lets calls go first, and the worker thread that runs such work."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TypeVar

from byheart.errors import ByheartError

T = TypeVar("T")
Job = Callable[[], object]

log = logging.getLogger(__name__)


class Stopped(Exception):
    """Ends a job whose worker is closing."""


class PriorityGate:
    """Tells background work whether a call is running, since both share one interpreter."""

    def __init__(self) -> None:
        self._state = threading.Condition()
        self._calls = 0

    @contextmanager
    def foreground(self) -> Iterator[None]:
        """Background work waits while any call is in here."""
        with self._state:
            self._calls += 1
        try:
            yield
        finally:
            with self._state:
                self._calls -= 1
                self._state.notify_all()

    def wait_until_idle(self, seconds: float = 1) -> None:
        """Wait until no call is running. Long work does this between its steps."""
        with self._state:
            self._state.wait_for(lambda: not self._calls, seconds)


class Worker:
    """Runs jobs one at a time, on a thread that exists only while it has some."""

    def __init__(
        self, name: str, gate: PriorityGate | None = None, *, must_finish: bool = False
    ) -> None:
        """`name` is for the log. With `must_finish`, closing and exiting wait for every job."""
        self._name = name
        self._gate = gate
        self._must_finish = must_finish
        self._state = threading.Condition()
        self._due: dict[Job, float] = {}
        self._has_thread = self._is_running = False
        self.closed = False

    @property
    def busy(self) -> bool:
        """Whether a job is running or due. One that is set for later does not count."""
        with self._state:
            return self._is_running or min(self._due.values(), default=math.inf) <= time.monotonic()

    def wake(self, job: Job, after: float = 0) -> None:
        """Run `job` in `after` seconds: once, however often it is asked for meanwhile.

        A failure is logged. A closed worker runs nothing more.
        """
        with self._state:
            if self.closed:
                return
            if not self._has_thread:
                is_daemon = not self._must_finish
                threading.Thread(target=self._work, name=self._name, daemon=is_daemon).start()
                self._has_thread = True
            self._due[job] = min(self._due.get(job, math.inf), time.monotonic() + after)
            self._state.notify_all()

    def submit(self, job: Callable[[], T]) -> Future[T]:
        """As `wake`, but the result or failure goes to the future. Wait for it with a time-out."""
        future: Future[T] = Future()

        def run() -> None:
            try:
                future.set_result(job())
            except Exception as error:  # noqa: BLE001 - the future raises it
                future.set_exception(error)

        self.wake(run)
        return future

    def pause(self) -> None:
        """Let calls go first, and end the job on closing. A job calls this between steps."""
        if self._gate and not self.closed:
            self._gate.wait_until_idle()
        if self.closed:
            raise Stopped

    def drain(self, seconds: float | None = None) -> bool:
        """Wait until it is not busy. Returns whether that came in time."""
        with self._state:
            return self._state.wait_for(lambda: not self.busy, seconds)

    def close(self) -> None:
        """Drop the jobs that wait, unless they must finish, and wait for the one that runs."""
        with self._state:
            self.closed = True
            self._due = dict.fromkeys(self._due, 0.0) if self._must_finish else {}
            self._state.notify_all()
        self.drain()

    def _work(self) -> None:
        while job := self._next_job():
            try:
                job()
            except Stopped:
                pass
            except ByheartError as error:  # the next call that it affects says so too
                log.warning("Background work (%s) stopped: %s", self._name, error)
            except Exception:  # a worker that died would count as busy for ever
                if threading.main_thread().is_alive():  # while Python ends, it starts no thread
                    log.exception("Background work (%s) failed.", self._name)

    def _next_job(self) -> Job | None:
        with self._state:
            self._is_running = False
            self._state.notify_all()
            while self._due:
                job = min(self._due, key=self._due.__getitem__)
                if (seconds := self._due[job] - time.monotonic()) <= 0:
                    del self._due[job]
                    self._is_running = True
                    return job
                self._state.wait(min(seconds, threading.TIMEOUT_MAX))
            self._has_thread = False
            return None
