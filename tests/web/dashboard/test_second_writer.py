"""An agent writes while a form is open."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def refused(dashboard, label, typed, theirs, button="Save"):
    """Saves, sees both versions with the typed text kept, and then saves over the other."""
    field = dashboard.dialog.get_by_label(label, exact=True)
    field.fill(typed)
    dashboard.click(button, dashboard.dialog)
    expect(dashboard.dialog.get_by_role("alert")).to_contain_text("nothing was saved")
    expect(dashboard.dialog.locator("p.inset")).to_have_text([theirs, typed])
    expect(field).to_have_value(typed)
    dashboard.refused(409)


def test_a_note(dashboard, memory):
    id = memory.remember("Port 80\r\nand TLS", tags=["a, b"]).id
    dashboard.open("memories", id=id)
    dashboard.click("Edit")
    memory.call("edit", id=id, content="Port 80, behind the proxy", title="Theirs")
    refused(dashboard, "Text", "Port 81", "Port 80, behind the proxy")
    dashboard.check()
    assert memory.call("show", id=id).content == "Port 80, behind the proxy"
    dashboard.submit("Save my version")
    note = memory.call("show", id=id)
    assert (note.content, note.title, note.tags) == ("Port 81", "Theirs", ["a, b"])

    dashboard.click("Triggers")
    memory.call("edit", id=id, guards=["command:make wipe"])
    dashboard.submit("Save", {"Triggers": "file:*.sql"})
    note = memory.call("show", id=id)
    assert (note.triggers, note.guards) == (["file:*.sql"], ["command:make wipe"])


def test_a_replacement(dashboard, memory):
    id = memory.remember("Port 80", tags=["kept", "removed"]).id
    dashboard.open("memories", id=id)
    dashboard.click("Supersede")
    memory.call("edit", id=id, content="Port 80, proxied", tags=["kept", "removed", "added"])
    memory.call("pin", id=id)
    dashboard.dialog.get_by_label("Tags").fill("kept")
    refused(dashboard, "Text", "Port 81", "Port 80, proxied", "Supersede")
    dashboard.submit("Save my version")
    [new] = memory.call("list_memories").memories
    assert (new.content, new.tags, new.pinned) == ("Port 81", ["kept", "added"], True)


def test_the_status(dashboard, memory):
    memory.call("status", state={"current_task": "Old", "next_step": "Old"})
    dashboard.stop_updates()
    dashboard.open("status")
    dashboard.click("Edit")
    theirs = {"current_task": "New", "progress": ["x"], "is_blocked": True, "block_reason": "Key"}
    memory.call("status", state={**theirs, "next_step": "Theirs"})
    refused(dashboard, "Next step", "Mine", "Theirs")
    dashboard.submit("Save my version")
    assert dict(memory.call("status").state).items() >= {**theirs, "next_step": "Mine"}.items()

    expect(dashboard.main).to_contain_text("Blocked: Key")
    memory.call("status", state={"block_reason": "Quota"})
    dashboard.click("Unblock")
    expect(dashboard.main).to_contain_text("Blocked: Quota")
    dashboard.refused(409)
    dashboard.click("Edit")
    dashboard.dialog.get_by_label("The work is blocked").uncheck()
    dashboard.submit("Save")
    assert memory.call("status").state.block_reason == ""


def test_an_issue_and_a_task(dashboard, memory):
    memory.call("track", action="create", title="Flaky", content="Tpyo")
    dashboard.open("issues", id=1)
    dashboard.click("Edit")
    memory.call("track", action="create", title="Flaky", content="ROOT CAUSE")
    refused(dashboard, "Description", "Typo", "Tpyo\n\nROOT CAUSE")
    dashboard.click("Cancel", dashboard.dialog)
    expect(dashboard.main).to_contain_text("ROOT CAUSE")

    memory.call("task", action="batch_create", feature_id="ci", tasks=["Retry"])
    dashboard.open("tasks")
    dashboard.click("Edit “Retry”")
    memory.call("task", action="update", task_id=1, title="Retry on 137")
    dashboard.dialog.get_by_label("Status").select_option("skipped")
    dashboard.submit("Save")
    [task] = memory.call("task", action="list").tasks
    assert (task.title, task.status) == ("Retry on 137", "skipped")
