"""The review queue, and the walk through it."""

import sys

from support.front_doors import cli, cli_json, contents


def test_each_kind_is_queued_and_settled(project, memory, monkeypatch):
    monkeypatch.setenv("VISUAL", f"'{sys.executable}' -S -c pass")
    (project / "limits.py").write_text("MAX_BATCH = 50\n")
    texts = [
        "`MAX_BATCH = 50` is the vendor's limit",
        *("Staging listens on 8443", "Staging listens on 9443"),
        *("Run the migrations before the server", "Before the server, run the migrations"),
    ]
    memory.remember_many({"content": text} for text in texts)
    for text in ("The logo is teal", "Lunch at noon", "Invoices round half-even"):
        memory.remember(text, created_at="2020-01-01")
    memory.remember("An old pin", created_at="2020-01-01", pinned=True)
    memory.recall("invoices", 1)
    (project / "limits.py").write_text("MAX_BATCH = 200\n")

    queue = memory.call("review_queue").items
    assert [(item.kind, contents(item.memories)) for item in queue] == [
        ("stale", texts[:1]),
        ("conflict", [texts[2], texts[1]]),
        ("duplicate", [texts[4], texts[3]]),
        ("unused", ["The logo is teal"]),
        ("unused", ["Lunch at noon"]),
    ]
    replacement = "`MAX_BATCH = 200` is the vendor's limit"
    keys = ["s", replacement, "s", "", "m", "y", "c", "f", "y", "n"]
    cli("review", stdin="\n".join(keys) + "\n")
    assert cli_json("review", "--kind", "stale", "--kind", "conflict")["total"] == 0
    assert memory.call("review_queue").text() == "Nothing to review."
    assert set(contents(memory.call("list_memories").memories)) == {
        *(replacement, texts[2], f"{texts[3]}\n\n{texts[4]}"),
        *("The logo is teal", "Invoices round half-even", "An old pin"),
    }
