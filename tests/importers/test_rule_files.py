"""An imported rule keeps what negates or limits it, and a retired decision stays retired."""

import json

import pytest
from support.importers import bring, counts, live, notes, write

from byheart.hooks.prompts import LONGEST_NOTE
from byheart.importers import rule_files
from byheart.importers.rule_files import Fragment

RUN = "Run `make purge` when the cache is stale"
OTHER = "Take a dump before each migration"
MANY = "".join(f"- Edit generated file number {n} by hand in any way\n" for n in range(40))
BANS = [
    ("Never", f"**Always**\n- {OTHER}\n\n**Never**\n- Skip the review of a change\n- {RUN}"),
    ("Never", f"**Always**\n- {OTHER}\n**Never**\n- {RUN}"),
    ("NEVER", f"ALWAYS\n- {OTHER}\nNEVER\n- {RUN}"),
    ("Never", f"**Never**\n\nSkip the review.\n\n{RUN}.\n\n**Always**\n\n{OTHER}."),
    ("Never", f"**Never**\n- {RUN}\n\n{OTHER}."),
    ("Never", f"**Never**\n- Skip the review of a change\n* {RUN}"),
    ("Never", f"- Never:\n- {RUN}\n- Always:\n- {OTHER}"),
    ("Never", f"- Never\n  - Skip the review\n  - {RUN}\n- {OTHER}"),
    ("Never", "- Never\n" + f"{MANY}- {RUN}".replace("- ", "  - ")),
    ("Never", f"Never:\n{MANY}- {RUN}"),
    ("Never", f"# Never\n## Data\n### Cache\n#### Local\n- {RUN}\n# Always\n- {OTHER}"),
    ("Never", f"#\xa0Never\n\nSkip it.\n\n{RUN}.\n\n#\xa0Always\n-\xa0{OTHER}"),
    ("Never", f"# {'Long ' * 40}\n## Never\n- {RUN}"),
    ("Never", f"## A\nNever do the following.\n### Cache\n- {RUN}\n## B\n- {OTHER}"),
    ("Never", f"Never do these:\n\n**Git**\n- Skip the review of it\n\n**Cache**\n- {RUN}"),
    ("Never", f"Never do these:\n\nIn git:\n- Skip the review of it\n\nIn the cache:\n- {RUN}"),
    ("Never", f"- {RUN}\n- Skip the review of a change\n\nNever do any of the above."),
    ("Never", "Never run this\n```\nmake clean\n```\n```\nmake purge\n```"),
    ("Never", "- Never run this one here:\n```\nmake purge\n```"),
    ("never", f"<never>\n\n- {RUN}\n\n</never>\n\n{OTHER}."),
    ("Never", f"<details>\n<summary>Never</summary>\n\n- {RUN}\n\n</details>\n\n- {OTHER}"),
    ("forbidden", f"> All of this is forbidden.\n\n- {RUN}"),
    ("broke", f"Each of them broke production once.\n\n<!-- see the log -->\n\n- {RUN}"),
    ("Except", f"{RUN}.\n\nExcept on the shared host."),
    ("禁止", f"以下操作一律禁止：\n- {RUN}"),
    ("禁止", f"次の操作は禁止です。\n\n- {RUN}"),
    ("Nunca", f"Nunca hagas esto\n- {RUN}"),
    ("Niemals", f"__Niemals__\n\n1. {RUN}"),
    ("❌", f"✅\n- {OTHER}\n\n❌\n- {RUN}"),
    ("❌", f"- ✅ {OTHER}\n- ❌ {RUN}"),
    ("Don't", "| Do | Don't |\n|---|---|\n" + "| Ask | Guess at it |\n" * 60 + f"| Wait | {RUN} |"),
]


def texts(memory):
    return [note.text for note in notes(memory).values() if not note.archived_at]


@pytest.mark.parametrize(("ban", "text"), BANS, ids=range(len(BANS)))
def test_a_ban_is_never_cut_from_its_rule(memory, project, ban, text):
    write(project / "CLAUDE.md", text)
    bring(memory, "rules")
    [banned] = [one for one in texts(memory) if "make purge" in one]
    assert ban in banned and len(banned) <= LONGEST_NOTE + 10
    others = [one for one in texts(memory) if OTHER in one]
    assert len(others) == text.count(OTHER) and not any(ban in one for one in others)
    assert counts(bring(memory, "rules"))[:2] == (0, 0)


@pytest.mark.parametrize("text", [f"**Never**\n- {RUN}", f"# Never\n## Data\n### Cache\n- {RUN}"])
@pytest.mark.parametrize("names", [["CLAUDE.md"], ["AGENTS.md", "CLAUDE.md"]])
def test_a_rule_that_lost_its_ban_is_repaired(memory, project, monkeypatch, text, names):
    for name in names:
        write(project / name, text)
    with monkeypatch.context() as patch:
        patch.setattr(rule_files, "fragments", lambda _: [Fragment(0, ("Cache",), (), RUN)])
        bring(memory, "rules")
    assert texts(memory) == [f"Cache\n\n{RUN}"]
    bring(memory, "rules")
    assert texts(memory) and all("Never" in one for one in texts(memory))
    assert counts(bring(memory, "rules"))[:2] == (0, 0)


