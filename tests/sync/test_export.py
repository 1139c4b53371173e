import json

import pytest
from support.front_doors import assert_private, cli, files_holding
from support.machines import repository

from byheart.errors import InvalidInput
from byheart.memory.usage import links_of

PASSWORD_URL = "postgres://app:pw-12345@db.invalid/x"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "export.jsonl"


@pytest.fixture
def lines(machine, file):
    """The header, a project, two notes and the end."""
    source = machine("source")
    source.remember("Invoices round half-even")
    source.remember("Deploy on Fridays")
    source.call("export", path=file)
    return [json.loads(line) for line in file.read_text().splitlines()]


def write(file, lines):
    file.write_text("".join(f"{json.dumps(line)}\n" for line in lines))


def test_importing_twice_with_one_bad_line_keeps_all_the_rest_once(machine, file):
    old, new = machine("old"), machine("new")
    ids = [
        old.remember(text, tags=["db", "ci"], created_at="2024-05-06T07:08:09Z")
        for text in ("Backups run nightly", "Backups are kept for a week")
    ]
    old.use_together(ids)
    old.call("export", path=file)
    rows = file.read_text().splitlines(keepends=True)
    file.write_text("".join([*rows[:2], '{"id": "m_cut", "kind\n', *rows[2:]]))

    tried = new.call("import_from", source="byheart", path=file, dry_run=True)
    assert new.records() == {}
    done, again = (new.call("import_from", source="byheart", path=file) for _ in range(2))
    assert [(one.added, one.unchanged) for one in (tried, done, again)] == [(2, 0), (2, 0), (0, 2)]
    assert tried.skipped == done.skipped == again.skipped
    assert f"Skipped {file}, line 3: The line is not valid JSON" in done.text()
    assert new.records() == old.records()
    hit = new.memory.recall("nightly")[0]
    assert (hit.id, list(hit.tags), hit.created_at.year) == (ids[0], ["db", "ci"], 2024)
    assert list(links_of(new.context, ids)[ids[0]].to) == [ids[1]]


def test_an_export_holds_this_project_and_the_user_scope_unless_all_is_asked(tmp_path, file):
    cli("remember", "Indent with spaces")
    cli("remember", "Answer briefly", "--scope", "user")
    cli("remember", "Indent with tabs", "--project", repository(tmp_path / "blog"))
    assert "memories 2" in cli("export", file).output
    assert "tabs" not in file.read_text() and "blog" not in file.read_text()
    assert_private(file)
    assert "memories 3" in cli("export", file, "--all").output


def test_an_export_replaces_only_an_earlier_export(home, tmp_path):
    cli("remember", "Indent with spaces")
    assert "not an earlier export" in cli("export", home / "memory.db", status=1).output
    assert "is a folder" in cli("export", tmp_path, status=1).output
    assert "Cannot write" in cli("export", tmp_path / "no" / "file", status=1).output


def test_the_markdown_folder_has_a_page_for_each_note_and_issue(memory, tmp_path):
    id = memory.remember("Line one\n---\nLine two", title="../a: b", tags=["x"]).id
    memory.remember("Answer briefly", scope="user")
    memory.forget(memory.remember("codename marmalade-otter").id)
    memory.call("track", action="create", title="Login fails")
    cli("export", folder := tmp_path / "pages", "--markdown")
    [page] = folder.glob(f"shop-*/notes/a-b-{id}.md")
    assert page.read_text().endswith('tags: ["x"]\n---\n\nLine one\n---\nLine two\n')
    assert len(list(folder.rglob("*.md"))) == 3
    assert list(folder.glob("user/notes/*")) and list(folder.glob("*/issues/1-login-fails-*"))
    assert "not empty" in cli("export", folder, "--markdown", status=1).output


def test_an_import_brings_back_nothing_that_was_erased(machine, lines, file):
    source = machine("source")
    assert str(file) in source.memory.forget(lines[2]["id"]).copies
    assert source.call("import_from", source="byheart", path=file).added == 0
    assert source.notes() == ["Deploy on Fridays"]


