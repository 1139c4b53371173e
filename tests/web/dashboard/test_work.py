import pytest
from playwright.sync_api import expect
from support.browser import MARKUP
from support.hooks import Conversation

pytestmark = pytest.mark.browser


def test_deliveries_say_what_went_where_and_why(dashboard, site, memory, project):
    memory.remember(f"Never seed {MARKUP}", triggers=["command:make seed"], guard=True)
    call = {"tool_name": "Bash", "tool_input": {"command": "make seed"}}
    assert Conversation(site.host, session="<b>talk", cwd=project).refusal(call)
    dashboard.open("deliveries")
    cells = [MARKUP, "Stopped a call", "<b>talk"]
    expect(dashboard.main.get_by_role("cell")).to_contain_text(cells)
    dashboard.check()
    dashboard.main.get_by_role("link", name="Never seed").click()
    dashboard.main.get_by_role("link", name="See where it went").click()
    expect(dashboard.main).to_contain_text("Only the deliveries of Never seed")


def test_a_briefing_is_one_row_until_it_is_opened(dashboard, site, memory, project):
    for text in ("Answer in Welsh", "Indent with tabs"):
        memory.remember(text, pinned=True)
    Conversation(site.host, cwd=project).start()
    dashboard.open("deliveries")
    rows = dashboard.main.locator("tbody tr")
    expect(rows).to_have_count(1)
    dashboard.click("A briefing of 2 items")
    dashboard.click("Not relevant here", rows.filter(has_text="Welsh"))
    expect(rows.filter(has_text="Welsh")).to_contain_text("Deliver it again")
    dashboard.check()
    assert "Welsh" not in Conversation(site.host, "two", cwd=project).start()


def test_a_session_leads_to_its_memories(dashboard, memory):
    main = memory.call("get_or_create_project_session")
    child = memory.call("create_feature_session", parent_session_id=main.id, feature_name="refunds")
    memory.call("store_context", session_id=child.id, content=f"inside {MARKUP}")
    memory.remember("outside")
    dashboard.open("sessions")
    dashboard.main.get_by_role("link", name="refunds").click()
    expect(dashboard.main.get_by_role("region")).to_contain_text(f"inside {MARKUP}")
    dashboard.check()
    dashboard.main.get_by_role("link", name="Browse them").click()
    expect(dashboard.main).to_contain_text("1 memory, newest first")
    expect(dashboard.main.locator(".rows")).to_contain_text("inside")


def test_an_agents_status_is_unblocked_and_edited(dashboard, memory):
    state = {"is_blocked": True, "block_reason": MARKUP, "current_task": MARKUP}
    memory.call("status", state={**state, "pending": [MARKUP]})
    dashboard.open("status")
    expect(dashboard.main.get_by_text(MARKUP)).to_have_count(3)
    dashboard.check()
    dashboard.click("Unblock")
    expect(dashboard.main.get_by_text(MARKUP)).to_have_count(2)
    dashboard.click("Edit")
    dashboard.submit("Save", {"Next step": "ship", "Still to do": "one\n\ntwo"})
    saved = memory.call("status").state
    assert (saved.is_blocked, saved.next_step, saved.pending) == (False, "ship", ["one", "two"])
    expect(dashboard.main.get_by_role("heading", level=2)).to_have_text(["shop"])


def test_an_issue_from_adding_to_deleting(dashboard, memory):
    memory.remember("So that there is a project")
    dashboard.open("issues")
    dashboard.click("Add an issue")
    dashboard.submit("Save", dict.fromkeys(["Title", "Description", "Feature (optional)"], MARKUP))
    expect(dashboard.main.get_by_role("region").get_by_text(MARKUP)).to_have_count(3)
    dashboard.check()
    dashboard.click("Mark as completed")
    expect(dashboard.main.get_by_role("button", name="Reopen")).to_be_visible()
    dashboard.click("Edit")
    dashboard.submit("Save", {"Title": "Rounding"})
    [issue] = memory.call("track", action="list", issue_id=1).issues
    assert (issue.title, issue.status, issue.content) == ("Rounding", "completed", MARKUP)
    dashboard.click("Move to archive")
    dashboard.submit("Move to archive")
    expect(dashboard.main.get_by_role("link", name="Rounding")).to_have_count(0)
    dashboard.main.get_by_label("Only archived").check()
    expect(dashboard.main.get_by_role("link", name="Rounding")).to_be_visible()
    dashboard.click("Delete")
    dashboard.submit("Delete")
    assert memory.call("track", action="list", archived=True).total == 0


def test_tasks_are_planned_ticked_edited_and_archived(dashboard, memory):
    memory.remember("So that there is a project")
    dashboard.open("tasks")
    dashboard.click("Add tasks")
    dashboard.submit("Save", {"Feature": MARKUP, "Tasks": f"Model\n  Migrate\n{MARKUP}\nSpare"})
    dashboard.main.get_by_role("checkbox", name="Migrate").click()
    expect(dashboard.main.get_by_role("checkbox", name="Migrate")).to_be_checked()
    dashboard.check()
    dashboard.click(f"Edit “{MARKUP}”")
    dashboard.dialog.get_by_label("Status").select_option("skipped")
    dashboard.submit("Save", {"Title": "Later"})
    dashboard.click("Delete “Spare”")
    dashboard.submit("Delete")
    tasks = memory.call("task", action="list").tasks
    assert [one.title for one in tasks] == ["Model", "Later"]
    assert (tasks[0].children[0].status, tasks[1].status) == ("completed", "skipped")
    dashboard.click("Move to archive")
    dashboard.submit("Move to archive")
    assert memory.call("task", action="list").total == 0
