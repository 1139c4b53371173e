"""Agents that write at the same moment, on a store that commits one record at a time."""

import json
import subprocess
import sys

import pytest
from support.front_doors import PATIENCE_SECONDS
from support.inside import engine_of

import byheart

AGENT = """
import json, sys, byheart
name, field = sys.argv[1:]
with byheart.open() as memory:
    write = memory._app.engine.store.write
    memory._app.engine.store.write = lambda records: [write([record]) for record in records]
    memory.call("status")
    print(flush=True)
    sys.stdin.readline()
    issues = {}
    for step in range(40):
        title = f"{name} {step}"
        issues[title] = memory.call("track", action="create", title=title).issue_id
        memory.call("track", action="create", title="Shared", content=f"<{title}>")
        memory.call("status", state={field: title})
        assert getattr(memory.call("status").state, field) == title
        tasks = [{"title": title, "children": [title + " part"]}, title + " too"]
        assert memory.call("task", action="batch_create", feature_id="f", tasks=tasks).created == 3
    print(json.dumps(issues))
"""


def test_two_processes_lose_nothing_and_share_no_number(memory):
    agents = [
        subprocess.Popen(
            [sys.executable, "-c", AGENT, *words], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        for words in (("ada", "current_task"), ("bob", "next_step"))
    ]
    for agent in agents:
        agent.stdout.readline()
    for agent in agents:
        agent.stdin.write(b"\n")
        agent.stdin.flush()
    ada, bob = (json.loads(agent.communicate(timeout=PATIENCE_SECONDS)[0]) for agent in agents)

    issues = memory.call("track", action="list", limit=1000).issues
    numbers = {issue.title: issue.issue_id for issue in issues}
    assert sorted(numbers.values()) == list(range(1, 82))
    shared = memory.call("track", action="list", issue_id=numbers.pop("Shared")).issues[0]
    assert numbers == ada | bob
    assert all(f"<{title}>" in shared.content for title in numbers)
    state = memory.call("status").state
    assert (state.current_task, state.next_step) == ("ada 39", "bob 39")
    tasks = memory.call("task", action="list", limit=1000).tasks
    children = {task.title: [child.title for child in task.children] for task in tasks}
    assert len(tasks) == 160
    assert all(children[title] == [f"{title} part"] for title in numbers)


@pytest.fixture
def interrupt(memory):
    """Has another agent act just before the nth record that `memory` writes."""
    store = engine_of(memory).store
    write = store.write

    def arrange(nth, action):
        def write_singly(records):
            nonlocal nth
            for record in records:
                if (nth := nth - 1) == 0:
                    action(rival)
                write([record])

        store.write = write_singly

    with byheart.open() as rival:
        memory.call("track", action="create", title="First", feature_id="f")
        yield arrange


def plan(agent, *tasks):
    return agent.call("task", action="batch_create", feature_id="f", tasks=tasks)


def test_an_issue_whose_number_is_taken_gets_the_next(memory, interrupt):
    interrupt(1, lambda rival: rival.call("track", action="create", title="Theirs"))
    assert memory.call("track", action="create", title="Ours").issue_id == 3


def test_status_keeps_a_field_that_was_set_meanwhile(memory, interrupt):
    interrupt(1, lambda rival: rival.call("status", state={"next_step": "theirs"}))
    state = memory.call("status", state={"current_task": "ours"}).state
    assert (state.current_task, state.next_step) == ("ours", "theirs")


def test_a_batch_that_is_half_written_is_finished_and_counted(memory, interrupt):
    interrupt(2, lambda rival: plan(rival, "Theirs"))
    made = plan(memory, "A", {"title": "B", "children": ["B1"]})
    assert made.text() == "created 3, skipped 0\n[1] pending A\n[3] pending B\n  [4] pending B1"


def test_an_issue_ends_in_step_with_the_last_task(memory, interrupt):
    plan(memory, "A")
    interrupt(2, lambda rival: rival.call("task", action="update", task_id=1, status="pending"))
    memory.call("task", action="update", task_id=1, status="completed")
    assert memory.call("track", action="list").issues[0].status == "pending"