def test_an_edited_line_is_an_edit_and_its_secrets_are_masked(machine, lines, file):
    lines[2]["body"] |= {"content": f"Connect to {PASSWORD_URL}", "tags": [PASSWORD_URL]}
    lines[3]["erased"] = True
    write(file, lines)
    for target in machine("source"), machine("empty"):
        assert (
            "Masked a secret" in target.call("import_from", source="byheart", path=file).notices[0]
        )
        [note] = target.notes()
        assert note.startswith("Connect to postgres://app:[secret")
        assert files_holding(target.home, "pw-12345") == files_holding(target.home, "Fridays") == []
        assert target.call("import_from", source="byheart", path=file).updated == 0


def test_values_typed_another_way_are_stored_as_byheart_writes_them(machine, lines, file):
    lines[2]["body"] |= {"created_at": "2026-03-02 17:30:00+0530", "pinned": "true"}
    write(file, lines)
    (target := machine("target")).call("import_from", source="byheart", path=file)
    body = target.records()[lines[2]["id"]][4]
    assert (body["created_at"], body["pinned"]) == ("2026-03-02T12:00:00Z", True)


def nested(depth):
    return [nested(depth - 1)] if depth else []


def test_each_unfit_line_is_skipped_with_its_reason(machine, lines, file):
    header, project, note, _, end = lines
    bodies = [
        ({"content": "x " * 500_001}, "limit of 1 MB"),
        ({"content": " "}, "is empty"),
        ({"content": 5}, "`content` must be text"),
        ({"tags": list(map(str, range(101)))}, "limit of 100"),
        ({"created_at": "2026-03-02T12:00:00"}, "`created_at` needs a time zone"),
        ({"created_at": "yesterday"}, "`created_at` must be"),
        ({"rivals": "none"}, "The body is not valid"),
        ({"deep": nested(70)}, "nested past the limit of 64"),
    ]
    cases = [({"body": note["body"] | fields}, reason) for fields, reason in bodies] + [
        ({"id": "../m"}, "`id` is not"),
        ({"id": project["id"]}, "another kind"),
        ({"space": "user:other"}, "`space` is neither"),
        ({"space": "p_000000000000"}, "No earlier line describes the project"),
        ({"id": "encoding:x", "kind": "encoding"}, "stays on its machine"),
        ({"lineage": "a|b"}, "`lineage` is not"),
    ]
    write(file, [header, project, *(note | change for change, _ in cases), note, end])
    told = machine("target").call("import_from", source="byheart", path=file)
    assert (told.added, [one.line for one in told.skipped]) == (1, list(range(3, 3 + len(cases))))
    for skipped, (_, reason) in zip(told.skipped, cases, strict=True):
        assert reason in skipped.reason


def test_a_file_saved_by_other_tools_is_the_same_file(machine, lines, file):
    rows = (json.dumps(line, sort_keys=True) for line in lines)
    file.write_bytes(b"\xef\xbb\xbf\r\n" + "  \r\n\r\n".join(rows).encode())
    told = (target := machine("target")).call("import_from", source="byheart", path=file)
    assert (told.added, told.skipped) == (2, [])
    assert target.records() == machine("source").records()


def test_bytes_that_are_not_utf8_cost_only_their_line(machine, lines, file):
    file.write_bytes(file.read_bytes().replace(b"Fridays", b"Fr\xeddays"))
    told = machine("target").call("import_from", source="byheart", path=file)
    assert (told.added, [(one.line, one.reason) for one in told.skipped]) == (
        1,
        [(4, "The line is not UTF-8.")],
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a byheart export"),
        (b"id,content\n", "not a byheart export"),
        ('{"byheart_export":1,"owner":"me"}\n'.encode("utf-16"), "saved as UTF-8"),
        (b'{"byheart_export":2}\n', "Upgrade byheart"),
        (None, "There is no"),
    ],
)
def test_what_is_no_export_is_refused_whole(memory, file, content, cause):
    if content is not None:
        file.write_bytes(content)
    with pytest.raises(InvalidInput, match=cause):
        memory.call("import_from", source="byheart", path=file)


def test_a_file_name_may_start_with_a_tilde(memory, project):
    assert memory.call("export", path="~notes.jsonl").path == str(project / "~notes.jsonl")
