from compat.answers import hits, saved
from support.sessions import SHOP, write_tree

DOCUMENTED = {
    "remember": "content tags scope=project scope=user",
    "recall": "query tags scope=project scope=user scope=all top_k",
    "forget": "memory_id memory_ids",
    "status": "state",
    "track": "action=create action=update action=archive action=list action=delete "
    "title issue_id status content feature_id",
    "task": "action=batch_create action=update action=list action=delete action=archive "
    "feature_id tasks task_id status title",
    "readme": "action=generate action=diff lang sections",
    "auto_save": "preferences extra_tags",
}


def remember(agent):
    own = saved(agent, "# Build\nUse **pnpm**", tags=["build"], scope="project")
    everywhere = saved(agent, "Answer briefly", tags="build, style", scope="user")
    again = agent("remember", content="# Build\nUse **pnpm**", tags=["node"])
    assert again.startswith(f"updated {own}")
    assert hits(agent, tags=["build", "node"]) == [own]
    assert hits(agent, tags=["build"], project="another") == [everywhere]


def recall(agent):
    pool = saved(agent, "The pool of the database is small", tags=["db", "ops"])
    names = saved(agent, "Name each database in lower case", tags=["db"], scope="user")
    assert hits(agent, query="database pool", scope="all") == [pool, names]
    assert hits(agent, query="database pool", top_k=1) == [pool]
    assert hits(agent, query="database", scope="project") == [pool]
    assert hits(agent, query="database", scope="user") == [names]
    assert hits(agent, tags=["db"]) == [names, pool]
    assert (
        hits(agent, tags=["db", "ops"])
        == hits(agent, query="database", tags=["ops", "x"])
        == [pool]
    )


def forget(agent):
    first, second, kept = (saved(agent, text, tags=["t"]) for text in ("ant", "bee", "cow"))
    assert agent("forget", memory_id=first).startswith("deleted 1")
    assert agent("forget", memory_ids=[first, second]).startswith(f"deleted 1\nNot found: {first}")
    assert hits(agent, tags=["t"]) == [kept]


def status(agent):
    texts = {"block_reason": "no key", "current_task": "login", "next_step": "wire it"}
    lists = {"progress": ["form"], "recent_changes": ["styles"], "pending": ["review"]}
    assert "updated" in agent("status", state={"is_blocked": True, **texts, **lists})
    read = agent("status")
    assert [
        word for word in (*texts.values(), "form", "styles", "review") if word not in read
    ] == []
    agent("status", state={"is_blocked": False, "next_step": "ship it"})
    read = agent("status")
    assert [word in read for word in ("login", "ship it", "wire it", "no key")] == [1, 1, 0, 0]


def track(agent):
    bug = {"title": "Login fails", "content": "Only in Safari", "feature_id": "login"}
    assert agent("track", action="create", **bug).startswith("created #1")
    assert agent("track", action="create", title="Login fails").startswith("reused #1")
    agent("track", action="create", title="Typo")
    agent("track", action="update", issue_id=1, status="in_progress")
    assert "Typo" not in agent("track", action="list", status="in_progress")
    whole = agent("track", action="list", issue_id=1)
    assert "in_progress" in whole
    assert "Only in Safari" in whole
    agent("task", action="batch_create", feature_id="login", tasks=[{"title": "Form"}])
    agent("track", action="archive", issue_id=1)
    agent("track", action="delete", issue_id=2)
    assert agent("track", action="list") == "No issues."
    assert agent("task", action="list", feature_id="login") == "No tasks."


def task(agent):
    spec = write_tree(agent.folder, {".kiro/specs/cart/tasks.md": "- [ ] 1. Model\r\n- [ ] 2. API"})
    steps = [
        {"title": "2. API", "sort_order": 2, "children": [{"title": "2.1 Routes"}]},
        {"title": "1. Model", "sort_order": 1},
    ]
    feature = {"feature_id": "cart"}
    agent("track", action="create", title="Cart", **feature)
    assert "created 3" in agent("task", action="batch_create", tasks=steps, **feature)
    assert "skipped 1" in agent("task", action="batch_create", tasks=steps[1:], **feature)
    lines = agent("task", action="list", **feature).splitlines()[1:]
    assert [line.partition("pending ")[2] for line in lines] == ["1. Model", "2. API", "2.1 Routes"]
    model, api, _ = (int(line.strip()[1]) for line in lines)
    agent("task", action="update", task_id=model, status="completed")
    assert (spec / ".kiro/specs/cart/tasks.md").read_bytes() == b"- [x] 1. Model\r\n- [ ] 2. API"
    assert "in_progress" in agent("track", action="list")
    agent("task", action="update", task_id=model, title="1. Schema")
    agent("task", action="delete", task_id=api)
    assert agent("task", action="list", **feature).endswith(f"cart\n[{model}] completed 1. Schema")
    agent("task", action="archive", **feature)
    assert agent("task", action="list", **feature) == "No tasks."


def readme(agent):
    write_tree(agent.folder, SHOP)
    english = agent("readme", action="generate")
    assert "Sells tea." in english["content"]
    drafts = {agent("readme", lang=lang)["content"] for lang in english["supported_langs"]}
    assert len(drafts) == 6
    only_deps = agent("readme", sections=["deps"])["content"]
    assert ("fastapi" in only_deps, "make build" in only_deps) == (True, False)
    assert agent("readme", action="diff")["status"] == "missing"
    write_tree(agent.folder, {"README.md": english["content"].replace("make build", "make old")})
    diff = agent("readme", action="diff")
    assert diff["status"] == "exists"
    assert (diff["missing_tools"], diff["extra_tools"]) == (["make build"], ["make old"])


def auto_save(agent):
    wishes = {"preferences": ["Use tabs, never spaces", "Answer briefly"], "extra_tags": ["style"]}
    assert agent("auto_save", **wishes)["count"] == agent("auto_save", **wishes)["count"] == 2
    assert len(hits(agent, tags=["preference", "style"], scope="user")) == 2
