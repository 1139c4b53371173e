import re
import runpy

import pytest
from playwright.sync_api import expect
from support.browser import MARKUP, ROOT

from byheart.desktop.window import window_link

pytestmark = pytest.mark.browser

PAGES = "memories review tags deliveries sessions status issues tasks projects connect".split()  # noqa: SIM905


@pytest.fixture
def demo(home):
    runpy.run_path(str(ROOT / "scripts/demo_store.py"))["seed"](home.parent / "demo")


def test_a_link_signs_in_once_and_then_a_password_does(visit, site):
    visitor, link = visit(), site.link()
    page = visitor.page
    page.goto(link)
    expect(page.get_by_role("heading", level=1)).to_have_text("Connect an agent")
    assert "code=" not in page.url
    visitor.click("Password", page)
    visitor.submit("Save", dict.fromkeys(["New password", "New password again"], "first long one"))
    visitor.click("Sign out", page)
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
    page.goto(link)
    expect(page.get_by_role("alert")).to_be_visible()
    visitor.refused(401)
    visitor.check()

    page.locator("[name=password]").fill("first long one")
    page.keyboard.press("Enter")
    expect(page.get_by_role("navigation")).to_be_visible()
    visitor.click("Password", page)
    visitor.dialog.get_by_label("Current password").fill("first long one")
    visitor.dialog.get_by_label("New password", exact=True).fill("second long one")
    visitor.dialog.get_by_label("New password again").fill("a slip")
    visitor.click("Save", visitor.dialog)
    expect(visitor.dialog.get_by_role("alert")).to_contain_text("differ")
    visitor.submit("Save", {"New password again": "second long one"})
    site.sign_in(password="second long one")


def test_the_first_run_waits_for_a_memory(dashboard, memory):
    dashboard.page.clock.install()
    dashboard.open("", client="; echo pasted")
    expect(dashboard.main.locator(".command").first).to_have_text("byheart install")
    dashboard.main.get_by_label("Agent").select_option("codex")
    expect(dashboard.main.locator(".command").first).to_have_text("byheart install codex")
    dashboard.check()
    memory.remember("The first")
    dashboard.page.clock.fast_forward(5000)
    dashboard.main.get_by_role("link", name="Show all memories").click()
    expect(dashboard.main.locator(".rows")).to_contain_text("The first")


def test_projects_are_added_switched_renamed_and_deleted(dashboard, memory):
    memory.remember("Only in the shop")
    dashboard.open("projects")
    switch, name = dashboard.page.get_by_label("Project", exact=True), "<b id=made>blog"
    dashboard.click("Add a project")
    dashboard.submit("Add", {"Name": name})
    expect(switch.locator(":checked")).to_have_text(name)
    dashboard.check()
    dashboard.page.get_by_role("link", name="Memories").click()
    expect(dashboard.main).to_contain_text("No memories yet")
    switch.select_option(label="shop")
    expect(dashboard.main).to_contain_text("Only in the shop")
    bookmark = dashboard.page.url

    dashboard.page.get_by_role("link", name="Projects").click()
    dashboard.click("Rename shop")
    dashboard.submit("Rename", {"Name": "store"})
    dashboard.click("Delete store")
    dashboard.dialog.get_by_role("textbox").fill("stor")
    expect(dashboard.dialog.get_by_role("button", name="Delete the project")).to_be_disabled()
    dashboard.submit("Delete the project", {"Type store to confirm": "store"})
    assert [one.name for one in memory.call("list_projects").projects] == [name]
    dashboard.page.goto(bookmark)
    expect(dashboard.main).to_contain_text("There is no such project")


def test_a_read_only_token_is_offered_no_change(demo, visit, site):
    visitor = visit()
    visitor.open("tags")
    visitor.page.get_by_label("Access token").fill(site.token("guest", "shop", may_write=False))
    visitor.click("Sign in")
    expect(visitor.page.get_by_role("heading", level=1)).to_have_text("Tags")
    expect(visitor.page.get_by_role("banner").get_by_role("button")).to_have_text(["Sign out"])
    for name in PAGES:
        visitor.open(name)
        if visitor.main.locator(".rows a").count():
            visitor.main.locator(".rows a").first.click()
            visitor.settle()
        buttons = visitor.main.get_by_role("button").all()
        offered = {one.get_attribute("aria-label") or one.inner_text() for one in buttons}
        assert offered <= {"Filters", "Close", "Copy"}, name
        assert visitor.main.locator(":is(li, td) input:enabled").count() == 0, name


