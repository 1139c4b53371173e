"""No token reads or writes outside its projects. Each operation is tried, by its schema."""

import json
import re
from dataclasses import dataclass, replace
from itertools import product

import pytest
from support.front_doors import Clock, git
from support.stores import read_on
from support.web import every_route, serving

from byheart import catalog
from byheart.domain.records import Memory, Record, episode_space
from byheart.errors import ByheartError, NotAllowed, StoreError
from byheart.memory.context import Caller, Context
from byheart.memory.drafts import draft
from byheart.memory.usage import Links
from byheart.memory.write import remember_silently
from byheart.operations.arguments import plain_schema
from byheart.operations.registry import failure_text
from byheart.stores import open_store
from byheart.stores.merge import every_record
from byheart.web.rest import operations_by_path

HIDDEN = "marmalade"
"""In the text of all that ana may not see, and in no request."""
TIMINGS = re.compile(r'"\w*(_ms|latency|seconds|request_count|estimated_tokens)":[\d.e-]+')


@dataclass
class World:
    site: object
    shop: str
    vault: str
    probes: list[str]
    """The ids, names, labels and folders of what is hidden."""
    own_id: str

    def run(self, owner, folder, operation, /, **arguments):
        caller = Caller(owner, folder)
        return catalog.find(operation).run(self.site.app, caller, arguments)

    def hide(self, folder, round):
        """Notes, work and sessions in the other project, and what is bob's own in both."""
        vault, text = folder.with_name("vault"), f"deploy {HIDDEN} {round}"
        ids = []
        for owner, place, scope in (("me", vault, "project"), ("bob", folder, "user")):
            fields = {"tags": ["deploy", "ours", HIDDEN], "scope": scope, "pinned": True}
            ids.append(self.run(owner, place, "remember", content=text, **fields).id)
        context = Context(self.site.app.services, Caller("bob", folder))
        episode = draft(context, text, form="episode", session="talk", tags=["deploy"])
        ids.append(remember_silently(context, [episode])[0].stored.id)
        self.run("me", vault, "store_context", content=f"tape {text}", session_id="talk")
        self.run("me", vault, "track", action="create", title=text, feature_id="talk")
        tasks = [{"title": text}]
        self.run("me", vault, "task", action="batch_create", feature_id="talk", tasks=tasks)
        self.run("me", vault, "status", state={"current_task": text})
        self.run("me", vault, "consolidate_memories", time_horizon="weekly")
        return ids

    def hidden_records(self):
        own = (self.shop, "user:ana", episode_space("ana", self.shop))
        self.site.engine.embed_queue.wait(60)
        self.site.app.services.usage.write()
        return {
            record.id: record.revision
            for record in every_record(self.site.engine.store)
            if record.space not in own and record.id != self.shop
            if record.kind not in ("ledger", "encoding")  # the server's own upkeep
        }


@pytest.fixture
def world(site, project):
    site.engine.clock = Clock()
    (vault := project.with_name("vault")).mkdir()
    git(vault, "init")
    world = World(site, "", "", [], "")
    world.own_id = world.run("me", project, "remember", content="deploy on Friday").id
    world.run("me", project, "store_context", content="deploy tape", session_id="open")
    ids = world.hide(project, 1)
    world.shop, world.vault = (one.id for one in site.engine.projects.all())
    world.probes = [*ids, world.vault, "vault", "talk", "deploy", "open", f"../{vault.name}"]
    return world


def values(field, text):
    """What the field may hold, made from this text."""
    if "enum" in field:
        return field["enum"]
    if field.get("type") == "array":
        return [[one] for one in values(field["items"], text)]
    if field.get("type") == "object":
        inner = field.get("properties", {})
        base = {name: values(inner[name], text)[0] for name in field.get("required", ())}
        return [base | {name: values(inner[name], text)[0]} for name in inner] or [base]
    return {"boolean": [True], "integer": [1], "number": [1]}.get(field.get("type"), [text])


def attempts(world, *, reading=False):
    """Calls that put each probe in each argument, beside itself or beside what is ana's own."""
    for operation in dict.fromkeys(one.name for one in operations_by_path().values()):
        operation = catalog.find(operation)
        schema = plain_schema(operation.arguments)
        fields, required = schema["properties"], schema.get("required", [])
        actions = [{"action": one} for one in fields.get("action", {}).get("enum", ())] or [{}]
        own = {"session_id": "open", "source": "shop", "into": "shop", "query": "deploy"}
        found = {}
        for probe, action, name in product(world.probes, actions, fields):
            for value, is_own in product(values(fields[name], probe), (False, True)):
                texts = {one: own.get(one, world.own_id) if is_own else probe for one in required}
                base = {one: values(fields[one], text)[0] for one, text in texts.items()}
                if is_own and "query" in fields:
                    base["query"] = "deploy"
                arguments = base | action | {name: value}
                found[json.dumps(arguments)] = arguments
        most = 3 if reading and not operation.read_only else None
        yield from ((operation, arguments) for arguments in list(found.values())[:most])


