"""Time status, issues and tasks through MCP, and project detection.

    python benchmarks/work.py --memories 10000 --issues 1000

The store is a throwaway one, with as many tasks as issues. `BYHEART_MODELS` names the models.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from filling import fill
from latency import CALLS, spread

import byheart
from byheart.relay import residents
from byheart.settings import load_settings

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from kit import McpClient, git

PER_FEATURE = 25


def prepare(memories: int, issues: int) -> None:
    git(".", "init")
    git(".", "commit", "--allow-empty", "-m", "first")
    titles = [f"1.{step} Wire part {step} of the form" for step in range(PER_FEATURE)]
    with byheart.open() as memory:
        fill(memory, ["The build needs Node 22", "Deploy from main only"], memories, embedded=2)
        for number in range(issues):
            feature = f"feature-{number // PER_FEATURE}"
            title = f"Checkout fails for order type {number}"
            memory.call(
                "track", action="create", title=title, content=title * 9, feature_id=feature
            )
            if number % PER_FEATURE == 0:
                memory.call("task", action="batch_create", feature_id=feature, tasks=titles)
        memory.call("task", action="batch_create", feature_id="login", tasks=titles)
    spec = Path(".kiro/specs/login/tasks.md")
    spec.parent.mkdir(parents=True)
    spec.write_text("".join(f"- [ ] {title}\n  - Some details\n" for title in titles))


def measure(issues: int) -> Iterator[tuple[str, Callable[[int], object]]]:
    client = McpClient()
    client.call("recall", query="warm up")
    call, states = client.call, ("completed", "pending")
    in_spec = -(-issues // PER_FEATURE) * PER_FEATURE + 1
    yield "ping", lambda n: client.request("ping")
    yield "status: update", lambda n: call("status", state={"current_task": f"Step {n}"})
    yield "status: read", lambda n: call("status")
    yield "track: list one", lambda n: call("track", action="list", issue_id=n % issues + 1)
    yield "track: list 50", lambda n: call("track", action="list", offset=n)
    yield "track: update", lambda n: call("track", action="update", issue_id=1, title=f"Bug {n}")
    yield "track: create", lambda n: call("track", action="create", title=f"New bug {n}")
    yield "track: archive", lambda n: call("track", action="archive", issue_id=issues + n + 1)
    yield "track: delete", lambda n: call("track", action="delete", issue_id=issues + n + 1)
    yield "task: list a feature", lambda n: call("task", action="list", feature_id="login")
    yield "task: list 50 of all", lambda n: call("task", action="list", offset=n)
    yield (
        "task: update, with tasks.md",
        lambda n: call("task", action="update", task_id=in_spec, status=states[n % 2]),
    )
    yield (
        "task: create one",
        lambda n: call("task", action="batch_create", feature_id="more", tasks=[f"Step {n}"]),
    )
    client.close()
    residents.stop_all()
    for name, cached in (("cached", True), ("fresh", False)):
        with byheart.open(detection_cache=cached) as memory:
            resolve = memory._engine.projects.resolve
            yield f"detection: {name}", lambda n, resolve=resolve: resolve(Path.cwd(), create=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--memories", type=int, default=10_000)
    parser.add_argument("--issues", type=int, default=1000)
    arguments = parser.parse_args()
    os.environ["BYHEART_MODELS"] = str(load_settings().models)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["BYHEART_HOME"] = f"{folder}/home"
        Path(folder, "shop").mkdir()
        os.chdir(Path(folder, "shop"))
        prepare(arguments.memories, arguments.issues)
        print("| Call | p50 / p95 ms |\n|---|---|")
        for row, action in measure(arguments.issues):
            print("|", row, "|", spread(action, range(CALLS)), "|")
        os.chdir(Path(folder).parent)


if __name__ == "__main__":
    main()
