"""Builds the last commit, installs it as users would, and runs the main job outside the checkout.

    python scripts/check_release.py NEWEST_PYTHON [NUMBER ...]

Run it with the oldest supported Python, and name the newest. It needs git, uv and the network.
Numbers choose among the installs. The model is kept in BYHEART_MODELS, if that is set.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
import urllib.request
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = "Scripts" if os.name == "nt" else "bin"
LARGEST_MB = {"wheel": 3, "sdist": 4}
PATIENCE_SECONDS = 900
UVX = ("uv", "tool", "run")  # which `uvx` is short for
NOTE = "We chose Dramatiq over Celery, because its retries are simpler"
DRIVERS = "from byheart.stores import chroma, mongodb, postgres, redis"


class Install(NamedTuple):
    source: str
    installer: str
    python: str
    dependencies: str
    extras: str = ""
    node: bool = True


# Each source meets each installer, each Python and each end of the dependencies' ranges. The lowest
# go with the oldest Python only, since most of them have no wheel for the newest.
INSTALLS = (
    Install("wheel", "pip", "oldest", "lowest", "[all]"),
    Install("wheel", "pipx", "oldest", "newest"),
    Install("wheel", "uvx", "newest", "newest", "[all]"),
    Install("sdist", "pip", "newest", "newest", node=False),
    Install("sdist", "pipx", "oldest", "lowest"),
    Install("sdist", "uvx", "oldest", "newest"),
    Install("git", "pip", "oldest", "newest", node=False),
    Install("git", "pipx", "newest", "newest"),
    Install("git", "uvx", "oldest", "lowest"),
)


class Failure(Exception):
    pass


def expect(holds: object, problem: str) -> None:
    if not holds:
        raise Failure(problem)


class Shell:
    """Runs commands in a folder of its own, where byheart has a home of its own."""

    def __init__(self, folder: Path, **variables: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        kept = {n: v for n, v in os.environ.items() if not n.startswith(("BYHEART_", "PYTHON"))}
        self.folder = folder
        self.variables = {**kept, "BYHEART_HOME": str(folder / "home"), **variables}

    def __call__(self, *command: object, typed: str = "") -> str:
        words = list(map(str, command))
        done = subprocess.run(
            words, input=typed, capture_output=True, timeout=PATIENCE_SECONDS, **self._options
        )
        expect(not done.returncode, f"{' '.join(words)}\n{(done.stdout + done.stderr)[-3000:]}")
        return done.stdout

    @contextmanager
    def talking_to(self, *command: object) -> Iterator[subprocess.Popen[str]]:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(list(map(str, command)), **pipes, **self._options) as process:
            try:
                yield process
            finally:
                process.terminate()

    def hide_node(self) -> None:
        """Node often shares a folder with git and the system's tools, so those are linked."""
        links = self.folder / "without-node"
        links.mkdir()
        folders = []
        for folder in os.get_exec_path(self.variables):
            if not any(shutil.which(name, path=folder) for name in ("node", "npm")):
                folders.append(folder)
            elif os.name != "nt":
                for program in Path(folder).iterdir():
                    link = links / program.name
                    if not re.match("node|np[mx]", program.name) and not link.is_symlink():
                        link.symlink_to(program)
        self.variables["PATH"] = os.pathsep.join([*folders, str(links)])

    @property
    def _options(self) -> dict:
        return {"cwd": self.folder, "env": self.variables, "encoding": "utf-8"}


def build(shell: Shell) -> dict[str, str]:
    """The URL of each source. The wheel is built from the sdist."""
    clone, dist = shell.folder / "clone", shell.folder / "dist"
    shell("git", "clone", "--quiet", ROOT, clone)
    shell("uv", "build", "--quiet", "--python", sys.executable, "--out-dir", dist, clone)
    [wheel], [sdist] = dist.glob("*.whl"), dist.glob("*.tar.gz")
    tracked = set(shell("git", "-C", clone, "ls-files", "-z").split("\0"))
    with zipfile.ZipFile(wheel) as archive:
        in_wheel = {f"src/{name}" for name in archive.namelist() if ".dist-info/" not in name}
    with tarfile.open(sdist) as archive:
        in_sdist = {name.partition("/")[2] for name in archive.getnames()} - {"PKG-INFO"}
    package = {name for name in tracked if name.startswith("src/")}
    for kind, file, names in (("wheel", wheel, in_wheel), ("sdist", sdist, in_sdist)):
        megabytes = file.stat().st_size / 1e6
        print(f"{file.name}: {len(names)} files, {megabytes:.1f} MB", flush=True)
        stray = {name for name in names - tracked if "/static/vendor/" not in name}
        expect(not stray, f"The {kind} holds {sorted(stray)}.")
        expect(package <= names, f"The {kind} lacks {sorted(package - names)}.")
        expect(megabytes <= LARGEST_MB[kind], f"The {kind} is past {LARGEST_MB[kind]} MB.")
    return {"wheel": wheel.as_uri(), "sdist": sdist.as_uri(), "git": f"git+{clone.as_uri()}"}


