"""No parser crashes or stalls. benchmarks/fuzz.py looks for longer."""

import re
from contextlib import closing

import pytest
from hypothesis import HealthCheck, Phase, given, settings, strategies
from support.fuzzing import PARSERS, Stalled, pieces, prepare, unstalled

from byheart.daemon.host import Host
from byheart.errors import InvalidInput
from byheart.memory.triggers import BARE_WORD
from byheart.projects.git import network_remote
from byheart.settings import load_settings

pytestmark = pytest.mark.posix


@pytest.fixture
def host():
    with closing(Host()) as host:
        prepare(host)
        yield host


@pytest.mark.parametrize("name", PARSERS)
def test_any_text_is_read_or_refused(host, name):
    parse, families = PARSERS[name]
    piece = strategies.sampled_from(pieces(families)) | strategies.characters(codec="utf-8")

    @settings(max_examples=30, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(strategies.lists(piece, max_size=20).map("".join))
    def check(text):
        with unstalled():
            parse(text, host)

    check()


@pytest.mark.parametrize(
    ("name", "opening", "unit", "count"),
    [
        ("front matter", "", "a,", 100_000),
        ("jsonc", "", '\\"', 200_000),
        ("jsonc", '{"a":', "[", 10_000),
        ("jsonc", "// Ends in a hard space\u00a0", "\n", 1),
        ("jsonc", "// Ends the old way", "\r", 1),
        ("payload", "", "a/", 100_000),
        ("date", "a", "/a", 2000),
        ("markdown", "[[", "a", 500_000),
    ],
)
def test_input_that_is_known_to_be_hard(host, name, opening, unit, count):
    with unstalled():
        PARSERS[name][0](opening + unit * count, host)


def test_other_patterns_take_long_runs_of_one_sign():
    with unstalled():
        assert len(BARE_WORD.findall("-" * 200_000)) == 200_000
        assert network_remote("@" * 200_000) is None
        with pytest.raises(InvalidInput, match="ttl_default"):
            load_settings(ttl_default="1" * 200_000)


def test_a_stall_is_noticed():
    with pytest.raises(Stalled), unstalled(0.02):
        re.fullmatch(r"(a+)+b", "a" * 100)
