"""Each page when there is nothing to show, when something is amiss, and when the server fails."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

EMPTY = {
    "memories": "No memories yet",
    "review": "Nothing to review",
    "tags": "No tags yet",
    "network": "Nothing is saved here yet",
    "status": "No status yet",
    "issues": "No issues yet",
    "tasks": "No tasks yet",
    "consolidation": "No runs yet",
    "connect": "Waiting for a new memory",
}


def test_each_page_when_empty_and_when_the_server_fails(dashboard, memory):
    project = memory.call("add_project", name="bare").id
    for page, text in EMPTY.items():
        dashboard.open(page, project=project)
        expect(dashboard.main).to_contain_text(text)
    failure = {"error": {"code": "store_unavailable", "message": "The disk is full."}}
    dashboard.page.route("**/api/v1/*", lambda route: route.fulfill(status=503, json=failure))
    dashboard.page.reload()
    for page in [*EMPTY, "health", "projects"]:
        dashboard.open(page, project=project)
        alert = dashboard.main.get_by_role("alert").first
        expect(alert).to_contain_text("The server could not do this. The disk is full.")
    dashboard.page.close()
    dashboard.errors[:] = [line for line in dashboard.errors if "status of 503" not in line]


@pytest.mark.parametrize(
    ("change", "badge"),
    [({"unembedded": 3}, "Needs attention"), ({"store_problems": ["It is damaged."]}, "Problem")],
)
def test_health_shows_a_warning_and_a_problem(dashboard, memory, change, badge):
    memory.remember("Port 80")
    health = memory.call("check_health").model_dump(mode="json") | change | {"state": "warning"}
    dashboard.page.route("**/check_health", lambda route: route.fulfill(json=health))
    dashboard.open("health")
    expect(dashboard.main.locator(".checks")).to_contain_text(badge)
    expect(dashboard.main).to_contain_text("Something needs attention")


def test_the_servers_errors_and_notices_are_in_the_pages_language(visit, memory):
    id = memory.remember("Port 80").id
    reader = visit(locale="de-DE").sign_in()
    reader.open("memories", id=id)
    reader.click("Bearbeiten")
    reader.dialog.locator("[name=title]").fill("x" * 5000)
    reader.click("Speichern", reader.dialog)
    expect(reader.dialog.get_by_role("alert")).to_contain_text("Titel: höchstens")
    reader.refused(400)
    reader.dialog.locator("[name=title]").fill("")
    reader.submit("Speichern", {"Text": "Port 81 <private>and 82</private>"})
    expect(reader.toasts).to_contain_text("„Port 81")
    expect(reader.toasts).to_contain_text("privater Text")


def test_stale_reasons_and_skipped_lines_are_in_the_pages_language(visit, memory, project):
    (code := project / "config.py").write_text("TIMEOUT = 30\n")
    id = memory.remember("`TIMEOUT = 30` in config.py is the carrier's limit").id
    code.write_text("TIMEOUT = 60; RETRIES = 2\n")
    reader = visit(locale="de-DE").sign_in()
    for page, params in (("review", {}), ("memories", {"id": id})):
        reader.open(page, **params)
        expect(reader.main).to_contain_text("In config.py:1 steht jetzt TIMEOUT = 60; RETRIES = 2")

    def choose(data):
        file = {"name": "notes.csv", "mimeType": "text/csv", "buffer": data}
        reader.main.locator("[type=file]").set_input_files(file)

    reader.open("transfer")
    choose(b"content,date\nA,01/02/2024\nB,2024-01-02,x\n")
    expect(reader.main.locator("td.main")).to_contain_text(["Datum ist unklar", "mehr Zellen"])
    choose("content\nPlain\nCafé\n".encode("cp1252"))
    expect(reader.main.get_by_role("alert")).to_contain_text("Zeile 3 ist nicht in UTF-8")
    reader.refused(400)


def test_signing_out_of_a_session_that_has_ended(dashboard, site):
    dashboard.open("projects")
    secret = dashboard.page.evaluate("localStorage['byheart.session']")
    site.client().post("/auth/logout", json={}, headers={"Authorization": f"Bearer {secret}"})
    dashboard.click("Sign out", dashboard.page)
    expect(dashboard.page.get_by_label("Access token")).to_be_focused()
    expect(dashboard.toasts).to_be_empty()
    dashboard.refused(401)


def test_the_network_shows_only_what_a_search_finds(real_model, dashboard, memory):
    memory.remember("Stripe webhooks are retried for three days")
    memory.remember("The garden needs watering")
    dashboard.open("network", q="zzqxj qqwv")
    expect(dashboard.main).to_contain_text("Nothing matches")
    assert len(memory.call("memory_network", query="stripe webhooks").nodes) == 1