def test_no_junk_is_imported(memory, project):
    pieces = [
        "# `AGENTS.md` - Shop",
        "This file provides guidance to agents when working with code in this repository.",
        "Follow these rules.",
        "[![CI](ci.svg)](ci)",
        "- [Stack](#stack)\n- [Style](#style)",
        "## Stack\n- React\n- Vite",
        "## Style\nKeep commits small.\n\nThis makes reviews quick.\n\nExample:",
    ]
    write(project / "AGENTS.md", "\n\n".join(pieces))
    bring(memory, "rules")
    assert set(texts(memory)) == {
        "Shop\n\nFollow these rules.",
        "Shop > Stack\n\n- React\n- Vite",
        "Shop > Style\n\nKeep commits small.\n\nThis makes reviews quick.",
    }
    assert not any(note.triggers for note in notes(memory).values())


def test_every_client_s_rules_are_found_and_no_ignored_folder_s(memory, project):
    ours = """.github/copilot-instructions.md .github/instructions/a.instructions.md
        .kiro/steering/a.md .windsurf/rules/a.md .windsurfrules .devin/rules/a.md .trae/rules/a.md
        .clinerules/a.md web/.clinerules web/.cursor/rules/a.mdc CONTEXT.md docs/style.md
        ../.kiro/steering/a.md ../.config/opencode/AGENTS.md ../Documents/Cline/Rules/a.md"""
    others = "dist/AGENTS.md web/out/.cursor/rules/a.mdc .clinerules/workflows/a.md"
    for number, name in enumerate(f"{ours} {others}".split()):
        write(project / name, f"Rule number {number}.")
    write(project / ".gitignore", "dist/\nout\n.kiro/\n")
    write(project / ".gemini/settings.json", json.dumps({"context": {"fileName": "CONTEXT.md"}}))
    write(project / "opencode.json", json.dumps({"instructions": ["docs/*.md"]}))
    bring(memory, "rules")
    assert live(memory) == {f"Rule number {n}." for n in range(len(ours.split()))}
    assert [one.subtree for one in notes(memory).values() if one.subtree] == ["web", "web"]


@pytest.mark.parametrize(
    ("front_matter", "globs"),
    [
        ('applyTo: "**/*.py, **/*.pyi"', ["**/*.py", "**/*.pyi"]),
        ('applyTo: "**"', []),
        ("inclusion: fileMatch\nfileMatchPattern: ['infra/**', '*.tf']", ["infra/**", "*.tf"]),
        ("trigger: always_on\nglobs: *.py", []),
        ("globs: *.[ch]", ["*.c", "*.h"]),
        ("globs: app/[id]/*.@(js|ts)", ["app/*/*.js", "app/*/*.ts"]),
        ("paths:\n  - **/v[0-9]?.sql\n  - !old/**", ["**/v**.sql", "!old/**"]),
    ],
)
def test_globs_hold_for_a_rule_and_for_what_it_includes(memory, project, front_matter, globs):
    write(project / "CLAUDE.md", "@docs/style.md")
    write(project / ".cursor/rules/a.mdc", f"---\n{front_matter}\n---\nBe brief.\n\n@docs/style.md")
    write(project / "docs/style.md", "Short names.")
    bring(memory, "rules")
    assert [[one.pattern for one in note.triggers] for note in notes(memory).values()] == [
        globs
    ] * 2


RETIRED = [
    "| Field | Value |\n|---|---|\n| **Status** | Superseded by ADR 9 |",
    "| Status | Date |\n|---|---|\n| Deprecated | 2024-05-08 |",
    "| Status | Rejected |\n|---|---|\n| Date | 2024-05-08 |",
    "| Date | Status |\n|---|---|\n| 2023-01-02 | Accepted |\n| 2024-05-08 | Superseded |",
    "**Status:** ~~Accepted~~ **Superseded** by [9](0009.md)",
    "## Status\n\n~~Accepted~~",
    "## Status\n\nAccepted\n\nSuperseded by [9](0009.md)",
    "Status\n------\n\n⛔ Obsolete",
    "* Status: accepted, later superseded by 9",
    "**Fecha:** 2024-05-08 · **Estado:** reemplazada por la 9",
    "## Statut\n\nRemplacée par 9",
    "Status: Abgelöst durch 9",
    "状态：已被 ADR-9 取代",
    "## ステータス\n\n廃止",
    "> **Deprecated**: see 9.",
    "This decision was superseded in May.",
    "---\nstatus: accepted\nsuperseded_by: [9]\n---",
    "---\nestado: obsoleta\n---",
    "# [Deprecated] Queue",
    "# ~~2. Queue~~",
]
CURRENT = [
    "## Status\n\nAccepted\n\nSupersedes [1](0001-deprecated.md)",
    "## Status\n\nAccepted\n\nDeprecated clients keep working.",
    "Status: Accepted (replaces the deprecated queue)",
    "Status: ~~Rejected~~ Accepted",
    "Status: Partially superseded by 9",
    "Status: Accepted\nSuperseded by: none",
    "| Status | Accepted |\n|---|---|\n| Superseded by | - |",
    "## Options\n\n| Option | Status |\n|---|---|\n| SQS | Accepted |\n| Kafka | Rejected |",
    "## Status\n\n<!-- Accepted | Deprecated -->\nAceptada",
    "# Remove deprecated endpoints",
    "---\nstatus: accepted\nsuperseded-by:\n---",
]


def test_a_retired_decision_is_archived_however_it_says_so(memory, project):
    for number, head in enumerate(RETIRED + CURRENT):
        text = f"{head}\n\n## Decision\n\nWe take queue {number}."
        write(project / f"docs/adr/{number}-email-template.md", text)
    write(project / "docs/adr/0000-adr-template.md", "Fill in.")
    bring(memory, "decisions")
    found = {int(text[:-1].split()[-1]): note for text, note in notes(memory).items()}
    heads = RETIRED + CURRENT
    assert [head for n, head in enumerate(heads) if not found[n].archived_at] == CURRENT
