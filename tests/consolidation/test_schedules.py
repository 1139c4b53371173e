from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from support.consolidation import consolidate, opened, past_runs, run_due
from support.front_doors import Clock, cli, cli_json, eventually
from support.inside import app_of, caller_of, engine_of

import byheart
from byheart.consolidation import phases, scheduler
from byheart.consolidation.state import change_state, next_time
from byheart.errors import ByheartError, InvalidInput, NotAllowed, StoreError

BERLIN = ZoneInfo("Europe/Berlin")


@pytest.fixture(autouse=True)
def machine_in_utc(monkeypatch):
    monkeypatch.setattr(scheduler, "time_zone", lambda _: ZoneInfo("UTC"))


@pytest.mark.parametrize(
    ("horizon", "schedule", "after", "expected"),
    [
        ("daily", "02:00", "2026-03-02 01:59", "2026-03-02 02:00+01:00"),
        ("daily", "02:00", "2026-03-02 02:00", "2026-03-03 02:00+01:00"),
        ("daily", "02:30", "2026-03-28 12:00", "2026-03-29 03:30+02:00"),  # 02:30 is skipped
        ("daily", "02:30", "2026-10-25 02:10+01:00", "2026-10-26 02:30+01:00"),  # and repeated
        ("weekly", "SUN 03:00", "2026-03-02 12:00", "2026-03-08 03:00+01:00"),
        ("weekly", "MON 03:00", "2026-03-02 12:00", "2026-03-09 03:00+01:00"),
        ("monthly", "01 04:00", "2026-12-02 12:00", "2027-01-01 04:00+01:00"),
        ("monthly", "31 04:00", "2026-01-31 12:00", "2026-02-28 04:00+01:00"),
        ("quarterly", "01-15 05:00", "2026-04-16 12:00", "2026-07-15 05:00+02:00"),
        ("yearly", "02-29 06:00", "2027-03-01 12:00", "2028-02-29 06:00+01:00"),
    ],
)
def test_schedules_follow_the_local_calendar(horizon, schedule, after, expected):
    start = datetime.fromisoformat(after)
    start = start.astimezone(BERLIN) if start.tzinfo else start.replace(tzinfo=BERLIN)
    found = next_time(horizon, schedule, start)
    assert found.timestamp() == datetime.fromisoformat(expected).timestamp()


@pytest.mark.parametrize(
    ("name", "text"),
    [("daily", "25:00"), ("weekly", "03:00"), ("monthly", "32 04:00"), ("yearly", "13-01 04:00")],
)
def test_a_bad_schedule_is_refused_with_an_example(monkeypatch, name, text):
    monkeypatch.setenv(f"BYHEART_SCHEDULE_{name.upper()}", text)
    with pytest.raises(InvalidInput, match=f"schedule_{name}.*must be like"):
        byheart.open()


def test_the_settings_choose_the_jobs():
    with opened(schedule_daily="Disabled", schedule_weekly=" fri  9:05") as memory:
        jobs = memory.call("scheduler_status").jobs
        assert [(job.trigger, str(job.next_run_time)) for job in jobs] == [
            ("FRI 9:05", "2026-03-06 09:05:00+00:00"),
            ("01 04:00", "2026-04-01 04:00:00+00:00"),
        ]
    with opened(consolidation_enabled=False) as memory:
        assert run_due(memory) is None
        assert not memory.call("scheduler_status").enabled


def test_a_new_store_owes_nothing_and_missed_runs_are_made_up_once():
    with opened(clock := Clock()) as memory:
        memory.remember("A note")
        assert str(run_due(memory)) == "2026-03-03 02:00:00+00:00"
        assert past_runs(memory) == []
    clock.advance(days=70)
    for _ in range(2):
        with opened(clock) as memory:
            run_due(memory)
            assert past_runs(memory) == ["daily", "weekly", "monthly"]
            assert memory.call("consolidation_status").statistics.total_memories_processed == 2


def test_a_pause_outlives_the_process_and_its_runs_are_not_made_up():
    with opened(clock := Clock()) as memory:
        run_due(memory)
        memory.call("pause_consolidation")
        assert "daily" not in memory.call("resume_consolidation", time_horizon="daily").paused
    clock.advance(days=7)
    with opened(clock) as memory:
        run_due(memory)
        assert memory.call("scheduler_status").jobs[1].next_run_time is None
        memory.call("resume_consolidation")
        run_due(memory)
        assert past_runs(memory) == ["daily"]
        clock.advance(days=7)
        run_due(memory)
        assert past_runs(memory) == ["daily", "daily", "weekly"]


def test_a_caller_limited_to_some_projects_cannot_pause(memory):
    memory._caller = caller_of(memory, allowed_projects=frozenset())
    with pytest.raises(NotAllowed):
        memory.call("pause_consolidation")


