"""The real clients, in a scratch home, with nothing to talk to but a mock model."""

import subprocess

import pytest
from support.front_doors import PATIENCE_SECONDS, git
from support.mock_model import MockModel
from support.real_clients import install_programs, scratch_environment


@pytest.fixture(scope="session")
def programs():
    return install_programs()


@pytest.fixture
def model():
    with MockModel() as mock:
        yield mock


@pytest.fixture
def environment(programs, model, home, project):
    git(project, "init")
    return scratch_environment(programs, model, home.parent)


@pytest.fixture
def run(environment):
    def run(*command, typed=""):
        done = subprocess.run(
            list(map(str, command)),
            env=environment,
            input=typed,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    return run
