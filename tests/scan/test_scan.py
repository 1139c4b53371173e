import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.front_doors import cli, cli_json, files_holding, git
from support.sessions import SHOP, found, write_tree

from byheart.errors import InvalidInput
from byheart.projects.ignoring import IgnoreRules
from byheart.scan.survey import scan
from byheart.scan.tree import ScanTree


def outcomes(*options):
    return {note["topic"]: note["outcome"] for note in cli_json("scan", *options)["notes"]}


def names(sighted):
    return [one.name for one in sighted]


def test_a_dotfiles_repository_hides_nothing_from_a_scan(home, monkeypatch):
    user = write_tree(home.parent / "user", {".gitignore": "*\n", "blog/main.go": "package main\n"})
    git(user, "init")
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.setenv("USERPROFILE", str(user))
    assert scan(user / "blog").languages == {"Go": 1}


def test_many_unreadable_files_are_counted(tmp_path):
    gaps = scan(write_tree(tmp_path, {f"part{n}/package.json": "{" for n in range(30)})).gaps
    assert len(gaps) == 11
    assert "20 more files could not be read." in gaps


def test_each_focus_area_gets_a_true_note_and_no_value_is_stored(project, home):
    write_tree(project, SHOP)
    notes = cli_json("scan", "--show")["analysis"]
    expected = {
        "overview": [
            "Sells tea.",
            "Python (83%)",
            "FastAPI, React",
            "`shop/cli.py` (command shop)",
        ],
        "commands": ["Build: make build", "Test: pytest", "Run: cd web && npm run dev"],
        "architecture": ["`shop/` (4 files, Python)", "`web/package.json`", "SQLAlchemy"],
        "api": ["`shop/api/orders.py`: GET /orders/{id}, POST /orders"],
        "database": ["PostgreSQL, SQLAlchemy", "`shop/models.py`: orders"],
        "frontend": ["React", "`web/components/`"],
        "backend": ["FastAPI, Celery"],
        "security": ["JWT", "`shop/auth.py`"],
        "testing": ["pytest", "`tests/`"],
        "config": ["SHOP_PORT", "DATABASE_NAME"],
    }
    assert notes.keys() == expected.keys()
    for topic, phrases in expected.items():
        assert [phrase for phrase in phrases if phrase not in notes[topic]] == []
    for absent in ("/retired", "/only-in", "/ignored", "/vendored", "INSIDE_A", "-value-"):
        assert absent not in "".join(notes.values())
    assert files_holding(home, "marmalade") == []


def test_a_second_scan_updates_and_respects_what_the_user_did(memory, project):
    write_tree(project, SHOP)
    ids = {note["topic"]: note["id"] for note in cli_json("scan")["notes"]}
    assert set(outcomes().values()) == {"unchanged"}
    memory.forget(ids["database"])
    memory.call("edit", id=ids["commands"], content="Only ever run make")
    cli("archive", ids["frontend"])
    write_tree(project, {"shop/api/orders.py": '@router.put("/cart")\n', "shop/auth.py": ""})
    (project / "shop/cli.py").write_text("")
    (project / ".env.example").unlink()
    changed = {topic: outcome for topic, outcome in outcomes().items() if outcome != "unchanged"}
    assert changed.items() >= {
        ("api", "updated"),
        ("database", "forgotten"),
        ("commands", "kept"),
        ("frontend", "kept"),
        ("config", "archived"),
    }
    assert "PUT /cart" in memory.call("show", id=ids["api"]).content
    write_tree(project, SHOP)
    assert outcomes()["config"] == "updated"
    listed = {hit.id for hit in memory.call("list_memories").memories}
    assert listed == set(ids.values()) - {ids["database"], ids["frontend"]}


def test_a_note_goes_stale_with_its_file_and_the_next_scan_mends_it(memory, project):
    write_tree(project, SHOP)
    cli("scan")
    assert not any("stale" in mark for mark in memory.recall(tags=["database"])[0].marks)
    (project / "shop/models.py").unlink()
    assert any("stale" in mark for mark in memory.recall(tags=["database"])[0].marks)
    cli("scan")
    assert not any("stale" in mark for mark in memory.recall(tags=["database"])[0].marks)


def test_threshold_subfolders_and_other_sessions(memory, project):
    write_tree(project, SHOP)
    options = {"project_path": ".", "importance_threshold": "high"}
    result = memory.call("auto_store_project", session_id="one", **options)
    assert [note.topic for note in result.notes] == ["overview", "commands", "architecture"]
    assert memory.call("auto_store_project", session_id="two", **options).count == 3
    assert memory.call("list_memories").total == 3
    assert found(memory, "two", "Sells tea")[0].startswith("Overview: shop")
    git(project, "init")
    part = cli_json("scan", "web", "--focus", "frontend", "--show")
    assert {note["outcome"] for note in part["notes"]} == {"created"}
    assert "`web/components/`" in part["analysis"]["frontend"]
    for path in ("missing", "Makefile", "~", ""):
        with pytest.raises(InvalidInput, match="project"):
            memory.call("auto_store_project", project_path=path)


