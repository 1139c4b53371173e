"""A teammate's erasure takes what it names and what quotes that, whoever was offline."""

import pytest
from support.front_doors import files_holding
from support.mirror import episodes, in_database, level

SECRET, OTHER = "The courier lives in Zanzibar", "Refunds take five days"


def delete_project(machine):
    machine.call("delete_project", confirm=machine.context.project.id)


@pytest.mark.databases
@pytest.mark.parametrize("first", ["the merger", "the eraser"])
def test_a_merge_of_a_note_that_was_forgotten_in_an_outage_goes(database, machine, first):
    url = database.new_database()
    ada, bob = machine("ada", store=url), machine("bob", store=url)
    ids = ada.remember(SECRET), ada.remember(OTHER)
    level(bob)
    bob.save(f"user: {SECRET}, you know", form="episode")
    database.kill()
    bob.call("merge", ids=ids)
    ada.memory.forget(ids[0])
    database.start()
    for person in (bob, ada, bob) if first == "the merger" else (ada, bob, ada):
        level(person)
        person.notes()
    for person in (ada, bob):
        assert person.notes() == [OTHER] and files_holding(person.home, "Zanzibar") == []
    assert in_database(url) == [OTHER]


@pytest.mark.databases
@pytest.mark.parametrize("order", ["the deleter first", "the writer first"])
def test_a_note_that_the_deleter_never_saw_keeps_its_project(database, machine, order):
    url = database.new_database()
    ada, bob = machine("ada", store=url), machine("bob", store=url)
    ada.remember(SECRET)
    level(bob)
    database.kill()
    bob.remember(OTHER)
    delete_project(ada)
    database.start()
    level(*((ada, bob, ada) if order == "the deleter first" else (bob, ada, bob)))
    told = [notice for one in (ada, bob) for notice in one.call("list_projects").notices]
    assert any("never saw: note 1" in notice for notice in told)
    for person in (ada, bob):
        assert person.notes() == [OTHER] and files_holding(person.home, "Zanzibar") == []
        assert [project.name for project in person.engine.projects.all()] == ["shop"]


def test_private_episodes_outlive_a_teammates_deletion(served, machine):
    ada = machine("ada", store=served("ada"), owner="ada")
    bob = machine("bob", store=served("bob"), owner="bob")
    ada.remember(SECRET)
    level(bob)
    bob.save("user: try the otters", form="episode")
    delete_project(ada)
    assert "never saw: episode 1" in " ".join(bob.call("list_projects").notices)
    assert episodes(bob) == ["user: try the otters"] and bob.notes() == []
    level(bob, ada)
    assert ada.call("list_projects").projects == []
    bob.remember(OTHER)
    level(bob)
    assert ada.notes() == [OTHER]
