import pytest
from support.front_doors import git
from support.team import Person


@pytest.fixture
def origin(tmp_path):
    first = tmp_path / "first"
    git(tmp_path, "init", "-b", "main", first)
    (first / "limits.py").write_text("MAX_BATCH = 50\n\n\ndef send(rows):\n    return rows[:9]\n")
    git(first, "add", "-A")
    git(first, "commit", "-m", "Start")
    git(tmp_path, "clone", "--bare", first, tmp_path / "shop.git")
    return tmp_path / "shop.git"


@pytest.fixture
def author(home, tmp_path, origin):
    person = Person(tmp_path / "author", origin)
    yield person
    person.close()


@pytest.fixture
def mate(home, tmp_path, origin):
    person = Person(tmp_path / "mate", origin)
    yield person
    person.close()
