"""Rule files and Markdown folders."""

import json
import re

import pytest
from support.front_doors import cli
from support.importers import bring, counts, linked, live, notes, records, write
from support.machines import repository

import byheart
from byheart.text.front_matter import read_page

RULES = """# Shop

## Tests
- Keep the batch size at 50 rows.
- Prefer fakes
  to mocks.

Seed like this:

```sh
# not a heading
make seed
```
"""
BATCH = "Keep the batch size at 50 rows."


@pytest.mark.parametrize("text", [RULES, "\ufeff" + RULES.replace("\n", "\r\n")], ids=["", "crlf"])
def test_a_rule_file_gives_a_note_for_each_piece_and_no_guard(memory, project, text):
    write(project / "CLAUDE.md", text + "\nNever run `git push --force`.")
    bring(memory, "rules")
    assert live(memory) == {
        BATCH,
        "Prefer fakes\n  to mocks.",
        "Seed like this:\n\n```sh\n# not a heading\nmake seed\n```",
        "Never run `git push --force`.",
    }
    assert {note.title for note in notes(memory).values()} == {"Shop > Tests"}
    assert not any(one.guard for note in notes(memory).values() for one in note.triggers)
    assert counts(bring(memory, "rules")) == (0, 0, 4, 0)


def test_edits_removals_and_reverts_are_followed(memory, project):
    file = write(project / "CLAUDE.md", RULES)
    bring(memory, "rules")
    first, id = live(memory), records(memory)[BATCH].id
    write(file, RULES.replace("50", "200").replace("- Prefer fakes\n  to mocks.", "- Use uv."))
    tried, done = bring(memory, "rules", dry_run=True), bring(memory, "rules")
    assert counts(tried) == counts(done) == (1, 1, 1, 0) and done.archived == 1
    assert records(memory)[BATCH.replace("50", "200")].id == id and len(live(memory)) == 3
    write(file, RULES)
    bring(memory, "rules")
    assert live(memory) == first


def test_a_forgotten_rule_stays_away_in_each_wording(memory, project):
    file = write(project / "AGENTS.md", BATCH)
    bring(memory, "rules")
    write(file, edited := BATCH.replace("50", "200"))
    bring(memory, "rules")
    memory.forget(records(memory)[edited].id)
    for text in (edited, BATCH, f"# Moved\n{edited}"):
        write(file, text)
        assert not bring(memory, "rules").added


def test_a_rule_lasts_while_any_file_has_it(memory, project):
    files = [write(project / name, BATCH) for name in ("AGENTS.md", "CLAUDE.md")]
    write(project / "GEMINI.md", "Stay.")
    for file in files:
        bring(memory, "rules")
        assert live(memory) == {BATCH, "Stay."}
        file.unlink()
    bring(memory, "rules")
    assert live(memory) == {"Stay."}


@pytest.mark.posix
def test_includes_are_followed_once_and_never_out_of_the_project(memory, project):
    write(project.parent / "private.md", "Private.")
    write(project / "CLAUDE.md", "@docs/style.md\n\n@../private.md\n\n@lost.md\n\nUse `@x.md`.")
    write(project / "x.md", "Only quoted.")
    write(project / "docs/style.md", "Short names.\n\n@../CLAUDE.md")
    (project / "AGENTS.md").symlink_to(project.parent / "private.md")
    done = bring(memory, "rules")
    assert live(memory) == {"Short names.", "Use `@x.md`."}
    assert [one.line for one in done.skipped] == [1, 3, 5]


def test_generated_blocks_are_left_out(memory, project):
    blocks = [
        "<!-- byheart:begin -->\nOurs.\n<!-- byheart:end -->",
        "<claude-mem-context>\nTheirs.\n</claude-mem-context>",
        "Mine.",
        "<!-- aivectormemory-steering -->\nUnclosed.",
    ]
    write(project / "CLAUDE.md", "\n\n".join(blocks))
    signed = "Ours.\n<!-- Written by `byheart install`, which overwrites edits. -->\n"
    write(project / ".cursor/rules/byheart.mdc", signed)
    bring(memory, "rules")
    assert live(memory) == {"Mine."}


