"""Time each page of the dashboard in Chromium until it is usable, and what an open page costs.

    python benchmarks/dashboard.py DATA/til-filler --size 100000 [--home FOLDER]

The store is made as `lived_in.py` describes, and kept in FOLDER if one is given. A page is usable
once it has its heading and no part of it is loading; the network's canvas is timed apart from its
list. `start` is a new browser profile the moment a server gives its link, and `first` the same five
seconds later; `reload` is that address again, and `switch` a link in the sidebar.

A change is written by another process, at a random moment, and timed until an open page shows it.
An idle page's cost is the CPU time of the server and of all Chromium's processes, beside that with
a blank page. The network's frames are drawn in software, with no graphics card.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import lived_in
import psutil
from playwright.sync_api import Browser, Page, sync_playwright

PAGES = """overview memories memories?q=git+rebase review tags network deliveries sessions
    sessions?q=git+rebase sessions?file=file12 sessions?id={last} status issues
    tasks consolidation transfer health projects connect"""
REPEATS = 3
FRAMES = 60
IDLE_MILLISECONDS = 5000
CHANGES = 10
WATCHED_SECONDS = 20
PARTS = ("pages", "changes", "idle", "frames")

WATCH = """
window.marks = {};
new MutationObserver(() => {
  const mark = (name, holds) => (holds ? (marks[name] ??= performance.now()) : delete marks[name]);
  const isBusy = document.querySelector("[aria-busy=true]:not(.stage)");
  mark("usable", document.querySelector("main h1") && !isBusy);
  mark("drawn", document.querySelector(".stage[aria-busy=false]"));
}).observe(document, { subtree: true, childList: true, attributes: true });
"""
SETTLED = """() => !document.querySelector("[aria-busy=true]") &&
  performance.now() - marks.usable > 400"""
SWITCH = """(hash) => {
  window.marks = { start: performance.now() };
  location.hash = hash + (hash.includes("?") ? "&" : "?") + location.hash.match(/project=\\w+/);
}"""
SHOWS = "(text) => document.querySelector('main').textContent.includes(text)"
TURN = """async (count) => {
  const [canvas, times] = [document.querySelector("canvas"), []];
  for (let frame = 0; frame <= count; frame++) {
    canvas.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowLeft" }));
    await new Promise(requestAnimationFrame);
    // Reading a pixel waits until the frame is really drawn.
    const gl = canvas.getContext("webgl2");
    gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4));
    times.push(performance.now());
  }
  return times.slice(1).map((time, place) => time - times[place]);
}"""


@contextmanager
def visiting(browser: Browser, home: Path) -> Iterator[tuple[Page, str, int]]:
    """A blank page that is signed in to a new server, and that server's address and process."""
    command = [sys.executable, "-m", "byheart", "web", "--port", "0", "--no-open", "--quiet"]
    settings = {"BYHEART_HOME": str(home), "BYHEART_STORE": str(home / "memory.db")}
    settings["BYHEART_CONSOLIDATION_ENABLED"] = "false"  # a due run would change the store
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=os.environ | settings, **output) as server:
        try:
            link = next(word for line in server.stdout for word in line.split() if b"code=" in word)
            url, code = link.decode().partition("#")[0], link.decode().partition("code=")[2]
            with browser.new_context(viewport={"width": 1360, "height": 860}) as profile:
                answer = profile.request.post(f"{url}auth/login", data={"code": code}).json()
                profile.add_init_script(f"localStorage['byheart.session'] = '{answer['session']}'")
                profile.add_init_script(WATCH)
                profile.set_default_timeout(120_000)
                page = profile.new_page()
                yield page, url, server.pid
        finally:
            server.terminate()


def milliseconds(page: Page) -> dict[str, float]:
    page.wait_for_function(SETTLED, polling=200)
    if failures := page.get_by_role("alert").all_inner_texts():
        raise SystemExit(f"{page.url}: {failures[0]}")
    marks = page.evaluate("marks")
    start = marks.pop("start", 0)
    return {name: at - start for name, at in marks.items()}


