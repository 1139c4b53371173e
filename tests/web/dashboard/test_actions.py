"""Actions say what they did by name, act once, and can be undone and found again."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def undo(dashboard):
    dashboard.click("Undo", dashboard.toasts)
    expect(dashboard.toasts).to_contain_text("Undone")
    dashboard.settle()


def current(memory):
    return sorted(note.content for note in memory.call("list_memories").memories)


def test_review_acts_once_and_what_it_retires_can_be_found_and_brought_back(dashboard, memory):
    for name in ("cache", "queue"):
        tags = ["limits"]
        memory.remember(f"The {name} timeout is 60 seconds", tags=tags)
        memory.remember(f"The {name} timeout is 300 seconds", tags=tags)
    dashboard.open("review")
    dashboard.main.get_by_role("button", name="Keep the older").first.hover()
    dashboard.page.mouse.down()
    dashboard.page.mouse.up()
    # The page's own clock, since a busy machine would make two slow clicks of them.
    dashboard.page.evaluate("Object.defineProperty(Event.prototype, 'timeStamp', { value: 0 })")
    expect(dashboard.toasts).to_contain_text("timeout is 300 seconds”")
    dashboard.settle()
    dashboard.page.mouse.down()
    dashboard.page.mouse.up()
    dashboard.settle()
    assert len(current(memory)) == 3

    dashboard.open("tags")
    dashboard.main.get_by_role("link", name="1", exact=True).click()
    expect(dashboard.main.locator(".rows li")).to_have_count(1)
    expect(dashboard.main.locator(".rows")).to_contain_text("300 seconds")
    undo(dashboard)
    assert len(current(memory)) == 4

    dashboard.open("review", kind="unused")
    expect(dashboard.main).to_contain_text("Nothing of this kind")
    expect(dashboard.main.locator(".segmented .count").first).to_be_visible()


def test_history_shows_values_and_undoes_the_change_that_it_marks(dashboard, memory):
    old = memory.remember("Logs go to Papertrail").id
    new = memory.remember("Logs go to Loki", supersedes=[old]).id
    memory.call("edit", id=new, tags=["ops, beta"], guards=["command:make wipe"])
    dashboard.open("memories", id=old, tab="history")
    top = dashboard.main.locator(".timeline li").first
    expect(top).to_contain_text("Guards: – → command:make wipe")
    dashboard.check()
    dashboard.click("Undo this change", top)
    expect(dashboard.toasts).to_contain_text("Undid a change to “Logs go to Loki”")
    assert (current(memory), memory.call("show", id=new).guards) == (["Logs go to Loki"], [])

    memory.call("edit", id=new, tags=["ops, beta"])
    dashboard.open("memories", id=new)
    dashboard.click("Edit")
    dashboard.dialog.get_by_label("Tags").fill("ops, beta, more")
    dashboard.page.keyboard.press("Escape")
    expect(dashboard.dialog).to_contain_text("Press Escape again")
    dashboard.submit("Save")
    assert memory.call("show", id=new).tags == ["ops, beta", "more"]
    memory.call("edit", id=new, content="Logs go to Loki, for a week")
    dashboard.click("Undo", dashboard.toasts)
    expect(dashboard.toasts).to_contain_text("has changed since, so nothing was undone")
    dashboard.refused(400)
    assert current(memory) == ["Logs go to Loki, for a week"]


def test_an_issue_returns_with_its_tasks_and_a_plan_keeps_its_order(dashboard, memory):
    plan = [{"title": "One", "sort_order": 1}, {"title": "Two", "sort_order": 2}]
    memory.call("task", action="batch_create", feature_id="ci", tasks=plan)
    memory.call("track", action="create", title="Flaky CI", feature_id="ci", status="in_progress")
    dashboard.open("issues")
    dashboard.click("Add an issue")
    dashboard.submit("Save", {"Title": "flaky ci", "Description": "More"})
    expect(dashboard.toasts).to_contain_text("Added to the open issue “Flaky CI”")
    dashboard.click("Move to archive")
    dashboard.submit("Move to archive")
    expect(dashboard.toasts).to_contain_text("Archived “Flaky CI” and its 2 tasks")
    expect(dashboard.main).to_contain_text("Everything is archived")
    undo(dashboard)
    assert memory.call("track", action="list").issues[0].status == "in_progress"
    memory.call("track", action="archive", issue_id=1)
    memory.call("track", action="update", issue_id=1, status="pending")

    dashboard.open("tasks")
    dashboard.click("Add")
    dashboard.submit("Save", {"Tasks": "  Three\n  Four\n    Step"})
    dashboard.click("Move “One” down")
    order = ["Two", "One", "Three", "Four", "Step"]
    expect(dashboard.main.locator(".task label")).to_have_text(order)
    memory.call("task", action="archive", feature_id="ci")
    dashboard.open("tasks", archived=1, offset=25)
    dashboard.click("Restore")
    expect(dashboard.toasts).to_contain_text("5 tasks restored")


def test_a_past_consolidation_names_what_it_archived(dashboard, memory):
    long_ago = datetime.now(UTC) - timedelta(days=400)
    memory.remember("The sandbox is down today", tags=["temporary"], created_at=long_ago)
    dashboard.open("consolidation", horizon="yearly")
    dashboard.click("Preview")
    expect(dashboard.main.locator(".outcome")).to_contain_text("The sandbox is down today")
    memory.call("consolidate_memories", time_horizon="yearly")
    dashboard.page.reload()
    dashboard.main.get_by_role("link", name="Yearly").click()
    expect(dashboard.main.locator(".outcome")).to_contain_text("The sandbox is down today")
    dashboard.check()
    dashboard.click("Restore")
    expect(dashboard.main.locator(".outcome")).to_contain_text("Restored")
    assert current(memory) == ["The sandbox is down today"]


def test_a_first_import_says_where_notes_go_and_what_it_did(dashboard):
    rows = b"content,project\nUse tabs,shop\nUse pnpm,shop\nBe brief,\n"
    dashboard.open("transfer")
    file = {"name": "notes.txt", "mimeType": "text/plain", "buffer": rows}
    dashboard.main.locator("input[type=file]").set_input_files(file)
    expect(dashboard.main.locator(".facts")).to_have_text("shop2 memoriesAll projects1 memory")
    dashboard.click("Import")
    dashboard.page.wait_for_url("**project=*")
    dashboard.settle()
    expect(dashboard.main).to_contain_text("The import has finished")


def test_an_import_counts_apart_what_was_erased_here(dashboard, memory, tmp_path):
    gone = memory.remember("Port 80").id
    memory.remember("Use pnpm")
    memory.call("export", path=tmp_path / "all.jsonl")
    dashboard.open("memories", id=gone)
    dashboard.click("Triggers")
    dashboard.submit("Save", {"Only in the folder": "pakages"})
    expect(dashboard.toasts).to_contain_text("The project has no folder pakages")
    memory.call("forget", id=gone)
    dashboard.open("transfer")
    dashboard.main.locator("input[type=file]").set_input_files(tmp_path / "all.jsonl")
    expect(dashboard.main).to_contain_text("1 item was erased here, and stays erased")
