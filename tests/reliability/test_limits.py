"""Input far past each stated limit is refused in little memory and processor time."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from support.front_doors import BYHEART, PATIENCE_SECONDS, cli, cli_json, git
from support.fuzzing import unstalled
from support.importers import live, write
from support.web import serving

from byheart.errors import InvalidInput
from byheart.relay import link
from byheart.relay.failures import recent_failures

pytestmark = pytest.mark.posix

MB = 1_000_000
LONG = "x" * 4 * MB
MANY = [f"item{number}" for number in range(100_000)]


@contextmanager
def capped(megabytes=60):
    """This process may take only so much more memory."""
    import resource  # here, so that Windows can collect the file

    status = Path("/proc/self/status").read_text()
    used = int(status.partition("VmData:")[2].split()[0]) * 1024
    before = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (used + megabytes * MB, before[1]))
    try:
        with unstalled(10):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


def huge(path, opening=""):
    """A file of 1 GB that takes no room on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(opening)
    os.truncate(path, 1000 * MB)
    return path


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


def test_the_cap_holds(tmp_path):
    with pytest.raises(MemoryError), capped():
        huge(tmp_path / "file").read_bytes()


def test_each_limit_on_arguments(memory):
    note = memory.remember("A note")
    tasks = {"action": "batch_create", "feature_id": "cart"}
    calls = [
        ("remember", {"content": LONG}, "1 MB"),
        ("edit", {"id": note.id, "content": LONG}, "1 MB"),
        ("store_context", {"content": LONG}, "1 MB"),
        ("recall", {"query": LONG}, "64 KB"),
        ("search_context", {"searchQuery": LONG}, "64 KB"),
        ("recall", {"since": LONG}, "Cannot read"),
        ("remember", {"content": "x", "tags": MANY}, "limit of 100"),
        ("remember", {"content": "x", "tags": [LONG]}, "200 characters"),
        ("remember", {"content": "x", "title": LONG}, "200 characters"),
        ("remember", {"content": "x", "session": LONG}, "200 characters"),
        ("remember", {"content": "x", "project": LONG}, "project"),
        ("remember", {"content": "x", "triggers": MANY}, "limit of 50"),
        ("remember", {"content": "x", "triggers": [LONG]}, "200 characters"),
        ("remember", {"content": "x", "anchors": MANY}, "limit of 12"),
        ("remember", {"content": "x", "tags": nested(100_000)}, "64 levels"),
        ("remember", {"content": "x", "tags": "[" * MB}, "not valid JSON"),
        ("track", {"action": "create", "title": LONG}, "500 characters"),
        ("track", {"action": "create", "title": "x", "content": LONG}, "100,000 characters"),
        ("status", {"state": {"current_task": LONG}}, "2,000 characters"),
        ("status", {"state": {"progress": MANY}}, "100 entries"),
        ("task", {**tasks, "feature_id": LONG, "tasks": [{"title": "x"}]}, "200 characters"),
        ("task", {**tasks, "tasks": [{"title": one} for one in MANY[:20_000]]}, "1,000"),
        ("auto_save", {"preferences": MANY}, "limit of 100"),
    ]
    for name, arguments, limit in calls:
        with capped(), pytest.raises(InvalidInput, match=limit) as refusal:
            memory.call(name, **arguments)
        assert len(str(refusal.value)) < 500
    assert cli_json("list")["total"] == 1


def test_each_limit_on_a_file_that_is_read_whole(memory, project):
    git(project, "init")
    memory.call("task", action="batch_create", feature_id="cart", tasks=[{"title": "Totals"}])
    memory.call("readme", action="generate")
    for name in ("CLAUDE.md", "notes/a.md", "README.md", "docs/specs/cart/tasks.md", "big.py"):
        huge(project / name, "# A title\n")
    huge(project / ".byheart/notes/a.md", "A note\n")
    with capped():
        assert "1 MB" in cli("--config", huge(project / "c.toml"), "settings", status=1).output
        assert "1 MB" in memory.call("import_from", source="rules", path=project).answer()
        assert "1 MB" in memory.call("import_from", source="markdown", path="notes").answer()
        assert (
            "1 MB" in memory.call("task", action="update", task_id=1, status="completed").answer()
        )
        assert "32,000 bytes" in cli("check", status=1).output
        with pytest.raises(InvalidInput, match="1 MB"):
            memory.call("readme", action="diff")
        with pytest.raises(InvalidInput, match="anchors"):
            memory.call("edit", id=memory.remember("A note").id, anchors=["big.py"])


@pytest.mark.parametrize(
    ("source", "opening"),
    [("csv", "content\nFirst\n"), ("jsonl", '{"content": "First"}\n')],
)
def test_an_endless_line_ends_an_import(memory, tmp_path, source, opening):
    file = huge(tmp_path / "file", opening)
    with capped(250), pytest.raises(InvalidInput, match="64 MB"):
        memory.call("import_from", source=source, path=file)


