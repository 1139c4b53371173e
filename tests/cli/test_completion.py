"""Completion, through the script in a real bash."""

import os
import subprocess
from pathlib import Path

import pytest
from support.front_doors import BYHEART, PATIENCE_SECONDS, cli, shell

from byheart.catalog import all_operations

# `compopt` works only inside a real completion, so here it tells what it was asked.
PRESS_TAB = """
compopt() { echo "$@"; }
eval "$(byheart completion bash)"
COMP_WORDS=(byheart "$@") COMP_CWORD=$#
_byheart_completion byheart
printf '%s\\n' "${COMPREPLY[@]}"
"""


@pytest.mark.posix
@pytest.mark.parametrize(
    ("words", "offered"),
    [
        (["rem"], ["remember"]),
        (["remember", "--gu"], ["--guard"]),
        (["install", "codex", "cla"], ["claude-code", "claude-desktop"]),
        (["export", ""], ["-o", "default"]),
        (["call", ""], sorted(all_operations())),
    ],
)
def test_bash_completes(words, offered):
    path = f"{Path(BYHEART).parent}{os.pathsep}{os.environ['PATH']}"
    command, env = ["bash", "-c", PRESS_TAB, "bash", *words], {**os.environ, "PATH": path}
    output = subprocess.check_output(command, env=env, text=True, timeout=PATIENCE_SECONDS)
    assert output.split() == offered


@pytest.mark.parametrize("name", ["zsh", "fish"])
def test_the_other_shells_get_their_script(name):
    assert f"_BYHEART_COMPLETE={name}_complete" in cli("completion", name).stdout


def test_completing_loads_no_engine():
    asked = {"_BYHEART_COMPLETE": "bash_complete", "COMP_WORDS": "byheart call", "COMP_CWORD": "2"}
    done = shell(env={**os.environ, **asked, "PYTHONPROFILEIMPORTTIME": "1"})
    assert b"plain,recall\n" in done.stdout
    assert b" click" in done.stderr and b"pydantic" not in done.stderr
