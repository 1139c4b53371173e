"""Notes about code are marked when the code changes, and only then."""

import os

import pytest
from support.front_doors import eventually, git

from byheart.errors import InvalidInput
from byheart.memory.anchors import checks

LIMITS = "import os\n\nMAX_BATCH = 50\nRETRY_SECONDS = 7\nQUEUE_NAME = os.environ['QUEUE']\n"


@pytest.fixture
def write(project):
    def save(path, text):
        (project / path).parent.mkdir(parents=True, exist_ok=True)
        (project / path).write_bytes(text.encode())
        return project / path

    return save


def marks(memory, note):
    return memory.recall(ids=[note.id])[0].marks


def is_stale(memory, note):
    return any(mark.startswith("stale") for mark in marks(memory, note))


@pytest.mark.parametrize(
    "text",
    [
        "`MAX_BATCH = 50` in `sync/limits.py` is what the API accepts",
        "MAX_BATCH = 50 in sync/limits.py is what the API accepts",
        "MAX_BATCH is 50, which is what the API accepts",
    ],
)
def test_a_note_goes_stale_with_its_code_and_its_branch(project, write, memory, text):
    git(project, "init", "-b", "main")
    write("sync/limits.py", LIMITS)
    write("tests/test_sync.py", "MAX_BATCH = 50\n")
    git(project, "add", ".")
    git(project, "commit", "-m", "one")
    note = memory.remember(text, ["sync"], pinned=True)
    git(project, "switch", "-c", "work")

    write("sync/limits.py", f"# Limits\nimport sys\n{LIMITS}")
    assert marks(memory, note) == ["pinned"]
    git(project, "mv", "sync/limits.py", "sync/bounds.py")
    assert marks(memory, note) == ["pinned", "moved to sync/bounds.py"]

    write("sync/bounds.py", LIMITS.replace("50", "200"))
    git(project, "commit", "-am", "two")
    for _ in range(2):  # reading it does not verify it
        answers = [
            memory.call("recall", query="what the API accepts"),
            memory.call("recall", tags=["sync"]),
            memory.call("show", id=note.id),
            *map(memory.call, ("list_memories", "briefing", "review_queue")),
        ]
        for answer in answers:
            assert "stale: sync/bounds.py:3 now has `MAX_BATCH = 200`" in answer.text()
    git(project, "switch", "main")
    assert marks(memory, note) == ["pinned"]


FUNCTIONS = {
    "a.py": "@cache\ndef load_user(id):\n    '''Doc.'''\n    return fetch(id, 5)\n\nother = 1\n",
    "a.ts": "export function load_user(id: string) {\n  return fetch(id, 5);\n}\nlet other = 1\n",
    "a.go": "func (s *Store) load_user(id int) error {\n\treturn fetch(id, 5)\n}\nvar other = 1\n",
    "a.rs": "pub fn load_user<'a>(id: &'a str) -> User {\n    fetch(id, 5)\n}\nlet other = 1;\n",
    "a.java": "class A {\n  public List<U> load_user(int id) throws E {\n"
    "    return fetch(id, 5);\n  }\n  int other = 1;\n}\n",
    "a.c": "static int *load_user(int id)\n{\n    return fetch(id, 5);\n}\nint other = 1;\n",
    "a.rb": "def load_user(id)\n  fetch(id, 5)\nend\nother = 1\n",
    "a.sh": "load_user() {\n  fetch(id, 5)\n}\nother=1\n",
    "a.lua": "local function load_user(id)\n  return fetch(id, 5)\nend\nother = 1\n",
    "a.yaml": "load_user:\n  run: fetch(id, 5)\nother: 1\n",
    "a.clj": "(defn load_user [id]\n  (fetch(id, 5)))\n(def other 1)\n",
}