def test_the_files_are_those_that_git_lists(project):
    rules = "\ufeff*.log\r\n!keep.log\r\n/top\r\nout/\r\ndocs/**\r\n!docs/a.md\r\n**/deep/*.c\r\n"
    rules += "# note\n\\#odd\n[bad\nspace \nx/*\n!x/y/\n*.[oa]\n"
    files = """a.log keep.log s/b.log s/keep.log top s/top out/a s/out docs/a.md docs/b.md
        docs/c/d.md deep/a.c s/deep/a.c s/deep/e/a.c #odd space x/a x/y/b x/y/c.log l.o l.ok
        s/own s/t/own s/local s/t/c.log private"""
    write_tree(project, dict.fromkeys(files.split(), ""))
    write_tree(project, {".gitignore": rules, "s/.gitignore": "/own\nlocal\n!c.log\n"})
    git(project, "init")
    write_tree(project, {".git/info/exclude": "private\n"})
    for folder in (project, project / "s", project / "s/t"):
        listed = git(folder, "ls-files", "--others", "--exclude-standard").splitlines()
        assert ScanTree(folder, ()).files == sorted(listed)


@pytest.mark.posix
def test_links_pipes_and_broken_manifests_do_not_stop_a_scan(project, home):
    write_tree(home.parent / "outside", {"app.py": '@app.get("/outside")\n'})
    write_tree(project, {"package.json": "{", "Cargo.toml": "package = 3", "pom.xml": "<a>"})
    (project / "link").symlink_to(home.parent / "outside")
    (project / "loop").symlink_to(project)
    os.mkfifo(project / "pipe.py")
    facts = scan(project)
    assert (facts.name, facts.file_count, facts.endpoints) == ("shop", 3, [])
    assert len(facts.gaps) == 3


def test_a_scan_says_when_it_leaves_files_unread(project, monkeypatch):
    monkeypatch.setattr("byheart.scan.survey.FILES_READ", 1)
    facts = scan(write_tree(project, {"a.py": "", "z/routes.py": '@app.get("/found")\n'}))
    assert names(facts.endpoints) == ["GET /found"]
    assert "1 of 2 source files" in facts.gaps[0]


ECOSYSTEMS = {
    "go": (
        {
            "go.mod": "module a.io/tea/v2\nrequire (\n\tgithub.com/gorilla/mux v1.8.0\n"
            "\tgithub.com/gin-gonic/gin v1.0.0 // indirect\n)\n",
            "main.go": 'r.HandleFunc("/tea", h).Methods(http.MethodPut)\n'
            'mux.HandleFunc("GET /cups", h)\n',
            "db/1.up.sql": "CREATE TABLE old (id int);\nCREATE TABLE pots (id int);\n",
            "db/2.up.sql": "DROP TABLE old;\nALTER TABLE pots RENAME TO teas;\n",
            "db/2.down.sql": "CREATE TABLE old (id int);\n",
        },
        ("gorilla/mux", "go test ./...", ["PUT /tea", "GET /cups"]),
    ),
    "node": (
        {
            "package.json": '{"name": "tea", "dependencies": {"express": "5"},\n'
            '"scripts": {"test": "jest"}}',
            "pnpm-lock.yaml": "",
            "app.js": "app.put('/tea', h)\nclient.get('/elsewhere', options)\n",
            "schema.prisma": "model teas {\n}\n",
        },
        ("Express", "pnpm run test", ["PUT /tea"]),
    ),
    "rust": (
        {
            "Cargo.toml": '[package]\nname = "tea"\n[dependencies]\naxum = "0.8"\n',
            "src/main.rs": '.route("/tea", routing::put(h))\n"CREATE TABLE teas (id int)"',
        },
        ("Axum", "cargo test", ["PUT /tea"]),
    ),
    "java": (
        {
            "pom.xml": '<project xmlns="urn:x"><artifactId>tea</artifactId><dependencies>\n'
            "<dependency><artifactId>spring-boot-starter</artifactId></dependency>\n"
            "</dependencies></project>",
            "src/main/java/com/example/A.java": '@PutMapping(value = "/tea")\n'
            "@Entity\npublic class teas {}",
        },
        ("Spring Boot", "mvn test", ["PUT /tea"]),
    ),
    "ruby": (
        {
            "README.md": "# tea\n",
            "Gemfile": "gem 'rails'\ngroup :test do\n  gem 'rspec'\n  gem 'sinatra'\nend\n",
            "config/routes.rb": "draw do\n  put 'tea'\n  resources :cups\nend\n",
            "db/migrate/1.rb": "def up\n create_table :teas\nend\ndef down\n drop_table :teas\n",
        },
        ("Rails", "bundle exec rspec", ["PUT tea", "resources cups"]),
    ),
    "django": (
        {
            "setup.py": 'NEEDS = ["Django>=5"]\nsetup(name="tea", install_requires=NEEDS)\n',
            "manage.py": "",
            "urls.py": 'urlpatterns = [path("tea/", view)]\n',
            "models.py": "class teas(models.Model):\n    pass\n",
        },
        ("Django", "python manage.py test", ["tea/"]),
    ),
    "php": (
        {
            "composer.json": '{"name": "tea", "require": {"laravel/framework": "11"},\n'
            '"scripts": {"test": "phpunit"}}',
            "routes/web.php": "Route::put('/tea', $h);\nSchema::create('teas', $t);\n",
        },
        ("Laravel", "composer test", ["PUT /tea"]),
    ),
    "elixir": (
        {
            "mix.exs": 'app: :tea,\n{:phoenix, "~> 1.7"}\n',
            "lib/router.ex": 'scope do\n  put "/tea", C, :a\nend\n',
            "priv/1.exs": "create table(:teas) do\n",
        },
        ("Phoenix", "mix test", ["PUT /tea"]),
    ),
    "dotnet": (
        {
            "README": "tea\n===\n",
            "Tea.csproj": '<Project Sdk="Microsoft.NET.Sdk.Web"></Project>',
            "Program.cs": 'app.MapPut("/tea", h);\nDbSet<teas> Teas;\n',
        },
        ("ASP.NET Core", "dotnet build", ["PUT /tea"]),
    ),
    "gradle": (
        {
            "README.md": "# tea\n",
            "build.gradle.kts": 'dependencies {\n  implementation("io.quarkus:quarkus-core")\n}\n',
            "schema.sql": "create table teas (id int);\n",
        },
        ("Quarkus", "gradle test", []),
    ),
}


