"""A clock that jumps by years, either way, and is then set right."""

import json
import time
from datetime import timedelta
from pathlib import Path

import pytest
from support.consolidation import consolidate, opened, past_runs, run_due
from support.front_doors import Clock, cli, contents, eventually
from support.hooks import Conversation, bash
from support.inside import engine_of

from byheart.consolidation.state import Lease, change_state
from byheart.errors import ByheartError
from byheart.relay import daemons, failures
from byheart.relay.address import address

YEARS = 3650
both_ways = pytest.mark.parametrize("jump", [YEARS, -YEARS])


@both_ways
def test_schedules_archive_nothing_for_a_jump_and_go_on_after_it(jump):
    with opened(clock := Clock(), full_forgetting=True) as memory:
        memory.remember("The tunnel is down this week", tags=["temporary"])
        memory.remember("Invoices round half-even")
        run_due(memory)
        for days, runs in [(jump, 0), (1, 1), (-jump, 1), (1, 2)]:
            clock.advance(days=days)
            assert clock.now < run_due(memory) <= clock.now + timedelta(days=1)
            assert past_runs(memory).count("daily") == runs
        assert len(memory.recall(since="2000")) == 2


def test_what_a_run_archived_under_a_wrong_clock_is_still_found_and_can_be_restored():
    with opened(clock := Clock()) as memory:
        passing = memory.remember("The tunnel is down this week", tags=["temporary"])
        memory.remember("Invoices round half-even")
        clock.advance(days=YEARS)
        assert list(consolidate(memory, "monthly").archived) == [passing.id]
        clock.advance(days=-YEARS)
        assert passing.content in contents(memory.recall("tunnel down", archived=True))
        assert passing.id in cli("list", "--archived").output
        cli("restore", passing.id)
        assert len(memory.recall(since="2000")) == 2


@both_ways
def test_neither_a_dead_runs_lease_nor_a_deferral_outlasts_a_jump(jump):
    with opened(clock := Clock()) as memory:
        memory.remember("A note")
        memory.call("trigger_consolidation", time_horizon="yearly", immediate=False)
        lease = Lease(job="killed", horizon="weekly", until=clock.now + timedelta(minutes=2))
        change_state(engine_of(memory), lambda state: state.with_fields(lease=lease))
        with pytest.raises(ByheartError, match="Another process"):
            consolidate(memory, "weekly")
        clock.advance(days=jump)
        consolidate(memory, "weekly")
        run_due(memory)
        assert past_runs(memory) == ["weekly", "yearly"]


@both_ways
def test_a_replacement_and_an_edit_win_whatever_their_dates_and_strength_stays_in_range(jump):
    with opened(clock := Clock()) as memory:
        old = memory.remember("Jobs run on Celery")
        memory.recall("Jobs run on Celery")
        clock.advance(days=jump)
        new = memory.remember("Jobs run on Dramatiq", supersedes=[old.id])
        for days in (0, -jump):
            clock.advance(days=days)
            memory.call("edit", id=new.id, content=(text := f"Jobs run on Dramatiq {days}"))
            assert contents(memory.recall("Celery jobs")) == [text]
            for id in (old.id, new.id):
                assert 0 < memory.call("memory_strength", id=id).strength <= 1
        memory.call("undo", id=new.id)
        assert contents(memory.recall("Celery jobs")) == ["Jobs run on Dramatiq 0"]


def test_doctor_names_notes_from_the_future_and_its_steps_mend_their_order(clock, memory):
    clock.advance(days=100 * 365)
    ahead = memory.remember("Saved while the clock was ahead")
    assert "1 memories are dated later" in cli("doctor").output
    assert ahead.id in cli("list", "--since", "tomorrow").output
    cli("confirm", ahead.id)
    cli("remember", "Saved afterwards")
    assert "afterwards" in cli("list", "--limit", "1").output
    assert "dated later" not in cli("doctor").output


def test_a_hooks_failure_dated_years_ahead_is_not_recent(home):
    failures.record_failure("codex", "just now")
    with Path(failures.failures_file()).open("a") as file:
        file.write(f"{int(time.time()) + YEARS * 86400}\tcodex\tunder a wrong clock\n")
    assert [cause for *_, cause in failures.recent_failures(3600)] == ["just now"]


def test_the_daemon_serves_through_jumps_and_still_leaves_when_idle(connect, tmp_path, monkeypatch):
    (offset := tmp_path / "days").write_text("0")
    (tmp_path / "sitecustomize.py").write_text(
        "import datetime as dt, pathlib, sys, time\n"
        f"ahead = lambda: int(pathlib.Path({json.dumps(str(offset))}).read_text() or 0) * 86400\n"
        "time.time = lambda real=time.time: real() + ahead()\n"
        "class datetime(dt.datetime):\n"
        "    now = staticmethod(lambda zone, at=dt.datetime.fromtimestamp: at(time.time(), zone))\n"
        "if 'byheart.daemon' in sys.orig_argv:\n"
        "    import byheart.memory.engine\n"
        "    byheart.memory.engine.datetime = datetime\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("BYHEART_IDLE_SECONDS", "1")
    window, years = connect(), set()
    (status,) = daemons.statuses()
    for days in (YEARS, -YEARS):
        offset.write_text(str(days))
        window.call("remember", content=f"Never run `make wipe{abs(days - 1)}`", guard=True)
        years.add(window.call("recall", query=f"wipe{abs(days - 1)}").split()[1][:4])
        assert "make wipe" in Conversation().refusal(bash(f"make wipe{abs(days - 1)}"))
    assert len(years) == 2 and daemons.statuses()[0]["pid"] == status["pid"]
    window.close()
    eventually(lambda: not Path(address()).exists())
