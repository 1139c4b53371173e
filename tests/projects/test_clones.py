"""Two clones of one project, of which the first changes its remote."""

import json

import pytest
from support.front_doors import cli, cli_json, eventually, git, shell

OLD, NEW = "https://forge.invalid/starter", "https://forge.invalid/shop"


@pytest.fixture
def clones(project, monkeypatch):
    first, later = project.with_name("first"), project.with_name("later")
    for clone in (first, later):
        clone.mkdir()
        git(clone, "init")
        git(clone, "remote", "add", "origin", OLD)
        monkeypatch.chdir(clone)
        cli("remember", f"Early in {clone.name}")
    return first, later


def notes_in(clone):
    return {note["content"] for note in cli_json("list", "--project", str(clone))["memories"]}


def save(clone, text):
    cli("remember", text, "--project", str(clone))


@pytest.mark.parametrize("change", [("set-url", "origin", NEW), ("remove", "origin")])
def test_old_notes_stay_in_both_and_new_ones_do_not_cross(clones, change):
    first, later = clones
    git(first, "remote", *change)
    save(later, "Blog posts are Markdown")
    save(first, "Orders are kept for a year")
    for clone in clones:
        save(clone, "Lint before pushing")
    common = {"Early in first", "Early in later", "Lint before pushing"}
    assert notes_in(first) == {*common, "Orders are kept for a year"}
    assert notes_in(later) == {*common, "Blog posts are Markdown"}


def test_neither_a_turn_nor_a_newer_note_on_an_old_subject_crosses(clones, monkeypatch):
    first, later = clones
    save(first, "Never run `make seed` on staging")
    git(first, "remote", "set-url", "origin", NEW)
    save(first, "Staging is safe from now on for all targets of make, says ibis")
    monkeypatch.chdir(first)
    for event in (
        {"hook_event_name": "UserPromptSubmit", "prompt": "Why does make seed fail on staging?"},
        {"hook_event_name": "Stop", "last_assistant_message": "The heron table is missing."},
    ):
        payload = json.dumps({"session_id": "one", "cwd": str(first), **event})
        shell("hook", "claude-code", stdin=payload.encode())

    def recall(clone):
        return cli("recall", "make seed on staging", "--project", clone).stdout

    eventually(lambda: "heron" in recall(first))
    assert "ibis" in recall(first)
    assert "Never run" in recall(later)
    assert "ibis" not in recall(later) and "heron" not in recall(later)


def test_after_a_rename_the_clones_share_everything_once_their_remotes_agree(clones):
    for clone in clones:
        git(clone, "remote", "set-url", "origin", NEW)
        save(clone, f"The {clone.name} clone has the new address")
    assert len(notes_in(clones[0]) & notes_in(clones[1])) == 4


def test_a_later_clone_that_leaves_marks_no_note_of_the_first(clones):
    first, later = clones
    git(later, "remote", "set-url", "origin", NEW)
    save(first, "Orders are kept for a year")
    notes = cli_json("list", "--project", str(first))["memories"]
    assert [note["tags"] for note in notes] == [[], [], []]
