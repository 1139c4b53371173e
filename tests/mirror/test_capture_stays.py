"""What only hooks made reaches no database and no teammate."""

from contextlib import closing

import pytest
from support.front_doors import cli, eventually
from support.inside import context_of
from support.machines import Machine, repository
from support.mirror import episodes, in_database, level

import byheart
from byheart.hooks.capture import capture_message
from byheart.stores import open_store
from byheart.stores.merge import every_record

RULE = "Never mention the recruiter in commit messages"


def say(machine: Machine, text=RULE):
    return capture_message(machine.context, text, "user", "one").notes


def revisions(url):
    with closing(open_store(url)) as store:
        return {one.id: one.revision for one in every_record(store)}


def test_nothing_of_a_project_that_only_hooks_made_is_sent(served, machine):
    ada = machine("ada", store=(url := served("ada")))
    [rule], [other] = say(ada), say(ada, "Never run make deploy on a Friday")
    ada.use_together([rule.id, other.id])
    assert RULE in ada.notes()
    ada.memory.forget(other.id)
    level(ada)
    assert revisions(url) == {}
    ada.call("delete_project", project=(id := ada.context.project.id), confirm=id)
    level(ada)
    assert revisions(url) == {}


def test_saving_shares_the_project_and_only_what_was_saved(served, machine):
    ada = machine("ada", store=(url := served("ada")))
    say(ada)
    ada.remember("Staging listens on 8443")
    level(ada)
    assert in_database(url, "project") == ["shop"]
    assert in_database(url) == ["Staging listens on 8443"]
    ada.remember(RULE)
    level(ada)
    assert machine("bob", store=served("bob")).notes() == [RULE, "Staging listens on 8443"]


@pytest.mark.parametrize("hooks_come_first", [True, False])
def test_capture_changes_nothing_of_a_teams_project(served, machine, hooks_come_first):
    ada, bob = machine("ada", store=served("ada")), machine("bob", store=(url := served("bob")))
    if hooks_come_first:
        say(ada, "Never run make deploy on a Friday")
    bob.remember(RULE)
    bob.engine.embed_queue.close()
    level(bob, ada)
    before = revisions(url)
    say(ada)
    say(ada, "Never run terraform destroy from a laptop")
    ada.engine.embed_queue.close()
    level(ada)
    changed = {id for id, revision in revisions(url).items() if before.get(id) != revision}
    assert changed <= {f"encoding:{id}" for id in before}
    ada.remember("Staging listens on 8443")
    level(ada, bob)
    assert bob.notes() == [RULE, "Staging listens on 8443"]


def test_migrate_leaves_what_hooks_made_in_the_mirror(served, machine, monkeypatch):
    ada = machine("ada")
    say(ada)
    ada.memory.close()
    url = served("ada")
    monkeypatch.setenv("BYHEART_HOME", str(ada.home))
    cli("migrate", str(ada.home / "memory.db"), url)
    assert revisions(url) == {}
    assert machine("ada", store=url).notes() == [RULE]


def test_a_server_shows_no_teammate_what_its_own_hooks_made(served, machine, home, tmp_path):
    with byheart.open(project=repository(tmp_path / "shop"), home=home) as memory:
        capture_message(context_of(memory), RULE, "user", "one")
    url = served("bob")
    assert revisions(url) == {}
    bob = machine("bob", store=url)
    bob.remember("Staging listens on 8443")
    level(bob)
    assert in_database(url) == bob.notes() == ["Staging listens on 8443"]


def test_shared_episodes_wait_for_their_project(served, machine):
    desk = machine("desk", store=(url := served("ada")), share_episodes=True)
    say(desk, "Why does the importer drop the last row of each file?")
    level(desk)
    assert revisions(url) == {}
    desk.remember("Staging listens on 8443")
    level(desk)
    assert len(episodes(machine("laptop", store=url))) == 1


@pytest.mark.databases
def test_without_a_mirror_hooks_start_no_project_and_keep_no_rule(postgres, machine):
    url = postgres.new_database()
    ada = machine("ada", store=url, index="postgres", share_episodes=True)
    say(ada)
    assert revisions(url) == {}
    ada.remember("Staging listens on 8443")
    assert say(ada) == []
    assert episodes(ada) == [RULE]


def test_no_summary_quotes_a_captured_rule(machine):
    ada = machine("ada")
    for number in range(6):
        say(ada, f"Never deploy the shop to staging before recruiter {number} calls")
        ada.remember(f"Never deploy the shop to staging before backup {number} ends")
    eventually(lambda: ada.call("consolidate_memories", time_horizon="weekly") and summaries(ada))
    assert not any("recruiter" in text for text in summaries(ada))


def summaries(machine):
    bodies = [body for kind, *_, body in machine.records().values() if kind == "memory"]
    return [body["content"] for body in bodies if body.get("form") == "summary"]


def test_a_private_erasure_follows_a_note_that_a_teammate_imports(served, machine, tmp_path):
    confined = {tmp_path / "ada": "confined"}
    ada = machine("ada", store=(url := served("ada")), folders=confined)
    id = ada.remember("The merger closes in May")
    ada.call("export", path=tmp_path / "shop.jsonl")
    ada.memory.forget(id)
    level(ada)
    bob = machine("bob", store=served("bob"))
    bob.call("import_from", source="byheart", path=tmp_path / "shop.jsonl")
    level(bob)
    assert in_database(url) == ["The merger closes in May"]
    level(ada)
    assert in_database(url) == []
