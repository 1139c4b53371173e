"""Real repositories, made by the git program, in a scratch home."""

import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.front_doors import remove_tree

from byheart.errors import InvalidInput, NotFound
from byheart.projects import Projects, detect, stamps
from byheart.stores import open_store

SHOP = "git@forge.invalid:shop/api.git"
BLOG = "git@forge.invalid:blog/api.git"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    home = folder(tmp_path / "home")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    return home


@pytest.fixture
def stores(tmp_path):
    opened = []

    def open_one(name="memory.db"):
        opened.append(open_store(str(tmp_path / name)))
        return opened[-1]

    yield open_one
    for store in opened:
        store.close()


@pytest.fixture
def projects(stores):
    return Projects(stores(), "me")


@pytest.fixture
def id_of(projects):
    return lambda place: projects.resolve(place, create=True).id


def folder(path):
    path.mkdir(parents=True)
    return path


def git(where, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-C", where, *identity, *arguments]
    subprocess.run(command, check=True, capture_output=True, env=environment)


def repository(path, remote=None, commit=True):
    path.mkdir(parents=True, exist_ok=True)
    git(path, "init")
    if commit:
        git(path, "commit", "--allow-empty", "-m", os.urandom(8).hex())
    if remote:
        git(path, "remote", "add", "origin", remote)
    return path


def clone(source, path, remote=None):
    git(source, "clone", source, path)
    if remote:
        git(path, "remote", "set-url", "origin", remote)
    return path


def remove(path):
    remove_tree(path)
    time.sleep(0.02)  # times of birth advance by the kernel's tick


@pytest.mark.parametrize("remote", [SHOP, None])
def test_one_project_from_subfolder_worktree_clone_and_renamed_folder(home, id_of, remote):
    api = repository(home / "shop/api", remote)
    shop = id_of(api)
    (folder(api / "web/src").parent / "package.json").touch()
    assert id_of(api / "web/src") == shop
    git(api, "worktree", "add", home / "fix")
    assert id_of(home / "fix") == shop
    assert detect(home / "fix").root == home / "fix"
    assert id_of(clone(api, home / "second")) == shop
    assert id_of(api.rename(home / "shop/renamed")) == shop
    assert id_of(home / "fix") == id_of(home / "second") == shop  # their links now dangle
    assert id_of(repository(home / "blog/api", remote and BLOG)) != shop


def test_a_project_first_seen_in_a_worktree_outlives_it(home, projects):
    api = repository(home / "api")
    git(api, "worktree", "add", home / "fix")
    project = projects.resolve(home / "fix", create=True)
    git(api, "worktree", "remove", home / "fix")
    assert (project.name, project.git_root, project.type) == ("api", str(api), "git")
    assert projects.resolve(api, create=False) == project


@pytest.mark.parametrize(
    "spellings",
    [
        [
            SHOP,
            "https://Forge.invalid/Shop/api/",
            "ssh://git@forge.invalid:2222/shop/api.git",
            "https://zoe:p@ss/w0rd@forge.invalid/shop/api.git?key=w0rd",
        ],
        ["git@ssh.dev.azure.com:v3/org/shop/api", "https://org@dev.azure.com/org/shop/_git/api"],
        ["git@github.com-work:shop/api.git", "https://w0rd@github.com/shop/api"],
    ],
)
def test_spellings_of_a_remote_give_one_id_in_any_store(home, stores, spellings):
    found = [
        Projects(stores(f"{n}.db"), "me").resolve(repository(home / f"c{n}", url), create=True)
        for n, url in enumerate(spellings)
    ]
    assert len({project.id for project in found}) == 1
    assert not any("w0rd" in project.to_json() for project in found)


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("[remote", "[Remote").replace("url = ", "URL="),
        lambda text: text.replace(SHOP, f'"{SHOP}" ; moved'),
        lambda text: f'[remote "fork"]\nurl = {BLOG}\n{text}',
    ],
)
def test_git_config_as_people_edit_it(home, rewrite):
    config = repository(home / "api", SHOP) / ".git/config"
    config.write_bytes(rewrite(config.read_text()).encode())
    assert detect(home / "api").repository.remote.url == SHOP


def test_a_folder_grows_into_a_published_repository(home, projects, id_of):
    app = folder(home / "app")
    first = id_of(app)
    assert id_of(folder(app / "notes")) == first
    app = app.rename(home / "shop")
    assert id_of(app) == first
    assert id_of(repository(app, commit=False)) == first
    app = app.rename(home / "api")
    assert id_of(app) == first
    git(app, "remote", "add", "origin", SHOP)
    assert id_of(repository(home / "clone", SHOP)) == first  # before the original is seen again
    assert id_of(app) == first
    git(app, "remote", "set-url", "origin", "https://forge.invalid/store/api")
    assert id_of(app) == first
    assert id_of(repository(home / "later", "git@forge.invalid:store/api")) == first
    (project,) = projects.all()
    assert project.canonical_path == str(app)
    assert project.git_remote == "https://forge.invalid/store/api"


def test_shared_history_never_joins_two_remotes(home, id_of):
    api = repository(home / "api")
    shop = id_of(api)
    git(api, "remote", "add", "origin", SHOP)
    assert id_of(clone(api, home / "fork", BLOG)) != shop
    assert id_of(api) == shop


def test_projects_started_from_one_template_stay_apart(home, id_of):
    template = "https://forge.invalid/starter"
    shop = id_of(repository(home / "shop", template))
    git(home / "shop", "remote", "set-url", "origin", SHOP)
    assert id_of(home / "shop") == shop
    assert id_of(repository(home / "blog", template)) != shop


