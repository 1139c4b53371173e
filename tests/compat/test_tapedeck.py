import pytest
import yaml
from support.front_doors import cli, cli_json
from support.sessions import put

import byheart
from byheart.errors import InvalidInput, NotFound


def texts(result):
    return [tape.text for tape in result.tapes]


def test_a_session_is_read_in_order_over_pages_with_its_repeats(memory, clock):
    written = ["same", "same", "x" * 70_000, *(f"step {number}" for number in range(5))]
    for text in written:
        put(memory, "s", text)
    pages, offset = [], 0
    while offset is not None:
        page = memory.call("continue_session", sessionId="s", offset=offset, limit=4)
        pages.append(texts(page))
        offset = page.nextOffset
    assert pages == [written[:2], written[2:3], written[3:7], written[7:]]
    with pytest.raises(NotFound):
        memory.call("continue_session", sessionId="unknown")


def test_search_puts_the_best_first_unless_asked(memory, clock):
    for text in ("nightly export fails", "export the logo"):
        put(memory, "s", text, project="app")
        clock.advance(hours=1)
    put(memory, "t", "nightly export fails elsewhere", project="other")
    query = {"searchQuery": "nightly export fails", "project": "app"}
    best = texts(memory.call("search_context", **query))
    assert best == ["nightly export fails", "export the logo"]
    assert texts(memory.call("search_context", order="recent", **query)) == best[::-1]


def test_a_search_outside_any_project_asks_for_one(memory, monkeypatch):
    put(memory, None, "the plan", project="blog")
    monkeypatch.chdir("/")
    with byheart.open() as client:
        with pytest.raises(InvalidInput, match="No project is open"):
            client.call("search_context", searchQuery="plan")
        assert client.call("search_context", searchQuery="plan", project="blog").count == 1


def test_unwind_takes_named_projects_but_no_other_folder(memory, home):
    (home.parent / "blog").mkdir()
    for text, project in (("here", "."), ("named", "my-app"), ("private", "../blog")):
        put(memory, None, text, project=project)
    assert texts(memory.call("unwind")) == ["named", "here"]
    assert texts(memory.call("unwind", project="blog")) == ["private"]


def test_unwind_writes_markdown_and_keeps_a_changed_file(memory, clock, project, monkeypatch):
    monkeypatch.setattr("byheart.cli.projects.PAGE", 2)
    put(memory, "s", "older")
    put(memory, "s", "old")
    id = put(memory, "../a: b", "# Zoë\n---\ntext", tags=['x"\n---'])
    assert cli_json("unwind", "out", "-n", 1)["written"] == [f"2026-03-02-{id}.md"]
    file = project / "out" / f"2026-03-02-{id}.md"
    _, header, body = file.read_text("utf-8").split("---\n", 2)
    assert body == "\n# Zoë\n---\ntext\n"
    assert (yaml.safe_load(header)["tags"], yaml.safe_load(header)["id"]) == (['x"\n---'], id)
    file.write_text("mine")
    assert cli("unwind", "out").stdout == "2 written, 1 kept in out\n"
    assert file.read_text() == "mine"
    assert cli("unwind", "out", "--force").stdout == "1 written, 2 unchanged in out\n"
    assert "Cannot write" in cli("unwind", file / "below", status=1).stderr


def test_every_page_over_several_projects_is_a_slice_of_the_whole(memory, clock):
    for number, project in enumerate("aabacaaaabaa"):
        put(memory, "s", str(number), project=project)
        clock.advance(seconds=1)
    whole = [str(number) for number in range(12)]
    for offset in range(15):
        page = memory.call("continue_session", sessionId="s", offset=offset, limit=3)
        assert texts(page) == whole[offset : offset + 3]
        assert texts(memory.call("unwind", offset=offset, count=2)) == whole[::-1][offset:][:2]
