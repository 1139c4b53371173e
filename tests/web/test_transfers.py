"""Export, import and backup over HTTP."""

import json
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing

import pytest
from support.front_doors import cli, contents

from byheart import limits
from byheart.importers import sources

HEADER = {"byheart_export": 1, "owner": "ann"}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Where the server keeps a file in transit."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def exported(client, **params):
    response = client.get("/files/export", params=params)
    assert response.status_code == 200, response.text
    return [json.loads(line) for line in response.text.splitlines()]


def upload(client, content, status=200, **params):
    if isinstance(content, list):
        content = "\n".join(map(json.dumps, content))
    response = client.post("/files/import", params=params, content=content)
    assert response.status_code == status, response.text
    return response.json()


def texts(lines):
    return sorted(line["body"]["content"] for line in lines if line.get("kind") == "memory")


def held(client, project):
    return sorted(
        one["content"] for one in client.call("list_memories", project=project)["memories"]
    )


def test_an_export_is_that_of_the_command_and_covers_what_was_asked(site, memory, tmp_path):
    memory.remember("In the shop")
    memory.remember("Everywhere", scope="user")
    memory.remember("In the vault", project="vault")
    client = site.sign_in()
    cli("export", tmp_path / "own.jsonl")

    response = client.get("/files/export", params={"project": "shop"})

    assert response.content == (tmp_path / "own.jsonl").read_bytes()
    assert 'attachment; filename="byheart-shop-' in response.headers["content-disposition"]
    assert texts(exported(client, everything=True)) == ["Everywhere", "In the shop", "In the vault"]
    assert client.get("/files/export", params={"project": "typo"}).status_code == 400


def test_a_limited_token_exports_only_its_own(site, memory):
    memory.remember("In the shop", project="atlas")
    memory.remember("The operator's own", scope="user")
    memory.remember("In the vault", project="vault")
    client = site.client(site.token("ci", "atlas", owner="ann", may_write=False))

    lines = exported(client, everything=True)

    assert texts(lines) == ["In the shop"]
    assert "vault" not in json.dumps(lines)
    assert client.get("/files/export", params={"project": "vault"}).status_code == 403
    upload(client, lines, 403, dry_run=True)


def test_an_import_previews_reports_bad_lines_and_leaves_no_file(site, scratch):
    client = site.sign_in()
    body = '\ufeff{"content": "First"}\r\n{broken\r\n{"content": "Second"}\r\n'.encode()
    options = {"source": "jsonl", "project": "atlas"}

    preview = upload(client, body, dry_run=True, **options)

    assert (preview["added"], preview["dry_run"]) == (2, True)
    assert [(one["file"], one["line"]) for one in preview["skipped"]] == [("upload", 2)]
    assert client.call("list_projects")["projects"] == []
    assert upload(client, iter([body[:9], body[9:]]), **options)["added"] == 2
    assert upload(client, body, **options)["unchanged"] == 2
    assert held(client, "atlas") == ["First", "Second"]
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("source", "body"),
    [("jsonl", '[\n  {"content": "A note"}\n]'), ("csv", "content\ttags\r\nA note\tdb\r\n")],
)
def test_a_list_and_a_table_need_no_file_name(site, source, body):
    client = site.sign_in()

    upload(client, body, source=source, project="atlas")

    assert held(client, "atlas") == ["A note"]


def test_an_edited_export_comes_back_through_a_limited_token(site):
    client = site.client(site.token("ci", "atlas", owner="ann"))
    client.call("remember", content="The port is 80", project="atlas")
    lines = exported(client, project="atlas")
    next(line for line in lines if line.get("kind") == "memory")["body"]["content"] = "It is 443"

    report = upload(client, lines)

    assert (report["updated"], report["skipped"]) == (1, [])
    assert held(client, "atlas") == ["It is 443"]


