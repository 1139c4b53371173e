"""The catalogues follow the source, and the rules, the dashboard and the quick starts use them."""

import re
import subprocess
import sys
from pathlib import Path

import messages
import pytest
import yaml
from support.front_doors import cli
from support.install import install, snapshot, uninstall
from support.web import serving

from byheart.errors import InvalidInput
from byheart.locales import LANGUAGES, translations
from byheart.operations import guidance
from byheart.settings import load_settings

DOCS = Path(__file__).parents[2] / "docs"
TRANSLATED = LANGUAGES[1:]
LITERAL = re.compile(
    r"\{\w+\}|`[^`]+`|<byheart-memory>|for-team|^(?:#+|-) |\| [A-Z]\w+ \| (?:rule|preference) \|"
    r"|(?<=\| )(?:Decision|Error|Learning)(?= \|)|\|"
)
"""Placeholders, code, Markdown's marks, and the types and tags that an agent must spell so."""


@pytest.fixture(scope="module")
def templates():
    return {domain: make() for domain, make in messages.TEMPLATES.items()}


def forms(text):
    return [text] if isinstance(text, str) else list(text)


@pytest.mark.parametrize("domain", messages.TEMPLATES)
@pytest.mark.parametrize("language", TRANSLATED)
def test_a_catalogue_translates_each_message_and_no_other(templates, language, domain):
    catalogue = messages.read(language, domain)
    entries = [one for one in catalogue if one.id]
    wanted = {one.id for one in templates[domain] if one.id}
    assert {one.id for one in entries} == wanted, "Run `python scripts/messages.py`."
    assert translations(language, domain) == {forms(one.id)[0]: one.string for one in entries}
    assert "Model-translated" in catalogue.header_comment
    assert [one.id for one in entries if one.fuzzy or not all(forms(one.string))] == []
    for one in entries:
        english = forms(one.id)[-1]
        assert len(forms(one.string)) == (catalogue.num_plurals if one.pluralizable else 1)
        for form in forms(one.string):
            assert sorted(LITERAL.findall(form)) == sorted(LITERAL.findall(english)), form
            assert form != english or len(english.split()) < 3, form


@pytest.mark.parametrize("language", TRANSLATED)
def test_install_writes_the_rules_and_the_skill_in_a_language(language):
    before = snapshot(Path.home())
    install("claude-code", "codex", "--lang", language.upper().replace("-", "_"))
    skill = (Path.home() / ".claude/skills/byheart/SKILL.md").read_text("utf-8")
    rules = (Path.home() / ".codex/AGENTS.md").read_text("utf-8")
    summary = translations(language, "rules")[guidance.SKILL_SUMMARY]
    assert yaml.safe_load(skill.split("---")[1]) == {"name": "byheart", "description": summary}
    for text, english in ((skill, guidance.SKILL), (rules, guidance.RULES)):
        assert f"model-translated into {language}" in text
        assert set(text.splitlines()) & set(english.splitlines()) <= {"", "|---|---|---|---|"}
        assert all(code in text for code in re.findall(r"`[^`]+`", english))
    uninstall()
    assert snapshot(Path.home()) == before


def test_rules_keep_their_language_until_an_option_or_the_setting_names_another(monkeypatch):
    def rules():
        return (Path.home() / ".codex/AGENTS.md").read_text("utf-8")

    install("codex")
    english = rules()
    cli("regenerate", "--lang", "ja")
    assert "No file needs to change" in cli("regenerate").output
    install("codex")
    assert "## 記憶" in rules()
    monkeypatch.setenv("BYHEART_LANGUAGE", "DE")
    cli("regenerate")
    assert "## Gedächtnis" in rules()
    cli("regenerate", "--lang", "en")
    assert rules() == english
    assert "zh-CN, zh-TW" in cli("regenerate", "--lang", "zh", status=2).output
    monkeypatch.setenv("BYHEART_LANGUAGE", "tlh")
    with pytest.raises(InvalidInput, match=r"`language`.*zh-CN.*BYHEART_LANGUAGE"):
        load_settings()


def test_the_setting_translates_what_the_mcp_server_says(connect, monkeypatch):
    monkeypatch.setenv("BYHEART_LANGUAGE", "es")
    client = connect()
    assert client.welcome["instructions"].startswith("byheart es tu memoria")
    guide = client.request("resources/read", {"uri": "byheart://guide"})["result"]
    assert guide["contents"][0]["text"].startswith("# Cómo usar byheart")
    # What the user typed is never looked up, though it is a message.
    asked = {"name": "remember", "arguments": {"what": "## Memory"}}
    [message] = client.request("prompts/get", asked)["result"]["messages"]
    assert message["content"]["text"].endswith("Qué guardar:\n## Memory")


def test_english_reads_no_catalogue():
    script = (
        "import sys, byheart.mcp.server, byheart.install.plan\n"
        "from byheart.operations.guidance import SKILL, translate\n"
        "assert translate(SKILL, None) == translate(SKILL, 'en') == SKILL\n"
        "assert 'polib' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_dashboards_messages_need_no_credentials(home):
    with serving() as site:
        anyone = site.client()
        german = anyone.get("/locales/de.json").json()
        assert german["Sign in"] == "Anmelden"
        assert german["{count} memory"] == ["{count} Erinnerung", "{count} Erinnerungen"]
        assert anyone.get("/locales/zh-TW.json").json()["{count} memory"] == ["{count} 則記憶"]
        assert anyone.get("/locales/tlh.json").status_code == 404
    offered = (messages.STATIC / "lib/i18n.js").read_text("utf-8").partition("};")[0]
    assert tuple(re.findall(r'^  "?([\w-]+)"?: ', offered, re.M)) == LANGUAGES


@pytest.mark.parametrize("language", TRANSLATED)
def test_each_quick_start_has_the_same_commands(language):
    def commands(code):
        page = (DOCS / f"quick-start/{code}.md").read_text("utf-8")
        lines = "".join(re.findall(r"```sh\n(.*?)```", page, re.S))
        return re.sub(r'".*?"', "TEXT", lines).replace(f"--lang {code}", "--lang CODE")

    assert "byheart install --lang CODE" in commands(language)
    assert commands(language) == commands("en")
