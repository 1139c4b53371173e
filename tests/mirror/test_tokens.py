"""A mirror of a team's server, which shows and accepts only what a token may reach."""

import pytest
from support.front_doors import eventually
from support.inside import engine_of
from support.mirror import in_database, level

import byheart
from byheart.errors import NotAllowed, StoreUnreachable
from byheart.migration import migrate
from byheart.settings import load_settings


def test_a_reader_is_refused_writes_and_keeps_its_own_episodes(served, machine):
    ada = machine("ada", store=served("ada"))
    note = ada.remember("Invoices round half-even")
    bob = machine("bob", store=served("bob", may_write=False), owner="ignored")
    assert bob.engine.settings.owner == "bob" and bob.notes() == ["Invoices round half-even"]
    with pytest.raises(NotAllowed):
        bob.remember("Invoices round up")
    with pytest.raises(NotAllowed):
        bob.memory.forget(note)
    bob.save("user: try kilimanjaro", form="episode")
    bob.use_together([note])
    level(bob)
    assert bob.call("status").notices == [] and bob.notes() == ada.notes()
    assert len(bob.memory.recall("kilimanjaro", 10, episodes=True, since="2000-01-01")) == 2


def test_a_token_with_fewer_rights_takes_over_the_mirror_quietly(served, tmp_path):
    with byheart.open(served("ada"), "shop", home=tmp_path) as memory:
        memory.remember("Invoices round half-even")
        memory.remember("Pages are cached", project="blog")
    with byheart.open(served("ada", "shop"), "shop", home=tmp_path) as memory:
        assert memory.call("status").notices == []
        assert memory.remember("Refunds take a week").notices == []
        with pytest.raises(NotAllowed):
            memory.remember("Pages are not cached", project="blog")


def test_a_limited_token_may_set_two_tasks_of_one_number_apart(served, tmp_path, monkeypatch):
    ada, bob = (byheart.open(served(name, "shop"), "shop", home=tmp_path / name) for name in "ab")
    with ada, bob:
        bob.call("status")
        with monkeypatch.context() as patch:
            patch.setattr(engine_of(bob).mirror.link._store, "_ask", unreachable)
            for person, title in ((bob, "Plan"), (ada, "Pack")):
                person.call("task", action="batch_create", feature_id="pay", tasks=[title])
        eventually(engine_of(bob).mirror.catch_up)
        for person in (bob, ada):
            listed = person.call("task", action="list")
            assert [one.title for one in listed.tasks] == ["Pack", "Plan"] and not listed.notices


def unreachable(*_):
    raise StoreUnreachable("The line is down.")


def test_a_merge_of_erasures_and_new_records_reaches_a_server(served, tmp_path):
    url, file = served("ada"), tmp_path / "own.db"
    with byheart.open(file, "shop", home=tmp_path / "own") as memory:
        memory.call("task", action="batch_create", feature_id="pay", tasks=["Plan"])
        migrate(load_settings(home=tmp_path / "ada"), str(file), url)
        memory.call("task", action="delete", task_id=1)
        memory.remember("Refunds take a week")
    assert not migrate(load_settings(home=tmp_path / "ada"), str(file), url).unverified
    assert (in_database(url), in_database(url, "task")) == (["Refunds take a week"], [])
