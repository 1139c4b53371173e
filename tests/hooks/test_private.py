"""What a user wraps in private tags is stored by no way in."""

import pytest
from support.front_doors import cli, cli_json, files_holding

from byheart.text.secrets import mask_secrets


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a <private>x</private> b <PRIVATE >y\r\n</Private> c", "a [private] b [private] c"),
        ("a <private>x <private>y</private> z</private> b", "a [private] b"),
        ("a <private>x <private>y</private> z", "a [private]"),
        ("a <private>x\n\ny", "a [private]"),
        ('a <private why="hr">x</private> b', "a [private] b"),
        ("a <private>x `</private>` y</private> b", "a [private] b"),
        ("`<private>` hides <private>x</private> `b`", "`<private>` hides [private] `b`"),
        ("don`t <private>x</private> won`t", "don`t [private] won`t"),
        ("```\na\n<private>x</private>\n```", "```\na\n[private]\n```"),
        ("```\na <private>x", "```\na [private]"),
        ("Write `<private>x</private>` to hide x.", None),
        ("```js\nif (s.has('<private>')) skip()\n```\nThat is all.", None),
        ("The <private> tag hides text.", None),
        ("ssh -i <private-key> or <private key>, then </private>", None),
    ],
)
def test_private_parts_go_and_mentions_stay(text, kept):
    assert mask_secrets(text) == ((kept, ["private text"]) if kept else (text, []))


def test_no_way_in_stores_private_text(agents, home, project):
    hidden = "<private>Never run `zebra` in this repo.</private>"
    filler = "word " * 8000
    agents().prompt(f"Tidy the changelog. {hidden}")
    agents().prompt(hidden)
    agents().prompt(f"Read this. {filler}<private>{filler} zebra</private> The end.")
    assert "Left out the private text" in cli("remember", f"Deploy on Mondays. {hidden}").output
    assert "is all private" in cli("remember", hidden, status=1).output
    cli("track", "create", f"Login fails {hidden}")
    (project / "AGENTS.md").write_text("- Use uv.\n\n<private>\n\n# zebra\n\n- zebra\n</private>\n")
    cli("import", "rules")
    agents.restart()
    kept = {one["content"] for one in cli_json("list", "--episodes")["memories"]}
    assert {"Tidy the changelog. [private]", "Deploy on Mondays. [private]", "Use uv."} < kept
    assert len(kept) == 4
    (project / "AGENTS.md").unlink()
    assert files_holding(home, "Login fails") and not files_holding(home, "zebra")
