import json

import pytest
from markdown_it import MarkdownIt

PACKAGE = {
    "name": "shop",
    "version": "1.2.0",
    "description": "Sells tea.",
    "scripts": {"build": "tsc", "test": "vitest"},
    "dependencies": {"express": "^5"},
    "devDependencies": {"vitest": "^3"},
}


def write_package(project, **changes):
    (project / "package.json").write_text(json.dumps(PACKAGE | changes))


def test_it_describes_the_users_project_in_each_language(memory, project):
    write_package(project)
    (project / "server.js").write_text("app.get('/teas', list)\n")
    english = memory.call("readme")
    for fact in ("# shop\n\nSells tea.", "1.2.0", "`npm run build`", "`GET /teas`", "`express`"):
        assert fact in english.content
    headings = {"zh-TW": "相依套件", "ja": "依存パッケージ", "de": "Abhängigkeiten"}
    headings |= {"fr": "Dépendances", "es": "Dependencias", "en": "Dependencies"}
    assert set(english.supported_langs) == set(headings)
    for lang, heading in headings.items():
        content = memory.call("readme", lang=lang, sections=["deps"]).content
        assert content.startswith(f"## {heading}\n\n- `express`\n")


@pytest.mark.parametrize(
    ("file", "text", "facts"),
    [
        (
            "Cargo.toml",
            '[package]\nname = "kettle"\n[dependencies]\nserde = "1"',
            "cargo test|serde",
        ),
        ("go.mod", "module example.com/kettle\nrequire golang.org/x/net v0.1.0", "go test|x/net"),
        ("pyproject.toml", '[project]\nname = "kettle"\ndependencies = ["flask"]', "Flask"),
    ],
)
def test_other_programming_languages(memory, project, file, text, facts):
    (project / file).write_text(text)
    content = memory.call("readme").content
    assert all(fact in content for fact in ("kettle", *facts.split("|")))


def test_diff_names_what_the_readme_lacks_and_what_is_gone(memory, project):
    write_package(project)
    text = memory.call("readme", lang="fr").content
    (project / "readme.FR.md").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert memory.call("readme", action="diff", lang="fr").text() == "readme.FR.md is up to date."
    write_package(project, version="1.2", scripts={"test": "vitest", "lint": "eslint"})
    diff = memory.call("readme", action="diff", lang="fr")
    assert (diff.status, diff.version_match) == ("exists", False)
    assert (diff.missing_tools, diff.extra_tools) == (["npm run lint"], ["npm run build"])


@pytest.mark.parametrize(
    "description", ["<img src=x> [a](b) *c* _d_ snake_case &amp;", "# Title", "12. Twelve", "- x"]
)
def test_the_projects_words_stay_text(memory, project, description):
    write_package(project, description=description)
    tokens = MarkdownIt().parse(memory.call("readme", sections=["header"]).content)
    assert tokens[3].type == "paragraph_open"
    assert [(part.type, part.content) for part in tokens[4].children] == [("text", description)]


def test_readme_takes_a_language_and_sections_and_writes_nothing(connect, project):
    write_package(project)
    client = connect("--tools", "project")
    made = client.result("readme", action="generate", lang="de", sections=["header", "tools"])
    assert "# shop\n" in (content := made["structuredContent"]["content"])
    assert "## Befehle" in content
    assert client.result("readme", action="diff")["structuredContent"]["status"] == "missing"
    assert not (project / "README.md").exists()


def test_auto_save_keeps_each_preference_once_for_every_project(connect, memory):
    client = connect("--tools", "project")
    preferences = {"preferences": ["Tabs, not spaces", "Short commits"], "extra_tags": ["style"]}
    first, again = (client.result("auto_save", **preferences)["structuredContent"] for _ in "12")
    assert (first["count"], first["created"], again["created"]) == (2, 2, 0)
    saved = memory.recall(tags=["preference", "style"], scope="user")
    assert {hit.content for hit in saved} == set(preferences["preferences"])
