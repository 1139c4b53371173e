"""The operator's session reads the project's own checkout. No other caller does."""

from datetime import UTC, datetime

import pytest
from support.front_doors import git
from support.web import serving

from byheart.domain.records import ORIGIN, Anchor, Memory, Record
from byheart.memory.stored import PROPOSAL_TAG
from byheart.projects import Project
from byheart.projects.project import Checkout
from byheart.stores import open_store

TEAM_NOTE = "Hotfixes branch from the last tag."
SERVER_TOKEN = "0123456789abcdefghijklmnopqrstuv"


def write_team_note(folder):
    (folder / ".byheart/notes").mkdir(parents=True)
    (folder / ".byheart/notes/hotfixes.md").write_text(TEAM_NOTE)


@pytest.fixture
def stale(memory, project):
    git(project, "init")
    (project / "limits.py").write_text("MAX_BATCH = 50\n")
    saved = memory.remember("The exporter sends `MAX_BATCH = 50` orders, in `limits.py`.")
    (project / "limits.py").write_text("MAX_BATCH = 200\n")
    write_team_note(project)
    return saved.id


def marks(client):
    listed = client.call("list_memories", project="shop")["memories"]
    return sorted(mark.split()[0] for one in listed for mark in one["marks"])


def test_only_the_operators_session_sees_stale_marks_and_team_notes(stale, monkeypatch):
    monkeypatch.setenv("BYHEART_SERVER_TOKEN", SERVER_TOKEN)
    with serving() as site:
        operator, named = site.sign_in(), site.token("me")
        assert marks(operator) == ["not", "stale:", "team"]
        [node] = operator.call("memory_network", project="shop")["nodes"]
        assert node["stale"]
        for token in (named, SERVER_TOKEN):
            for client in (site.client(token), site.sign_in(token=token)):
                assert marks(client) == []
                assert not client.call("review_queue", project="shop")["has_checkout"]
        assert operator.call("review_queue", project="shop")["counts"]["stale"] == 1
        operator.call("confirm", id=stale, project="shop")
        assert marks(operator) == ["not", "team"]


def test_a_stale_note_is_marked_when_it_is_reviewed_for_another_reason(stale, memory):
    memory.call("edit", id=stale, tags=[PROPOSAL_TAG])
    [item] = memory.call("review_queue", kinds=["proposed"]).items
    assert item.memories[0].marks[0].startswith("stale")


def test_a_review_with_a_window_says_which_notes_it_did_not_check(stale, memory):
    memory.remember_many({"content": f"Rule {n} is in `limits.py`"} for n in range(10))
    some, every = (memory.call("review_queue", kinds=["stale"], window=n) for n in (2, 3))
    assert (some.total, every.total, every.notices) == (0, 1, [])
    assert "newest 10 notes" in some.notices[0]


def test_the_session_names_no_path_and_writes_no_file(stale, site, project):
    (specs := project / "docs/specs/login").mkdir(parents=True)
    (specs / "tasks.md").write_text("- [ ] Add a form\n")
    operator = site.sign_in()
    assert operator.ask("list_memories", project=str(project)).status_code == 403
    assert operator.ask("edit", id=stale, anchors=["limits.py"], project="shop").status_code == 400
    for name in ("share", "unshare", "approve", "trust", "unapproved"):
        assert operator.ask(name, project="shop").status_code == 404
    plan = {"feature_id": "login", "tasks": [{"title": "Add a form"}]}
    operator.call("task", action="batch_create", project="shop", **plan)
    operator.call("task", action="update", task_id=1, status="completed", project="shop")
    assert (specs / "tasks.md").read_text() == "- [ ] Add a form\n"


def test_a_token_cannot_point_the_session_at_another_folder(site, tmp_path):
    write_team_note(tmp_path)
    store = open_store(site.store_url(site.token("ana", "shop")))
    [known] = site.engine.projects.all()
    entry = store.get([known.id])[known.id]
    seen = Checkout(origin=ORIGIN, path=str(tmp_path), folder_stamp="1@1")
    forged = {"canonical_path": str(tmp_path), "checkouts": (seen,)}
    store.write([entry.revised(entry.read(Project).model_copy(update=forged))])
    assert site.sign_in().call("list_memories", project="shop")["memories"] == []


@pytest.mark.posix
def test_an_anchor_never_leads_out_of_the_checkout(stale, site, project):
    (outside := project.with_name("outside.py")).write_text("KEY = 'marmalade'\n")
    (project / "link.py").symlink_to(outside)
    now, [known] = datetime.now(UTC), site.engine.projects.all()
    paths = ("../outside.py", str(outside), "link.py")
    anchors = tuple(Anchor(path=path, snippet="KEY = 'x'", given=True) for path in paths)
    body = Memory(content="x", created_at=now, updated_at=now, anchors=anchors)
    store = open_store(site.store_url(site.token("ana", "shop")))
    store.write([Record.create("m_crafted", "memory", known.id, "ana", body)])
    told = site.sign_in().call("review_queue", kinds=["stale"], project="shop")
    assert told["total"] == 2 and "marmalade" not in str(told)