@pytest.mark.parametrize("as_on_windows", [False, True])
@pytest.mark.parametrize("ecosystem", ECOSYSTEMS)
def test_each_ecosystem(project, ecosystem, as_on_windows):
    files, (framework, command, endpoints) = ECOSYSTEMS[ecosystem]
    if as_on_windows:
        files = {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in files.items()}
    facts = scan(write_tree(project, files))
    assert (facts.name, facts.frameworks, facts.gaps) == ("tea", [framework], [])
    assert command in [one.line for one in facts.commands]
    assert (names(facts.endpoints), names(facts.tables)) == (endpoints, ["teas"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("package.json", "[" * 100_000),
        ("package.json", '{"dependencies": [{"name": "react"}]}'),
        ("Cargo.toml", "a = " + "[" * 100_000),
        ("setup.py", "-" * 100_000 + "1"),
    ],
    ids=["deep JSON", "objects for names", "deep TOML", "deep Python"],
)
def test_a_strange_manifest_is_left_out_and_named(project, name, text):
    (gap,) = scan(write_tree(project, {name: text})).gaps
    assert gap.startswith(f"{name} is malformed")


def test_a_busy_thread_does_not_pass_for_a_rule_that_never_ends():
    rules, text = IgnoreRules("", ["*.log"]), json.dumps([{"a": 1}] * 1_000_000)
    with ThreadPoolExecutor() as threads:
        work = threads.submit(lambda: [len(json.loads(text)) for _ in range(3)])
        while not work.done():
            assert rules.ignores("app.py", "app.py") is None


def test_a_scan_tells_the_product_from_what_lies_beside_it(project):
    files = {
        "README.md": "# Lab\n\n## Talks\n\nWe gave one in May.\n\n## About\n\nIt tracks our tubes.",
        "src/main/java/acme/samples/Tubes.java": '@GetMapping("/tubes")',
        "samples/src/main/java/Demo.java": '@GetMapping("/demo")',
        "migrations/1.php": "<?php\nfunction up() {\n Schema::create('racks', $f);\n}",
        "migrations/2.php": "<?php\nfunction down() {\n Schema::create('undo', $f);\n}\n"
        "function up() {\n Schema::rename('racks', 'trays');\n}",
        "scripts/test.sh": "",
        "bin/setup": "#!/bin/sh\n",
        "api_test.go": "",
    }
    facts = scan(write_tree(project, files))
    assert facts.description == "It tracks our tubes."
    assert (names(facts.endpoints), names(facts.tables)) == (["GET /tubes"], ["trays"])
    assert [command.line for command in facts.commands] == ["./bin/setup", "./scripts/test.sh"]