def time_page(browser: Browser, home: Path, name: str) -> None:
    with visiting(browser, home) as (page, url, _):
        page.goto(f"{url}#/{name}")
        start = milliseconds(page)
    with visiting(browser, home) as (page, url, _):
        page.wait_for_timeout(IDLE_MILLISECONDS)
        page.goto(f"{url}#/{name}")
        first, reloads, switches = milliseconds(page), [], []
        for _ in range(REPEATS):
            page.reload()
            reloads.append(milliseconds(page))
            for target in ("transfer" if name == "connect" else "connect", name):
                page.evaluate(SWITCH, f"#/{target}")
                times = milliseconds(page)
            switches.append(times)
    for mark in sorted(first, reverse=True):
        later = (statistics.median(one[mark] for one in runs) for runs in (reloads, switches))
        label = name if mark == "usable" else f"{name}, drawn"
        print(
            f"{label:24}",
            *(f"{ms:7.0f}" for ms in (start[mark], first[mark], *later)),
            flush=True,
        )


def time_changes(browser: Browser, home: Path) -> None:
    print(f"\n{'ms until a change shows':24}  median   most")
    with visiting(browser, home) as (page, url, _), lived_in.opened(home) as memory:
        for name in ("memories", "sessions"):
            page.goto("about:blank")
            page.goto(f"{url}#/{name}")
            milliseconds(page)
            times, ids = [], []
            for _ in range(CHANGES):
                page.wait_for_timeout(1000 + 1000 * random.random())
                word = f"change-{time.time_ns()}"
                ids.append(memory.remember(word, session=word).id)
                written = time.perf_counter()
                page.wait_for_function(SHOWS, arg=word, polling=20)
                times.append(1000 * (time.perf_counter() - written))
            memory.call("archive", ids=ids)
            print(f"{name:24} {statistics.median(times):7.0f}{max(times):7.0f}", flush=True)


def cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes if process.is_running())


def time_idle(browser: Browser, home: Path) -> None:
    print(f"\n{'idle, % of a core':24}  server browser")
    with visiting(browser, home) as (page, url, server):
        for name in ("overview", "sessions", "a blank page"):
            page.goto("about:blank")
            if " " not in name:
                page.goto(f"{url}#/{name}")
                milliseconds(page)
            page.wait_for_timeout(3 * IDLE_MILLISECONDS)  # the server reads the git log meanwhile
            started = psutil.Process().children(recursive=True)
            groups = [psutil.Process(server)], [one for one in started if "chrom" in one.name()]
            before = list(map(cpu_seconds, groups))
            page.wait_for_timeout(1000 * WATCHED_SECONDS)
            used = (cpu_seconds(group) - then for group, then in zip(groups, before, strict=True))
            shares = (f"{100 * seconds / WATCHED_SECONDS:7.2f}" for seconds in used)
            print(f"{name:24}", *shares, flush=True)


def time_frames(browser: Browser, home: Path) -> None:
    print(f"\n{'ms a frame, turning':24}  median    p95")
    with visiting(browser, home) as (page, url, _):
        for nodes in (400, 2000):
            page.goto("about:blank")
            page.goto(f"{url}#/network?size={nodes}")
            milliseconds(page)
            times = page.evaluate(TURN, FRAMES)
            median, worst = statistics.median(times), statistics.quantiles(times, n=20)[-1]
            print(f"{f'up to {nodes:,} nodes':24} {median:7.1f}{worst:7.1f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--home", type=Path, help="A store that is there already is used as it is.")
    parser.add_argument("--pages", default=PAGES, help="Separated by spaces.")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = (given.home or Path(scratch)).resolve()
        if not (home / "memory.db").exists():
            with ProcessPoolExecutor(1) as pool:
                pool.submit(lived_in.build, home, given.data, given.size).result()
        with lived_in.opened(home) as memory:
            print(f"{memory.call('check_health').memories:,} memories")
            last = memory.call("timeline", kind="session", agent="codex").entries[0].id
            for past in memory._app.services.pasts.all():
                past.wait(3600)  # or every server would begin by embedding the turns and commits
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"),
                args=["--enable-unsafe-swiftshader", "--disable-background-networking"],
            )
            if "pages" in given.parts:
                print(f"\n{'ms until usable':24}   start   first  reload  switch")
                for name in given.pages.format(last=last).split():
                    time_page(browser, home, name)
            others = {"changes": time_changes, "idle": time_idle, "frames": time_frames}
            for part in (others[name] for name in given.parts if name in others):
                part(browser, home)


if __name__ == "__main__":
    main()
