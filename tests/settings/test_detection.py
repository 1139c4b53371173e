"""AIMem's `project_detector` keys, from the YAML file to the project that is found."""

import time

import pytest
from support.front_doors import git
from support.inside import engine_of

import byheart


@pytest.fixture
def configured(home, monkeypatch):
    clients = []

    def open_with(keys):
        file = home.parent / "aimem.yaml"
        file.write_text(f"project_detector: {{{keys}}}")
        monkeypatch.setenv("BYHEART_CONFIG", str(file))
        clients.append(byheart.open())
        return clients[-1]

    yield open_with
    for client in clients:
        client.close()


@pytest.fixture
def inner(project):
    (project / "api/lib").mkdir(parents=True)
    return project / "api/lib"


def root_of(memory, folder):
    return engine_of(memory).projects.workspace(folder).root.name


@pytest.mark.parametrize(
    ("keys", "root"),
    [
        ("", "shop"),
        ("git_detection_enabled: false", "api"),
        ("git_detection_enabled: false, workspace_detection_enabled: false", "lib"),
    ],
)
def test_git_and_markers_can_be_switched_off(configured, project, inner, keys, root):
    git(project, "init")
    (project / "api/go.mod").touch()
    memory = configured(keys)
    memory.call("track", action="create", title="Bug", project=inner)
    assert [one.name for one in engine_of(memory).projects.all()] == [root]


def test_a_marker_of_ones_own(configured, project, inner):
    (project / "api/WORKSPACE").touch()
    assert root_of(configured(""), inner) == "lib"
    assert root_of(configured("custom_workspace_markers: [WORKSPACE]"), inner) == "api"


@pytest.mark.parametrize(
    ("keys", "root"),
    [
        ("cache_timeout: 10m", "lib"),
        ("cache_timeout: 1m", "api"),
        ("cache_timeout: 10m, enable_caching: false", "api"),
        ("cache_timeout: 10m, max_cache_size: 1", "api"),
    ],
)
def test_how_long_a_parents_new_marker_goes_unseen(configured, inner, monkeypatch, keys, root):
    memory = configured(keys)
    assert (root_of(memory, inner), root_of(memory, inner.parent)) == ("lib", "api")
    inner.with_name("go.mod").touch()
    monotonic = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + 120)
    assert root_of(memory, inner) == root


def test_what_a_scan_passes_over(configured, project, inner):
    (project / "server.js").write_text("app.get('/teas', list)")
    (inner / "main.go").write_text("package main")
    assert all(fact in configured("").call("readme").content for fact in ("Go", "GET /teas"))
    assert "Go" not in configured("ignore_patterns: [a*]").call("readme").content
    (inner / "util.go").write_text("package main")
    for keys, language in {"": "Go", "deep_scan_enabled: false": "JavaScript"}.items():
        assert configured(keys).call("get_or_create_project_session").project.language == language
