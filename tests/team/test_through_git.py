"""Notes travel between two clones and a worktree, with no command but git's."""

import os
import subprocess
import time
from datetime import UTC, datetime

import pytest
from support.front_doors import Clock, contents, eventually, files_holding
from support.inside import engine_of

from byheart.errors import ByheartError
from byheart.team.format import id_of


def edit_in_place(file, old, new):
    """Neither the size nor the time of the file tells."""
    status = file.stat()
    file.write_text(file.read_text().replace(old, new))
    if os.name == "posix":  # on Windows, Python sees no other sign of a change
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_edits_and_deletions_travel_and_private_notes_stay(author, mate):
    one, file = author.share("Staging listens on port 8443", tags=["deploy"])
    two, _ = author.share("The logo is teal")
    author.push()
    mate.pull()
    assert mate.listed() == ["Staging listens on port 8443", "The logo is teal"]

    author.memory.call("edit", id=one, content="Staging moved to port 9443")
    assert author.memory.recall("staging port", 1)[0].marks == ["edited since shared"]
    assert author.cli("share", one) == f"shared as .byheart/notes/{file.name}\n"
    assert author.git("diff", "--numstat").split()[:2] == ["2", "2"]
    assert "+Staging moved to port 9443" in author.git("diff")
    author.cli("unshare", two)
    author.memory.forget(two)
    author.push()
    slow = engine_of(mate.memory).clock = Clock()
    slow.now = datetime(2020, 1, 1, tzinfo=UTC)
    three, _ = mate.share("Invoices round half-even")
    mate.memory.remember("My sandbox is called wombat")
    mate.commit()
    for _ in range(2):
        mate.pull()
        mate.git("push")
        author.pull()
        both = ["Invoices round half-even", "Staging moved to port 9443"]
        assert author.listed() == both
        assert mate.listed() == sorted([*both, "My sandbox is called wombat"])
        author.cli("share", one)
        mate.cli("share", three)
        assert author.git("status", "--porcelain") == mate.git("status", "--porcelain") == ""
    assert "wombat" not in author.git("log", "-p")


def test_rival_edits_are_reported_and_not_delivered(author, mate):
    id, file = author.share("Staging listens on port 8443", pinned=True)
    author.push()
    mate.pull()
    mate.cli("trust")
    edit_in_place(file, "port 8443", "port 1111")
    author.push()
    edit_in_place(mate.notes / file.name, "port 8443", "port 2222")
    mate.commit()
    with pytest.raises(subprocess.CalledProcessError):
        mate.pull()

    hits = mate.memory.recall("staging port")
    assert hits == [] and file.name in hits.notices[0]
    assert "Staging" not in (briefing := mate.conversation().start())
    assert "held back: 1" in briefing
    assert "has a conflict marker" in mate.cli("check", status=1)
    assert "has a conflict marker" in mate.cli("doctor")
    assert "cannot be approved" in mate.cli("approve", "--yes")
    mate.git("checkout", "--theirs", ".")
    assert "port 1111" in mate.conversation().start()
    assert "was edited since it was shared" in author.cli("share", id, status=1)
    author.cli("share", id, "--force")
    assert "port 8443" in file.read_text()


def test_each_branch_and_worktree_has_its_own_notes(author, mate, tmp_path):
    author.git("switch", "-c", "feature")
    id, file = author.share("Exports stream as Parquet")
    author.push()
    author.git("switch", "main")
    assert [(hit.id, hit.marks) for hit in author.memory.recall("exports parquet")] == [(id, [])]

    mate.git("fetch")
    mate.git("worktree", "add", tree := tmp_path / "tree", "feature")
    assert mate.memory.recall("exports parquet") == []
    [hit] = mate.memory.recall("exports parquet", project=tree, mode="semantic")
    assert hit.marks == [f"team note .byheart/notes/{file.name}", "not approved by the user"]
    assert hit.scope == "project" and hit.similarity > 0
    assert mate.memory.recall("exports parquet", project=tree, scope="user") == []
    mate.git("switch", "--detach", "feature")
    assert contents(mate.memory.recall(ids=[hit.id])) == ["Exports stream as Parquet"]
    assert file.name in mate.cli("show", hit.id)
    for old, new in (("Parquet", "Feather"), ("Feather", "Parcels")):
        edit_in_place(mate.notes / file.name, old, new)
        assert contents(mate.memory.recall(new)) == [f"Exports stream as {new}"]
    assert contents(mate.memory.recall("exports", project=tree)) == ["Exports stream as Parquet"]
    mate.git("switch", "--force", "main")
    assert mate.memory.recall("exports") == []


def test_a_note_and_its_copy_show_as_the_one_edited_last(author, mate):
    id, file = author.share("Staging listens on port 8443")
    assert [(hit.id, hit.marks) for hit in author.memory.recall("staging")] == [(id, ["shared"])]
    author.push()
    mate.pull()
    edit_in_place(mate.notes / file.name, "port 8443", "port 9443")
    mate.push()
    author.pull()
    [hit] = author.memory.recall("staging 8443")
    assert [hit.content] == author.listed() == ["Staging listens on port 9443"]

    author.memory.call("edit", id=id, content="Staging is gone")
    marks = {hit.content: hit.marks for hit in author.memory.recall("staging")}
    assert len(marks) == 2
    assert f"in conflict with its edited original {id}" in marks["Staging listens on port 9443"]


