import pytest
from support.front_doors import cli, cli_json, files_holding, git
from support.inside import as_caller, engine_of

import byheart
from byheart.errors import InvalidInput, NotAllowed, NotFound

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def create(memory, title, **more):
    return memory.call("track", action="create", title=title, **more)


def plan(memory, feature, *tasks, **more):
    return memory.call("task", action="batch_create", feature_id=feature, tasks=tasks, **more)


def set_task(memory, number, status):
    return memory.call("task", action="update", task_id=number, status=status)


def issue(memory, number):
    return memory.call("track", action="list", issue_id=number).issues[0]


def test_numbers_count_per_project_and_never_come_back(memory):
    create(memory, "One"), create(memory, "Two"), plan(memory, "f", "Step")
    memory.call("track", action="delete", issue_id=2)
    memory.call("task", action="delete", task_id=1)
    with byheart.open() as later:
        assert create(later, "Three").issue_id == 3
        assert plan(later, "f", "Step").tasks[0].task_id == 2
        assert create(later, "Elsewhere", project="blog").issue_id == 1
    assert [one.title for one in memory.call("track", action="list").issues] == ["Three", "One"]


def test_a_reused_issue_keeps_both_reports_and_a_completed_one_is_not_reused(memory):
    create(memory, "Flaky test", content="On Linux")
    for _ in range(2):
        assert create(memory, "flaky  test", content="On macOS").content == "On Linux\n\nOn macOS"
    memory.call("track", action="update", issue_id=1, status="completed")
    assert create(memory, "Flaky test").issue_id == 2


def test_issues_follow_their_tasks_and_a_skipped_task_counts_as_done(memory):
    create(memory, "Cart", feature_id="cart"), create(memory, "Other", feature_id="other")
    plan(memory, "cart", "A", "B")
    steps = [
        (1, "in_progress", "in_progress"),
        (1, "pending", "pending"),
        (1, "completed", "in_progress"),
        (2, "skipped", "completed"),
    ]
    for number, status, expected in steps:
        set_task(memory, number, status)
        assert issue(memory, 1).status == expected
    plan(memory, "cart", "C")
    assert issue(memory, 1).status == "in_progress"
    memory.call("task", action="delete", task_id=3)
    assert (issue(memory, 1).status, issue(memory, 2).status) == ("completed", "pending")


def test_only_the_last_issue_takes_the_tasks_to_the_archive(memory):
    create(memory, "A", feature_id="f"), create(memory, "B", feature_id="f")
    plan(memory, "f", {"title": "Step", "children": ["Part"]})
    assert memory.call("track", action="archive", issue_id=1).tasks_archived == 0
    assert memory.call("track", action="archive", issue_id=2).tasks_archived == 2
    assert memory.call("track", action="list").total == 0
    assert memory.call("track", action="list", archived=True).total == 2
    assert memory.call("task", action="list", archived=True).tasks[0].children[0].title == "Part"
    assert not memory.call("track", action="update", issue_id=1, status="pending").archived


def test_pages_cover_every_issue_once(memory):
    for number in range(5):
        create(memory, f"Issue {number}")
    pages = [memory.call("track", action="list", limit=2, offset=at) for at in (0, 2, 4)]
    assert [one.issue_id for page in pages for one in page.issues] == [5, 4, 3, 2, 1]
    assert [page.next_offset for page in pages] == [2, 4, None]
    assert pages[0].text().endswith("5 in all. For more, pass offset=2.")


def test_each_worktree_has_its_own_status_and_keeps_it_through_a_rename(memory, project):
    git(project, "init")
    git(project, "commit", "--allow-empty", "-m", "first")
    git(project, "worktree", "add", fix := project.with_name("fix"))
    memory.call("status", state={"current_task": "checkout"})
    assert memory.call("status", project=fix).state.current_task == ""
    as_caller(memory, folder=fix).call("status", state={"current_task": "hotfix"})
    git(project, "worktree", "move", fix, moved := project.with_name("urgent"))
    from_home = as_caller(memory, folder=project.parent)
    assert from_home.call("status", project=str(moved)).state.current_task == "hotfix"
    here = memory.call("status")
    assert here.state.current_task == "checkout"
    assert [line.endswith("task: hotfix") for line in here.other_worktrees] == [True]
    assert as_caller(memory, owner="ada").call("status").other_worktrees == []


def test_a_subfolder_shares_the_status_of_a_plain_folder(memory, project):
    memory.call("status", state={"next_step": "ship"})
    (project / "lib").mkdir()
    assert as_caller(memory, folder=project / "lib").call("status").state.next_step == "ship"


