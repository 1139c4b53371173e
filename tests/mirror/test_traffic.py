"""Requests to a store on a server are made only when it was chosen, are few, and are counted."""

from support.front_doors import cli

from byheart.relay import daemons
from byheart.stores.base import requests_made


def test_the_default_store_makes_no_request(connect):
    connect().call("remember", content="Invoices round half-even")
    assert [one["remote_requests"] for one in daemons.statuses()] == [0]
    assert "requests to" not in cli("doctor").output


def test_doctor_counts_the_daemon_s_requests(served, connect, monkeypatch):
    monkeypatch.setenv("BYHEART_STORE", served("ada"))
    agent = connect()
    agent.call("remember", content="Invoices round half-even")
    (before,) = daemons.statuses()
    agent.call("remember", content="Refunds take a week")
    (after,) = daemons.statuses()
    assert after["remote_requests"] > before["remote_requests"] > 0
    assert "requests to that store: " in cli("doctor").output


def test_a_call_makes_only_a_few_requests(served, machine):
    ada = machine("ada", store=served("ada"))
    ada.remember("Invoices round half-even")
    before = requests_made()
    for _ in range(20):
        ada.call("list_memories")
    assert 0 < requests_made() - before <= 2 * 20