def ask(world, caller, operation, arguments):
    """Past HTTP, which adds nothing to a caller's rights, and would take most of the time."""
    try:
        return True, operation.run(world.site.app, caller, arguments).model_dump_json()
    except ByheartError as error:
        return False, failure_text(error, operation.name, discreet=not caller.sees_paths)


def caller_with(world, **rights):
    secret = world.site.token("ana", "shop", **rights)
    return replace(world.site.app.services.logins.identify(secret).caller, project="shop")


def test_no_operation_reaches_past_a_token(world, home):
    caller, before, answered = caller_with(world), world.hidden_records(), set()
    for operation, arguments in attempts(world):
        succeeded, told = ask(world, caller, operation, arguments)
        assert HIDDEN not in told and str(home.parent.parent) not in told, (operation, arguments)
        if succeeded:
            answered.add(operation.name)
    assert len(answered) > 50
    assert world.hidden_records() == before
    hit = world.run("me", home.with_name("vault"), "recall", query="deploy", top_k=1).memories
    assert HIDDEN in hit[0].content


def test_no_answer_changes_with_what_is_hidden_and_a_reader_writes_nothing(world, project):
    caller, store = caller_with(world, may_write=False), world.site.engine.store
    hidden_names = world.probes[:5]
    world.probes = [world.probes[0], "vault", "talk", "deploy", "open"]

    def answers():
        world.hidden_records()
        cursor = read_on(store)[1]
        for operation, arguments in attempts(world, reading=True):
            told = ask(world, caller, operation, arguments)[1]
            assert not [one for one in hidden_names if one in told and one not in str(arguments)]
            yield operation.name, arguments, TIMINGS.sub("", told)
        assert read_on(store, cursor)[0] == []

    first = list(answers())
    world.hide(project, 2)
    for earlier, later in zip(first, answers(), strict=True):
        assert earlier == later


def test_no_route_tells_what_is_hidden(world, home):
    client = world.site.client(world.site.token("ana", "shop"))
    before, told = world.hidden_records(), {}
    for (method, path), project in product(every_route(), ("shop", world.vault)):
        response = client.request(method, path, params={"project": project, "everything": "true"})
        assert response.status_code < 500 and HIDDEN not in response.text, path
        assert project == world.vault or world.vault not in response.text, path
        told[path, project] = response.text
    assert world.hidden_records() == before
    with_own_note = {path for (path, _), text in told.items() if "deploy on Friday" in text}
    assert {"/api/v1/list_memories", "/store/v1/changes"} <= with_own_note
    assert [path for (path, _), text in told.items() if str(home.parent) in text] == []


def test_the_change_feed_shows_only_what_the_token_reaches(world):
    store = open_store(world.site.store_url(world.site.token("ana", "shop")))
    hidden = world.hidden_records()
    assert store.get([*hidden, world.own_id]).keys() == {world.own_id}
    spaces = {record.space for record in every_record(world.site.engine.store)}
    for space in (None, *spaces):
        seen = read_on(store, space=space, limit=2)[0]
        assert {one.space for one in seen} <= {world.shop, "registry"}
        assert not {one.id for one in seen} & hidden.keys()
    assert {world.shop, world.own_id} <= {one.id for one in read_on(store)[0]}


def test_an_upload_cannot_change_or_take_what_is_hidden(world):
    export = world.site.sign_in().get("/files/export", params={"everything": "true"}).text
    client, before = world.site.client(world.site.token("ana", "shop")), world.hidden_records()
    edited = export.replace(HIDDEN, "changed")
    for body in (edited, edited.replace(f'"space":"{world.vault}"', f'"space":"{world.shop}"')):
        assert body != export and client.post("/files/import", content=body).json()["skipped"]
    assert world.hidden_records() == before
    assert HIDDEN not in client.get("/files/export", params={"everything": "true"}).text


def test_a_token_for_every_project_still_has_only_its_own_user_scope(world):
    client = world.site.client(world.site.token("ana"))
    in_vault, bobs_note, bobs_episode = world.probes[:3]
    found = [client.ask("show", id=id).status_code for id in (in_vault, bobs_note, bobs_episode)]
    assert found == [200, 404, 404]
    assert client.ask("pause_consolidation").status_code == 403
    assert "episode" not in client.call("delete_project", project="shop")["contents"]


