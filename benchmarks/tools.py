"""Time the tools of every toolset, project detection, and a scan of a large tree.

    python benchmarks/tools.py DATA/locomo --size 10000 --issues 1000 --files 50000

DATA holds `corpus.jsonl`. The store is a throwaway one, filled as `filling.py` describes,
with as many tasks and sessions as issues.
"""

import argparse
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from filling import fill
from interfaces import INTERFACES, timed
from support.front_doors import git  # in tests/, which `interfaces` puts on the path

import byheart
from byheart import catalog
from byheart.relay import daemons
from byheart.settings import load_settings

CALLS = 100
TAPES = 20
PAGE = 20
QUICK = 2.5
PER_FEATURE = 25
REMOTE = ("MCP, HTTP", "REST")

Row = tuple[str, float | None, list[float]]
Case = tuple[str, str, Callable[[int], dict[str, Any]]]


def same(tool: str, detail: str = "", /, **arguments: Any) -> Case:
    return tool, detail, lambda _: arguments


def quick_cases(main: dict[str, Any], texts: list[str], note: str, size: int) -> list[Case]:
    """Single records that embed nothing, and pages."""
    page, chat, id = f"{PAGE} a page", f"{TAPES} tapes", main["id"]
    return [
        same("recall", "by id", ids=[note]),
        same("recall", "by tag, 5", tags=["chat"]),
        same("show", id=note),
        ("pin", "", lambda n: {"id": note, "pinned": n % 2 == 0}),
        same("list_memories", f"{page}, halfway", offset=size // 2),
        ("status", "update", lambda n: {"state": {"next_step": f"step {n}"}}),
        same("status", "read"),
        ("track", "create", lambda n: {"action": "create", "title": f"issue {n}"}),
        ("track", "update", lambda n: {"action": "update", "issue_id": 1, "content": str(n)}),
        ("track", "archive", lambda n: {"action": "archive", "issue_id": 2 * n + 2}),
        same("track", "list, one", action="list", issue_id=1),
        same("track", f"list, {page}", action="list", limit=PAGE),
        (
            "task",
            "create",
            lambda n: {"action": "batch_create", "feature_id": "f", "tasks": f"{n}"},
        ),
        (
            "task",
            "update",
            lambda n: {"action": "update", "task_id": n + 30, "status": "completed"},
        ),
        (
            "task",
            "update, with tasks.md",
            lambda n: {"action": "update", "task_id": 1, "status": ("pending", "completed")[n % 2]},
        ),
        same("task", f"list a feature, {page}", action="list", feature_id="f", limit=PAGE),
        same("task", f"list all, {page}", action="list", limit=PAGE),
        same("get_or_create_project_session"),
        same("resolve_session", session_id_or_path=id),
        same("get_session_info", session_id=id),
        ("create_feature_session", "", lambda n: {"parent_session_id": id, "feature_name": str(n)}),
        same("list_project_sessions", "10 active", project_id=main["project_id"]),
        same("discover_related_sessions", page, working_dir=".", limit=PAGE),
        same("summarize_session", chat, session_id="chat"),
        same("debug_session_state", chat, session_id="chat"),
        same("get_performance_metrics", "system", metric_type="system"),
        same("get_session_summary", chat, sessionId="chat"),
        same("continue_session", page, sessionId="chat", limit=PAGE),
        same("unwind", "10"),
        same("recall_by_tags", page, tags=["chat"]),
        same("recall_by_date", page, start="2020-01-01", end="2099-01-01"),
        same("context_summary"),
        same("consolidation_status"),
        same("scheduler_status"),
        ("pause_consolidation", "", lambda _: {"time_horizon": "daily"}),
        ("resume_consolidation", "", lambda _: {"time_horizon": "daily"}),
        ("auto_save", "embedded behind", lambda n: {"preferences": [f"Prefer style {n}"]}),
        ("store_context", "embedded behind", lambda n: {"session_id": "s", "content": texts[n]}),
    ]


def other_cases(texts: list[str], doomed: list[str]) -> list[Case]:
    """What runs the model, erases, or reads many memories."""
    chat = {"session_id": "chat"}
    task = {**chat, "task_type": "debugging", "auto_expand": True}
    return [
        ("remember", "", lambda n: {"content": f"{texts[n]} (again)"}),
        ("recall", "by meaning", lambda n: {"query": texts[n]}),
        ("retrieve_context", "", lambda n: {**chat, "query": texts[n]}),
        ("context_aware_retrieve", "", lambda n: {**task, "current_task": texts[n]}),
        ("search_context", "", lambda n: {"searchQuery": texts[n]}),
        ("proactive_context", "", lambda n: {"context": texts[n], "auto_ingest": False}),
        ("forget", "", lambda _: {"id": doomed.pop()}),
        ("delete_tape", "", lambda _: {"tapeId": doomed.pop()}),
        ("track", "delete", lambda n: {"action": "delete", "issue_id": n + 2}),
        same("cleanup_session", "nothing due", session_id="s", strategy="ttl"),
        same("memory_stats"),
        same("verify_index"),
        same("consolidation_report"),
        same("consolidation_recommendations", time_horizon="weekly"),
    ]


def add_work(memory: byheart.Client, main_session: str, issues: int) -> None:
    """The first feature has a `tasks.md`. It is under way, so a tick changes none of its issues."""
    titles = [f"1.{step} Wire part {step} of the form" for step in range(PER_FEATURE)]
    for number in range(issues):
        feature, title = f"feature-{number // PER_FEATURE}", f"Checkout fails for type {number}"
        memory.call("track", action="create", title=title, content=title * 9, feature_id=feature)
        memory.call("create_feature_session", parent_session_id=main_session, feature_name=title)
        if number % PER_FEATURE == 0:
            memory.call("task", action="batch_create", feature_id=feature, tasks=titles)
    memory.call("task", action="update", task_id=2, status="completed")
    spec = Path(".kiro/specs/feature-0/tasks.md")
    spec.parent.mkdir(parents=True, exist_ok=True)
    spec.write_text("".join(f"- [ ] {title}\n  - Some details\n" for title in titles))


def tool_rows(texts: list[str], size: int, issues: int, through: str) -> Iterator[Row]:
    with byheart.open() as memory:
        fill(memory, texts, size)
        main = memory.call("get_or_create_project_session").model_dump()
        add_work(memory, main["id"], issues)
        for text in texts[:TAPES]:
            memory.call("store_context", session_id="chat", content=text, tags="chat", silent=False)
        note, *doomed = (
            hit.id for hit in memory.call("list_memories", offset=TAPES, limit=50).memories
        )
    groups = [
        (quick_cases(main, texts, note, size), QUICK, CALLS),
        (other_cases(texts, doomed), None, 20),
    ]
    with INTERFACES[through]() as call:
        call("recall", query="warm up")
        for cases, goal, times in groups:
            for tool, detail, arguments in cases:
                if through in REMOTE and is_local(tool, arguments(0) if goal else {}):
                    continue
                inputs = [arguments(number) for number in range(times)]
                took = timed(lambda given, tool=tool: call(tool, **given), inputs)
                yield f"`{tool}` {detail}".strip(), goal, took
                if "behind" in detail:
                    call("repair_index")
    daemons.stop_all()


def is_local(tool: str, arguments: dict[str, Any]) -> bool:
    return catalog.find(tool).needs_tree or "working_dir" in arguments


def detection_rows(root: Path) -> Iterator[Row]:
    folders = [root / f"clone{number}" / "src" / "deep" for number in range(CALLS)]
    for number, folder in enumerate(folders):
        folder.mkdir(parents=True)
        git(folder.parents[1], "init")
        git(folder.parents[1], "remote", "add", "origin", f"git@example.com:a/{number}.git")
    with byheart.open() as memory:
        resolve = memory._app.engine.projects.resolve
        yield (
            "detection: new project",
            10,
            timed(lambda n: resolve(folders[n], create=True), range(CALLS)),
        )
        yield (
            "detection: fresh",
            10,
            timed(lambda n: resolve(folders[n].parent, create=True), range(CALLS)),
        )
        yield (
            "detection: cached",
            1,
            timed(lambda _: resolve(folders[0], create=True), range(CALLS)),
        )


def scan_rows(root: Path, files: int) -> Iterator[Row]:
    function = "def handle_{0}(request):\n    return render(request, 'page_{0}.html')\n\n\n"
    source = '@app.get("/things")\n' + "".join(map(function.format, range(80)))
    for number in range(files):
        folder = root / f"package{number // 2000}" / f"module{number // 20}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}.{('py', 'ts', 'go')[number % 3]}").write_text(source)
    rules = (f"*.ext{number}\n/out{number}/\n**/cache{number}/*.tmp\n" for number in range(50))
    (root / ".gitignore").write_text("".join(rules))
    with byheart.open(project=root) as memory:
        took = timed(lambda _: memory.call("auto_store_project", project_path=str(root)), range(3))
    yield f"scan of {files:,} files", 5000, took


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--size", type=int, default=10_000, help="At least 100.")
    parser.add_argument("--issues", type=int, default=1000, help="At least 100.")
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--through", choices=INTERFACES, default="MCP, stdio")
    arguments = parser.parse_args()
    with (arguments.data / "corpus.jsonl").open(encoding="utf-8") as lines:
        texts = [json.loads(line)["text"] for line in lines]
    os.environ["BYHEART_MODELS"] = str(load_settings().models)
    os.environ["BYHEART_SCHEDULE_DELAY_SECONDS"] = "3600"
    print(f"| At {arguments.size:,} memories | p50 ms | p95 ms | Goal |\n|---|--:|--:|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["BYHEART_HOME"] = f"{folder}/home"
        (project := Path(folder, "project")).mkdir()
        os.chdir(project)
        for rows in (
            tool_rows(texts, arguments.size, arguments.issues, arguments.through),
            detection_rows(Path(folder, "clones")),
            scan_rows(Path(folder, "large"), arguments.files),
        ):
            for name, goal, took in rows:
                median, tail = np.percentile(took, [50, 95])
                verdict = f"{goal:,}{', missed' if median >= goal else ''}" if goal else ""
                print(f"| {name} | {median:.2f} | {tail:.2f} | {verdict} |", flush=True)
        os.chdir(Path(folder).parent)


if __name__ == "__main__":
    main()