def test_an_outage_is_an_error_and_an_ended_session_asks_to_sign_in(dashboard, memory):
    memory.remember("Still here")
    page = dashboard.page
    failure = {"error": {"code": "store_unavailable", "message": MARKUP}}
    page.route("**/list_memories", lambda route: route.fulfill(status=503, json=failure), times=1)
    dashboard.open("memories")
    expect(page.get_by_role("alert")).to_contain_text(MARKUP)
    expect(dashboard.main).not_to_contain_text("No memories")
    dashboard.refused(503)
    dashboard.click("Try again")
    expect(dashboard.main).to_contain_text("Still here")

    dashboard.site.client(page.evaluate("localStorage['byheart.session']")).post("/auth/logout")
    dashboard.click("Filters")
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
    dashboard.refused(401)


def test_the_keyboard_and_the_theme_switch(dashboard):
    page = dashboard.page
    dashboard.open("memories")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_in_viewport()
    page.keyboard.press("Enter")
    expect(dashboard.main).to_be_focused()
    page.get_by_role("link", name="Memories").focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page).to_have_title("Review · byheart")
    expect(dashboard.main).to_be_focused()
    page.get_by_label("Dark").check()
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


def test_long_translations_fit_a_phone(demo, visit):
    def longer(message):
        return re.sub(r"(?<![{\w])\w+", lambda word: word[0] + "ü" * (len(word[0]) // 2), message)

    template = runpy.run_path(str(ROOT / "scripts/messages.py"))["dashboard_template"]()
    catalogue = {
        one.id[0] if one.pluralizable else one.id: (
            list(map(longer, one.id)) if one.pluralizable else longer(one.id)
        )
        for one in template
    }
    phone = visit(locale="de-AT", viewport={"width": 360, "height": 740}).sign_in()
    page = phone.page
    page.route("**/locales/de.json", lambda route: route.fulfill(json=catalogue))
    phone.open("memories")
    expect(page.locator("html")).to_have_attribute("lang", "de")
    expect(phone.main).to_contain_text(f"25 {longer('memories, newest first')}")
    expect(phone.main).to_contain_text("vor 3 Tagen")
    for name in PAGES:
        phone.click(longer("Menu"), page)
        page.locator(f"nav a[href^='#/{name}']").click()
        expect(page.get_by_role("heading", level=1)).to_contain_text("ü")
        phone.settle()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, name
    phone.check()
    phone.click(longer("Menu"), page)
    page.get_by_label(longer("Language")).select_option("en")
    expect(page.get_by_role("heading", level=1)).to_have_text("Connect an agent")


def test_a_browser_without_a_time_zone_or_locale_is_told_how_to_connect(dashboard, memory):
    memory.remember("Use pnpm")
    dashboard.context.add_init_script(
        "Intl.DateTimeFormat.prototype.resolvedOptions = () => ({ timeZone: 'Etc/Unknown' });"
        "Object.defineProperty(navigator, 'languages', { value: ['en-US@posix'] })"
    )
    dashboard.open("memories")
    expect(dashboard.main).to_contain_text("Use pnpm")
    dashboard.open("connect")
    expect(dashboard.main).to_contain_text("/mcp?project=p_")


def test_the_desktop_window_keeps_search_words_out_of_its_history(visit, site, memory):
    memory.remember("The codename is marmalade")
    window, visited = visit(), []
    window.page.on("framenavigated", lambda frame: visited.append(frame.url))
    window.page.goto(window_link(site.link()))
    window.page.get_by_role("link", name="Memories", exact=True).first.click()
    window.main.get_by_role("searchbox").fill("marmalade")
    window.page.wait_for_url("**/*view=*")
    window.settle()
    window.main.get_by_role("link", name="codename").click()
    expect(window.main.get_by_role("button", name="Edit", exact=True)).to_be_visible()
    window.page.go_back()
    expect(window.main.get_by_role("button", name="Edit", exact=True)).to_have_count(0)
    expect(window.main.get_by_role("searchbox")).to_have_value("marmalade")
    assert len(visited) > 3 and "marmalade" not in "".join([*visited, window.page.title()])
