"""What a policy forbids, where it follows a project to, and what capture may not do."""

import shutil
from pathlib import Path

import pytest
from support.front_doors import cli, cli_json, files_holding, remove_tree
from support.hooks import Agents
from support.machines import REMOTE, machines_in, repository

import byheart
from byheart.hooks.capture import capture_message

SECRET = "The client's code name is Falcon"


@pytest.fixture
def machine(tmp_path):
    with machines_in(tmp_path) as start:
        yield start


def restrictions(folder):
    return cli_json("policy", "--folder", str(folder))["restrictions"]


def restrict(policy, folder):
    folder.mkdir(parents=True, exist_ok=True)
    cli("policy", policy, "--folder", str(folder))


def save(folder, text=SECRET):
    with byheart.open(project=folder) as memory:
        memory.remember(text)


def notes(folder):
    with byheart.open(project=folder) as memory:
        return sorted(hit.content for hit in memory.recall(top_k=100, since="2000-01-01"))


def is_synced(tmp_path):
    with byheart.open() as memory:
        memory.call("sync", folder=tmp_path / "synced")
    return bool(files_holding(tmp_path / "synced", "Falcon"))


def worktree(main, folder):
    (entry := main / ".git/worktrees/side").mkdir(parents=True)
    folder.mkdir(parents=True)
    (entry / "commondir").write_text("../..\n")
    (entry / "HEAD").write_text("ref: refs/heads/side\n")
    (entry / "gitdir").write_text(f"{folder}/.git\n")
    (folder / ".git").write_text(f"gitdir: {entry}\n")
    return folder


@pytest.mark.parametrize("wider", ["clients", "clients/shop"])
def test_restrictions_add_up_and_only_on_lifts_them(home, tmp_path, wider):
    shop = repository(tmp_path / "clients/shop")
    restrict("confined", tmp_path / wider)
    save(shop)
    restrict("no-capture", shop)
    assert restrictions(shop) == ["confined", "no-capture"]
    assert not is_synced(tmp_path)
    restrict("on", shop)
    assert restrictions(shop) == []
    assert is_synced(tmp_path)


@pytest.mark.parametrize("make", [repository, lambda folder: folder.mkdir(parents=True)])
@pytest.mark.parametrize(
    ("confined", "old", "new", "now_at"),
    [
        ("clients/shop", "clients/shop", "clients/store", "clients/store"),
        ("clients", "clients", "customers", "customers/shop"),
        ("clients", "clients/shop", "shop", "shop"),
    ],
)
def test_a_restriction_follows_a_project(home, tmp_path, make, confined, old, new, now_at):
    make(tmp_path / "clients/shop")
    restrict("confined", tmp_path / confined)
    save(tmp_path / "clients/shop")
    (tmp_path / old).rename(tmp_path / new)
    assert not is_synced(tmp_path)
    save(tmp_path / now_at, "Saved after the move")
    assert restrictions(tmp_path / now_at) == ["confined"]
    assert not is_synced(tmp_path)
    restrict("on", tmp_path / now_at)
    assert restrictions(tmp_path / now_at) == []
    assert is_synced(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "folder"),
    [("code", "clients", "clients"), ("code/a/shop", "clients/acme", "clients")],
)
def test_a_policy_covers_a_project_that_moved_and_was_not_used_since(
    home, tmp_path, old, new, folder
):
    save(repository(tmp_path / "code/a/shop"))
    (tmp_path / new).parent.mkdir(exist_ok=True)
    (tmp_path / old).rename(tmp_path / new)
    restrict("confined", tmp_path / folder)
    assert not is_synced(tmp_path)


def test_on_lifts_a_restriction_straight_after_a_rename(home, tmp_path):
    restrict("confined", shop := repository(tmp_path / "shop"))
    save(shop)
    restrict("on", shop.rename(tmp_path / "store"))
    assert is_synced(tmp_path)


def test_a_folder_that_is_off_stays_off_when_renamed(home, tmp_path):
    restrict("off", tmp_path / "diary")
    (tmp_path / "diary").rename(tmp_path / "journal")
    (tmp_path / "journal/2020").mkdir()
    assert restrictions(tmp_path / "journal/2020") == ["off"]


def test_a_restriction_follows_a_repository_to_another_disk(home, tmp_path):
    restrict("confined", old := repository(tmp_path / "old/shop"))
    save(old)
    new = shutil.copytree(old, tmp_path / "new/shop")
    remove_tree(old)
    save(new, "Saved after the move")
    assert restrictions(new) == ["confined"]
    assert not is_synced(tmp_path)