@pytest.mark.parametrize("birth_times", [True, False])
def test_a_later_repository_at_the_same_path_is_another(home, id_of, monkeypatch, birth_times):
    if not birth_times:
        monkeypatch.setattr(stamps, "_creation_time", lambda *_: None)
    seen = set()
    for remote in [SHOP, BLOG, None, None]:
        seen.add(id_of(repository(home / "api", remote)))
        remove(home / "api")
    assert len(seen) == 4


def test_a_reused_inode_is_not_a_rename(home, id_of):
    first = id_of(folder(home / "one"))
    remove(home / "one")
    assert id_of(folder(home / "two")) != first


def test_a_plain_folder_is_known_by_its_path_unless_it_was_renamed(home, id_of):
    first = id_of(folder(home / "app"))
    remove(home / "app")
    assert id_of(folder(home / "app")) == first
    (home / "app").rename(home / "old")
    assert id_of(folder(home / "app")) != first
    assert id_of(home / "old") == first


def test_a_repository_without_a_remote_moves_to_another_disk(home, id_of):
    first = id_of(repository(home / "api"))
    shutil.copytree(home / "api", home / "moved")
    remove(home / "api")
    assert id_of(home / "moved") == first


def test_clones_of_a_local_bare_repository(home, id_of):
    api = repository(home / "api")
    git(api, "clone", "--bare", api, home / "api.git")
    git(api, "remote", "add", "origin", "../api.git")
    assert id_of(api) == id_of(clone(home / "api.git", home / "second"))


def test_works_without_git_and_writes_nothing_into_the_repository(home, id_of, monkeypatch):
    api = repository(home / "api")
    before = {path: path.stat().st_mtime_ns for path in api.rglob("*")}
    id_of(api)
    other = repository(home / "other")
    monkeypatch.setenv("PATH", "")
    assert id_of(other) == id_of(other.rename(home / "moved")) != id_of(api)
    assert {path: path.stat().st_mtime_ns for path in api.rglob("*")} == before


def test_home_and_root_are_no_projects_and_swallow_nothing(home, projects, id_of):
    repository(home, SHOP)
    (home / "package.json").touch()
    for place in (home, "~", Path(home.anchor)):
        assert projects.resolve(place, create=True) is None
    places = [folder(home / name) for name in ("a", "b", "code", "code/c")]
    assert len(set(map(id_of, places))) == 4


def test_a_marker_makes_a_workspace(home, projects):
    source = folder(home / "Zoë Å/src")
    (source.parent / "go.mod").touch()
    project = projects.resolve("./src", base=source.parent, create=True)
    assert (project.name, project.type) == ("Zoë Å", "workspace")
    assert project.workspace_markers == ("go.mod",)


@pytest.mark.posix
def test_a_repointed_link_is_followed_at_once(home, id_of):
    link = home / "current"
    for target in (folder(home / "a"), folder(home / "b")):
        expected = id_of(target)
        link.unlink(missing_ok=True)
        link.symlink_to(target)
        assert id_of(link) == expected


@pytest.mark.parametrize("given", ["./missing", "./file", "./a\0b", "./\ud800", "", "n" * 201])
def test_bad_folders_and_names_are_refused(home, projects, given):
    (home / "file").touch()
    with pytest.raises(InvalidInput, match="project"):
        projects.resolve(given, base=home, create=True)
    assert projects.all() == []


def test_names_and_ids(home, projects, id_of):
    shop = id_of(repository(home / "shop/api", SHOP))
    assert id_of("API") == id_of(shop) == projects.get(shop).id == shop
    blog = id_of(repository(home / "blog/api", BLOG))
    with pytest.raises(InvalidInput, match=f"{shop}.*{blog}"):
        projects.resolve("api", create=False)
    with pytest.raises(NotFound):
        id_of("p_000000000000")


def test_only_the_owners_first_folder_adopts_a_named_project(home, stores, id_of):
    named = id_of("api")
    assert id_of(repository(home / "shop/api", SHOP)) == named
    assert id_of(repository(home / "blog/api", BLOG)) != named
    theirs = Projects(stores(), "another").resolve("web", create=True)
    assert id_of(folder(home / "web")) != theirs.id


def test_reading_writes_nothing_and_sees_what_others_register(home, stores, id_of, monkeypatch):
    store = stores()
    monkeypatch.setattr(store, "write", lambda _: pytest.fail("a read wrote"))
    reader = Projects(store, "me")
    api = repository(home / "api")
    assert reader.resolve(api, create=False) is reader.resolve("api", create=False) is None
    shop = id_of(api)
    assert reader.resolve(api, create=False).id == shop
    assert reader.resolve(api.rename(home / "moved"), create=False).id == shop


def test_known_clones_cause_no_more_writes(home, stores, id_of, monkeypatch):
    clones = [repository(home / name, SHOP) for name in "ab"]
    (shop,) = set(map(id_of, clones))
    store = stores()
    monkeypatch.setattr(store, "write", lambda _: pytest.fail("nothing was new"))
    assert {Projects(store, "me").resolve(path, create=True).id for path in clones} == {shop}


def test_rivals_that_first_see_a_project_agree(home, stores, projects):
    clones = [repository(home / f"c{n}", SHOP, commit=False) for n in range(6)]
    rivals = [Projects(stores(), "me") for _ in clones]
    with ThreadPoolExecutor(len(clones)) as pool:
        found = pool.map(lambda rival, path: rival.resolve(path, create=True).id, rivals, clones)
    (project,) = projects.all()
    assert set(found) == {project.id}
    assert len(project.checkouts) == len(clones)


def test_a_remote_that_is_a_folder_out_of_reach_still_names_the_project(home, id_of):
    lost = f"/{'x' * 300}/shop.git"
    assert id_of(repository(home / "one", lost)) == id_of(repository(home / "two", lost))
