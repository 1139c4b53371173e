"""A short run of benchmarks/kills.py, and proof that its check can fail."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from byheart.search.local.replica import Replica

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "kills.py"


@pytest.mark.posix
def test_kills_inside_each_activity_lose_and_double_nothing():
    done = subprocess.run([sys.executable, SCRIPT, "--kills", "8"], capture_output=True, text=True)
    assert done.returncode == 0 and " 0 problems" in done.stdout, done
    kills = dict(re.findall(r"\| (\S+ing) \| (\d+) ", done.stdout))
    assert len(kills) == 4 and min(map(int, kills.values())) >= 1


def test_the_check_sees_what_is_lost_doubled_changed_back_or_not_indexed(memory, monkeypatch):
    check = runpy.run_path(str(SCRIPT))["check"]
    memory.remember_many({"content": text} for text in ("k1x1", "k1x2", "k1x3 a", "k1x3 b", "k1x4"))
    allowed = {"k1x0": {"k1x0"}, "k1x1": {"k1x1", None}, "k1x2": {"Edited k1x2"}, "k1x4": {None}}
    problems = check(allowed)
    assert [problem[:4] for problem in problems] == ["k1x0", "k1x2", "k1x3", "k1x4"]
    assert (problems[0], problems[2]) == ("k1x0 is lost", "k1x3 is doubled")

    monkeypatch.setattr(Replica, "_apply", lambda *_: None)
    memory.remember("k1x0")
    problems = check(allowed)
    assert problems[0] == "k1x0 is not found" and "index does not verify" in problems[-1]