def test_where_a_rule_applies_is_kept(memory, project):
    write(project / ".cursor/rules/ts.mdc", "---\nglobs: **/*.{ts,tsx}\n---\nNo any.")
    write(project / "packages/api/AGENTS.md", "Version each route.")
    write(project / "node_modules/x/AGENTS.md", "Not ours.")
    write(project.parent / ".claude/CLAUDE.md", "Answer briefly.")
    bring(memory, "rules")
    found = notes(memory)
    assert [one.pattern for one in found["No any."].triggers] == ["**/*.ts", "**/*.tsx"]
    assert found["Version each route."].subtree == "packages/api" and len(found) == 3
    assert records(memory)["Answer briefly."].space == "user:me"
    assert counts(bring(memory, "rules")) == (0, 0, 3, 0)


def test_auto_memory_goes_to_its_project(memory, project):
    projects = project.parent / ".claude/projects"
    folder = projects / re.sub(r"[^A-Za-z0-9]", "-", str(project)) / "memory"
    write(folder / "MEMORY.md", "- [Tests](tests.md) — how to test\n- The build needs Java.")
    write(folder / "tests.md", "---\nname: Tests\ntype: feedback\n---\nUse a real database.")
    write(projects / "-who-knows/memory/MEMORY.md", "Unplaced.")
    [skipped] = bring(memory, "auto-memory").skipped
    assert live(memory) == {"The build needs Java.", "Use a real database."}
    assert "`project`" in skipped.reason


def test_basic_memory_keeps_titles_tags_and_relations(memory, project):
    body = "- [method] Pour over #brewing\n- pairs_with [[Green tea]]"
    head = "---\ntitle: 'Coffee: how'\ntype: note\ntags:\n- drink\ncreated: 2024-05-08\n---\n\n"
    write(project.parent / "basic-memory/drinks/coffee.md", head + body)
    tea = write(project.parent / "basic-memory/tea.md", "# Green tea\nAt 80 degrees.")
    bring(memory, "basic-memory")
    note = notes(memory)[body]
    assert (note.title, note.tags, note.created_at.day) == ("Coffee: how", ("drink", "brewing"), 8)
    assert linked(memory, body) == {"At 80 degrees."}
    write(tea, "# Green tea\nAt 70 degrees.")
    assert counts(bring(memory, "basic-memory")) == (0, 1, 1, 0)
    assert live(memory) == {body, "At 70 degrees."}


def test_a_decision_that_is_superseded_later_is_archived(memory, project):
    text = "# 1. Use Redis\n\nDate: 2023-02-17\n\n## Status\n\nAccepted\n"
    file = write(project / "docs/adr/0001-redis.md", text)
    write(project / "docs/adr/template.md", "# Title\nFill in.")
    bring(memory, "decisions")
    [note] = notes(memory).values()
    assert (note.type, note.created_at.year, note.archived_at) == ("Decision", 2023, None)
    write(file, text.replace("Accepted", "Superseded by [2](0002-valkey.md)"))
    bring(memory, "decisions")
    assert len(notes(memory)) == 1 and not live(memory)


def test_front_matter_is_read_as_text_and_prose_between_rules_is_not():
    page = read_page("\ufeff---\r\nTitle: no\r\ntags: [a, 1]\r\n---\r\nBody")
    assert (page.text("title"), page.names("tags"), page.body_line) == ("no", ["a", "1"], 5)
    assert read_page("---\nJust prose\n---\nMore").body_line == 1
    assert "alias" in read_page("---\na: &x [1]\nb: *x\n---\n").problem


