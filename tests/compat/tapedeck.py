from compat.answers import ids
from support.front_doors import files_holding

DOCUMENTED = {
    "store_context": "text project sessionId tags",
    "search_context": "searchQuery project tags",
    "get_session_summary": "sessionId",
    "continue_session": "sessionId",
    "delete_tape": "tapeId",
    "unwind": "count project",
}


def _name(agent):
    """A free name for a project and a session, which no other test has."""
    return f"app-{agent.folder.name}"


def _tape(agent, text, *tags, project=None):
    name = project or _name(agent)
    return agent("store_context", text=text, project=name, sessionId=name, tags=list(tags))["id"]


def store_context(agent):
    id, name = _tape(agent, "Use pnpm", "build"), _name(agent)
    (tape,) = agent("continue_session", sessionId=name)["tapes"]
    fields = ("id", "text", "tags", "project", "sessionId")
    assert [tape[field] for field in fields] == [id, "Use pnpm", ["build"], name, name]


def search_context(agent):
    best = _tape(agent, "The export fails nightly", "bug")
    tagged = _tape(agent, "Export the logo", "design")
    for number in range(10):
        _tape(agent, f"Export {number}")
    _tape(agent, "The export fails nightly", project=f"{_name(agent)}-2")
    query = {"searchQuery": "export fails nightly", "project": _name(agent)}
    tapes = agent("search_context", **query)["tapes"]
    assert (tapes[0]["id"], len(tapes)) == (best, 10)
    assert {tape["project"] for tape in tapes} == {_name(agent)}
    assert ids(agent("search_context", tags=["design"], **query)["tapes"]) == [tagged]


def get_session_summary(agent):
    _tape(agent, "First", "b")
    _tape(agent, "Second", "a", "b")
    summary = agent("get_session_summary", sessionId=_name(agent))
    assert (summary["tapeCount"], summary["tags"]) == (2, ["a", "b"])
    assert summary["messages"] == ["First", "Second"]
    assert summary["createdAt"] < summary["updatedAt"]


def continue_session(agent):
    texts = ["long " * 2000, "again", "again"]
    for text in texts:
        _tape(agent, text)
    tapes = agent("continue_session", sessionId=_name(agent))["tapes"]
    assert [tape["text"] for tape in tapes] == texts


def delete_tape(agent):
    id = _tape(agent, "codename marmalade-otter")
    assert files_holding(agent.home, "marmalade-otter") or "index" in agent.store_settings
    answers = [agent("delete_tape", tapeId=id) for _ in range(2)]
    assert [(answer["id"], answer["deleted"]) for answer in answers] == [(id, True), (id, False)]
    assert files_holding(agent.home, "marmalade-otter") == []


def unwind(agent):
    newest_first = [_tape(agent, f"step {number}") for number in range(12)][::-1]
    answer = agent("unwind", count=2, project=_name(agent))
    assert (ids(answer["tapes"]), answer["count"]) == (newest_first[:2], 2)
    assert ids(agent("unwind")["tapes"]) == newest_first[:10]
