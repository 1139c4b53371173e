"""CSV and JSON, as people really save them."""

import json
from datetime import UTC, datetime

import pytest
from support.front_doors import cli, contents, eventually
from support.importers import bring, counts, json_lines, live, notes, write
from support.inside import app_of, caller_of, engine_of

from byheart import catalog
from byheart.errors import InvalidInput

CSV = 'content,tags,date\n"Café, then\ntea",a,2024-05-28\nPlain,b,2024-05-28\n'
ROWS = [
    {"content": "Café, then\ntea", "tags": ["a"], "date": "2024-05-28"},
    {"content": "Plain", "tags": "b", "date": "2024-05-28"},
]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
SPELLINGS = {
    "csv": CSV,
    "csv from Windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "csv with semicolons": "sep=;\n" + CSV.replace(",", ";").replace("é;", "é,"),
    "csv with tabs": CSV.replace(",", "\t").replace("é\t", "é,"),
    "csv with a title": "Notes,,\n,,\n" + CSV.replace("Plain", ",,\n\nPlain"),
    "csv with other names": CSV.replace("content,tags,date", " Text , LABELS, Created At"),
    "csv with other dates": CSV.replace("2024-05-28", "28.05.2024", 1).replace("-05-", "/5/"),
    "jsonl": LINES,
    "jsonl from Windows": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "jsonl as an array": "\ufeff" + json.dumps(ROWS, indent=1),
    "jsonl in an object": json.dumps({"about": {"notes": [1]}, "memories": ROWS}),
    "jsonl spread out": "\n".join(json.dumps(row, indent=1) for row in ROWS),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_imports_the_same(memory, tmp_path, name):
    done = bring(memory, name.split()[0], write(tmp_path / "notes", SPELLINGS[name]))
    day = datetime(2024, 5, 28, tzinfo=UTC)
    found = {text: (note.tags, note.created_at) for text, note in notes(memory).items()}
    assert found == {"Café, then\ntea": (("a",), day), "Plain": (("b",), day)}
    assert not done.skipped


def test_each_bad_row_is_named_with_its_line_and_the_rest_come_in(memory, tmp_path):
    rows = [b'"Two\nlines",', b"A,01/02/2024", b"B,45000", b"C,2024-01-02,x", b"Good,"]
    file = write(tmp_path / "n.csv", b"\n".join([b"content,date", *rows, b'"Open,', b"Lost,"]))
    reasons = {one.line: one.reason for one in bring(memory, "csv", file).skipped}
    causes = {4: "more than one way", 5: "a number", 6: "more cells", 8: "quotes"}
    assert reasons.keys() == causes.keys() and live(memory) == {"Two\nlines", "Good"}
    assert all(cause in reasons[line] for line, cause in causes.items())


@pytest.mark.parametrize(("text", "encoding"), [("Café", "cp1252"), ("ポート表", "shift_jis")])
def test_a_csv_in_another_encoding_is_refused_whole(memory, tmp_path, text, encoding):
    file = write(tmp_path / "n.csv", f"content\nPlain\n{text}\n".encode(encoding))
    with pytest.raises(InvalidInput, match=r"Line 3 of .* is not UTF-8, so nothing was imported"):
        bring(memory, "csv", file)
    assert not notes(memory)


def test_a_placeholder_names_no_project_and_a_slash_is_explained(memory, tmp_path, project):
    rows = "content,project\nOne,N/A\nTwo,-\nThree,#N/A\n"
    done = bring(memory, "csv", write(tmp_path / "n.csv", rows))
    assert (done.destinations, done.notices) == ({project.name: 3}, [])
    done = bring(memory, "csv", write(tmp_path / "n.csv", "content,project\nFour,Web/API\n"))
    assert done.destinations == {"API": 1} and "read as a folder" in done.answer()


def test_bad_json_lines_cost_only_themselves(memory, tmp_path):
    long = json.dumps({"content": "x" * 1_000_001})
    file = write(tmp_path / "n", f'{{"content": "cut\n3\n{long}\n{{"content": "Good"}}\n')
    assert [one.line for one in bring(memory, "jsonl", file).skipped] == [1, 2, 3]
    assert live(memory) == {"Good"}


def test_an_empty_file_is_said_to_be_so(memory, tmp_path):
    assert "holds no records" in bring(memory, "jsonl", write(tmp_path / "n", "")).answer()


def test_a_cut_off_array_gives_what_it_has_and_says_so(memory, tmp_path):
    done = bring(memory, "jsonl", write(tmp_path / "n", json.dumps(ROWS)[:-20]))
    assert done.added == 1 and "not JSON" in done.skipped[0].reason


@pytest.mark.parametrize(
    ("source", "data", "cause"),
    [
        ("csv", "a,b\n1,2\n", "has no header"),
        ("csv", CSV.encode("utf-16"), "not UTF-8"),
        ("jsonl", LINES.encode("utf-16"), "not UTF-8"),
        ("jsonl", "[" * 100_000, "nested past the limit"),
    ],
    ids=range(4),
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(
    memory, tmp_path, source, data, cause
):
    with pytest.raises(InvalidInput, match=cause):
        bring(memory, source, write(tmp_path / "n", data))


def test_a_repeat_of_a_note_here_is_not_doubled_and_stays_forgotten(memory, tmp_path):
    mine = memory.remember("The pool holds ten.")
    row = {"content": "the pool holds ten", "tags": "db", "archived_at": "2024-01-01"}
    file = json_lines(tmp_path / "n", row)
    assert counts(bring(memory, "jsonl", file)) == (0, 1, 0, 0) and len(live(memory)) == 1
    memory.forget(mine.id)
    assert counts(bring(memory, "jsonl", file)) == (0, 0, 1, 0) and not notes(memory)


def test_notes_without_a_project_need_one_outside_any(memory, tmp_path, project, monkeypatch):
    file = json_lines(tmp_path / "n", *ROWS)
    monkeypatch.chdir(project.parent)
    assert "--scope user" in cli("import", "jsonl", file, status=1).output
    cli("import", "jsonl", file, "--scope", "user")
    assert "Plain" in contents(memory.recall("plain", scope="user"))


def test_progress_rises_to_the_end(memory, tmp_path):
    shares = []
    rows = ({"content": f"Note {number} " + "x " * 20} for number in range(4500))
    arguments = {"source": "jsonl", "path": json_lines(tmp_path / "n", *rows), "dry_run": True}
    catalog.find("import_from").run(app_of(memory), caller_of(memory), arguments, shares.append)
    assert 0.3 < shares[0] < 0.6 < shares[1] < 1 and shares == sorted(shares)


def test_repeats_are_found_across_batches(memory, tmp_path, monkeypatch):
    monkeypatch.setattr("byheart.importers.pipeline.BATCH_NOTES", 100)
    memory.remember("note n450")
    texts = [f"Note n{number}." for number in range(500)] + ["note n50", "note n350"]
    done = bring(memory, "jsonl", json_lines(tmp_path / "n", *({"text": one} for one in texts)))
    assert counts(done) == (499, 3, 0, 0)
    assert memory.recall("n499")[0].content == "Note n499."


def test_embedding_goes_on_after_the_command_has_ended(memory, tmp_path):
    rows = ({"content": f"Note number {number}."} for number in range(300))
    assert "in the background" in cli("import", "jsonl", json_lines(tmp_path / "n", *rows)).stderr
    store = engine_of(memory).store
    eventually(lambda: len(store.changes(None, ["encoding"], None).records) == 300)


@pytest.mark.parametrize("header", ["Notes,Kind,Area", "text,kind,area"])
def test_a_row_that_holds_the_names_of_fields_is_no_header(memory, tmp_path, header):
    rows = f"{header}\nUse uv,rule,build\nPool is ten,note,project\nShip daily,rule,release\n"
    bring(memory, "csv", write(tmp_path / "n.csv", rows))
    assert live(memory) == {"Use uv", "Pool is ten", "Ship daily"}


@pytest.mark.parametrize("first", [{"notes": [], "text": "A"}, {"content": "A", "results": [1]}])
def test_a_list_in_the_first_line_does_not_hide_the_lines(memory, tmp_path, first):
    bring(memory, "jsonl", json_lines(tmp_path / "n", first, {"content": "B"}))
    assert live(memory) == {"A", "B"}


def test_rows_of_one_text_keep_the_tags_of_each(memory, tmp_path):
    file = write(tmp_path / "n.csv", "content,tags\nUse uv,build\nUse uv,python\n")
    bring(memory, "csv", file)
    assert notes(memory)["Use uv"].tags == ("build", "python")
    assert counts(bring(memory, "csv", file)) == (0, 0, 2, 0)
