import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.front_doors import cli, cli_json, git
from support.inside import app_of, caller_of, engine_of
from support.sessions import found, put, write_tree

import byheart
from byheart.client import Client
from byheart.errors import InvalidInput, NotAllowed, NotFound, StoreError


def child(client, parent, name, **more):
    return client.call(
        "create_feature_session", parent_session_id=parent, feature_name=name, **more
    )


def statuses(client, everything=True):
    listed = client.call("list_project_sessions", project_id=".", include_inactive=everything)
    return {session.name: session.status for session in listed.sessions}


def test_every_clone_has_the_same_main_session(memory, home):
    ids = set()
    for name, url in (("a", "git@example.com:acme/tea.git"), ("b", "https://example.com/acme/tea")):
        git(home.parent, "init", name)
        git(home.parent / name, "remote", "add", "origin", url)
        ids.add(memory.call("get_or_create_project_session", working_dir=f"../{name}").id)
    (id,) = ids
    assert re.fullmatch(r"[0-9a-f]{8}-main", id)
    assert memory.call("discover_related_sessions", working_dir="../b").total == 1
    assert memory.call("discover_related_sessions", working_dir=".").sessions == []


def test_a_child_sees_its_ancestors_and_the_notes_but_no_sibling(memory, main, configured):
    login, cart = (child(memory, main, name).id for name in ("login", "cart"))
    hunt = child(memory, login, "hunt", type="debug")
    assert re.fullmatch(r"[0-9a-f]{8}-debug-[0-9a-f]{8}", hunt.id)
    assert child(memory, main, "login").id == login
    for session, text in ((main, "tea main"), (login, "tea login"), (cart, "tea cart")):
        put(memory, session, text)
    memory.remember("tea note")
    assert set(found(memory, hunt.id, "tea")) == {"tea main", "tea login", "tea note"}
    assert set(found(memory, main, "tea")) == {"tea main", "tea note"}
    assert set(found(configured(session_hierarchy=False), login, "tea")) == {
        "tea login",
        "tea note",
    }


def test_idle_sessions_expire_and_keep_their_memories(memory, clock, main, configured):
    login = child(memory, main, "login").id
    put(memory, login, "tokens last an hour")
    clock.advance(hours=25)
    assert statuses(memory) == {"main": "active", "feature-login": "inactive"}
    assert statuses(memory, everything=False) == {"main": "active"}
    assert statuses(configured(session_timeout="48h"))["feature-login"] == "active"
    assert statuses(configured(inactive_threshold="25h"))["feature-login"] == "archived"
    clock.advance(days=400)
    assert statuses(memory)["feature-login"] == "archived"
    assert memory.call("discover_related_sessions", working_dir=".").total == 1
    assert statuses(configured(auto_cleanup_inactive=False))["feature-login"] == "inactive"
    assert found(memory, login, "tokens") == ["tokens last an hour"]
    assert statuses(memory)["feature-login"] == "active"


def test_past_the_limit_the_longest_idle_session_rests(configured, clock):
    client = configured(max_sessions_per_project=2)
    for name in "abc":
        put(client, name, "text")
        clock.advance(seconds=1)
    assert statuses(client) == {"a": "inactive", "b": "active", "c": "active"}
    put(client, "a", "more")
    assert statuses(client) == {"a": "active", "b": "inactive", "c": "active"}


def test_a_session_is_searched_although_the_store_cannot_be_written(memory, clock, monkeypatch):
    def refuse(records):
        raise StoreError("The disk is full.")

    put(memory, "s", "tea", silent=False)
    clock.advance(hours=1)
    monkeypatch.setattr(engine_of(memory).store, "write", refuse)
    answer = memory.call("retrieve_context", session_id="s", query="tea")
    assert [chunk.content for chunk in answer.chunks] == ["tea"]
    assert "The disk is full." in " ".join(answer.notices)
    with pytest.raises(StoreError):
        put(memory, "s", "more tea")


def test_settings_for_new_sessions(configured):
    client = configured(default_session_type="experiment", session_auto_detection=False)
    with pytest.raises(InvalidInput, match="session_auto_detection"):
        client.call("get_or_create_project_session")
    put(client, "trial", "text", project=".")
    assert client.call("get_session_info", session_id="trial").type == "experiment"


def test_merging_hands_over_memories_children_and_the_id(memory, main):
    old, kept = (child(memory, main, name).id for name in ("old", "kept"))
    below = child(memory, old, "below").id
    put(memory, old, "tea from old")
    put(memory, kept, "tea from kept")
    cli("session", "merge", old, kept)
    cli("session", "merge", kept, old)
    assert memory.call("resolve_session", session_id_or_path=old).id == kept
    put(memory, old, "tea sent late")
    assert memory.call("summarize_session", session_id=kept).chunk_count == 3
    assert len(found(memory, below, "tea")) == 3
    assert statuses(memory)["feature-old"] == "merged"
    with pytest.raises(InvalidInput, match="main session always stays"):
        memory.call("merge_sessions", session_id=main, into=kept)