def test_an_endless_line_of_an_export_is_skipped(memory, tmp_path):
    memory.remember("A note")
    memory.call("export", path=(file := tmp_path / "file"))
    huge(file, file.read_text().partition("\n")[0] + "\n")
    os.truncate(file, 300 * MB)
    with capped(250):
        assert "past the limit" in memory.call("import_from", source="byheart", path=file).text()


@pytest.mark.parametrize(
    ("opening", "piece", "limit"),
    [
        ('[{"content": "', "x", "8 MB"),
        ('[{"content": "x", "tags": [', f'"{"x" * 97}",', "8 MB"),
        ('{"notes": [{"content": "x", "tags": [', f'"{"x" * 97}",', "8 MB"),
        ('{\n"content": "x"}\n{"content": "', "x", "8 MB"),
        ("", "[", "nested"),
    ],
    ids=["text", "list", "wrapped", "second", "nested"],
)
def test_an_endless_json_record_ends_an_import(memory, tmp_path, opening, piece, limit):
    with (file := tmp_path / "file.json").open("w") as written:
        written.writelines([opening, *[piece * (MB // len(piece))] * 12])
    with capped(), pytest.raises(InvalidInput, match=limit):
        memory.call("import_from", source="jsonl", path=file)


def test_endless_standard_input(tmp_path):
    def run(*words):
        command = ["sh", "-c", 'ulimit -d 150000 && exec "$@"', "sh", BYHEART, *words]
        with file.open("rb") as stream:
            return subprocess.run(
                command, stdin=stream, capture_output=True, timeout=PATIENCE_SECONDS
            )

    os.truncate(file := huge(tmp_path / "input", '{"id": 7, "params": "'), 300 * MB)
    assert b"4 MB" in run("remember").stderr
    assert run("hook", "claude-code").returncode == 0 and "32 MB" in recent_failures(3600)[0][2]
    link.connect_or_start().close()  # here, so that the daemon does not inherit the cap
    answer = json.loads(run("mcp").stdout)
    assert answer["id"] == 7 and "4 MB" in answer["error"]["message"]


def many_names(file, count):
    """Hard links, which take no room either."""
    for number in range(count):
        os.link(file, file.with_stem(f"{file.stem}-{number}"))


def test_a_scan_reads_only_the_start_of_so_many_huge_files(memory, project):
    many_names(huge(project / "app.py", '@app.get("/cart")\n'), 300)
    huge(project / "package.json", '{"name": "')
    with capped():
        assert "likeliest 25 of 301 source files" in cli("scan").output
    assert any("GET /cart" in note for note in live(memory))


def test_a_scan_reads_only_so_many_small_files(memory, project, monkeypatch):
    many_names(write(project / "a.py", "pass\n"), 6000)
    with capped():
        assert "likeliest 5,000 of 6,001 source files" in cli("scan").output
        monkeypatch.setattr("byheart.scan.tree.FILES", 6000)
        assert "more than 6,000 files" in cli("scan", status=1).output


@pytest.mark.parametrize(
    ("count", "text"), [(20_000, ""), (4000, "A note. " * 3900)], ids=["many", "large"]
)
def test_team_notes_are_read_only_up_to_their_limit(project, count, text):
    git(project, "init")
    many_names(write(project / ".byheart/notes/a.md", text), count)
    with capped():
        assert "past the limit of 5,000 notes or 5 MB" in cli("check", status=1).output


def test_includes_that_multiply_end_at_their_depth(memory, project):
    for depth in range(40):
        includes = f"@{depth + 1}.md\n\n@CLAUDE.md\n\n" * 30
        write(project / f"{depth or 'CLAUDE'}.md", f"Rule number {depth}.\n\n{includes}")
    with capped():
        done = memory.call("import_from", source="rules", path=project)
    assert done.added == 6 and "limit of 5 deep" in done.answer()


@pytest.mark.parametrize(
    ("path", "megabytes"),
    [
        *((path, 60) for path in ("/api/v1/remember", "/mcp", "/auth/login", "/store/v1/get")),
        ("/store/v1/write", 200),
    ],
)
def test_an_endless_request_body(path, megabytes):
    piece = b"%x\r\n%s\r\n" % (MB, b" " * MB)
    with serving() as site:
        client = site.client(token := site.token("ana"))
        client.call("status")
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
        address = ("127.0.0.1", int(site.url.rpartition(":")[2]))
        with socket.create_connection(address, PATIENCE_SECONDS) as connection, capped(megabytes):
            connection.sendall(f"{head}Transfer-Encoding: chunked\r\n\r\n".encode())
            with suppress(ConnectionError):  # the server may hang up once it has refused
                for _ in range(400):
                    connection.sendall(piece)
            assert connection.recv(12) == b"HTTP/1.1 413"
        client.call("status")