def test_an_import_writes_nothing_outside_the_tokens_reach(site, memory):
    foreign = memory.remember("In the vault", project="vault")
    memory.remember("The operator's own", scope="user")
    client, operator = site.client(site.token("ci", "atlas", owner="ann")), site.sign_in()
    client.call("remember", content="In the atlas", project="atlas")
    before = exported(operator, everything=True)
    _, entry, note, _ = exported(client, project="atlas")
    vault = operator.call("add_project", name="vault")["id"]
    strays = [
        note | {"id": "m_new1", "space": vault},
        note | {"id": "m_new2", "space": f"user:{site.engine.settings.owner}"},
        note | {"id": foreign.id},
        note | {"id": f"usage:{foreign.id}", "kind": "usage", "body": {"uses": 9}},
        entry | {"erased": True, "body": {"merged_into": vault}},
        entry | {"body": entry["body"] | {"former_ids": [vault]}},
    ]

    report = upload(client, [HEADER, *strays, {"records": len(strays)}])
    rows = [{"content": "Stray", "project": name} for name in ("vault", "fresh")]

    assert [one["line"] for one in report["skipped"]] == [2, 3, 4, 5, 6, 7]
    assert upload(client, rows, source="jsonl", project="atlas")["skipped_count"] == 2
    assert exported(operator, everything=True) == before


def test_a_folder_in_an_upload_is_only_a_name(site, home):
    (folder := home.parent / "ledger").mkdir()
    client = site.sign_in()

    upload(client, f"content,project\nA note,{folder}\n", source="csv")

    [project] = client.call("list_projects")["projects"]
    assert (project["name"], project["canonical_path"]) == ("ledger", None)


@pytest.mark.parametrize(
    ("params", "said"),
    [
        ({}, "The file is not a byheart export"),
        ({"source": "rules"}, "source"),
        ({"path": "x"}, "path"),
    ],
)
def test_what_is_no_import_is_refused(site, scratch, params, said):
    message = upload(site.sign_in(), b"\x89PNG", 400, **params)["error"]["message"]

    assert said in message
    assert str(scratch) not in message


def test_an_upload_past_the_limit_is_refused(site, monkeypatch, scratch):
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 100)
    client = site.sign_in()

    upload(client, b" " * 101, 413)
    upload(client, iter([b" " * 60] * 2), 413)
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("source", ["jsonl", "csv"])
def test_an_upload_cannot_be_read_on_the_disk(site, scratch, monkeypatch, source):
    texts = [f"Fact {n} is marmalade {'ü' * 500}" for n in range(600)]  # several buffers long
    rows = json.dumps([{"content": text} for text in texts])
    on_disk, run_import = [], sources.run_import

    def watched(*arguments, **options):
        on_disk.extend(file.read_bytes() for file in scratch.rglob("*") if file.is_file())
        return run_import(*arguments, **options)

    monkeypatch.setattr(sources, "run_import", watched)
    client, body = site.sign_in(), rows if source == "jsonl" else "\n".join(["content", *texts])
    upload(client, body, source=source, project="blog")
    [held_file] = on_disk
    assert len(held_file) == len(body.encode()) and b"marmalade" not in held_file
    lines = exported(client, project="blog")
    assert {line["body"]["content"] for line in lines if line.get("kind") == "memory"} == set(texts)


@pytest.mark.parametrize("damage", ["page", "record"])
def test_a_damaged_store_gives_no_backup(site, memory, home, damage):
    memory.remember_many({"content": f"Fact number{n} holds"} for n in range(200))
    client, store = site.sign_in(), home / "memory.db"
    with closing(sqlite3.connect(store)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    # In another process, since closing the file here would drop this one's locks.
    script = (
        "import sys\n"
        "file = open(sys.argv[1], 'r+b'); at = file.read().index(b'Fact number100 holds')\n"
        "file.seek(at - at % 4096 if sys.argv[2] == 'page' else at); file.write(bytes(12))"
    )
    subprocess.run([sys.executable, "-c", script, store, damage], check=True)

    assert "byheart salvage" in cli("backup", status=1).output
    assert not list(home.glob("*.bak*"))
    response = client.get("/files/backup")
    assert response.status_code == 503
    assert "byheart salvage" in response.json()["error"]["message"]


def test_only_the_operator_gets_a_backup_and_it_restores(site, memory, home):
    memory.remember("Before the backup")
    (file := home.parent / "copy.bak").write_bytes(site.sign_in().get("/files/backup").content)
    memory.remember("After the backup")

    assert site.client(site.token("all")).get("/files/backup").status_code == 403
    cli("restore-backup", file, stdin="y\n")
    assert contents(memory.call("list_memories").memories) == ["Before the backup"]
