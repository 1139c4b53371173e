"""A note arrives with the command, file or error that it is about."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.front_doors import cli, cli_json
from support.hooks import bash

from byheart import ByheartError
from byheart.domain.records import Trigger, trigger_words
from byheart.hooks import triggers
from byheart.memory.triggers import current_triggers, guards_in
from byheart.text import shell

RULE = "Run make seed only with DB=scratch"


def test_a_rule_arrives_with_its_command_once_and_again_after_compaction(memory, agents):
    memory.remember(RULE, triggers=["command:make seed"])
    agent = agents()
    assert agent.run("make seeds-doc") == ""
    assert RULE in agent.run("cd api && make seed")
    assert agent.run("make seed") == agent.works("make seed") == ""
    agents.restart()
    assert agent.run("make seed") == ""
    assert RULE in agents("two").run("make seed")
    assert RULE in agent.context("PreToolUse", **bash("make seed"), agent_id="helper")
    agent.start("compact")
    assert RULE in agent.run("cd api && make seed")


def test_files_and_errors_work_alike(memory, agents, project):
    memory.remember("Migrations are append-only", triggers=["file:migrations/*.sql"])
    memory.remember("Start the tunnel first", triggers=["error:connection * refused"])
    agent = agents()
    assert agent.read(project / "docs/a.sql") == ""
    assert agent.works("cat log", "connection to db refused") == ""
    for source in ("startup", "compact"):
        agent.start(source)
        assert "append-only" in agent.read(project / "api/migrations/7.sql")
        assert "tunnel" in agent.fails("psql", "psql: Connection to db refused")
    assert "append-only" in agents("two").run("cd migrations && sed -i s/a/b/ 7.sql")


def test_a_guard_stops_the_first_call_only(memory, agents):
    cli("remember", RULE, "--guard")
    agent = agents()
    assert RULE in agent.refusal(bash("make seed"))
    assert agent.answer("PreToolUse", **bash("make seed")) == {}
    agent.start("compact")
    assert RULE in agent.refusal(bash("make seed"))


def test_a_file_guard_stops_an_edit_and_never_a_read(memory, agents):
    memory.remember("Regenerate it instead", triggers=["file:gen/"], guard=True)
    agent = agents()
    assert "Regenerate" in agent.read("gen/api.ts")
    edit = {"tool_name": "Edit", "tool_input": {"file_path": "gen/api.ts"}}
    assert "Regenerate" in agent.refusal(edit)


def test_quoted_commands_paths_and_codes_deliver_without_stopping(memory, agents):
    memory.remember("Never run `terraform apply -auto-approve` from a laptop")
    memory.remember("The limits in sync/limits.py mirror the vendor's")
    memory.remember("EADDRINUSE means that the old watcher is alive")
    agent = agents()
    assert "laptop" in agent.run("terraform apply")
    assert "vendor" in agent.read("src/sync/limits.py")
    assert "watcher" in agent.works("npm start 2>&1 | tail", "Error: listen EADDRINUSE :::80")


def test_an_edit_keeps_triggers_current(memory, agents):
    quoted = memory.remember("Deploy with `make ship`")
    guarded = memory.remember("Never run `make wipe`", guard=True)
    memory.call("edit", id=quoted.id, content="Deploy with `make release`")
    memory.call("edit", id=guarded.id, content="Never run `make purge`")
    agent = agents()
    assert agent.run("make ship") == agent.run("make wipe") == ""
    assert "make release" in agent.run("make release")
    assert "make purge" in agent.refusal(bash("make purge"))


def test_triggers_and_guards_are_shown_and_each_sort_is_replaced_alone(memory, agents):
    id = memory.remember("Ask Ana about `make ship`", triggers=["file:*.sql"]).id
    cli("edit", id, "--guard", "make wipe", "--subtree", "api/")
    shown = memory.call("show", id=id)
    assert (shown.triggers, shown.guards) == (["file:*.sql"], ["command:make wipe"])
    assert (shown.quoted, shown.subtree) == (["command:make ship"], "api")
    assert "guards:  command:make wipe" in shown.text()
    cli("edit", id, "--trigger", "", "--subtree", "")
    assert memory.call("show", id=id).triggers == []
    assert "Ask Ana" in agents().refusal(bash("make wipe"))
    assert "cannot be stopped" in cli("edit", id, "--guard", "error:EPIPE", status=1).output


def test_the_log_marks_a_note_that_has_gone_stale(memory, agents, project):
    (project / "limits.py").write_text("MAX_BATCH = 50\n")
    memory.remember("Keep `MAX_BATCH = 50` in `limits.py`", pinned=True)
    agents().start()
    assert [one["stale"] for one in cli_json("deliveries")["deliveries"]] == [False]
    (project / "limits.py").write_text("MAX_BATCH = 200\n")
    assert [one["stale"] for one in cli_json("deliveries")["deliveries"]] == [True]


def test_only_current_notes_arrive(memory, agents):
    old = memory.remember("Never run `make seed`", guard=True)
    new = memory.remember("Seeding is safe since it has its own database", supersedes=[old.id])
    said = agents().run("make seed")
    assert new.content in said and f"- {old.id}" not in said
    cli("archive", new.id)
    assert agents("two").run("make seed") == ""


def test_many_notes_that_quote_a_command_do_not_trickle_in(memory, agents):
    memory.remember_many({"content": f"Tip {n} on `git rebase`"} for n in range(20))
    agent = agents()
    assert agent.run("git rebase main").count("Tip") == 3
    assert agent.run("git rebase --continue") == ""


def test_a_subtree_s_notes_stay_in_it(memory, agents, project):
    for name in ("api", "api-docs"):
        (project / name).mkdir()
    memory.remember("Handlers return problem+json", subtree="./api/", pinned=True)
    memory.remember("Tests need the queue", subtree=str(project / "api"), triggers=["npm test"])
    agent = agents()
    assert "Handlers" not in agent.start()
    assert agent.run("npm test") == agent.run("cd api-docs && npm test") == ""
    said = agent.read("api/main.ts")
    assert "only in api] Handlers" in said and "queue" not in said
    assert "queue" in agent.run("cd api && npm test")
    assert "Handlers" in agents("two", cwd=project / "api").start()


def test_the_log_says_what_and_why_and_loses_the_text_with_the_note(memory, agents, home):
    note = memory.remember("Ask before `make marmalade`", guard=True, pinned=True)
    agent = agents()
    agent.start()
    agent.refusal(bash("make marmalade"))
    agents.restart()
    listed = cli_json("deliveries", note.id)["deliveries"]
    assert [(one["id"], one["reason"]) for one in listed] == [
        (note.id, "guard"),
        (note.id, "briefing"),
    ]
    cli_json("forget", note.id)
    assert b"marmalade" not in (home / "deliveries.db").read_bytes()


@pytest.mark.parametrize(
    "arguments",
    [{"guard": True}, {"triggers": ["file:**"]}, {"triggers": ["x" * 300]}, {"subtree": "../a"}],
)
def test_what_cannot_work_is_refused(memory, arguments):
    with pytest.raises(ByheartError, match=next(iter(arguments))):
        memory.remember("Be careful", **arguments)


@pytest.mark.parametrize(
    ("pattern", "line", "fires"),
    [
        ("make seed", "DB=prod /usr/bin/make -C api seed 2>&1 | tail", True),
        ("make seed", "docker compose exec api make seed", True),
        ("make seed", "bash -lc 'cd api; make seed'", True),
        ("make seed", "x=$(make \\\n seed)", True),
        ("make seed", "make build && echo seed", False),
        ("make seed", "echo make seed", False),
        ("make seed", 'git commit -m "fix; make seed"', False),
        ("make seed", "cat > x <<'EOF'\nmake seed\nEOF\nls # make seed", False),
        ("make seed", "cat > x <<EOF\nit's\nEOF\nmake seed", True),
        ("git push --force", "git -C api push origin main -f", True),
        ("git push --force", "git push --force-with-lease", False),
        ("git push", "git stash push", False),
        ("rm -rf build", "sudo rm -f -r ./build/", True),
        ("pytest", "timeout 60 uv run pytest -x", True),
        ("pytest", "pip install pytest", False),
        ("npm", "pnpm install", False),
        ("./scripts/x.sh", "cd scripts && ./x.sh", True),
        ("kubectl delete prod-*", "kubectl delete pod prod-7", True),
        ("rm -rf", "rm -Rf build", True),
        ("rm -rf", "find . -name dist -exec rm -rf {} +", True),
        ("rm -rf", "git rm -rf --cached dist", False),
        ("pip", "pip3 install x", True),
        ("pip install", "uv pip install x", False),
        ("npm install", "npm i left-pad", True),
        ("docker compose down -v", "docker-compose down --volumes", True),
        ("git push --force", "git push origin +main", True),
        ("make seed", "ssh db 'cd api && make seed'", True),
        ("make seed", "docker exec api sh -c 'make seed'", True),
        ("make seed", "eval 'make seed'", True),
        ("terraform destroy", "terraform destroy --help", False),
        ("git add .", "git add README.md", False),
    ],
)
def test_commands_match_as_a_shell_reads_them(memory, agents, pattern, line, fires):
    memory.remember("Mind this", triggers=[f"command:{pattern}"])
    assert bool(agents().run(line)) == fires


@pytest.mark.parametrize(
    ("rule", "guarded"),
    [
        ("no, run `make seed` only with `DB=scratch`", ["make seed"]),
        ("never use git push --force, use git push --force-with-lease", ["git push --force"]),
        ("never force push to main", ["git push --force"]),
        ("Use pnpm, not npm", ["npm"]),
        ("No, use pnpm in this repo", []),
        ("Always run `cargo clippy`", []),
        ("never make changes to go files only on fridays", []),
        ("以后都用 pnpm，不要用 npm", ["npm"]),
        ("npm ではなく pnpm を使って", ["npm"]),
        ("ne lance jamais terraform destroy", ["terraform destroy"]),
        ("never commit without running pytest", []),
        ("don't forget to run `make lint`", []),
        ("only use pnpm here", []),
        ("never run terraform apply without asking", ["terraform apply"]),
        ("Always run `make test` so we do not break CI", []),
        ("From now on run `npm test` with no cache", []),
        ("usa pytest en vez de unittest", []),
        ("Never mock the database in pytest tests", []),
        ("Never put secrets in docker images", []),
        ("From now on only commit when pytest passes", []),
        ("Only use `uv run pytest` in this repo", []),
        ("don't hesitate to run `make test`", []),
        ("don't use npm, use pnpm or yarn", ["npm"]),
        ("don’t install packages with pip", ["pip"]),
        ("Only run `make seed` on a laptop", ["make seed"]),
        ("Only use `make seed` with DB=scratch", ["make seed"]),
        ("`make seed` must never be run in production", ["make seed"]),
        ("`make seed` niemals in Produktion ausführen", ["make seed"]),
        ("Never run `make wipe` or `make reset`", ["make wipe", "make reset"]),
        ("never run git stash, git reset, or git clean", ["git stash", "git reset", "git clean"]),
        ("never run `git add .` or `git add .env`", ["git add .", "git add .env"]),
        ("Never push directly to main", ["git push main"]),
    ],
)
def test_a_rule_guards_what_it_forbids_and_not_what_it_recommends(rule, guarded):
    assert [trigger.pattern for trigger in guards_in(rule)] == guarded


def test_prose_derives_no_triggers():
    text = "Make sure to go and/or run a task. Node.js uses `x = 1`, e.g. https://a.io/b.html"
    assert current_triggers(text, ()) == ()


def test_matching_cannot_stall():
    pattern, text = "a*" * 99 + "b", "a" * 100_000
    assert not triggers.matches_command(pattern, [[text]])
    assert not triggers.matches_file("**/a/" * 30 + pattern, "a/" * 500)
    assert not triggers.matches_error(pattern, text)
    assert not triggers.matches_error("(a+)+$", text)


TEXTS = st.text("ab1 -*/.='\"`$(;<\\\nü", max_size=12)


@given(TEXTS, TEXTS)
def test_the_index_finds_every_trigger_that_matches(pattern, rest):
    text = f"{pattern.replace('*', 'b')} {rest}"
    commands = shell.commands_in(text)
    fired = {
        "command": triggers.matches_command(pattern, commands),
        "file": triggers.matches_file(pattern, text),
        "error": triggers.matches_error(pattern, triggers.fold(text)),
    }
    words = {"*", *trigger_words(text.replace("*", " "))}
    for on in filter(fired.get, fired):
        assert Trigger(on=on, pattern=pattern).facet.removeprefix(f"on:{on}:") in words
    current_triggers(f"never `{text}`", guards_in(f"never `git {text}`"))


@pytest.mark.parametrize(
    ("rule", "line", "stops"),
    [
        ("Never run `mvn deploy`", "./mvnw -q clean deploy", True),
        ("Never run `./gradlew publish`", "gradle :app:publish", True),
        ("Never run `gradle publish`", r".\gradlew.bat publish", True),
        ("Never run `mvn test`, use `./mvnw test`", "./mvnw test", False),
        ("Use ./mvnw, never mvn", "./mvnw test", False),
        ("Never run `mvn deploy`, use `./mvnw verify`", "./mvnw deploy", True),
        ("Never run `terraform destroy`", 'pwsh -NoProfile -c "terraform destroy"', True),
        ("Never run `terraform destroy`", 'powershell -Command "cd x; terraform destroy"', True),
        ("Never run `terraform destroy`", "CMD.EXE /C terraform destroy", True),
        ("Never run `terraform destroy`", r"cd C:\proj\; Terraform destroy", True),
        ("Never run `terraform destroy`", 'pwsh -c "echo terraform destroy"', False),
        ("Never run `fastlane release`", "bundle exec fastlane release", True),
        ("Never run `fastlane release`", "fastlane test", False),
        ("Never use `bazel` here", "bazel build //...", True),
        ("Never use `git stash`", "git stash list", False),
        ("Never use `git stash`", "git stash list && git stash pop", True),
        ("Never run `npm publish`", "npm publish --dry-run", False),
        ("Never run `git tag`", "git tag --sort=-creatordate", False),
        ("Never run `git tag`", "git tag -a v2", True),
        ("Never push to main", "git push 2>&1 | tail -3", True),
        ("Never push to main", "git push -u origin HEAD", True),
        ("Never push to main", "git push origin fix:refs/heads/main", True),
        ("Never push to main", "git push origin fix", False),
        ("Never push to main", "git push --tags", False),
        ("Never push to main", "git switch -c fix && git push", False),
        ("Never push to the release branch", "git push", False),
        ("Never push to the release branch", "git checkout release && git push", True),
    ],
)
def test_a_guard_knows_the_usual_spellings(memory, agents, project, rule, line, stops):
    (project / ".git").mkdir(exist_ok=True)
    (project / ".git/HEAD").write_text("ref: refs/heads/main\n")
    cli("remember", rule, "--guard")
    assert bool(agents().refusal(bash(line))) == stops


def test_a_guard_holds_in_a_submodule_and_not_in_another_clone(agents, project):
    for folder in (project, project / "lib", project / "other"):
        (folder / ".git").mkdir(parents=True, exist_ok=True)
        (folder / ".git/HEAD").write_text("ref: refs/heads/main\n")
    (project / ".gitmodules").write_text('[submodule "lib"]\n\tpath = lib\n')
    cli("remember", RULE, "--guard")
    assert RULE in agents(cwd=project / "lib").refusal(bash("make seed"))
    assert not agents("two", cwd=project / "other").refusal(bash("make seed"))


def test_a_reversed_rule_stops_nothing_until_it_is_stated_again(memory, agents):
    agents().prompt("Always use uv, never pip.")
    memory.remember("Use pip to build the old image")
    assert agents("two").refusal(bash("pip install x"))
    agents().prompt("From now on use pip instead of uv.")
    assert "pip instead of uv" in agents("three").run("pip install x")
    agents("four").prompt("Always use uv, never pip.")
    assert agents("five").refusal(bash("pip install x"))
    assert not agents("five").refusal(bash("uv sync"))


def test_any_quoted_program_brings_its_note(memory, agents):
    memory.remember("`swiftlint` needs the cache cleared first")
    assert "cache" in agents().run("swiftlint lint --strict")


def test_a_pattern_can_exclude_files(memory, agents):
    memory.remember("Annotate everything", triggers=["file:*.py", "file:!old/**"])
    assert agents().read("old/a.py") == ""
    assert "Annotate" in agents().run(r"Get-Content new\a.py")


@pytest.mark.parametrize(
    ("note", "same", "other"),
    [
        ("`PoolTimeout` means a leak", "httpx.PoolTimeout", "httpx.ReadTimeout"),
        ("It raises StaleLease at night", "app.StaleLease: 7", "app.Stale"),
        (
            "`ModuleNotFoundError: No module named 'lz4'` needs the extras",
            "ModuleNotFoundError: No module named 'lz4'",
            "ModuleNotFoundError: No module named 'yaml'",
        ),
        (
            "We got ImportError: cannot import name 'Cart' in the admin",
            "ImportError: cannot import name 'Cart' from 'shop'",
            "ImportError: cannot import name 'Order' from 'shop'",
        ),
        (
            'It fails with "lease 12 is held by another node in this zone"',
            "Error: lease 907 is held by another node in this zone",
            "Error: lease 907 has expired",
        ),
    ],
)
def test_a_quoted_error_fires_on_that_error_alone(memory, agents, note, same, other):
    memory.remember(note)
    assert agents().fails("./check", other) == ""
    assert note in agents().fails("./verify", same)


def test_more_guards_than_one_answer_holds_stop_a_call_once(memory, agents):
    for number in range(4):
        memory.remember(f"Rule {number}. " + "Check it. " * 160, triggers=["make ship"], guard=True)
    agent = agents()
    said = agent.refusal(bash("make ship")) + agent.run("make ship")
    assert all(f"Rule {number}" in said for number in range(4))


def test_a_note_arrives_with_the_code_that_it_is_about_also_after_a_rename(memory, agents, project):
    (project / "wire.py").write_text("def encode_json(value):\n    return dumps(value)\n")
    (project / "rates.ini").write_text("[euro]\nround = up\ndigits = 2\n")
    (project / "other.py").write_text("def decode(value):\n    return value\n")
    memory.remember("Payments signs what `encode_json` returns")
    memory.remember("The wire format is frozen")
    memory.remember("Finance owns these numbers", anchors=["rates.ini"])
    said = agents().read("wire.py")
    assert said.index("Payments") < said.index("frozen") and "Finance" not in said
    assert agents("two").read("other.py") == ""
    (project / "wire.py").rename(project / "codec.py")
    (project / "rates.ini").rename(project / "money.ini")
    assert "Payments" in agents("three").run("cat codec.py")
    assert "Finance" in agents("three").read("money.ini")