def test_team_notes_supersede_only_each_other(author, mate):
    private = mate.memory.remember("Lunch is at noon").id
    old, _ = author.share("Jobs queue in Redis")
    between = author.memory.remember("Jobs queue in Kafka", supersedes=[old]).id
    _, file = author.share("Jobs queue in Postgres", supersedes=[between])
    assert author.listed() == contents(author.memory.recall("redis")) == ["Jobs queue in Postgres"]
    author.write("lunch.md", f"---\nsupersedes: [{private}]\n---\nTea is at four")
    author.push()
    mate.pull()
    assert mate.listed() == ["Jobs queue in Postgres", "Lunch is at noon", "Tea is at four"]
    hit = mate.memory.recall("redis jobs queue")[0]
    assert hit.content == "Jobs queue in Postgres"
    with pytest.raises(ByheartError, match=r"`supersedes` .* Edit that file"):
        mate.memory.remember("Jobs queue in SQS", supersedes=[hit.id])

    mate.cli("share", mate.memory.remember("Jobs queue in SQS").id, "--supersedes", hit.id)
    mate.push()
    author.pull()
    assert author.listed() == ["Jobs queue in SQS", "Tea is at four"]
    assert author.memory.recall("jobs queue in redis")[0].content == "Jobs queue in SQS"
    assert file.exists()


def test_anchors_are_checked_in_the_readers_tree(author, mate):
    author.share("`MAX_BATCH = 50` is the vendor's limit")
    author.share("Sending drops the tail", anchors=["limits.py#send"])
    author.write("hand.md", "---\nanchors:\n- limits.py#MAX_BATCH = 50\n---\nBatches are small")
    author.push()
    mate.pull()
    assert mate.cli("check") == "Team notes: 3. Problems: 0.\n"
    (mate.root / "limits.py").write_text("MAX_BATCH = 200\n\n\ndef send(rows):\n    return rows\n")
    hit = mate.memory.recall("vendor limit", 1)[0]
    assert "stale: limits.py:1 now has `MAX_BATCH = 200`" in hit.marks
    assert mate.cli("check", status=1).count(": stale: ") == 3
    mate.write("new.md", "---\nsupersedes: hand.md\n---\nBatches are large")
    assert mate.cli("check", status=1).count(": stale: ") == 2


def test_changing_a_team_note_says_what_to_do_instead(author):
    id, file = author.share("The wombat cluster is for load tests")
    forgotten = author.memory.forget(id)
    assert forgotten.copies == [f".byheart/notes/{file.name}"]
    assert "byheart unshare" in forgotten.notices[0]
    [hit] = author.memory.recall("wombat")
    for operation in ("forget", "pin", "archive", "confirm", "undo", "share"):
        with pytest.raises(ByheartError, match=f"Edit that file, or .* unshare {hit.id}"):
            author.memory.call(operation, id=hit.id)
    assert "Edit that file" in author.cli("edit", hit.id, "--title", "New", status=1)
    assert list(author.home.glob("team/*/vectors/*"))
    assert author.cli("unshare", hit.id) == f"removed .byheart/notes/{file.name}\n"
    assert author.memory.recall("wombat") == []
    assert not list(author.home.glob("team/*/vectors/*")) + files_holding(author.home, "wombat")
    assert "There is no team note" in author.cli("unshare", "../../limits.py", status=1)


@pytest.mark.parametrize("watched", [True, False])
def test_an_edit_in_place_among_many_shows_at_once(mate, monkeypatch, watched):
    if not watched:
        monkeypatch.setattr("byheart.team.folder.EditWatcher.watch", lambda *_: None)
    files = [mate.write(f"{number}.md", f"Rack {number} is full") for number in range(200)]
    for file in files[::67]:
        time.sleep(0.1)  # or the files would be read again just for being new
        assert mate.memory.call("show", id=id_of(file.name)).content.endswith("full")
        edit_in_place(file, "full", "free")
        assert mate.memory.call("show", id=id_of(file.name)).content.endswith("free")


def test_many_notes_are_embedded_behind_and_only_once(mate, monkeypatch):
    for number in range(600):
        mate.write(f"{number}.md", f"Shard{number} lives in rack {number}")
    monkeypatch.setattr("byheart.team.view.WAITED_SECONDS", -1)
    hits = mate.memory.recall("shard77")
    assert hits[0].content == "Shard77 lives in rack 77" and "incomplete" in hits.notices[0]
    eventually(lambda: len(list(mate.home.glob("team/*/vectors/*"))) == 600)
    assert "incomplete" not in mate.cli("recall", "shard77")
    next(mate.home.glob("team/*/vectors/*")).write_bytes(b"damaged")
    assert "1 still to be embedded" in mate.cli("recall", "shard77")
    mate.write("late.md", "Shard77 has moved")
    assert "All is embedded." in mate.cli("embed")
    assert "incomplete" not in mate.cli("recall", "shard77")
