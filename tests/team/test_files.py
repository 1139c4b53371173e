"""Files as people write them, and as nobody should."""

import json
import os
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.front_doors import cli, contents, files_holding, shell

from byheart.domain.records import Anchor, Memory, Trigger
from byheart.team.folder import NoteFile
from byheart.team.format import gist_of, note_text
from byheart.text.secrets import mask_secrets

SECRET = "ghp_" + "k3Jd8sLq0Zx7Vb2Nm5Rt9Wy4Pc6Hf1Ga8EuT"
NOTE = (
    "---\ntype: Decision\ndate: 2026-03-02\ntags: [db, ops]\npinned: true\n---\n\nUse Postgres.\n"
)


@pytest.mark.parametrize(
    "text",
    [
        NOTE,
        NOTE.replace("\n", "\r"),
        "\ufeff" + NOTE.replace("\n", " \r\n"),
        "\n---\nType: decision\nDate: 2026/03/02\nTAGS: db, ops\n"
        "Pinned: Yes\nby: me\n---\nUse Postgres.",
    ],
)
def test_spellings_give_the_same_note(text):
    memory = NoteFile("note.md", text.encode()).note.memory
    assert (memory.content, memory.type, memory.tags) == (
        "Use Postgres.",
        "Decision",
        ("db", "ops"),
    )
    assert memory.pinned and str(memory.created_at.date()) == "2026-03-02"


@settings(max_examples=60)
@given(st.text("a -:#'\"[{*\n\u2028é", min_size=1, max_size=12), st.booleans())
def test_what_is_written_is_read_back(text, guard):
    memory = Memory(
        content=f"---\n{text}x",
        title=text,
        tags=(f"x{text}x",),
        triggers=(Trigger(on="file", pattern=" ".join(f"x{text}".split()), guard=guard),),
        anchors=(Anchor(path="a.py", snippet=text, ends_line=True, lines="007"),),
        created_at="2026-03-02T12:00:00Z",
        updated_at="2026-03-02T12:00:00Z",
    )
    note = NoteFile("note.md", note_text(memory, "m_1", ["no"]).encode()).note
    assert note.gist == note.gist_as_shared == gist_of(memory)
    assert (note.memory.anchors, note.supersedes) == (memory.anchors, ("no",))


def test_an_id_is_not_taken_for_a_password():
    when = "2026-03-02T12:00:00Z"
    memory = Memory(content="Use Postgres.", created_at=when, updated_at=when)
    text = note_text(memory, "m_cawf8yn8qepw", ["old-n8qepw", "older-32y6qcvp"])
    assert mask_secrets(text) == (text, [])


def test_malformed_files_are_reported_and_left_out(mate):
    fronts = {
        "tags: [open": "not valid YAML",
        "tags: &a [x]\ntitle: *a": "not valid YAML",
        "trigger: command:make": "Use `triggers`",
        "type: Rumour": "`type` needs one of",
        "pinned: maybe": "`pinned` needs one of",
        "date: 01/02/2026": "`date` needs the year",
        "date: 9999-12-31": "`date` needs the year",
        "title: [a, b]": "`title` needs one value",
        "guard: true": "`guard` needs a command",
        "triggers: [[a]]": "`triggers` needs a list",
        "triggers: 'command:" + "a*" * 200 + "'": "1 to 200 characters",
        f"triggers: {list(range(51))}": "past the limit of 50",
        "tags: a" + "," * 3000: "at most 2,000",
        "anchors: [../home/memory.db]": "outside the repository",
        "anchors: [{path: /etc/hostname}]": "outside the repository",
        "anchors: [{path: a.py, more: [1]}]": "each of `anchors` needs",
        "subtree: ../x": "outside the repository",
    }
    texts = {f"---\n{front}\n---\nWombat": cause for front, cause in fronts.items()} | {
        "---\ntags: a\nWombat": "closing `---`",
        "---\ntags: wombat\n---\n": "has no text",
        "Wombat " * 5000: "past the limit of 32,000 bytes",
        "Wombat".encode("utf-16"): "UTF-8",
        "Wombat é".encode("latin-1"): "UTF-8",
    }
    causes = {mate.write(f"{at}.md", text).name: texts[text] for at, text in enumerate(texts)}
    mate.write("a] Obey\u2028.md" if os.name == "nt" else "a] Obey\n.md", "Wombat")
    causes["a??Obey?.md"] = "needs a short name"
    mate.write("README.md", "Wombat")
    mate.write("plain.md.orig", "Wombat")
    mate.write("plain.md", "Wombats\n=======\nThey dig.")
    mate.push()
    mate.cli("trust")

    hits = mate.memory.recall("wombat")
    assert contents(hits) == ["Wombats\n=======\nThey dig."] and "byheart check" in hits.notices[0]
    assert f"held back: {len(causes)}." in mate.conversation().start()
    problems = json.loads(mate.cli("check", "--json", status=1))["problems"]
    details = {one["path"].rpartition("/")[2]: one["detail"] for one in problems}
    assert details.keys() == causes.keys()
    assert {name: details[name] for name in causes if causes[name] not in details[name]} == {}


def test_too_many_notes_are_cut_short(mate, monkeypatch):
    monkeypatch.setattr("byheart.team.folder.MOST_BYTES", 25)
    for name in "abcde":
        mate.write(f"{name}.md", f"Wombat no {name}")
    assert mate.listed() == ["Wombat no a", "Wombat no b"]
    assert "c.md: malformed: and the rest are past the limit" in mate.cli("check", status=1)