@pytest.mark.parametrize("path", FUNCTIONS)
def test_a_symbol_in_any_language(write, memory, path):
    code = FUNCTIONS[path]
    write(path, code)
    note = memory.remember("load_user must never be called in a loop")
    assert note.anchors == [f"{path}#load_user"]
    untouched = code.replace("1", "2").replace(", 5", ",5")
    write(path, "\ufeff" + untouched.replace("\n", "\r\n"))
    assert marks(memory, note) == []
    write(path, code.replace("5", "6"))
    [mark] = marks(memory, note)
    assert mark.startswith(f"stale: {path}:") and "fetch(id, 6)" in mark
    write(path, "other = 1\n")
    assert marks(memory, note) == [f"stale: load_user is gone from {path}"]
    write(f"lib/{path}", code)
    eventually(lambda: marks(memory, note) == [f"moved to lib/{path}"])


def test_a_renamed_function_holds(write, memory):
    write("a.py", FUNCTIONS["a.py"])
    note = memory.remember("`load_user` is slow")
    write("a.py", FUNCTIONS["a.py"].replace("load_user", "get_user"))
    assert marks(memory, note) == ["load_user is now get_user in a.py"]


@pytest.mark.parametrize(
    "line", ["MAX_BATCH = 500", "MAX_BATCH = 50 * 4", "MAX_BATCH = 50.5", "# MAX_BATCH = 50"]
)
def test_a_snippet_is_not_fooled(write, memory, line):
    write("limits.py", LIMITS)
    note = memory.remember("Keep `MAX_BATCH = 50`")
    write("limits.py", LIMITS.replace("MAX_BATCH = 50", line))
    assert is_stale(memory, note)


def test_a_same_sized_edit_to_an_old_file_is_seen(write, memory):
    os.utime(write("limits.py", LIMITS), (1, 1))
    note = memory.remember("Mind limits.py:3")
    assert marks(memory, note) == []
    os.utime(write("limits.py", LIMITS.replace("50", "60")), (2, 2))
    assert is_stale(memory, note)


def test_a_file_in_passing_and_a_file_given(write, memory):
    file = write("sync/limits.py", LIMITS)
    passing = memory.remember("All limits live in limits.py")
    given = memory.remember("These were agreed with the vendor", anchors=["sync/limits.py"])
    file = file.rename(file.with_name("bounds.py"))
    assert marks(memory, passing) == marks(memory, given) == ["moved to sync/bounds.py"]
    file.write_text(LIMITS + "MORE = 1\n")
    assert (is_stale(memory, passing), is_stale(memory, given)) == (False, True)
    memory.call("confirm", id=given.id)
    assert marks(memory, given) == []
    file.unlink()
    assert marks(memory, passing) == ["stale: sync/limits.py is gone"]


def test_only_a_deliberate_repeat_confirms(write, memory):
    text = "`MAX_BATCH` in limits.py must match the vendor's limit"
    write("limits.py", LIMITS)
    note = memory.remember(text)
    write("limits.py", LIMITS.replace("50", "200"))
    assert "same text again to confirm" in memory.recall("vendor limit").notices[-1]
    memory.remember_many([{"content": text}])
    memory.call("edit", id=note.id, tags=["vendor"])
    assert is_stale(memory, note)
    assert memory.remember(text).id == note.id
    assert not is_stale(memory, note)
    write("limits.py", LIMITS)
    assert is_stale(memory, note)


def test_what_the_code_says_now_is_masked(write, memory):
    write("db.py", "DB_URL = 'sqlite://'\n")
    note = memory.remember("DB_URL is local")
    write("db.py", "DB_URL = 'postgres://app:pw-12345@db.invalid/x'\n")
    [mark] = marks(memory, note)
    assert "postgres://" in mark and "pw-12345" not in mark


@pytest.mark.posix
def test_private_ignored_and_outside_files_are_never_read(project, write, memory):
    outside = write("../outside.py", LIMITS)
    write(".gitignore", "build/\n*.local.py\n!\n")
    write("api/.gitignore", "made.py\n")
    hidden = [".env", "prod.env", "build/a.py", "a.local.py", "api/made.py", "node_modules/a.py"]
    for path in hidden:
        write(path, LIMITS)
    (project / "link.py").symlink_to(outside)
    (project / "up").symlink_to(project.parent)
    (project / "env.py").symlink_to(".env")
    for path in [*hidden, "../outside.py", str(outside), "link.py", "up/outside.py", "env.py"]:
        assert memory.remember(f"`MAX_BATCH = 50` in `{path}`").anchors == []
        with pytest.raises(InvalidInput, match="anchors"):
            memory.remember("Batches", anchors=[f"{path}#MAX_BATCH"])

    file = write("limits.py", LIMITS.replace("50", "1"))
    note = memory.remember("MAX_BATCH in limits.py")
    file.unlink()
    file.symlink_to(outside)
    assert marks(memory, note) == ["stale: limits.py is gone"]