def test_a_status_in_front_matter_archives_a_decision_until_it_is_restored(memory, project):
    text = "---\nstatus: accepted\n---\n# Use Redis\nIt is quick."
    file = write(project / "docs/adr/0001-redis.md", text)
    bring(memory, "decisions")
    write(file, text.replace("accepted", "deprecated"))
    assert bring(memory, "decisions").updated == 1 and not live(memory)
    assert not bring(memory, "decisions").updated
    cli("restore", records(memory)["It is quick."].id)
    assert not bring(memory, "decisions").updated and live(memory)


def test_a_plain_page_keeps_the_status_that_retires_it(memory, project):
    write(project / "wiki/couch.md", "---\nstatus: Rejected\n---\n# Couch\nWe use Couch.")
    write(project / "wiki/redis.md", "---\nstatus: accepted\n---\n# Redis\nWe use Redis.")
    cli("import", "markdown", project / "wiki")
    assert set(notes(memory)) == {"Status: Rejected\n\nWe use Couch.", "We use Redis."}


def test_a_worktree_in_an_agent_s_folder_is_a_project_like_any(project):
    tree = repository(project.parent / ".codex/worktrees/a1/shop")
    write(project.parent / "private.md", "Private.")
    write(tree / "AGENTS.md", "Use uv.\n\n@~/private.md")
    with byheart.open(project=tree) as memory:
        bring(memory, "rules")
        assert live(memory) == {"Use uv."} and records(memory)["Use uv."].space != "user:me"


def test_a_folder_of_rules_can_be_named(memory, project):
    write(project / ".cursor/rules/ts.mdc", "No any.")
    write(project.parent / ".claude/rules/tone.md", "Answer briefly.")
    for folder in (".cursor/rules", "~/.claude/rules"):
        assert bring(memory, "rules", folder).added == 1
    assert counts(bring(memory, "rules")) == (0, 0, 2, 0)


def test_files_of_one_name_in_two_projects_are_two_notes_in_user_scope(memory, project):
    for name in ("one", "two"):
        file = write(repository(project.parent / name, None) / "tips.md", f"Tips of {name}.")
        with byheart.open(project=project.parent / name) as there:
            bring(there, "markdown", file, scope="user")
    assert live(memory) == {"Tips of one.", "Tips of two."}


def test_a_link_that_an_edit_adds_is_made(memory, project):
    write(project / "wiki/tea.md", "At 80 degrees.")
    file = write(project / "wiki/cake.md", "Bake.")
    bring(memory, "markdown", "wiki")
    write(file, "Goes with [[tea]].")
    bring(memory, "markdown", "wiki")
    assert linked(memory, "At 80 degrees.") == {"Goes with [[tea]]."}


@pytest.mark.parametrize("variable", ["BASIC_MEMORY_CONFIG_DIR", "XDG_CONFIG_HOME"])
def test_basic_memory_s_own_settings_say_what_is_a_note(memory, tmp_path, monkeypatch, variable):
    config, vault = tmp_path / "settings/basic-memory", tmp_path / "vault"
    monkeypatch.setenv(variable, str(config.parent if variable.startswith("XDG") else config))
    write(config / "config.json", json.dumps({"projects": {"main": {"path": str(vault)}}}))
    write(config / ".bmignore", "\ufeff# mine\r\nsecret*.md\r\n")
    write(vault / ".gitignore", "drafts/\n")
    for name in ("vendor/Acme", "api/Overview", "web/Overview", "api/secrets", "drafts/Plan"):
        write(vault / f"{name}.md", f"On {name}.")
    body = "- [a] [[api/overview]] #edge#infra\n* [idea] b #star\n- [[no/Acme]] #plain `x #code`"
    write(vault / "web/Start.md", body)
    write(vault / "web/Next.md", near := "See [[Overview]] and [this](../vendor/Acme.md).")
    assert "ignored files and folders" in str(bring(memory, "basic-memory"))
    assert live(memory) == {body, near, "On vendor/Acme.", "On api/Overview.", "On web/Overview."}
    assert notes(memory)[body].tags == ("edge", "infra", "star", "plain")
    assert linked(memory, body) == {"On api/Overview."}
    assert linked(memory, near) == {"On web/Overview.", "On vendor/Acme."}