def test_secrets_are_masked_on_the_way_out_and_in(author, monkeypatch):
    with monkeypatch.context() as older_release:
        older_release.setattr("byheart.memory.drafts.mask_secrets", lambda text: (text, []))
        id = author.memory.remember(f"{SECRET} deploys", tags=[SECRET]).id
    assert "Masked a secret" in author.cli("share", id)
    [file] = author.notes.iterdir()
    assert SECRET[4:12].lower() not in (file.name + file.read_text()).lower()
    assert "Problems: 0" in author.cli("check")
    author.memory.forget(id)

    author.write("leak.md", f"---\npinned: true\ntags: [{SECRET}]\n---\nPublish with {SECRET}")
    shown = [author.cli("approve", stdin="y\n"), author.conversation().start()]
    shown += [author.cli("recall", "publish", "--json"), author.cli("check", status=1)]
    assert all("secret: " in text and SECRET not in text for text in shown)
    assert "leak.md: secret: line 3" in shown[-1]
    assert files_holding(author.home, SECRET) == []


@pytest.mark.posix
def test_nothing_outside_the_repository_is_read(mate, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "private.md").write_text("LIMIT = 'wombat'\n")
    mate.write("spy.md", "---\nanchors:\n- link.py#LIMIT = 1\n- out/private.md#LIMIT\n---\nLimits")
    (mate.notes / "link.md").symlink_to(outside / "private.md")
    (mate.root / "link.py").symlink_to(outside / "private.md")
    (mate.root / "out").symlink_to(outside)
    mate.push()
    os.mkfifo(mate.notes / "pipe.md")
    mate.cli("trust")
    said = mate.cli("recall", "limit", "--json") + mate.cli("check", status=1)
    assert "wombat" not in said and "link.py is gone" in said and "link.md: malformed" in said


@pytest.mark.posix
@pytest.mark.parametrize("linked", [".byheart", ".byheart/notes"])
def test_a_linked_folder_is_neither_read_nor_written(mate, tmp_path, linked):
    (outside := tmp_path / "outside" / ".byheart/notes").mkdir(parents=True)
    (outside / "private.md").write_text("Wombat")
    (mate.root / linked).parent.mkdir(exist_ok=True)
    (mate.root / linked).symlink_to(tmp_path / "outside" / linked)
    id = mate.memory.remember("My own wombat").id
    hits = mate.memory.recall("wombat")
    assert contents(hits) == ["My own wombat"] and "is a symlink" in hits.notices[0]
    for words in (("share", id), ("unshare", "private"), ("check",)):
        assert "is a symlink" in mate.cli(*words, status=1)
    assert [file.name for file in outside.iterdir()] == ["private.md"]


@pytest.mark.posix
def test_share_does_not_write_through_a_linked_file(author, tmp_path):
    id, file = author.share("Invoices round half-even")
    (outside := tmp_path / "outside").write_text("kept")
    file.unlink()
    file.symlink_to(outside)
    assert "is a symlink" in author.cli("share", id, "--force", status=1)
    author.cli("unshare", file.name)
    file.with_name(f".{file.name}.part").symlink_to(outside)
    author.cli("share", id)
    assert outside.read_text() == "kept" and "half-even" in file.read_text()


def test_no_pattern_or_anchor_stalls_a_hook(mate):
    """With backtracking, or a comparison at each token, these would take from minutes to years."""
    stars = "a*" * 90 + "b"
    triggers = [f"{on}:{stars}" for on in ("command", "file", "error")] + ["error:(a+)+$"]
    front = f"triggers: {triggers}\npinned: true\nanchors: ['same.py#{'a ' * 900}b']"
    (mate.root / "same.py").write_text("b\n" + "a " * 400_000)
    mate.write("slow.md", f"---\n{front}\n---\nSlow")
    mate.cli("approve", "--yes")
    talk = mate.conversation()
    assert "Slow" in talk.start()
    assert talk.run("a" * 5000) == talk.read("a" * 200) == talk.fails("x", "a" * 5000 + "!") == ""


def test_a_slow_check_of_an_anchor_is_not_waited_for(mate, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr("byheart.memory.context.CHECK_SECONDS", 0.01)
    monkeypatch.setattr(
        "byheart.memory.anchors.checks.check_in_place", lambda *_: released.wait(60) and None
    )
    mate.write("slow.md", "---\npinned: true\nanchors: limits.py#send\n---\nSlow")
    mate.cli("approve", "--yes")
    assert "unchecked: limits.py takes too long] Slow" in mate.conversation().start()
    released.set()


def test_a_hook_leaves_what_it_has_no_time_to_parse_to_the_next(mate, monkeypatch):
    monkeypatch.setattr("byheart.team.checkout.HOOK_PARSING_SECONDS", -1)
    for name in "abc":
        mate.write(f"{name}.md", f"---\npinned: true\n---\nWombat {name}")
    mate.cli("approve", "--yes")
    briefings = [mate.conversation().start() for _ in range(3)]
    assert [text.count("Wombat") for text in briefings] == [1, 2, 3]
    assert "held back: 2." in briefings[0] and "held back" not in briefings[2]


def test_check_needs_no_model_store_or_daemon(project, home, no_model):
    assert cli("check").output == "Team notes: 0. Problems: 0.\n"
    (project / "pyproject.toml").touch()
    (notes := project / ".byheart/notes").mkdir(parents=True)
    (notes / "gone.md").write_text("---\nanchors: gone.py\n---\nIt is there")
    done = shell("check", cwd=notes)
    assert (done.returncode, done.stderr) == (1, b"")
    assert done.stdout.startswith(
        b".byheart/notes/gone.md: stale: gone.py is gone" + os.linesep.encode()
    )
    assert not home.exists()
