import pytest
from playwright.sync_api import expect
from support.browser import MARKUP

from byheart.domain.records import Memory
from byheart.memory.stored import PROPOSAL_TAG

pytestmark = pytest.mark.browser


def rows(dashboard):
    return dashboard.main.get_by_role("list", name="Memories").get_by_role("link")


def test_a_memory_from_adding_to_forgetting(dashboard, memory):
    memory.remember("Something else")
    dashboard.open("memories")
    panel = dashboard.page.get_by_role("region", name="Memory")
    dashboard.click("Add a memory")
    fields = {"Text": f"limit is 100 {MARKUP}", "Title (optional)": MARKUP, "Tags": "<b>x</b>, api"}
    dashboard.submit("Save", fields)
    [saved] = memory.call("list_memories", tags=["api"]).memories
    assert (saved.content, saved.title) == (fields["Text"], MARKUP)
    expect(panel.get_by_role("heading", name=MARKUP)).to_be_visible()
    expect(panel.get_by_role("link", name="<b>x</b>")).to_be_visible()

    dashboard.click("Edit")
    memory.call("edit", id=saved.id, tags=["meanwhile"])
    dashboard.submit("Save", {"Text": f"limit is 500 {MARKUP}"})
    assert memory.call("show", id=saved.id).tags == ["meanwhile"]
    panel.get_by_label("History").check()
    expect(panel.locator("del")).to_have_text("100")
    expect(panel.locator("ins")).to_have_text("500")
    dashboard.check()
    dashboard.click("Undo this change")
    expect(panel.locator(".reading")).to_contain_text("limit is 100")

    dashboard.click("Pin")
    dashboard.click("Unpin")
    dashboard.click("Move to archive")
    expect(rows(dashboard)).to_have_count(1)
    dashboard.click("Undo", dashboard.toasts)
    expect(rows(dashboard)).to_have_count(2)
    dashboard.click("Move to archive")
    dashboard.click("Restore")
    expect(rows(dashboard)).to_have_count(2)

    dashboard.click("Supersede")
    dashboard.submit("Supersede", {"Text": "there is no limit"})
    [newer] = memory.call("list_memories", tags=["meanwhile"]).memories
    assert newer.supersedes == [saved.id]
    dashboard.click("Forget")
    dashboard.click("Forget", dashboard.dialog)
    expect(dashboard.dialog).to_contain_text("still stored as history")
    assert memory.recall(ids=[newer.id]) == [] != memory.recall(ids=[saved.id])
    dashboard.submit("Forget")
    expect(panel).to_have_count(0)
    assert memory.recall(ids=[saved.id]) == []


def test_a_refused_text_stays_in_its_form(dashboard, memory):
    memory.remember("Something else")
    dashboard.open("memories")
    dashboard.click("Add a memory")
    dashboard.dialog.get_by_label("Text").fill("worth keeping")
    dashboard.dialog.get_by_label("Tags").fill(",".join(map(str, range(101))))
    dashboard.click("Save", dashboard.dialog)
    expect(dashboard.dialog.get_by_role("alert")).to_contain_text("100")
    expect(dashboard.dialog.get_by_label("Text")).to_have_value("worth keeping")
    dashboard.refused(400)
    dashboard.check()
    dashboard.page.keyboard.press("Escape")
    expect(dashboard.dialog).to_contain_text("Press Escape again")
    dashboard.page.keyboard.press("Escape")
    expect(dashboard.main.get_by_role("button", name="Add a memory")).to_be_focused()


def test_search_says_why_and_drops_a_late_answer(dashboard, memory):
    memory.remember("apples keep until March")
    pears = memory.remember("pears ripen indoors")
    page, held = dashboard.page, []
    page.route(
        "**/recall",
        lambda route: (
            held.append((route, route.fetch()))
            if route.request.post_data_json["query"] == "apples"
            else route.continue_()
        ),
    )
    dashboard.open("issues")
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.insert_text("apples")
    while not held:
        page.wait_for_timeout(20)
    page.get_by_role("searchbox").fill("pears")
    expect(rows(dashboard).first.locator("mark")).to_have_text("pears")
    held[0][0].fulfill(response=held[0][1])
    dashboard.settle()
    expect(rows(dashboard).first).to_contain_text("pears")

    for key in ("ArrowDown", "End", "Home", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("region", name="Memory")).to_be_focused()
    expect(page.locator(".shares")).to_contain_text("Meaning")
    dashboard.check()
    page.keyboard.press("Escape")
    expect(rows(dashboard).first).to_be_focused()
    page.go_back()
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value("pears")
    expect(page.get_by_role("region", name="Memory")).to_contain_text(pears.id)
    page.get_by_label("Use and links").check()
    expect(page.locator("dt:text('Times used') + dd")).to_have_text("0")


def test_browsing_pages_and_filters(dashboard, memory):
    memory.remember_many(
        {"content": f"note {n}", "tags": ["even"] * (n % 2 == 0), "type": "Error" if n else "Task"}
        for n in range(30)
    )
    dashboard.open("memories")
    expect(rows(dashboard)).to_have_count(25)
    dashboard.click("Next page")
    expect(dashboard.main.get_by_text("26–30 of 30")).to_be_visible()
    dashboard.click("Filters")
    dashboard.main.get_by_label("Tag").fill("even")
    dashboard.page.keyboard.press("Enter")
    expect(rows(dashboard)).to_have_count(15)
    dashboard.main.get_by_label("Type").select_option("Task")
    dashboard.page.reload()
    expect(rows(dashboard)).to_contain_text(["note 0"])
    dashboard.main.get_by_label("Only pinned").check()
    expect(dashboard.main.get_by_text("No memory matches")).to_be_visible()
    dashboard.check()
    dashboard.click("Clear the filters")
    expect(rows(dashboard)).to_have_count(25)


