"""The overview, the network, consolidation, export and import, and health."""

import json
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from support.browser import MARKUP

from byheart.stores.sqlite import open_backup

pytestmark = pytest.mark.browser

NARROW = {"width": 360, "height": 740}


@pytest.fixture
def notes(memory):
    topics = {"deploy release staging rollout": "Decision", "invoice rounding ledger": "Error"}
    items = [
        {"content": f"{words} step{number}", "type": type, "tags": [MARKUP]}
        for words, type in topics.items()
        for number in range(6)
    ]
    return memory.remember_many([*items, {"content": f"zebra {MARKUP}"}])


def test_the_overview_charts_what_was_saved(notes, dashboard):
    dashboard.open("overview")
    main = dashboard.main

    expect(main.get_by_role("img", name="Memories saved: 13 in the last 30 days")).to_be_visible()
    expect(main.get_by_role("listitem").filter(has_text=MARKUP)).to_contain_text("12")
    main.get_by_role("radio", name="26 weeks").check()
    expect(main.get_by_role("img", name="Memories saved: 13 in the last 26 weeks")).to_be_visible()
    main.get_by_text("Show the figures").first.press("Enter")
    expect(main.get_by_role("definition")).to_have_text(["0"] * 25 + ["13"])
    dashboard.page.set_viewport_size(NARROW)
    dashboard.check()
    main.get_by_role("link", name="Decision").click()
    expect(main.get_by_text("deploy release staging")).to_have_count(6)
    expect(main.get_by_text("invoice rounding")).to_have_count(0)


def test_the_network_is_drawn_only_on_change_and_its_nodes_can_be_picked(notes, dashboard):
    dashboard.open("network")
    page, main = dashboard.page, dashboard.main
    stage, canvas, marker = (page.locator(name) for name in (".stage", "canvas", ".marker"))

    picture = canvas.screenshot()
    frames = stage.get_attribute("data-frames")
    main.get_by_role("link", name="zebra").focus()
    expect(marker).to_contain_text(MARKUP)
    box = marker.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(main.locator(".reading")).to_contain_text(f"zebra {MARKUP}")
    assert notes[-1].id in page.url
    expect(stage).to_have_attribute("data-frames", str(int(frames) + 1))
    assert canvas.screenshot() != picture

    canvas.press("ArrowLeft")
    expect(stage).to_have_attribute("data-frames", str(int(frames) + 2))
    assert marker.bounding_box() != box
    dashboard.check()


def test_without_webgl_the_list_still_reads_and_expands(memory, notes, dashboard):
    dashboard.context.add_init_script("HTMLCanvasElement.prototype.getContext = () => null")
    dashboard.page.set_viewport_size(NARROW)
    dashboard.open("network", q="zebra")
    main = dashboard.main
    memory.remember("zebra crossing, saved since")

    expect(main).to_contain_text("This browser cannot draw in 3D")
    main.get_by_role("link", name="zebra").press("Enter")
    expect(main.get_by_role("heading", name="Selected memory")).to_be_focused()
    dashboard.click("Expand")

    expect(main.get_by_role("link", name="zebra crossing")).to_contain_text("Similar")
    dashboard.check()


def test_a_consolidation_is_previewed_run_and_paused(memory, notes, dashboard):
    dashboard.open("consolidation")
    main = dashboard.main

    dashboard.click("Preview")
    expect(main).to_contain_text("Preview: nothing was changed")
    assert memory.call("scheduler_status").kept_jobs == 0
    dashboard.settle()
    dashboard.click("Run now")
    expect(main.get_by_role("table", name="Past runs")).to_contain_text("Succeeded")
    dashboard.click("Pause Weekly")
    expect(main.get_by_role("row", name="Weekly Sunday 03:00")).to_contain_text("Paused")
    dashboard.check()
    dashboard.click("Resume Weekly")
    expect(main.get_by_role("button", name="Pause Weekly")).to_be_visible()
    assert all(job.next_run_time for job in memory.call("scheduler_status").jobs)


def test_an_export_downloads_and_an_import_is_previewed_first(memory, notes, dashboard):
    dashboard.open("transfer")
    page, main = dashboard.page, dashboard.main

    def choose(name, content):
        file = {"name": name, "mimeType": "text/plain", "buffer": content}
        main.locator("input[type=file]").set_input_files(file)

    with page.expect_download() as saved:
        dashboard.click("Download the export")
    choose("export.jsonl", saved.value.path().read_bytes())
    expect(main.get_by_role("definition")).to_have_text(["0", "0", "13", "0", "0"])
    expect(main.get_by_role("button", name="Import")).to_have_count(0)

    choose(f"{MARKUP}.jsonl", json.dumps({"content": "A walrus"}).encode() + b"\n{broken\n")
    expect(main.get_by_role("table", name="Skipped lines").get_by_role("cell").first).to_have_text(
        "2"
    )
    assert memory.call("list_memories").total == 13
    dashboard.check()
    dashboard.click("Import")
    expect(main).to_contain_text("The import has finished")
    assert memory.call("list_memories").memories[0].content == "A walrus"

    choose("future.jsonl", b'{"byheart_export": 99}\n')
    expect(main.get_by_role("alert")).to_contain_text("a newer byheart")
    dashboard.refused(400)


def test_health_finds_and_repairs_a_lost_vector_and_gives_a_backup(site, notes, dashboard):
    dashboard.open("health")
    main, store = dashboard.main, site.engine.store
    dashboard.click("Check thoroughly")
    expect(main).to_contain_text("The whole store was read")
    [encoding] = store.get([f"encoding:{notes[0].id}"]).values()
    body = encoding.body.replace(site.engine.model.fingerprint, "another")
    store.write([replace(encoding, body=body, parent=encoding.revision, revision="0" * 16)])

    dashboard.click("Verify")
    expect(main).to_contain_text("12 of 13 stored memories. The index needs a repair.")
    dashboard.check()
    dashboard.click("Repair")
    expect(main).to_contain_text("13 of 13")
    with dashboard.page.expect_download() as saved:
        dashboard.click("Download a backup")
    open_backup(saved.value.path()).close()


def test_a_reader_of_an_empty_project_is_offered_only_what_it_may_do(site, visit):
    reader = visit().sign_in(site.token("ci", "atlas", may_write=False))
    offered = {}

    for name in ("overview", "network", "consolidation", "transfer", "health"):
        reader.open(name)
        expect(reader.main.get_by_role("heading", level=1)).to_contain_text(
            "import" if name == "transfer" else name.title()
        )
        reader.settle()
        offered[name] = reader.main.locator(
            "button:not(.square), input[type=file]"
        ).all_inner_texts()
        expect(reader.main.get_by_role("alert")).to_have_count(0)

    assert {name: texts for name, texts in offered.items() if texts} == {
        "transfer": ["Download the export"],
        "health": ["Verify"],
    }
