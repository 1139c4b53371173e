import re
import runpy

import pytest
from playwright.sync_api import expect
from support.browser import ROOT

from byheart.locales import translations

pytestmark = pytest.mark.browser

JAPANESE = re.compile("[ぁ-ヿ一-鿿]")
TEXTS = """() => {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode.data.trim());
  for (const name of ["aria-label", "placeholder", "title"])
    for (const one of document.querySelectorAll(`[${name}]`)) texts.push(one.getAttribute(name));
  return texts;
}"""


def test_every_page_is_in_japanese_and_fits_a_phone(home, visit):
    runpy.run_path(str(ROOT / "scripts/demo_store.py"))["seed"](home.parent / "demo")
    english = {one for one, japanese in translations("ja", "dashboard").items() if one != japanese}
    stranger = visit(locale="ja-JP")
    stranger.open("overview")
    expect(stranger.page.get_by_role("heading", level=1)).to_have_text("サインイン")

    reader = visit(locale="ja-JP", viewport={"width": 360, "height": 740}).sign_in()
    page = reader.page
    reader.open("memories")
    expect(page.locator("html")).to_have_attribute("lang", "ja")
    expect(reader.main).to_contain_text(re.compile(r"記憶 \d+ 件（新しい順）"))
    links = [one.get_attribute("href") for one in page.locator("nav li a").all()]
    assert len(links) >= 15
    for link in links:
        title = page.locator(f"nav li a[href='{link}']").text_content().strip()
        reader.open(link.removeprefix("#/").partition("?")[0])
        expect(page.get_by_role("heading", level=1)).to_have_text(title)
        reader.settle()
        assert JAPANESE.search(title)
        assert english & set(page.evaluate(TEXTS)) == set(), link
        assert page.evaluate("document.documentElement.scrollWidth") == 360, link
    reader.open("connect")
    expect(reader.main).to_contain_text("byheart install --lang ja")
    reader.open("consolidation")
    expect(reader.main).to_contain_text("ありそうです。 ただし、この実行では行いません。")
    reader.check()
