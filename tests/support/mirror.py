"""People on one database, each with a home and a clone of their own."""

import json

from byheart.stores import open_store
from byheart.stores.merge import every_record
from support.front_doors import eventually
from support.machines import Machine

OUTAGE = "cannot be reached"


def is_synced(machine):
    return machine.engine.mirror.catch_up() and not machine.engine.mirror.outbox().waiting


def level(*machines):
    for machine in machines:
        eventually(lambda machine=machine: is_synced(machine))


def in_database(url, kind="memory"):
    """The text of each living record, as the database itself holds it."""
    store = open_store(url)
    try:
        bodies = [
            json.loads(one.body) for one in every_record(store, kinds=[kind]) if not one.erased
        ]
    finally:
        store.close()
    return sorted(body.get("content") or body.get("title") or body.get("name") for body in bodies)


def episodes(machine: Machine):
    found = machine.memory.recall(top_k=100, since="2000-01-01", episodes=True)
    return sorted(hit.content for hit in found if hit.form == "episode")