def test_a_deferred_trigger_runs_once_after_a_minute(memory, clock):
    for _ in range(2):
        memory.call("trigger_consolidation", time_horizon="yearly", immediate=False)
    runs = []
    for seconds in (59, 1, 60, 60):
        clock.advance(seconds=seconds)
        run_due(memory)
        runs.append(len(past_runs(memory)))
    assert runs == [0, 1, 1, 1]
    assert memory.call("trigger_consolidation", time_horizon="daily").result.time_horizon == "daily"
    assert past_runs(memory) == ["yearly", "daily"]


def test_of_two_processes_one_runs(memory, clock):
    memory.remember("A note")
    run_due(memory)
    clock.advance(days=1)
    refusals = []

    def meanwhile(*_):
        run_due(other)
        try:
            consolidate(other, "weekly", dry_run=not past_runs(other))
            consolidate(other, "weekly")
        except ByheartError as error:
            refusals.append(str(error))

    with opened(clock) as other:
        steps = iter([lambda: None])  # the first step comes before the lease
        engine_of(memory).gate.wait_until_idle = lambda: next(steps, meanwhile)()
        run_due(memory)
        run_due(other)
        assert past_runs(other) == ["daily"]
    assert "Another process is running a daily consolidation" in refusals[0]


def test_the_run_of_a_killed_process_is_taken_up_where_it_ended(memory, clock, monkeypatch):
    memory.remember("Mine", scope="user")
    memory.remember_many({"content": text} for text in ("Ours", "Theirs"))
    run_due(memory)
    clock.advance(days=1)
    decay = phases.Consolidation._decay

    def dying(self, step):
        if self._space.startswith("p_"):
            app_of(memory).services.consolidation._lease = None  # it will never be released
            raise SystemExit
        decay(self, step)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(phases.Consolidation, "_decay", dying)
        run_due(memory)
    with opened(clock) as heir:
        run_due(heir)
        assert past_runs(heir) == []
        clock.advance(minutes=2)
        run_due(heir)
        assert [job.memories_processed for job in heir.call("scheduler_status").recent_jobs] == [2]


def test_failures_are_recorded_and_judged(memory, clock, monkeypatch):
    def fail(self, step):
        raise StoreError("The disk is full.")

    for _ in range(3):
        consolidate(memory, "daily")
    assert memory.call("consolidation_status").status == "healthy"
    monkeypatch.setattr(phases.Consolidation, "_compress", fail)
    statuses = []
    for _ in range(3):  # 75%, 60% and 50% succeed
        result = memory.call("consolidate_memories", time_horizon="weekly")
        assert result.errors == ["compress: The disk is full."]
        assert not result.performance_metrics.success
        statuses.append((health := memory.call("consolidation_status")).status)
    assert statuses == ["degraded", "degraded", "unhealthy"]
    assert health.components["compression_engine"] == "degraded"
    assert "The last weekly run failed: The disk is full." in health.alerts
    assert memory.call("scheduler_status").execution_stats.failed_jobs == 3
    cli("consolidate", status=1)


@pytest.mark.parametrize(("seconds", "status"), [(301, "degraded"), (601, "unhealthy")])
def test_a_slow_run_is_judged(memory, seconds, status):
    consolidate(memory, "daily")
    slow = {"duration_seconds": seconds}
    change_state(
        engine_of(memory), lambda old: old.with_fields(jobs=(old.jobs[0].model_copy(update=slow),))
    )
    assert memory.call("consolidation_status").status == status


def test_the_scheduler_waits_after_a_start_and_ends_with_its_engine():
    with opened(clock := Clock()) as memory:
        run_due(memory)
        clock.advance(days=1)
        app_of(memory).services.scheduler.start()
        assert memory.call("scheduler_status").running
    with opened(clock, schedule_delay_seconds=0) as memory:
        assert past_runs(memory) == []
        app_of(memory).services.scheduler.start()
        eventually(lambda: past_runs(memory) == ["daily"])


def test_the_daemon_makes_up_missed_runs(connect, monkeypatch):
    with opened(lambda: datetime.now(UTC) - timedelta(days=60)) as long_ago:
        long_ago.remember("A note")
        run_due(long_ago)
    monkeypatch.setenv("BYHEART_SCHEDULE_DELAY_SECONDS", "0")
    agent = connect("--tools", "cognition,consolidation")
    eventually(lambda: '"successful_runs":3' in agent.call("consolidation_status"))
    assert cli_json("schedule")["running"]
    assert cli("schedule", "pause", "weekly").stdout == "Paused: weekly\n"
    assert "weekly (SUN 03:00): paused" in cli("schedule").stdout