def test_secrets_are_masked_and_deleted_text_is_gone(memory, home):
    answers = [
        create(memory, f"Leak {TOKEN}", content=f"quokka {TOKEN}", feature_id=TOKEN),
        plan(memory, "f", {"title": TOKEN, "children": [TOKEN]}),
        memory.call("status", state={"block_reason": TOKEN, "pending": [TOKEN]}),
    ]
    assert all("Masked a secret" in answer.answer() for answer in answers)
    assert not files_holding(home, TOKEN)
    assert files_holding(home, "quokka")
    memory.call("track", action="delete", issue_id=1)
    assert not files_holding(home, "quokka")


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("track", {"action": "create"}, "`title` is required"),
        ("track", {"action": "create", "title": " "}, "`title` is empty"),
        ("track", {"action": "create", "title": "x" * 501}, "limit of 500"),
        ("track", {"action": "create", "title": "x", "content": "x" * 100_001}, "100,000"),
        ("track", {"action": "archive"}, "`issue_id` is required"),
        ("track", {"action": "update", "issue_id": 1}, "nothing to update"),
        ("task", {"action": "batch_create", "tasks": ["x"]}, "`feature_id` is required"),
        ("task", {"action": "batch_create", "feature_id": "f"}, "`tasks` is required"),
        ("task", {"action": "batch_create", "feature_id": "f", "tasks": ["x", ""]}, "tasks.1"),
        ("task", {"action": "batch_create", "feature_id": "f", "tasks": ["x"] * 1001}, "1,000"),
        ("status", {"state": {"pending": ["x"] * 101}}, "limit of 100"),
        ("status", {"state": {"mood": "good"}}, "no argument 'mood'"),
        ("auto_save", {"preferences": ["x"] * 101}, "limit of 100"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(memory, tool, arguments, message):
    with pytest.raises(InvalidInput, match=message):
        memory.call(tool, **arguments)
    assert engine_of(memory).projects.all() == []


def test_a_reader_may_list_but_not_change(memory):
    create(memory, "Bug")
    reader = as_caller(memory, may_write=False)
    assert reader.call("track", action="list").total == 1
    assert reader.call("status").open_work == ["#1 pending Bug"]
    with pytest.raises(NotAllowed):
        reader.call("track", action="delete", issue_id=1)
    with pytest.raises(NotAllowed):
        reader.call("status", state={"next_step": "x"})
    with pytest.raises(NotFound):
        memory.call("track", action="delete", issue_id=1, project="blog")


def test_the_briefing_shows_status_and_open_work(memory):
    memory.call("status", state={"is_blocked": True, "block_reason": "no key"})
    for number in range(7):
        create(memory, f"Bug {number}")
    memory.call("track", action="update", issue_id=1, status="in_progress")
    memory.call("track", action="update", issue_id=7, status="completed")
    plan(memory, "cart", "Totals", {"title": "Tax", "children": ["Rates"]})
    set_task(memory, 1, "completed")
    text = memory.call("briefing").text()
    assert "BLOCKED: no key" in text
    assert "Open work:\n- #1 in_progress Bug 0\n- #6 pending Bug 5" in text
    assert "1 more open issues" in text
    assert "feature cart: 1/3 tasks done, next [3] Rates" in text
    assert "Bug 6" not in text


def test_moved_work_takes_new_numbers_and_keeps_its_shape(memory):
    create(memory, "Ours"), plan(memory, "f", "Ours")
    create(memory, "Theirs", project="blog")
    plan(memory, "g", {"title": "Parent", "children": ["Child"]}, project="blog")
    memory.call("status", state={"next_step": "publish"}, project="blog")
    memory.call("merge_projects", source="blog", into="shop")
    assert issue(memory, 2).title == "Theirs"
    moved = memory.call("task", action="list", feature_id="g").text()
    assert moved == "feature g\n[2] pending Parent\n  [3] pending Child"
    assert memory.call("status").other_worktrees[0].endswith("next: publish")
    memory.call("track", action="delete", issue_id=2)
    with byheart.open() as later:
        assert create(later, "Next").issue_id == 3


def test_deleting_a_project_erases_its_work(memory, home):
    create(memory, "quokka"), plan(memory, "f", "quokka")
    memory.call("status", state={"next_step": "quokka"})
    memory.call("delete_project", confirm=memory.call("delete_project").project_id)
    assert not files_holding(home, "quokka")
    assert memory.call("status", state={"current_task": "anew"}).state.next_step == ""
    assert memory.call("status").open_work == []
    assert memory.call("status").state.current_task == "anew"


def test_the_commands():
    cli("status", "--task", "login", "--blocked", "no key", "--pending", "a, b", "--pending", "c")
    read = cli_json("status")
    assert (read["success"], read["action"], read["state"]["is_blocked"]) == (True, "read", True)
    assert read["state"]["pending"] == ["a, b", "c"]
    state = cli_json("status", "--unblocked", "--pending", "")["state"]
    assert (state["block_reason"], state["pending"], state["current_task"]) == ("", [], "login")

    cli("track", "create", "Login", "fails", "--content", "-", "--feature", "f", stdin="Details")
    cli("task", "create", "f", "Form, first", "Session")
    cli("task", "create", "f", "-", stdin='[{"title": "Docs", "children": ["API"]}]')
    cli("task", "update", "1", "--status", "completed")
    listed = cli_json("track")
    assert listed["total"] == 1
    assert listed["issues"][0].items() >= {"title": "Login fails", "status": "in_progress"}.items()
    assert cli("track", "list", "#1").stdout.endswith("Details\n")
    tasks = cli_json("task", "list", "f")["tasks"]
    assert [task["title"] for task in tasks] == ["Form, first", "Session", "Docs"]
    assert cli_json("status")["state"]["progress"][0] == "#1 in_progress Login fails (feature f)"
    assert cli_json("auto-save", "Tabs, always", "-t", "style")["count"] == 1
    assert cli("readme", "--sections", "header").stdout.startswith("# shop")
