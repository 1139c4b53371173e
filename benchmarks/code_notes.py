"""How many notes arrive with the file or the error that they are about, through the hooks.

Usage: python benchmarks/code_notes.py FOLDER [NAME...] [--split tune] [--misses]

FOLDER has each codebase in repos/NAME, and its labels in SPLIT/NAME: notes.jsonl with
{id, text, files}, and perhaps errors.jsonl with {output, notes}.
"""

import argparse
import json
import os
import re
import tempfile
import time
import uuid
from collections import Counter
from pathlib import Path
from statistics import median

from byheart import catalog
from byheart.daemon.host import Host
from byheart.memory.anchors.tree import WorkingTree, unhurried
from byheart.relay import link
from byheart.scan.facts import ASIDE, language_of


def read(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def measure(host: Host, root: Path, labels: Path, shows_misses: bool) -> str:
    notes, names, times = read(labels / "notes.jsonl"), {}, []
    caller = host.app.local_caller(root)
    for note in notes:
        saved = catalog.find("remember").run(host.app, caller, {"content": note["text"]})
        names[re.search(r"m_\w{12}", saved.text())[0]] = note["id"]

    def deliver(event: str, **fields: object) -> set[str]:
        """The notes that one hook brings to a new conversation."""
        common = {"hook_event_name": event, "session_id": uuid.uuid4().hex, "cwd": str(root)}
        request = {"kind": "hook", "client": "claude-code", "deadline": time.time() + 60}
        payload = json.dumps(common | fields).encode()
        began = time.perf_counter()
        output = host.answer({**link.origin(), **request, "payload": payload})["output"].decode()
        times.append(time.perf_counter() - began)
        return {name for id, name in names.items() if f"- {id}" in output}

    counts, texts = Counter(), {note["id"]: note["text"] for note in notes}

    def score(kind: str, subject: str, wanted: set[str], given: set[str]) -> None:
        counts.update({kind: 1, f"{kind} wanted": len(wanted), f"{kind} hit": len(wanted & given)})
        counts[f"{kind} other"] += len(given - wanted)
        for id in sorted(wanted ^ given) if shows_misses else ():
            print("missed" if id in wanted else "other ", subject[:40], "|", texts[id][:110])

    paths = WorkingTree(root).paths(unhurried)
    files = {path for path in paths if language_of(path) and not ASIDE.search(path)}
    for file in sorted(files.union(*(note["files"] for note in notes))):
        given = deliver("PreToolUse", tool_name="Read", tool_input={"file_path": str(root / file)})
        score("files", file, {note["id"] for note in notes if file in note["files"]}, given)
    reading = f"a first read takes {median(times) * 1000:.1f} ms, at most {max(times) * 1000:.0f}"
    errors = labels / "errors.jsonl"
    for error in read(errors) if errors.exists() else ():
        call = {"tool_name": "Bash", "tool_input": {"command": "./check"}}
        given = deliver("PostToolUseFailure", **call, error=f"Exit code 1\n{error['output']}")
        score("errors", error["output"], set(error["notes"]), given)
    lines = (
        f"{counts[kind]} {kind}: {counts[f'{kind} hit']} of {counts[f'{kind} wanted']} notes, "
        f"{counts[f'{kind} other']} others"
        for kind in ("files", "errors")
    )
    return "; ".join([*lines, reading])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--split", default="tune")
    parser.add_argument("--misses", action="store_true", help="Print each disagreement.")
    options = parser.parse_args()
    repos = options.folder.resolve() / "repos"
    for name in options.names or sorted(repo.name for repo in repos.iterdir()):
        with tempfile.TemporaryDirectory() as home:
            os.environ["BYHEART_HOME"] = home
            host = Host()
            try:
                labels = options.folder / options.split / name
                print(f"{name}: {measure(host, repos / name, labels, options.misses)}")
            finally:
                host.close()


if __name__ == "__main__":
    main()
