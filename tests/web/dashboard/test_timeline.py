"""Sessions, deliveries and the last seven days, while agents work."""

import subprocess

import pytest
from playwright.sync_api import expect
from support.browser import MARKUP
from support.hooks import Conversation, bash

pytestmark = pytest.mark.browser

ASKED = "Find out why the webhook retries are sent twice"
ANSWER = "The queue retries as well, so each webhook left twice."


def commit(project, name, subject):
    (project / name).write_text(subject)
    author = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    for arguments in (["init", "-q"], ["add", name], [*author, "commit", "-qm", subject]):
        subprocess.run(["git", *arguments], cwd=project, check=True)


@pytest.fixture
def agent(site, memory, project):
    commit(project, "invoices.py", "Round invoices to whole cents")
    memory.remember("Seed only with DB=scratch", triggers=["command:make seed"], guard=True)
    agent = Conversation(site.host, cwd=project)
    agent.start()
    agent.prompt(ASKED)
    assert agent.refusal(bash("make seed"))
    agent.answer("PostToolUse", tool_name="Edit", tool_input={"file_path": "webhooks.py"})
    agent.answer("Stop", last_assistant_message=f"{ANSWER}\n\n{MARKUP}")
    return agent


def test_the_timeline_is_searched_and_filtered(agent, dashboard, memory):
    memory.remember("Refunds take five days", session="by-hand")
    dashboard.open("sessions")
    main = dashboard.main
    rows = main.locator(".rows strong")
    expect(rows).to_have_text(["by-hand", ASKED, "Round invoices to whole cents"])
    for label, text, found in (
        ("Search by word", "queue webhook", ASKED),
        ("Search by word", "cents", "Round invoices"),
        ("Changed file", "webhooks.py", ASKED),
    ):
        main.get_by_label(label).fill(text)
        expect(rows).to_have_count(1)
        expect(rows).to_contain_text(found)
        main.get_by_label(label).fill("zzqxj")
        expect(main).to_contain_text("Nothing matches")
        main.get_by_label(label).fill("")
    main.get_by_label("Agent").select_option("claude-code")
    expect(rows).to_have_text([ASKED])

    dashboard.open("sessions", kind="commit")
    rows.click()
    dashboard.click("Forget")
    dashboard.submit("Forget")
    expect(rows).to_have_count(0)


def test_a_session_shows_what_was_told_and_can_be_corrected(agent, dashboard, memory):
    [note] = memory.call("list_memories").memories
    memory.call("edit", id=note.id, content="Seed only with DB=sandbox")
    dashboard.open("sessions", id="one")
    panel = dashboard.main.get_by_role("region")
    stop = panel.locator(".told", has_text="byheart stopped a call")
    for text in ("DB=scratch", "Edited since", "command:make seed"):
        expect(stop).to_contain_text(text)
    dashboard.check()

    dashboard.click("Not relevant here", stop)
    dashboard.submit("Stop guarding")
    assert memory.call("deliveries", dismissed=True).total == 1
    dashboard.click("Undo", dashboard.toasts)
    expect(stop.get_by_role("button")).to_have_text("Not relevant here")

    panel.locator(".turn > .inset p").select_text()
    dashboard.click("Save as a note")
    expect(dashboard.dialog.get_by_label("Text")).to_have_value(ASKED)
    dashboard.submit("Save", {"Text": "The queue retries webhooks"})
    expect(panel).to_contain_text("1 memory")

    dashboard.page.set_viewport_size({"width": 375, "height": 740})
    dashboard.check()
    dashboard.click("Forget this session")
    dashboard.submit("Forget")
    assert memory.call("timeline_entry", id="one").turns == []
    assert memory.call("list_memories").total == 2


def test_an_answers_code_and_bold_words_are_set_and_stay_text(agent, dashboard):
    agent.prompt("Now write a regression test for the duplicate delivery")
    answer = f"**Done** for `src/**/*.py`:\n```html\n{MARKUP}\n```\nThat covers the retries."
    agent.answer("Stop", last_assistant_message=answer)
    dashboard.open("sessions", id="one")
    turn = dashboard.main.locator(".turn").last
    expect(turn.locator("> pre")).to_have_text(MARKUP)
    expect(turn.locator("> p")).to_have_text(["Done for src/**/*.py:", "That covers the retries."])
    dashboard.check()


def test_an_open_page_follows_agents_and_keeps_what_is_typed(agent, dashboard, memory):
    dashboard.open("overview")
    expect(dashboard.main.locator(".stat", has_text="Calls stopped")).to_contain_text("1")
    dashboard.open("sessions", id="one")
    dashboard.click("Save as a note")
    field = dashboard.dialog.get_by_label("Text")
    field.fill("Half a thou")
    agent.prompt("Now write a regression test for the duplicate delivery")
    expect(dashboard.main).to_contain_text("write a regression test")
    expect(field).to_have_value("Half a thou")
    expect(field).to_be_focused()

    dashboard.open("issues")
    memory.call("track", action="create", title="Flaky CI")
    expect(dashboard.main).to_contain_text("Flaky CI")
    dashboard.open("projects")
    memory.remember("Elsewhere", project="fresh")
    expect(dashboard.main).to_contain_text("fresh")


def test_an_idle_page_only_asks_for_the_stamp_and_says_when_it_cannot(dashboard, memory):
    id = memory.remember("Port 80").id
    dashboard.open("sessions")
    expect(dashboard.main).to_contain_text("No sessions yet")
    dashboard.open("memories", q="port", id=id)
    page, asked = dashboard.page, []
    page.wait_for_event("requestfinished", lambda request: "change_stamp" in request.url)
    dashboard.settle()
    page.on("request", lambda request: asked.append(request.url.rpartition("/")[2]))
    for _ in range(2):
        page.wait_for_event("requestfinished")
    assert set(asked) == {"change_stamp"}

    dashboard.open("sessions", id="unknown")
    expect(dashboard.main.get_by_role("alert")).to_contain_text("This no longer exists")
    dashboard.refused(404)
    page.route("**/change_stamp", lambda route: route.fulfill(status=503), times=1)
    expect(dashboard.main).to_contain_text("This page is not being updated")
    dashboard.refused(503)