def test_deleting_a_project_spares_what_is_private_to_a_teammate(world):
    ana, bob = (world.site.client(world.site.token(name)) for name in ("ana", "bob"))
    bobs_episode = world.probes[2]
    ana.call("delete_project", project="shop", confirm=world.shop)
    assert ana.ask("show", id=world.own_id).status_code == 404
    assert ana.call("delete_project", project="shop")["contents"] == {}
    found = bob.call("list_memories", project="shop", scope="project", episodes=True)
    assert [memory["id"] for memory in found["memories"]] == [bobs_episode]
    bob.call("delete_project", project="shop", confirm=world.shop)
    assert bob.ask("show", id=bobs_episode).status_code == 404


def test_a_namesake_elsewhere_is_never_mentioned(world, project):
    (twin := project.with_name("other") / "shop").mkdir(parents=True)
    git(twin, "init")
    world.run("me", twin, "remember", content=HIDDEN)
    limited = world.site.client(world.site.token("ana", world.shop))
    assert limited.call("recall", query="deploy", project="shop")["memories"]
    ambiguous = world.site.client(world.site.token("bob")).ask("recall", query="x", project="shop")
    assert "2 projects" in ambiguous.text and str(project.parent) not in ambiguous.text


def test_a_confined_project_stays_on_the_machine(memory, project, monkeypatch, home):
    saved = memory.remember(HIDDEN)
    (home / "config.toml").write_text(f"[folders]\n{json.dumps(str(project))} = 'confined'")
    with serving() as site:
        client = site.client(site.token("ana"))
        assert client.call("list_projects")["projects"] == []
        assert client.ask("show", id=saved.id).status_code == 404
        assert client.ask("recall", query="x", project="shop").status_code == 403
        assert client.post("/store/v1/changes").json()["records"] == []
        assert site.sign_in().call("show", id=saved.id)["content"] == HIDDEN


def test_the_servers_token_gets_no_backup_of_a_confined_project(memory, project, monkeypatch, home):
    memory.remember(HIDDEN)
    (home / "config.toml").write_text(f"[folders]\n{json.dumps(str(project))} = 'confined'")
    monkeypatch.setenv("BYHEART_SERVER_TOKEN", token := "0123456789abcdefghijklmnopqrstuv")
    with serving() as site:
        assert site.client(token).get("/files/backup").status_code == 403
        assert HIDDEN.encode() in site.sign_in().get("/files/backup").content


def test_a_note_that_names_hidden_ones_gives_no_hold_on_them(world):
    secret, hidden = world.site.token("ana", "shop"), tuple(world.probes[:3])
    now, before = world.site.engine.clock(), world.hidden_records()
    fields = {"created_at": now, "updated_at": now, "cites": hidden, "supersedes": hidden}
    note = Record.create(
        "m_crafted", "memory", world.shop, "ana", Memory(content="deploy", **fields)
    )
    links = Links()
    for id in hidden:
        links = links.joined(id, now, used=True)
    attached = Record.create(f"links:{note.id}", "links", world.shop, "ana", links)
    open_store(world.site.store_url(secret)).write([note, attached])
    client = world.site.client(secret)
    told = [client.call(name, id=note.id) for name in ("show", "history", "memory_strength")]
    told.append(client.call("recall", query="deploy", mode="associative"))
    told.append(client.call("memory_network", around=note.id))
    assert HIDDEN not in str(told)
    operator = world.site.sign_in()
    assert operator.call("show", id=hidden[0], project="vault")["marks"] == ["pinned"]
    assert operator.call("forget", id=note.id, project="shop")["quoting"] == []
    assert world.hidden_records() == before


def test_nothing_follows_a_merged_project_into_a_hidden_one(world):
    client = world.site.client(secret := world.site.token("ana", "shop"))
    export, stored = client.get("/files/export").text, world.site.engine.store.get([world.own_id])
    world.site.sign_in().call("merge_projects", source="shop", into="vault")
    before, late = world.hidden_records(), replace(stored[world.own_id], id="m_late", parent=None)
    with pytest.raises(NotAllowed, match="was merged"):
        open_store(world.site.store_url(secret)).write([late])
    client.post("/files/import", content=export.replace(world.own_id, "m_late"))
    assert world.hidden_records() == before


def test_a_failure_of_the_store_names_its_file_only_to_its_own_user(site, home, monkeypatch):
    def fail(records):
        raise StoreError(f"Cannot write the store {home}")

    token, local = site.client(site.token("ana", "shop")), site.sign_in()
    monkeypatch.setattr(site.engine.store, "write", fail)
    told = [one.ask("remember", content="x", project="shop") for one in (token, local)]
    path = json.dumps(str(home)).strip('"')
    assert [(one.status_code, path in one.text) for one in told] == [(503, False), (503, True)]