@pytest.mark.parametrize("generations", [1, 2])
def test_a_session_merged_into_a_descendant_leaves_it_its_parent(memory, main, generations):
    put(memory, main, "the plan")
    below = top = child(memory, main, "top").id
    for _ in range(generations):
        below = child(memory, below, "below").id
    assert memory.call("merge_sessions", session_id=top, into=below).parent_session_id == main
    assert found(memory, below, "plan") == ["the plan"]


def test_a_tape_that_follows_its_session_to_another_project_says_so(memory, main):
    put(memory, "chat", "first", project="blog")
    [notice] = memory.call("store_context", session_id="chat", content="second").notices
    assert "in the project blog" in notice
    assert memory.call("store_context", session_id=main, content="third").notices == []


def test_a_confined_folder_keeps_its_tapes_from_a_namesake_session(memory, project, configured):
    put(memory, "chat", "public", project="blog")
    put(configured(folders={project: "confined"}), "chat", "private")
    tapes = memory.call("continue_session", sessionId="chat").tapes
    assert {tape.text: tape.project for tape in tapes} == {"public": "blog", "private": "shop"}


def test_a_session_keeps_its_project_and_a_shared_id_needs_one(memory):
    put(memory, "chat", "first", project="blog")
    put(memory, "chat", "second")
    assert memory.call("summarize_session", session_id="chat", project="blog").chunk_count == 2
    put(memory, "chat", "third", project="wiki")
    with pytest.raises(InvalidInput, match=r"blog, wiki|wiki, blog"):
        memory.call("get_session_info", session_id="chat")
    tapes = memory.call("continue_session", sessionId="chat").tapes
    assert [(tape.text, tape.project) for tape in tapes] == [
        ("first", "blog"),
        ("second", "blog"),
        ("third", "wiki"),
    ]


def test_rivals_that_start_one_session_share_it(memory, main):
    def work(number):
        with byheart.open() as client:
            put(client, child(client, main, "login").id, f"step {number}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    login = child(memory, main, "login").id
    assert len(statuses(memory)) == memory.call("list_project_sessions", project_id=".").total == 2
    assert memory.call("summarize_session", session_id=login).chunk_count == 4


def test_a_limited_caller_reaches_no_other_project_and_no_folder(memory, main):
    put(memory, "private", "the plan", project="blog")
    shop = memory.call("get_session_info", session_id=main).project_id
    caller = caller_of(memory, folder=None, project=None, allowed_projects=frozenset([shop]))
    guest = Client(app_of(memory), caller)
    assert guest.call("get_session_info", session_id=main).project.language is None
    assert guest.call("unwind").tapes == []
    assert [project.name for project in guest.call("list_projects").projects] == ["shop"]
    for name in ("get_session_info", "continue_session"):
        with pytest.raises(NotFound):
            guest.call(name, session_id="private")
    with pytest.raises(NotAllowed):
        guest.call("discover_related_sessions", working_dir="shop")


def test_a_folder_that_is_off_is_not_reached_by_its_session(memory, home, configured):
    closed = write_tree(home.parent / "closed", {"go.mod": "module closed\n"})
    put(memory, "hidden", "the plan", project=str(closed))
    client = configured(folders={closed: "off"})
    with pytest.raises(NotFound):
        found(client, "hidden", "plan")
    with pytest.raises(NotAllowed, match="off"):
        client.call("auto_store_project", session_id="open", project_path=str(closed))
    put(client, "hidden", "a namesake")
    tapes = client.call("continue_session", sessionId="hidden").tapes
    assert [(tape.text, tape.project) for tape in tapes] == [("a namesake", "shop")]


@pytest.mark.parametrize("content", ["", "x" * 1_000_001])
def test_a_refused_tape_starts_no_session(memory, main, content):
    with pytest.raises(InvalidInput, match="content"):
        put(memory, "new", content)
    assert statuses(memory) == {"main": "active"}


def test_the_language_follows_the_detection_settings(project, configured):
    files = {"run.py": "", "web/a.ts": "", "web/b.ts": "", "next.config.json": "{}"}
    write_tree(project, files)

    def seen(**settings):
        view = configured(**settings).call("get_or_create_project_session").project
        return view.language, view.framework

    assert seen() == ("TypeScript", "Next.js")
    assert seen(deep_scan=False) == seen(ignore_patterns=["w*"]) == ("Python", "Next.js")
    assert seen(language_detection=False) == (None, None)


def test_sessions_from_the_command_line():
    started = cli_json("session", "start", "login", "--type", "experiment")
    assert (
        f"experiment-login  child of {started['parent_session_id']}"
        in cli("session", "list").stdout
    )
    assert "chunk_count: 0" in cli("session", "show", started["id"]).stdout
    assert cli_json("session", "resolve", ".")["id"] == started["parent_session_id"]
    assert "no session 'nope'" in cli("session", "resolve", "nope", status=1).stderr
