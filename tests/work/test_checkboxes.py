import os

import pytest
from support.inside import as_caller

import byheart
from byheart.errors import InvalidInput

PLAN = """# Café plan\t

```markdown
- [ ] 5.1 An example
~~~
```
<!--
- [ ] 5.1 Set aside
-->
- [ ] 5. Storage
    ~~~~
    - [ ] 5.1 Another example
    ~~~
    ~~~~
    - [ ] 5.10 Indexes
    - [ ] 5.1.2 Columns
    ```not a fence``` and a line that says [ ] 5.1
    - [@] 5.1 Create the tables  \x0c
- [X] 6. Done"""


def write(project, data, folder=".kiro/specs", feature="f"):
    file = project / folder / feature / "tasks.md"
    file.parent.mkdir(parents=True)
    file.write_bytes(data)
    return file


def complete(memory, title, status="completed", feature="f"):
    made = memory.call("task", action="batch_create", feature_id=feature, tasks=[title])
    return memory.call("task", action="update", task_id=made.tasks[0].task_id, status=status)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("bom", "encoding"),
    [("", "utf-8"), ("", "cp1252"), *(("\ufeff", f"utf-{n}") for n in ("8", "16-le", "16-be"))],
)
def test_one_byte_changes_however_the_file_was_saved(memory, project, bom, encoding, newline):
    def saved(mark):
        return (bom + PLAN).replace("@", mark).replace("\n", newline).encode(encoding)

    file = write(project, saved(" "))
    file.chmod(0o640)
    before = file.stat()
    assert complete(memory, "5.1 Tables").files == [".kiro/specs/f/tasks.md"]
    assert file.read_bytes() == saved("x")
    complete(memory, "5.1 Tables", "pending")
    assert file.read_bytes() == saved(" ")
    assert (file.stat().st_mode, file.stat().st_ino) == (before.st_mode, before.st_ino)


@pytest.mark.parametrize(
    ("title", "text"),
    [
        ("Add the form", "\ufeff- [@] add the  form.\n- [ ] Add the form tests"),
        ("Add the form", "* [ ] 1. Other\n* [@] 2. **Add the `form`**"),
        ("2 Add the form", "- [ ] 1. Other\n- [@] 2. Add the form"),
        ("3 retries", "1. [ ] 3. Other\n2. [@] 3 retries"),
        ("2.2 Tests", "> + [@]* 2.2 Write unit tests"),
        ("1. Second", "## A\n- [ ] 1. First\n## B\n- [@] 1. Second"),
        ("表を作る", "- [ ] 表を消す\n- [@] 表を作る"),
    ],
)
def test_the_box_is_found_by_number_or_title(memory, project, title, text):
    file = write(project, text.replace("@", " ").encode())
    complete(memory, title)
    assert file.read_bytes() == text.replace("@", "x").encode()


def test_namesakes_go_by_order_and_a_doubt_changes_nothing(memory, project):
    file = write(project, b"- [ ] A\n  - [ ] Test\n- [ ] B\n  - [ ] Test\n- [ ] C\n- [ ] C\n")
    tasks = [{"title": title, "children": ["Test"]} for title in "AB"]
    memory.call("task", action="batch_create", feature_id="f", tasks=tasks)
    memory.call("task", action="update", task_id=4, status="completed")
    assert "not clear which" in complete(memory, "C").notices[0]
    assert "no checkbox" in complete(memory, "D").notices[0]
    other = write(project, b"- [ ] 6.1 Write tests", feature="g")
    assert "no checkbox" in complete(memory, "5.1 Write tests", feature="g").notices[0]
    assert other.read_bytes() == b"- [ ] 6.1 Write tests"
    assert file.read_bytes() == b"- [ ] A\n  - [ ] Test\n- [ ] B\n  - [x] Test\n- [ ] C\n- [ ] C\n"


def test_every_spec_folder_is_kept_in_step(memory, project):
    folders = [".kiro/specs", ".cursor/specs", ".windsurf/specs", ".trae/specs", "docs/specs"]
    files = [write(project, b"- [-] Step", folder, "auth/login") for folder in folders]
    assert complete(memory, "Step", "in_progress", "auth/login").files == []
    complete(memory, "Step", feature="auth/login")
    assert {file.read_bytes() for file in files} == {b"- [x] Step"}


@pytest.mark.parametrize(
    "feature", ["..", "../../out", "a/../..", "..\\out", "/out", "C:out", "a\0"]
)
def test_a_feature_is_never_a_path_to_elsewhere(memory, feature):
    with pytest.raises(InvalidInput, match="feature_id"):
        complete(memory, "Step", feature=feature)


@pytest.mark.posix
@pytest.mark.parametrize(
    "link", [".kiro", ".kiro/specs", ".kiro/specs/f", ".kiro/specs/f/tasks.md"]
)
def test_a_link_out_of_the_spec_folders_is_not_followed(memory, project, link):
    outside = write(project / "private", b"- [ ] Step")
    (project / link).parent.mkdir(parents=True, exist_ok=True)
    (project / link).symlink_to(project / "private" / link)
    assert "leads outside" in complete(memory, "Step").notices[0]
    assert outside.read_bytes() == b"- [ ] Step"


@pytest.mark.posix
def test_a_file_that_cannot_be_edited_is_named_and_the_task_is_saved(memory, project):
    write(project, b"- [ ] Step\n" * 100_000)
    write(project, "- [ ] Step".encode("utf-16")[:-1], "docs/specs")
    (project / ".trae/specs/f").mkdir(parents=True)
    os.mkfifo(project / ".trae/specs/f/tasks.md")
    updated = complete(memory, "Step")
    assert (updated.status, updated.files, len(updated.notices)) == ("completed", [], 2)
    assert "limit of 1 MB" in updated.notices[0]


def test_a_remote_caller_touches_no_file(memory, project):
    file = write(project, b"- [ ] Step")
    memory.call("task", action="batch_create", feature_id="f", tasks=["Step"])
    remote = as_caller(memory, folder=None, project="shop")
    assert remote.call("task", action="update", task_id=1, status="completed").status == "completed"
    assert file.read_bytes() == b"- [ ] Step"
    with pytest.raises(byheart.ByheartError, match="your own machine"):
        remote.call("readme")