def install(shell: Shell, how: Install, wanted: str, python: str, floors: Path) -> Path:
    """Returns the command."""
    limits = ["--constraint", floors.as_posix()] if how.dependencies == "lowest" else []
    if how.installer == "pip":
        programs = shell.folder / "venv" / PROGRAMS
        shell(python, "-m", "venv", programs.parent)
        shell(programs / "python", "-m", "pip", "install", *limits, wanted)
    elif how.installer == "pipx":
        programs = shell.folder / "programs"
        places = {"HOME": "pipx", "BIN_DIR": "programs", "MAN_DIR": "man"}
        shell.variables |= {f"PIPX_{n}": str(shell.folder / v) for n, v in places.items()}
        shell.variables["PIPX_DEFAULT_BACKEND"] = "pip"
        shell(*UVX, "pipx", "install", "--python", python, f"--pip-args={' '.join(limits)}", wanted)
    else:
        uvx = [*UVX, "--python", python, *limits, "--from", wanted]
        shell(*uvx, "byheart", "--version")
        programs = Path(shell(*uvx, "python", "-c", "import sys; print(sys.prefix)")[:-1], PROGRAMS)
    if how.extras:
        shell(programs / "python", "-c", DRIVERS)
    return programs / "byheart"


def do_the_main_job(shell: Shell, byheart: Path) -> None:
    shell("git", "init", "--quiet")
    shell(byheart, "model", "fetch")
    shell(byheart, "remember", "Invoices round half-even, as the ledger does")
    shell(byheart, "remember", NOTE, "--pin")
    found = json.loads(shell(byheart, "recall", "which task queue?", "--date", "today", "--json"))
    best = [hit["content"] for hit in found["memories"][:1]]
    expect(best == [NOTE], f"A recall by meaning gave {found}.")
    _call_over_mcp(shell, byheart)
    start = {"hook_event_name": "SessionStart", "session_id": "one", "cwd": str(shell.folder)}
    briefing = shell(byheart, "hook", "claude-code", typed=json.dumps(start))
    expect(NOTE in briefing, f"The hook gave {briefing!r}.")
    _load_the_dashboard(shell, byheart)
    shell(byheart, "export", "export.jsonl")
    shell(byheart, "import", "byheart", "export.jsonl")


def _call_over_mcp(shell: Shell, byheart: Path) -> None:
    client = {"capabilities": {}, "clientInfo": {"name": "check", "version": "1"}}
    recall = {"name": "recall", "arguments": {"query": "which task queue?", "top_k": 1}}
    with shell.talking_to(byheart, "mcp") as server:
        for message in (
            {"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25"} | client},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": recall},
        ):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            answer = server.stdout.readline() if "id" in message else ""
    expect(NOTE in answer, f"The MCP call gave {answer!r}.")


def _load_the_dashboard(shell: Shell, byheart: Path) -> None:
    """The page, and every file that it names, or that those name."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    named = re.compile(r"""["']((?:\.|static/)[\w./-]+\.(?:m?js|css|svg|woff2))["']""")
    with shell.talking_to(byheart, "web", "--port", "0", "--no-open", "--quiet") as server:
        expect(link := server.stdout.readline().strip(), "The dashboard did not start.")
        urls = [urljoin(link, "/")]
        for url in urls:
            try:
                with direct.open(url, timeout=PATIENCE_SECONDS) as response:
                    text = response.read().decode(errors="replace")
            except OSError as error:
                raise Failure(f"{url}: {error}") from error
            paths = named.findall(text)
            urls += {urljoin(url if path[0] == "." else link, path) for path in paths} - set(urls)
    expect(any("/scene-" in url for url in urls), "The dashboard is not served from its bundle.")
    for ending in ("main.js", "main.css", ".woff2"):
        expect(any(url.endswith(ending) for url in urls), f"The dashboard names no {ending}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("newest_python")
    parser.add_argument("numbers", nargs="*", type=int)
    options = parser.parse_args()
    if unknown := set(options.numbers) - set(range(1, len(INSTALLS) + 1)):
        parser.error(f"there is no install {unknown.pop()}")
    pythons = {"oldest": sys.executable, "newest": options.newest_python}
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        builder = Shell(Path(scratch).resolve())
        models = Path(os.environ.get("BYHEART_MODELS") or builder.folder / "models").resolve()
        sources, floors = build(builder), builder.folder / "floors.txt"
        lowest = "pip compile clone/pyproject.toml --extra all --resolution lowest-direct"
        builder("uv", *lowest.split(), "--python", sys.executable, "--output-file", floors)
        for number, how in enumerate(INSTALLS, 1):
            if options.numbers and number not in options.numbers:
                continue
            shell = Shell(builder.folder / str(number), BYHEART_MODELS=str(models))
            python, started, outcome = pythons[how.python], time.monotonic(), "ok"
            if not how.node:
                shell.hide_node()
            try:
                wanted = (how.extras and f"byheart{how.extras} @ ") + sources[how.source]
                byheart = install(shell, how, wanted, python, floors)
                try:
                    do_the_main_job(shell, byheart)
                finally:
                    shell(byheart, "stop")
            except Failure as failure:
                failures, outcome = failures + 1, f"FAILED: {failure}"
            print(
                f"{number}. {how.source}{how.extras} by {how.installer}"
                f"{'' if how.node else ' without Node'}, {shell(python, '--version').strip()}, "
                f"{how.dependencies} dependencies, {time.monotonic() - started:.0f} s: {outcome}",
                flush=True,
            )
    sys.exit(bool(failures))


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(str(failure))
