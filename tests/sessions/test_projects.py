import pytest
from support.front_doors import cli, cli_json, contents, files_holding, remove_tree
from support.inside import engine_of
from support.sessions import SHOP, found, put, write_tree

import byheart
from byheart.errors import InvalidInput, StoreError


def counts():
    return {one["name"]: one["memories"] for one in cli_json("project", "list")["projects"]}


def test_a_renamed_project_answers_to_both_names(memory):
    memory.remember("tabs", project="draft")
    memory.remember("spaces")
    cli("project", "rename", "Blog", "--project", "draft")
    memory.remember("more tabs", project="draft")
    assert counts() == {"Blog": 2, "shop": 1}
    for name in ("blog", "a/b", " "):
        with pytest.raises(InvalidInput):
            memory.call("rename_project", name=name)


def test_a_merge_moves_memories_sessions_and_work(memory, home):
    blog = write_tree(home.parent / "blog", {"go.mod": "module blog\n"})
    memory.call("track", action="create", title="shop issue")
    with byheart.open(project=blog) as other:
        note = other.remember("codename marmalade-otter").id
        old = other.call("get_or_create_project_session")
        put(other, None, "blog tape")
        put(other, "chat", "chat tape")
        other.call("track", action="create", title="blog issue")
        tasks = [{"title": "parent", "children": [{"title": "child"}]}]
        other.call("task", action="batch_create", feature_id="feed", tasks=tasks)
        other.call("status", state={"next_step": "publish"})
    memory.call("task", action="batch_create", feature_id="cart", tasks=[{"title": "own"}])

    assert cli("project", "merge", "blog", "shop", stdin="n\n", status=1)
    cli("project", "merge", "blog", "shop", "--yes")

    assert counts() == {"shop": 3}
    for name in (blog, "blog", old.project_id, "."):
        assert memory.recall("marmalade", project=name)[0].id == note
    assert not any("incomplete" in one for one in memory.recall("marmalade").notices)
    main = memory.call("get_or_create_project_session").id
    assert memory.call("resolve_session", session_id_or_path=old.id).id == main
    assert "blog tape" in found(memory, main, "tape")
    assert "chat tape" in found(memory, "chat", "tape")
    issues = memory.call("track", action="list").issues
    assert {one.issue_id: one.title for one in issues} == {1: "shop issue", 2: "blog issue"}
    (parent,) = memory.call("task", action="list", feature_id="feed").tasks
    assert [child.title for child in parent.children] == ["child"]
    assert "publish" in memory.call("status").text()
    memory.forget(note)
    assert files_holding(home, "marmalade") == []


def test_a_merge_takes_everyones_episodes_along_and_deletion_finds_them(memory, home, configured):
    colleague = configured(owner="colleague")
    memory.remember("tabs")
    colleague.call("proactive_context", context="The codename is marmalade-otter", project="blog")
    shop = memory.call("merge_projects", source="blog", into="shop").id
    assert len(colleague.recall("codename", episodes=True, type="Conversation")) == 1
    assert contents(memory.recall("codename", episodes=True)) == ["tabs"]
    colleague.close()
    memory.call("delete_project", confirm=shop)
    assert not files_holding(home, "marmalade-otter")


def test_a_merge_that_was_cut_short_is_finished_by_another(memory, monkeypatch):
    for number in range(5):
        memory.remember(f"note {number}", project="old")
    memory.remember("kept")
    memory.call("get_or_create_project_session")
    monkeypatch.setattr("byheart.sessions.project_merge.BATCH", 2)
    store, writes = engine_of(memory).store, iter([engine_of(memory).store.write])

    def write_once(records):
        if (write := next(writes, None)) is None:
            raise StoreError("The disk is full.")
        write(records)

    with monkeypatch.context() as patch:
        patch.setattr(store, "write", write_once)
        with pytest.raises(StoreError):
            memory.call("merge_projects", source="old", into="shop")
    assert counts() == {"old": 3, "shop": 3}
    memory.call("merge_projects", source="old", into="shop")
    assert counts() == {"shop": 6}


def test_scan_notes_follow_a_merge_and_a_forgotten_one_stays_gone(memory, project):
    write_tree(project, SHOP)
    notes = {one.topic: one.id for one in memory.call("auto_store_project", project_path=".").notes}
    memory.forget(notes.pop("api"))
    memory.remember("kept", project="store")
    memory.call("merge_projects", source=".", into="store")
    again = memory.call("auto_store_project", project_path=".").notes
    assert {one.topic: one.id for one in again} == notes | {"api": None}
    assert "kept" in contents(memory.recall("kept"))
    assert memory.call("list_projects").projects[0].canonical_path == str(project)


def test_a_project_is_listed_after_the_folder_above_it_is_gone(memory, home):
    blog = write_tree(home.parent / "drive/blog", {"go.mod": "module blog\n"})
    memory.remember("tabs", project=blog)
    remove_tree(blog.parent)
    assert counts() == {"blog": 1}
