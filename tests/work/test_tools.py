"""`status`, `track` and `task` through an MCP client, with their documented arguments."""

import json

from support.front_doors import cli_json


def test_the_three_schemas_are_small(connect):
    client = connect()
    listed = [tool for tool in client.tools() if tool["name"] in ("status", "track", "task")]
    assert len(listed) == 3
    assert len(json.dumps(listed, separators=(",", ":"))) <= 2150


def test_status_saves_and_updates_the_state(connect):
    client = connect()
    state = {
        "is_blocked": True,
        "block_reason": "no staging key",
        "current_task": "login",
        "next_step": "wire the form",
        "progress": ["schema, at last"],
        "recent_changes": ["users.sql"],
        "pending": ["review"],
    }
    assert client.call("status") == "No status is saved for this worktree."
    assert "structuredContent" not in client.result("status", state=state)
    assert cli_json("status")["state"].items() >= state.items()
    client.call("status", state={"is_blocked": False})
    assert client.call("status").startswith("task: login\nnext: wire the form\npending: review\n")


def test_track_creates_updates_lists_and_deletes_issues(connect):
    client = connect()
    issue = {"title": "Login fails", "content": "Seen in Safari", "feature_id": "login"}
    assert client.call("track", action="create", **issue) == "created #1"
    assert client.call("track", action="create", title="login fails").startswith("reused #1")
    client.call("track", action="create", title="Slow search")
    client.call("track", action="update", issue_id=2, status="in_progress")
    assert client.call("track", action="list", status="in_progress") == "#2 in_progress Slow search"
    assert client.call("track", action="list", issue_id=1).endswith("\nSeen in Safari")
    assert client.call("track", action="delete", issue_id=2) == "deleted #2"
    assert "no issue 2" in client.refusal("track", action="list", issue_id=2)


def test_task_keeps_a_plan_in_step_with_its_spec_and_its_issue(connect, project):
    spec = project / ".kiro/specs/login/tasks.md"
    spec.parent.mkdir(parents=True)
    spec.write_bytes(b"- [ ] 1. Form\n  - [ ] 1.1 Fields\n- [ ] 2. Session\n")
    client = connect()
    client.call("track", action="create", title="Login fails", feature_id="login")
    plan = [
        {"title": "2. Session", "sort_order": 2},
        {"title": "1. Form", "sort_order": 1, "children": [{"title": "1.1 Fields"}]},
    ]
    outline = "[2] pending 1. Form\n  [3] pending 1.1 Fields\n[1] pending 2. Session"
    create = {"action": "batch_create", "feature_id": "login", "tasks": plan}
    assert client.call("task", **create) == f"created 3, skipped 0\n{outline}"
    assert client.call("task", **create).startswith("created 0, skipped 3")
    assert client.call("task", action="list", feature_id="login") == f"feature login\n{outline}"
    client.call("task", action="update", task_id=3, status="completed")
    assert spec.read_bytes() == b"- [ ] 1. Form\n  - [x] 1.1 Fields\n- [ ] 2. Session\n"
    assert client.call("track", action="list") == "#1 in_progress Login fails (feature login)"
    client.call("task", action="update", task_id=1, title="2. Cookie")
    assert client.call("task", action="delete", task_id=2) == "deleted 2"
    assert client.call("task", action="list") == "feature login\n[1] pending 2. Cookie"
    assert client.call("track", action="archive", issue_id=1) == "archived #1 and 1 tasks"


def test_task_archives_a_feature(connect):
    client = connect()
    client.call("task", action="batch_create", feature_id="cart", tasks=[{"title": "Totals"}])
    assert client.call("task", action="archive", feature_id="cart") == "archived 1"
    assert client.call("task", action="list") == "No tasks."
