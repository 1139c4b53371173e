"""The dashboard in Chromium, as a person uses it."""

import shutil
import subprocess
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from urllib.parse import urlencode

from filelock import FileLock
from playwright.sync_api import expect, sync_playwright

from support.front_doors import PATIENCE_SECONDS

ROOT = Path(__file__).parents[2]
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--enable-unsafe-swiftshader",  # WebGL without a graphics card
]
MARKUP = '<b id="made">bold</b><img src=x onerror=alert(1)>'

_SERIOUS_FINDINGS = """async () => {
  const { violations } = await axe.run({ resultTypes: ["violations"], preload: false });
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
}"""
_REPORT_VIOLATIONS = """addEventListener("securitypolicyviolation", (event) =>
  console.error(`${event.violatedDirective} blocked ${event.blockedURI}`))"""

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


@cache
def axe_source():
    script = ROOT / "node_modules/axe-core/axe.min.js"
    (ROOT / ".pytest_cache").mkdir(exist_ok=True)
    with FileLock(ROOT / ".pytest_cache/npm.lock"):
        if not script.exists():
            subprocess.run(["npm", "ci", "--ignore-scripts"], cwd=ROOT, check=True)
    return script.read_text("utf-8")


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "These tests need chromium on the PATH."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield browser
        browser.close()


class Dashboard:
    """A new browser profile. `errors` gathers console errors, exceptions and blocked content."""

    def __init__(self, browser, site, **options):
        usual = {"viewport": {"width": 1360, "height": 860}, "locale": "en-US"}
        self.context = browser.new_context(**usual | options, reduced_motion="reduce")
        self.context.set_default_timeout(PATIENCE_SECONDS * 1000)
        self.context.add_init_script(_REPORT_VIOLATIONS)
        self.site, self.page, self.errors = site, self.context.new_page(), []
        self.page.on("console", lambda said: said.type == "error" and self.errors.append(said.text))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.main, self.dialog = self.page.get_by_role("main"), self.page.get_by_role("dialog")
        self.toasts = self.page.locator(".toasts")

    def sign_in(self, token=None):
        """Keeps a session as the sign-in page would. By default it is the operator's."""
        client = self.site.sign_in(token=token) if token else self.site.sign_in()
        secret = client.headers["Authorization"].removeprefix("Bearer ")
        self.context.add_init_script(f"localStorage['byheart.session'] ??= '{secret}'")
        return self

    def open(self, name, **params):
        self.page.goto(f"{self.site.url.rstrip('/')}/#/{name}?{urlencode(params)}")
        self.settle()

    def settle(self):
        """Waits until nothing is loading."""
        self.page.wait_for_function(
            """() => new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(
              document.querySelector("h1") && !document.querySelector("[aria-busy=true]")))))"""
        )
        expect(self.page.locator("h1")).to_be_attached()
        expect(self.page.locator("[aria-busy=true]")).to_have_count(0)

    def click(self, name, within=None):
        self.page.mouse.move(0, 0)  # or two quick clicks in one place would be a double click
        (within or self.main).get_by_role("button", name=name, exact=True).click()

    def submit(self, name, fields=None):
        """Fills the open dialog by label, presses its button and waits for the page to follow."""
        for label, value in (fields or {}).items():
            self.dialog.get_by_label(label, exact=True).fill(value)
        self.click(name, self.dialog)
        expect(self.dialog).to_have_count(0)
        self.settle()

    def stop_updates(self):
        """Leaves the page as it is when another writes, as in the second before it notices."""
        self.page.route("**/change_stamp", lambda route: route.fulfill(json={"stamp": None}))

    def refused(self, status):
        """Takes the console's line on a request that the test meant to be refused."""
        self.page.evaluate("0")  # lets the console's events through
        self.errors.remove(next(line for line in self.errors if f"status of {status}" in line))

    def check(self):
        """No serious axe finding in either theme, no element from MARKUP, no sideways scroll."""
        self.settle()
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(axe_source())
        for scheme in ("dark", "light"):
            self.page.emulate_media(color_scheme=scheme)
            expect(self.page.locator("html")).to_have_attribute("data-theme", scheme)
            assert self.page.evaluate(_SERIOUS_FINDINGS) == []
        assert self.page.locator("#made, img[src=x]").count() == 0
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