def test_a_cited_file_that_git_comes_to_ignore_is_unchecked_and_not_gone(write, memory):
    file = write("limits.py", LIMITS)
    note = memory.remember("Keep `MAX_BATCH = 50` in `limits.py`")
    write(".gitignore", "limits.py\n")
    write("limits.py", LIMITS.replace("50", "200"))
    assert marks(memory, note) == ["unchecked: limits.py is ignored by git, large or not text"]
    memory.call("confirm", id=note.id)
    write(".gitignore", "")
    assert "now has `MAX_BATCH = 200`" in marks(memory, note)[0]
    write(".gitignore", "limits.py\n")
    file.unlink()
    assert marks(memory, note) == ["stale: limits.py is gone"]


def test_an_ignore_rule_that_would_never_finish_stalls_nothing(write, memory):
    write(".gitignore", "*a" * 30 + "*[b]*y\n")
    write(path := "a" * 100 + ".py", LIMITS)
    assert memory.remember(f"`MAX_BATCH = 50` in `{path}`").action == "created"


def test_a_large_tree_is_searched_behind(write, memory, monkeypatch):
    monkeypatch.setattr(checks, "STEPS_WHILE_WAITING", 1)
    write("sync/limits.py", LIMITS)
    note = memory.remember("MAX_BATCH is the vendor's limit")
    assert note.anchors == []
    shown = eventually(lambda: memory.call("show", id=note.id).anchors)
    assert shown == ["sync/limits.py#MAX_BATCH"]


def test_a_note_is_checked_only_in_its_own_project(project, write, memory):
    write("limits.py", LIMITS)
    assert memory.remember("MAX_BATCH in limits.py", scope="user").anchors == []
    note = memory.remember("MAX_BATCH in limits.py")
    (other := project.with_name("blog")).mkdir()
    memory.remember("A blog", project=other)
    assert memory.recall(ids=[note.id], project=other)[0].marks == []


def test_a_repeat_that_clears_a_stale_mark_says_what_the_code_has_now(write, memory):
    write("limits.py", LIMITS)
    text = "Keep `MAX_BATCH = 50` in limits.py"
    memory.remember(text)
    assert not memory.remember(text).notices
    write("limits.py", LIMITS.replace("50", "200"))
    assert "now has `MAX_BATCH = 200`" in memory.remember(text).notices[0]


@pytest.mark.parametrize(
    ("config", "setting", "rules"),
    [
        ("../.gitconfig", "~/rules  # for every repository", "../rules"),
        ("../.gitconfig", "~nobody-here/rules", "../.config/git/ignore"),
        (".git/config", '"local rules"', "local rules"),
        ("../xdg/git/config", "", "../xdg/git/ignore"),
    ],
)
def test_git_s_other_ignore_files_count(
    project, write, memory, monkeypatch, config, setting, rules
):
    git(project, "init")
    if "xdg" in config:
        monkeypatch.setenv("XDG_CONFIG_HOME", str(project.parent / "xdg"))
    write(config, f"[core]\n\texcludesFile = {setting}\n")
    write(rules, "limits.py\n")
    write("limits.py", LIMITS)
    assert memory.remember("`MAX_BATCH = 50` in `limits.py`").anchors == []


def test_one_line_of_a_large_class_does_not_make_a_note_on_it_stale(write, memory):
    code = "class Cart:\n" + "".join(f"    def a{n}(s):\n        return {n}\n" for n in range(20))
    write("cart.py", code)
    note = memory.remember("`Cart` is not thread-safe")
    write("cart.py", code.replace("return 7", "return 70"))
    assert not is_stale(memory, note)
    write("cart.py", code.replace("return", "yield"))
    assert is_stale(memory, note)
