"""Every way in goes through the one application object, so they all behave alike."""

from contextlib import closing

import pytest
from support.front_doors import Clock, McpClient, cli, contents
from support.hooks import Agents
from support.web import serving

import byheart

NOTE = "Invoices round half-even"


def through_python():
    with byheart.open() as memory:
        return memory.call("recall", query="invoices").answer()


def through_the_cli():
    return cli("recall", "invoices").output


def through_mcp():
    with closing(McpClient()) as client:
        return client.result("recall", query="invoices")["content"][0]["text"]


def through_a_hook():
    agents = Agents()
    with closing(agents.host):
        return agents().start()


def through_rest():
    with serving() as site:
        return site.sign_in().ask("recall", query="invoices", project="shop").text


LOCAL = [through_python, through_the_cli, through_mcp, through_a_hook]


@pytest.fixture
def saved(home):
    with byheart.open() as memory:
        memory.remember(NOTE, scope="user", tags=["rule"])


@pytest.mark.parametrize("ask", [*LOCAL, through_rest])
def test_each_way_in_finds_the_same_note(saved, ask):
    assert NOTE in (answer := ask()) and "adopt" not in answer


@pytest.mark.parametrize("ask", LOCAL)
def test_each_local_way_in_says_that_the_owner_changed(saved, monkeypatch, ask):
    monkeypatch.setenv("BYHEART_OWNER", "ada")
    assert "byheart adopt" in (answer := ask()) and NOTE not in answer


def test_a_remote_caller_is_not_told_of_this_machines_owners(saved, monkeypatch):
    monkeypatch.setenv("BYHEART_OWNER", "ada")
    assert '"notices"' in (answer := through_rest()) and "adopt" not in answer


def test_the_python_api_says_so_once_in_its_first_successful_reply(saved):
    with byheart.open(owner="ada") as memory:
        with pytest.raises(LookupError):
            memory.call("confirm", id="m_0000000000")
        (first,) = memory.remember_many([{"content": "Deploys wait for the tests"}])
        assert "byheart adopt" in first.notices[0]
        assert "adopt" not in str(memory.recall("deploys").notices)


@pytest.mark.posix  # Windows lets nobody delete an open store
def test_the_python_api_reopens_a_store_that_was_replaced(home, memory):
    memory.remember(NOTE)
    for file in home.glob("memory.db*"):
        file.unlink()
    with byheart.open() as other:
        other.remember("Invoices are numbered by year")
    assert contents(memory.recall("invoices")) == ["Invoices are numbered by year"]


def test_the_python_api_takes_its_time_from_the_given_clock(home):
    with byheart.open(clock=(clock := Clock())) as memory:
        memory.remember(NOTE)
        assert memory.recall("invoices")[0].created_at == clock.now