def test_the_review_settles_each_concern(dashboard, memory):
    memory.remember("The rate limit is 100 requests", created_at="10 days ago")
    newer = memory.remember("The rate limit is 500 requests")
    memory.remember(f"Jenkins builds {MARKUP}", created_at="2020-01-01")
    for port in (80, 81):
        memory.remember(f"Our proxy listens on port {port}", created_at=f"{100 - port} days ago")
    proposed = memory.remember("Lint before pushing", [PROPOSAL_TAG])
    dashboard.open("review")
    concerns = dashboard.main.get_by_role("listitem")
    expect(concerns).to_have_count(4)
    expect(concerns.first).to_contain_text(f"byheart share {proposed.id}")
    expect(concerns.last).to_contain_text(MARKUP)
    dashboard.check()
    dashboard.click("Keep the newer", concerns.filter(has_text="rate limit"))
    dashboard.click("Merge", concerns.filter(has_text="proxy"))
    dashboard.submit("Merge", {"Text": "The proxy has two ports"})
    dashboard.click("Still true")
    dashboard.click("Keep it to myself")
    expect(dashboard.main.get_by_text("Nothing to review")).to_be_visible()
    left = {one.content for one in memory.call("list_memories").memories}
    kept = {newer.content, proposed.content, f"Jenkins builds {MARKUP}"}
    assert left == {*kept, "The proxy has two ports"}


def test_tags_are_renamed_merged_and_deleted(dashboard, memory):
    names = ["<b id=made>bold</b>", "db", "database", "old", "secret"]
    memory.remember_many({"content": f"note {n}", "tags": [tag]} for n, tag in enumerate(names))
    dashboard.open("tags")
    for tag in ("db", "database"):
        dashboard.main.get_by_label(f"Select {tag}").check()
    dashboard.check()
    dashboard.click("Merge")
    dashboard.submit("Merge", {"Into the tag": "data"})
    dashboard.click(f"Rename {names[0]}")
    dashboard.submit("Rename", {"New name": "plain"})
    dashboard.main.get_by_label("Select old").check()
    dashboard.click("Delete")
    dashboard.submit("Delete")
    dashboard.main.get_by_label("Select secret").check()
    dashboard.click("Forget their memories")
    dashboard.submit("Forget", {"Type 1 to confirm": "1"})
    expect(dashboard.main.get_by_role("link")).to_have_text(["data", "plain"])
    left = {one.content: one.tags for one in memory.call("list_memories").memories}
    assert left == {"note 0": ["plain"], "note 1": ["data"], "note 2": ["data"], "note 3": []}


def test_stale_notes_and_team_notes_are_marked(dashboard, memory, project):
    (project / "limits.py").write_text("MAX_BATCH = 50\n")
    memory.remember("The exporter sends `MAX_BATCH = 50` orders, in `limits.py`.")
    (project / "limits.py").write_text("MAX_BATCH = 200\n")
    (project / ".byheart/notes").mkdir(parents=True)
    (project / ".byheart/notes/hotfixes.md").write_text(f"Hotfixes start at a tag {MARKUP}")
    dashboard.open("memories")
    panel = dashboard.page.get_by_role("region", name="Memory")
    rows(dashboard).filter(has_text="Team note").click()
    expect(panel).to_contain_text("edit .byheart/notes/hotfixes.md")
    expect(panel.get_by_role("button", name="Edit")).to_have_count(0)
    dashboard.check()
    rows(dashboard).filter(has_text="Stale").click()
    expect(panel).to_contain_text("MAX_BATCH = 200")
    dashboard.click("Still true")
    expect(rows(dashboard).filter(has_text="Stale")).to_have_count(0)


def test_triggers_are_edited_and_a_rival_edit_is_taken(dashboard, memory, site):
    saved = memory.remember("Seed the scratch database", triggers=["make seed"], guard=True)
    stored = site.engine.store.get([saved.id])[saved.id]
    rivalled = stored.read(Memory).model_copy(update={"rivals": {"content": [f"Seed {MARKUP}"]}})
    site.engine.store.write([stored.revised(rivalled)])
    dashboard.open("memories", id=saved.id)
    panel = dashboard.page.get_by_role("region", name="Memory")
    expect(panel.locator("ins")).to_contain_text("bold")
    dashboard.check()
    dashboard.click("Take this version")
    expect(panel.locator("ins")).to_have_count(0)
    dashboard.click("Triggers")
    expect(dashboard.dialog.get_by_label("Guards")).to_have_value("command:make seed")
    dashboard.submit("Save", {"Triggers": "file:*.sql\nerror:a, b", "Guards": ""})
    shown = memory.call("show", id=saved.id)
    assert (shown.content, shown.conflict) == (f"Seed {MARKUP}", None)
    assert (shown.triggers, shown.guards) == (["file:*.sql", "error:a, b"], [])
    expect(panel).to_contain_text("file:*.sql")
