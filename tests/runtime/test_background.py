"""The life cycle that all background workers share."""

from unittest.mock import Mock

import pytest

from byheart.errors import StoreError
from byheart.runtime.background import PriorityGate, Worker


def test_a_job_that_is_asked_for_twice_runs_once_at_the_earlier_time():
    worker, job = Worker("test"), Mock()
    worker.wake(job, after=3600)
    assert not worker.busy
    worker.wake(job)
    assert worker.drain(60) and job.call_count == 1


@pytest.mark.parametrize("must_finish", [False, True])
def test_closing_drops_waiting_jobs_unless_they_must_finish(must_finish):
    worker, waiting, late = Worker("test", must_finish=must_finish), Mock(), Mock()
    worker.wake(waiting, after=3600)
    worker.close()
    worker.wake(late)
    assert worker.drain(60) and (waiting.called, late.called) == (must_finish, False)


def test_closing_ends_a_job_at_its_next_pause(caplog):
    worker = Worker("test", PriorityGate())

    def endless():
        while True:
            worker.pause()

    worker.wake(endless)
    assert not worker.drain(0.01)
    worker.close()
    assert not worker.busy and not caplog.text


def test_a_failure_is_reported_and_the_next_job_runs(caplog):
    worker = Worker("test")
    worker.wake(Mock(side_effect=StoreError("The disk is full.")))
    failed, later = worker.submit(lambda: 1 / 0), worker.submit(lambda: "done")
    assert later.result(60) == "done" and isinstance(failed.exception(), ZeroDivisionError)
    assert "The disk is full." in caplog.text
