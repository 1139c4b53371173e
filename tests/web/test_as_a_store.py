"""The server's URL as `store`."""

import json
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from support.front_doors import cli, contents, eventually, files_holding, git
from support.stores import read_on
from support.web import serving

import byheart
from byheart.domain.records import Body, Memory, Record, derived_id, new_id
from byheart.domain.sessions import Session, record_id
from byheart.domain.work import Issue
from byheart.errors import CursorLost, InvalidInput, NotAllowed, StoreError, StoreUnreachable
from byheart.memory.usage import Links
from byheart.projects import Project
from byheart.projects.project import Checkout, Retired
from byheart.stores import open_store
from byheart.stores.http import to_wire

NOW = datetime(2026, 3, 2, tzinfo=UTC)


def note(space, text="Use pnpm", id=None):
    body = Memory(content=text, created_at=NOW, updated_at=NOW)
    return Record.create(id or new_id("m"), "memory", space, "ana", body)


@pytest.fixture
def store(site):
    with closing(open_store(site.store_url(site.token("ana", "shop")))) as opened:
        yield opened


@pytest.fixture
def shop(site, store):
    return site.engine.projects.resolve("shop", create=False).id


@pytest.fixture
def laptop(site, tmp_path):
    def laptop(name):
        (folder := tmp_path / name / "shop").mkdir(parents=True)
        git(folder, "init")
        git(folder, "remote", "add", "origin", "https://example.invalid/team/shop.git")
        token = site.token(name, "shop")
        return byheart.open(site.url, folder, home=tmp_path / name / "home", store_token=token)

    return laptop


def test_others_folders_are_veiled_and_survive_the_way_back(
    site, laptop, project, memory, tmp_path
):
    git(project, "init")
    git(project, "remote", "add", "origin", "https://example.invalid/team/shop.git")
    memory.call("store_context", content="a tape", session_id="talk")
    with laptop("ana") as ana:
        ana.remember("Use pnpm")
        ana.call("store_context", content="another", session_id="talk")
        assert ana.call("list_projects").projects[0].canonical_path == str(tmp_path / "ana/shop")
    assert files_holding(tmp_path / "ana/home", str(project)) == []
    bob = site.client(site.token("bob", "shop"))
    bob.call("store_context", content="mine", session_id="bobs")
    export = bob.get("/files/export").text
    assert str(project) not in export and str(tmp_path) not in export
    assert (
        bob.post("/files/import", content=export.replace('"git"', '"workspace"')).json()["skipped"]
        == []
    )
    [known] = site.engine.projects.all()
    assert (known.type, known.canonical_path) == ("workspace", str(project))
    assert {seen.path for seen in known.checkouts} == {str(project), str(tmp_path / "ana/shop")}


def test_a_laptop_drops_what_was_merged_out_of_its_reach(site, laptop, tmp_path):
    operator, mirrors = site.sign_in(), tmp_path / "ana/home"
    operator.call("add_project", name="vault")
    with laptop("ana") as ana:
        saved = ana.remember("codename marmalade")
        kept = ana.remember("I deploy with vim", scope="user")
        assert contents(ana.recall("codename", scope="project")) == [saved.content]
        assert files_holding(mirrors, "marmalad")
        operator.call("merge_projects", source="shop", into="vault")
        assert contents(ana.recall("codename deploy")) == [kept.content]
        assert files_holding(mirrors, "marmalad") == []
    token = site.token("ana-2", "vault", owner="ana")
    with byheart.open(site.url, "vault", home=mirrors, store_token=token) as wider:
        eventually(lambda: saved.content in contents(wider.recall("codename")))
    assert operator.call("show", id=saved.id)["content"] == saved.content


def test_teammates_share_a_project_and_keep_their_own_scope(site, laptop):
    with laptop("ana") as ana, laptop("bob") as bob:
        saved = ana.remember("Deploys need the word marmalade")
        ana.remember("I deploy with vim", scope="user")
        ana.call("track", action="create", title="Deploys fail")
        ana.call("status", state={"current_task": "deploying"})
        ana.call("store_context", content="a tape", session_id="talk")
        ana.call("consolidate_memories", time_horizon="daily")
        assert bob.call("track", action="create", title="Second").issue_id == 2
        assert contents(bob.recall("deploys", top_k=9)).count(saved.content) == 1
        assert "I deploy with vim" not in contents(bob.recall("deploy vim"))
        rest = site.client(site.token("ana-rest", "shop", owner="ana"))
        found = {hit["content"] for hit in rest.call("recall", query="deploy")["memories"]}
        assert {saved.content, "I deploy with vim"} <= found
        with pytest.raises(NotAllowed):
            ana.remember("elsewhere", project="vault")
        bob.forget(saved.id)
        assert saved.content not in contents(ana.recall("deploys"))
        assert ana.call("status").notices == []