def test_a_confined_subfolder_confines_its_project_after_a_rename(home, tmp_path):
    restrict("confined", repository(tmp_path / "shop") / "deals")
    save(tmp_path / "shop/deals")
    (tmp_path / "shop").rename(tmp_path / "store")
    assert not is_synced(tmp_path)


def test_a_worktree_has_the_restrictions_of_its_repository(home, tmp_path):
    restrict("no-capture", main := repository(tmp_path / "shop"))
    restrict("off", main / "deals")
    side = worktree(main, tmp_path / "side")
    (side / "deals").mkdir()
    assert restrictions(side) == ["no-capture"]
    assert restrictions(side / "deals") == ["no-capture", "off"]


def test_what_was_saved_in_a_confined_worktree_stays_after_its_removal(home, tmp_path):
    restrict("confined", tmp_path / "clients")
    save(side := worktree(repository(tmp_path / "shop"), tmp_path / "clients/side"))
    remove_tree(side)
    assert not is_synced(tmp_path)


@pytest.mark.parametrize("ignores_case", [True, False])
def test_paths_compare_as_the_file_system_does(home, tmp_path, monkeypatch, ignores_case):
    monkeypatch.setattr("byheart.projects.policies.IGNORES_CASE", ignores_case)
    shop = repository(tmp_path / "Clients/shop")
    with byheart.open(project=shop, folders={tmp_path / "CLIENTS": "confined"}) as memory:
        memory.remember(SECRET)
        memory.call("sync", folder=tmp_path / "synced")
    is_one_folder = ignores_case or (tmp_path / "CLIENTS").exists()
    assert bool(files_holding(tmp_path / "synced", "Falcon")) != is_one_folder


@pytest.mark.parametrize("first", [None, REMOTE])
def test_a_project_follows_its_remote(home, tmp_path, first):
    save(app := repository(tmp_path / "app", first), "The starter uses pnpm")
    save(repository(app, "https://example.invalid/acme/app.git"))
    assert notes(repository(tmp_path / "next", REMOTE)) == []
    assert SECRET in notes(repository(tmp_path / "again", "git@example.invalid:acme/app"))


def test_clones_go_by_a_changed_remote_before_it_is_recorded(home, tmp_path):
    save(app := repository(tmp_path / "app"))
    repository(app, "https://example.invalid/acme/app.git")
    assert notes(repository(tmp_path / "next", REMOTE)) == []
    assert notes(repository(tmp_path / "again", "git@example.invalid:acme/app")) == [SECRET]


def test_a_second_clone_that_takes_its_own_remote_leaves_the_template(home, tmp_path):
    save(template := repository(tmp_path / "template"), "The starter uses pnpm")
    save(app := repository(tmp_path / "app"), "The starter uses vite")
    save(repository(app, "https://example.invalid/acme/app.git"))
    assert notes(app) == [SECRET]
    assert SECRET not in notes(template)


def test_a_confined_repository_is_not_synced_under_another_id(machine):
    a, b = machine("a"), machine("b")
    a.remember("Staging listens on 8443")
    for one in (a, b):
        one.sync()
    b.call("delete_project", confirm=b.context.project.id)
    b.remember(SECRET)
    b.sync()
    a.remember("Which b has never seen")
    confined = machine("a", folders={a.folder: "confined"})
    assert "Falcon" not in Path(confined.sync().file).read_text("utf-8")


def test_capture_joins_no_folders(home, tmp_path):
    for name in "abc":
        (tmp_path / "clients" / name).mkdir(parents=True)
    agents = Agents()
    agents(cwd=tmp_path / "clients").prompt("Never run rm -rf in these folders")
    agents.host.close()
    save(tmp_path / "clients/a")
    assert notes(tmp_path / "clients/b") == []
    save(tmp_path / "clients", "Invoices go out on Mondays")
    assert "Invoices go out on Mondays" in notes(tmp_path / "clients/c")


def test_a_project_saved_in_on_either_machine_counts_as_chosen(machine):
    a, b = machine("a"), machine("b")
    capture_message(a.context, "Never force push to main", "user", "one")
    b.remember("Staging listens on 8443")
    for one in (a, b, a):
        one.sync()
    assert a.notes() == b.notes() == ["Never force push to main", "Staging listens on 8443"]
    assert not a.context.project.captured_only
    assert not b.context.project.captured_only
