"""A mirror of a team's server, which shows and accepts only what a token may reach."""

import pytest
from failover_kit import level

import byheart
from byheart.errors import NotAllowed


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
    assert len(bob.memory.recall("kilimanjaro", episodes=True, since="2000-01-01")) == 2


def test_a_token_with_fewer_rights_takes_over_the_mirror_quietly(served, tmp_path):
    with byheart.open(served("ada"), "shop", home=tmp_path) as memory:
        memory.remember("Invoices round half-even")
        memory.remember("Pages are cached", project="blog")
    with byheart.open(served("ada", "shop"), "shop", home=tmp_path) as memory:
        assert memory.call("status").notices == []
        assert memory.remember("Refunds take a week").notices == []
        with pytest.raises(NotAllowed):
            memory.remember("Pages are not cached", project="blog")