def test_the_server_embeds_what_arrives_and_erases_it_from_its_own_files(site, store, shop, home):
    store.write([saved := note(shop, "codename marmalade")])
    eventually(lambda: site.engine.indexes[shop].unembedded_count() == 0)
    site.engine.indexes[shop].rebuild()
    assert files_holding(home, "marmalad")
    store.erase([saved.tombstone()])
    assert files_holding(home, "marmalad") == []


def test_a_write_outside_the_token_is_refused_whole(site, store, shop):
    operator = site.sign_in()
    secret = operator.call("remember", content="hidden", project="vault")["id"]
    vault = site.engine.projects.resolve("vault", create=False).id
    stored = site.engine.store.get([secret, vault, shop])
    mine, project = stored[shop], stored[shop].read(Project)
    store.write([own := note(shop)])
    issue = Issue(number=1, title="x", created_at=NOW, updated_at=NOW)
    session = Session(id="s", name="s", type="main", created_at=NOW, last_active=NOW)
    checkout = Checkout(origin="o", path="/x", folder_stamp="1", remote="example.invalid/vault")
    seen = stored[vault].read(Project).model_copy(update={"checkouts": (checkout,)})
    site.engine.store.write([stored[vault].revised(seen)])
    site.engine.embed_queue.wait(60)
    before = read_on(site.engine.store)[1]
    for record in [
        note(vault),
        note("user:me"),
        note(f"episodes:{shop}:bob"),
        note("access"),
        note("registry"),
        own.moved(vault),
        stored[secret].moved(shop),
        replace(stored[secret].tombstone(), space=shop),
        stored[vault].tombstone(),
        Record.create(f"links:{secret}", "links", shop, "ana", Links()),
        Record.create(derived_id("issue", vault, "1"), "issue", shop, "ana", issue),
        Record.create(record_id(vault, "s"), "session", shop, "ana", session),
        mine.revised(project.model_copy(update={"former_ids": (vault,)})),
        mine.revised(project.model_copy(update={"name": "Vault"})),
        mine.revised(project.model_copy(update={"checkouts": (checkout,)})),
        mine.tombstone(Retired(merged_into=vault)),
    ]:
        with pytest.raises(NotAllowed):
            store.write([note(shop), record])
    reader = open_store(site.store_url(site.token("bob", may_write=False)))
    for change in (reader.write, reader.erase):
        with pytest.raises(NotAllowed):
            change([own.tombstone()])
    assert read_on(site.engine.store, before)[0] == []


def test_a_malformed_record_is_refused(site, store, shop):
    good = note(shop)
    fields = json.loads(good.body)
    encoding = {"format": 1, "model": site.engine.model.fingerprint, "centre": "", "text": ""}
    too_narrow = Body(**encoding, width=3, passages=[[0, 1, 1]])
    entry = site.engine.store.get([shop])[shop]
    nowhere = Checkout(origin="o", path="/a\0b", folder_stamp="1")
    for record in [
        entry.revised(entry.read(Project).model_copy(update={"checkouts": (nowhere,)})),
        replace(entry.revised(Body()), body="/elsewhere/"),
        *(replace(good, body=text) for text in ("{", "[]", "{}", '"\ud800"', "[" * 999)),
        replace(good, body=json.dumps(fields | {"created_at": "2026-03-02T00:00:00"})),
        replace(good, body=json.dumps(fields | {"content": "x" * 1_000_001})),
        replace(good, lineage="nonsense"),
        replace(good, revision=""),
        replace(good, id="ledger_0123456789ab"),
        Record.create("password:x", "password", shop, "ana", Body()),
        Record.create(derived_id("ledger", "bob"), "ledger", "user:ana", "ana", Body()),
        Record.create(f"encoding:{good.id}", "encoding", shop, "ana", too_narrow),
    ]:
        with pytest.raises(InvalidInput):
            store.write([record])
    living = {"records": [to_wire(good)]}
    assert "Only tombstones" in site.sign_in().post("/store/v1/erase", json=living).text
    assert [one.kind for one in read_on(store)[0]] == ["project"]


def test_a_cursor_is_lost_when_the_rights_change(site, store):
    cursor = read_on(store)[1]
    wider = open_store(site.store_url(site.token("ana-2", owner="ana")))
    with pytest.raises(CursorLost, match="from the start"):
        wider.changes(None, None, cursor)


def test_a_bad_token_is_an_error_and_a_stopped_server_an_outage(monkeypatch):
    with serving() as site:
        secret = site.token("ana")
        with pytest.raises(StoreError, match="unknown, revoked") as refused:
            open_store(site.store_url("bht_wrong")).get(["a"])
        with pytest.raises(InvalidInput, match="store_token"):
            open_store(site.url)
    assert not isinstance(refused.value, StoreUnreachable) and "bht_" not in str(refused.value)
    with pytest.raises(StoreUnreachable) as outage:
        open_store(site.store_url(secret)).get(["a"])
    assert secret not in str(outage.value)
    monkeypatch.setenv("BYHEART_STORE", site.store_url(secret))
    monkeypatch.setenv("BYHEART_STORE_TOKEN", secret)
    assert secret not in cli("settings").output + cli("recall", "x", status=1).output
