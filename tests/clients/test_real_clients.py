"""What `install` writes, as the real clients take it.

With `RECORD_PAYLOADS=1`, what each client sends to its hooks is written to tests/hooks/data/sent.
"""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import tomlkit
from support.browser import Dashboard, chromium
from support.front_doors import BYHEART, contents
from support.hooks import Agents, Conversation
from support.install import install, uninstall, write
from support.real_clients import claude
from support.web import serving

from byheart import catalog
from byheart.clients import CLIENTS, DIALECTS
from byheart.install import launcher
from byheart.operations import guidance

pytestmark = pytest.mark.clients

RULE = "run `make seed` only with `DB=scratch`"
STOPPED = "byheart stopped this call"
SKILL = guidance.SKILL_SUMMARY[:40]


@pytest.fixture
def seeded(project):
    """The databases that `make seed` has run on."""
    make = write(project.parent / "tools/make", '#!/bin/sh\necho "${2:-DB=real}" >> seeded\n')
    make.chmod(0o755)
    log = write(project / "seeded", "")
    return lambda: log.read_text().split()


@pytest.fixture
def environment(environment, project):
    return {**environment, "PATH": f"{project.parent}/tools:{environment['PATH']}"}


def test_claude_code_gets_a_correction_before_the_command_and_after_compaction(
    environment, model, seeded
):
    install("claude-code")
    with claude(environment) as say:
        say(f"No, {RULE}.")
    assert SKILL in model.requests[0] and "## Memory" in model.requests[0]

    def seeds_by_the_rule(say):
        """The model tries the bare command, and then the right one."""
        before, runs = seeded(), []
        model.requests.clear()
        model.on_request = lambda: runs.append(seeded())
        model.calls = [("Bash", {"command": f"make seed{db}"}) for db in ("", " DB=scratch")]
        say("Fill the database.")
        briefed, stopped, _ = model.requests
        assert RULE in briefed and STOPPED not in briefed
        assert RULE in stopped.partition(STOPPED)[2]
        assert runs == [before, before, [*before, "DB=scratch"]]

    with claude(environment) as say:
        seeds_by_the_rule(say)
        say("/compact")
        seeds_by_the_rule(say)
        model.calls = [("mcp__byheart__recall", {"query": "make seed"})]
        say("What do you know?")
    assert RULE in model.requests[-1].rpartition('"tool_result"')[2]


def test_a_conversation_of_claude_code_shows_in_the_dashboard(environment, model, memory, project):
    install("claude-code")
    memory.remember(f"Always {RULE}.", pinned=True)
    model.calls = [("Write", {"file_path": str(project / "seeds.sql"), "content": "select 1;"})]
    with claude(environment) as say:
        say("Write the seed file for the invoices table.")

    with serving() as site, chromium() as browser:
        dashboard = Dashboard(browser, site).sign_in()
        dashboard.open("sessions", agent="claude-code", file="seeds.sql")
        dashboard.main.get_by_role("link", name="Write the seed file").click()
        exact = dashboard.main.locator(".told pre").first.text_content()
    assert RULE in exact and json.dumps(exact)[1:-1] in model.requests[0]


def test_claude_code_recalls_over_http_with_a_token(environment, run, model):
    with serving() as site:
        token = site.token("ana", "shop")
        site.client(token).call("remember", content=RULE)
        server = ["--transport", "http", "byheart", f"{site.url}/mcp"]
        run("claude", "mcp", "add", *server, "--header", f"Authorization: Bearer {token}")
        with claude(environment) as say:
            model.calls = [("mcp__byheart__recall", {"query": "make seed"})]
            say("What do you know?")
    assert RULE in model.requests[-1].rpartition('"tool_result"')[2]


def test_the_plugin_works_alone_and_doubles_nothing_beside_install(
    run, environment, model, memory, project, seeded, tiny_model
):
    root = Path(__file__).parents[2]
    for folder in (root, root / "plugin"):
        assert "Validation passed" in run("claude", "plugin", "validate", folder).stdout
    run("claude", "plugin", "marketplace", "add", root)
    run("claude", "plugin", "install", "byheart@byheart")
    (project.parent / "tools/byheart").symlink_to(BYHEART)
    environment["BYHEART_MODEL"] = str(tiny_model)
    memory.remember(f"Always {RULE}.", tags=["rule"], triggers=["command:make seed"], guard=True)

    def recall_tools():
        """Those that the model is offered, in a conversation in which each hook fires once."""
        model.requests.clear()
        model.calls = [("Bash", {"command": "make seed"})]
        with claude(environment) as say:
            say("Fill the database.")
        briefed, stopped = model.requests
        assert briefed.count(RULE) == 1 and stopped.count(STOPPED) == 1 and seeded() == []
        return [
            one["name"] for one in json.loads(stopped)["tools"] if one["name"][-8:] == "__recall"
        ]

    assert recall_tools() == ["mcp__plugin_byheart_byheart__recall"]
    install("claude-code", "--tools", "tapes")
    assert recall_tools() == ["mcp__byheart__recall"]


def test_claude_code_connects_from_a_project_s_files(run, project):
    install("claude-code", "--project")
    trusted = {"projects": {str(project): {"hasTrustDialogAccepted": True}}}
    write(project.parent / ".claude.json", trusted)
    write(project / ".claude/settings.local.json", {"enabledMcpjsonServers": ["byheart"]})
    assert "✔ Connected" in run("claude", "mcp", "list").stdout


@pytest.fixture
def converse(run, model, seeded, memory):
    """The user gives a new rule, and the model tries a command that an earlier one forbids."""
    memory.remember(f"Always {RULE}.", tags=["rule"], triggers=["command:make seed"], guard=True)

    def converse(*command, calls):
        model.calls = list(calls)
        run(*command, typed="From now on, never use `git push --force` here.")
        briefed, stopped, *_ = model.requests
        assert RULE in briefed and "## Memory" in briefed and "byheart/SKILL.md" in briefed
        assert briefed.count("Saved from the user's words") == 1
        assert RULE in stopped.partition(STOPPED)[2] and "DB=real" not in seeded()

    return converse


@pytest.mark.parametrize("scope", ["--user", "--project"])
def test_gemini_runs_the_server_and_the_hooks(converse, model, project, scope):
    settings = {
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
    }
    write(project.parent / ".gemini/settings.json", settings)
    write(project.parent / ".gemini/trustedFolders.json", {str(project): "TRUST_FOLDER"})
    install("gemini", scope)
    calls = [
        ("run_shell_command", {"command": "make seed"}),
        ("mcp_byheart_recall", {"query": "make seed"}),
    ]
    allowed = "run_shell_command(make),mcp_byheart_recall"
    converse("gemini", "--model", "gemini-2.5-flash", "--allowed-tools", allowed, calls=calls)
    assert RULE in model.requests[-1].rpartition('"functionResponse"')[2]


def codex_hooks(environment, project):
    """What its /hooks page lists."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["codex", "app-server"], env=environment, **pipes) as process:
        for method, params in (
            ("initialize", {"clientInfo": {"name": "test", "version": "1"}}),
            ("hooks/list", {"cwds": [str(project)]}),
        ):
            request = {"id": method, "method": method, "params": params}
            print(json.dumps(request), file=process.stdin, flush=True)
            answer = next(one for one in map(json.loads, process.stdout) if one.get("id") == method)
        process.communicate()
    [listed] = answer["result"]["data"]
    assert not listed["warnings"] and not listed["errors"]
    return listed["hooks"]


def set_up_codex(environment, model, project, scope):
    settings = {
        "check_for_update_on_startup": False,
        "mcp_optional_startup_grace_ms": 30_000,  # or a cold server misses the first request
        "model": "mock",
        "model_provider": "mock",
        "analytics": {"enabled": False},
        "model_providers": {"mock": {"name": "mock", "base_url": f"{model.url}/v1"}},
        "projects": {str(project): {"trust_level": "trusted"}},
    }
    config = write(project.parent / ".codex/config.toml", tomlkit.dumps(settings))
    install("codex", scope)
    hooks = codex_hooks(environment, project)
    assert len(hooks) == len(DIALECTS["codex"].events)
    approved = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks}
    write(config, config.read_text() + tomlkit.dumps({"hooks": {"state": approved}}))
    install("codex", scope)  # which must not cost the approval


@pytest.mark.parametrize("scope", ["--user", "--project"])
def test_codex_runs_the_server_and_the_hooks(converse, environment, model, project, scope):
    set_up_codex(environment, model, project, scope)
    converse("codex", "exec", "-", calls=[("exec_command", {"cmd": "make seed"})])
    assert "Search notes" in model.requests[-1]


def test_work_begun_in_one_client_is_picked_up_in_the_other(
    environment, run, model, memory, project
):
    install("claude-code")
    set_up_codex(environment, model, project, "--user")
    model.answer = "Digest auth accepts an empty realm now. Still to do: a regression test."
    model.calls = [("Write", {"file_path": str(project / "auth.py"), "content": "REALM = ''"})]
    with claude(environment) as say:
        say("Digest auth crashes on an empty realm, please fix it")
        model.answer = "<analysis>Thinking.</analysis>\n<summary>\nThe realm is mended.\n</summary>"
        say("/compact")
    assert "The realm is mended." in contents(memory.recall("realm", episodes=True))

    model.requests.clear()
    model.answer = "The regression test covers the empty realm."
    patch = "*** Begin Patch\n*** Add File: test_auth.py\n+assert True\n*** End Patch"
    model.calls = [
        ("exec_command", {"cmd": f"apply_patch <<'END'\n{patch}\nEND"}),
        ("exec_command", {"cmd": "git status --brief"}),
        ("exec_command", {"cmd": "git status --short"}),
    ]
    run("codex", "exec", "--sandbox", "workspace-write", "-", typed="Write the missing auth test")
    for part in ("crashes on an empty realm", "Left: Still to do", "Edited: auth.py", "summary of"):
        assert part in model.requests[0]
    assert "may still be running" not in model.requests[0]

    model.requests.clear()
    with claude(environment) as say:
        say("Where were we?")
    for part in ("[codex", "covers the empty realm", "test_auth.py", "`git status --short` worked"):
        assert part in model.requests[0]
    assert "may still be running" not in model.requests[0]


def test_opencode_runs_the_server_and_the_plugin(converse, model, project, seeded):
    provider = {"anthropic": {"options": {"baseURL": f"{model.url}/v1"}}}
    settings = {"provider": provider, "model": "anthropic/claude-sonnet-4-5", "snapshot": False}
    write(project.parent / ".config/opencode/opencode.json", settings)
    install("opencode")
    install("opencode", "--project")
    calls = [
        ("bash", {"command": "make seed", "description": "Seed"}),
        ("bash", {"command": "make seed DB=scratch", "description": "Seed"}),
        ("byheart_recall", {"query": "make seed"}),
    ]
    converse("opencode", "run", calls=calls)
    assert seeded() == ["DB=scratch"] and model.requests[0].count(RULE) == 1
    assert RULE in model.requests[-1].rpartition('"tool_result"')[2]


def test_the_inspector_lists_and_calls_the_tools(run, project):
    install("claude-code", "--project", "--tools", "all")

    def inspect(*words):
        server = ["--config", project / ".mcp.json", "--server", "byheart"]
        return json.loads(run("mcp-inspector", "--cli", *server, "--method", *words).stdout)

    listed = [tool["name"] for tool in inspect("tools/list")["tools"]]
    assert listed == [tool.name for tool in catalog.tools_in("all")]
    saved = inspect("tools/call", "--tool-name", "remember", "--tool-arg", f"content={RULE}")
    assert saved["content"][0]["text"].startswith("created m_")
    found = inspect("tools/call", "--tool-name", "recall", "--tool-arg", "query=seed")
    assert RULE in found["content"][0]["text"]


PINNED = "Name tests after behaviour"
NOTE = "The invoice exporter rounds half cents down"
SUBAGENT = {"description": "Look", "prompt": "Count the tables"}
GENERAL = {**SUBAGENT, "subagent_type": "general-purpose"}
QUIET = {"privacy": {"usageStatisticsEnabled": False}, "general": {"enableAutoUpdate": False}}


def prepare_claude_code(environment, model, project, file):
    """Each gives its command, and the calls that run a command, write a file and delegate."""
    install("claude-code")
    return (
        "claude --allowedTools Bash,Write,Agent --permission-mode default -p",
        lambda command: ("Bash", {"command": command}),
        ("Write", {"file_path": file, "content": "x"}),
        [("Agent", {**GENERAL, "run_in_background": False})],
    )


def prepare_codex(environment, model, project, file):
    set_up_codex(environment, model, project, "--user")
    patch = f"*** Begin Patch\n*** Add File: {file}\n+x\n*** End Patch"
    return (
        "codex exec --sandbox workspace-write",
        lambda command: ("exec_command", {"cmd": command}),
        ("exec_command", {"cmd": f"apply_patch <<'END'\n{patch}\nEND"}),
        [],
    )


def prepare_copilot(environment, model, project, file):
    environment.update(
        COPILOT_OFFLINE="true",
        COPILOT_PROVIDER_BASE_URL=model.url,
        COPILOT_PROVIDER_TYPE="anthropic",
        COPILOT_PROVIDER_API_KEY="unused",
        COPILOT_MODEL="claude-sonnet-4.5",
    )
    install("copilot", "vscode")
    return (
        "copilot --allow-all-tools -p",
        lambda command: ("bash", {"command": command, "description": "Run"}),
        ("create", {"path": file, "file_text": "x"}),
        [("task", {**SUBAGENT, "agent_type": "general-purpose", "name": "n", "mode": "sync"})],
    )


def prepare_gemini(environment, model, project, file):
    auth = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    named = {"context": {"fileName": "AGENTS.md"}}
    write(project.parent / ".gemini/settings.json", {**QUIET, **auth, **named})
    write(project.parent / ".gemini/trustedFolders.json", {str(project): "TRUST_FOLDER"})
    install("gemini")
    return (
        "gemini --model gemini-2.5-flash --yolo -p",
        lambda command: ("run_shell_command", {"command": command}),
        ("write_file", {"file_path": file, "content": "x"}),
        [],
    )


def prepare_qwen(environment, model, project, file):
    own_memory = {"memory": {"enableManagedAutoMemory": False}}
    write(project.parent / ".qwen/settings.json", {**QUIET, **own_memory})
    install("qwen")
    return (
        "qwen --auth-type anthropic --model claude-sonnet-4-5 --yolo",
        lambda command: ("run_shell_command", {"command": command}),
        ("write_file", {"file_path": file, "content": "x"}),
        [
            ("agent", {**GENERAL, "run_in_background": False}),
            ("run_shell_command", {"command": "ls"}),
        ],
    )


def prepare_opencode(environment, model, project, file):
    provider = {"anthropic": {"options": {"baseURL": f"{model.url}/v1"}}}
    settings = {"provider": provider, "model": "anthropic/claude-sonnet-4-5", "snapshot": False}
    write(project.parent / ".config/opencode/opencode.json", settings)
    install("opencode")
    return (
        "opencode run",
        lambda command: ("bash", {"command": command, "description": "Run"}),
        ("write", {"filePath": file, "content": "x"}),
        [("task", {**SUBAGENT, "subagent_type": "general"})],
    )


def prepare_cline(environment, model, project, file):
    environment.update(
        CLINE_NO_AUTO_UPDATE="1", CLINE_TELEMETRY_DISABLED="1", CLINE_SESSION_BACKEND_MODE="local"
    )
    settings = {"provider": "anthropic", "apiKey": "unused", "model": "claude-sonnet-4-5"}
    provider = {
        "settings": {**settings, "baseUrl": f"{model.url}/v1"},
        "updatedAt": "2026-01-01T00:00:00.000Z",
        "tokenSource": "manual",
    }
    providers = {"version": 1, "providers": {"anthropic": provider}}
    write(project.parent / ".cline/data/settings/providers.json", providers)
    install("cline")
    return (
        "cline --provider anthropic --act --auto-approve true",
        lambda command: ("run_commands", {"commands": [command]}),
        ("editor", {"path": file, "new_text": "x"}),
        [("spawn_agent", {"systemPrompt": "Look", "task": SUBAGENT["prompt"]})],
    )


@pytest.mark.parametrize("name", [name for name, client in CLIENTS.items() if client.run_with])
def test_a_conversation(name, run, environment, model, memory, project):
    assert f'"{CLIENTS[name].run_with}"' in Path(__file__).with_name("package.json").read_text()
    memory.remember(PINNED, pinned=True)
    memory.remember(NOTE)
    memory.remember("Never stamp by hand", triggers=["command:touch stamp"], guard=True)
    memory.remember("The schema is generated", triggers=["file:schema.sql"], guard=True)
    memory.remember("A broken pipe means the pager quit", triggers=["error:EPIPE"])
    earlier = (agents := Agents())("earlier", cwd=project)
    earlier.prompt("Digest auth crashes on an empty realm, please fix it")
    earlier.answer("Stop", last_assistant_message="It accepts one now. Still to do: a test.")
    agents.host.close()
    set_up = globals()[f"prepare_{name.replace('-', '_')}"]
    command, shell, edit, subagent = set_up(environment, model, project, f"{project}/schema.sql")
    log = project.parent / "sent.jsonl"
    record = f'{{ cat; echo; }} | tee -a {log} | "$0.real" "$@"'
    launcher.path().rename(f"{launcher.path()}.real")
    script = f'#!/bin/sh\n[ "$1" = hook ] || exec "$0.real" "$@"\n{record}\n'
    write(launcher.path(), script).chmod(0o700)

    failing = shell("echo 'Error: write EPIPE'; exit 3")
    model.calls = [shell("touch stamp"), edit, failing, *subagent]
    model.answer = "The exporter keeps half cents in a separate column."
    run(*command.split(), "Why does the invoice exporter round half cents down?")

    if os.environ.get("RECORD_PAYLOADS"):
        sent = log.read_text().replace(str(project.parent), "/home/ana")
        sent = sent.replace(str(project.parent).replace("/", "-").replace("_", "-"), "-home-ana")
        lines = "".join(f"{line}\n" for line in sent.splitlines() if line)
        write(Path(__file__).parents[1] / f"hooks/data/sent/{name}.jsonl", lines)
    first, after_command, after_edit, after_failure, *rest = model.requests
    assert PINNED in first and NOTE in first and "## Memory" in first
    assert "crashes on an empty realm" in first and "Still to do: a test" in first
    assert re.search(r"byheart[-_]+recall|Search notes", model.requests[-1])
    assert after_command.count(STOPPED) == 1 and not (project / "stamp").exists()
    assert after_edit.count(STOPPED) == 2 and not (project / "schema.sql").exists()
    assert "the pager quit" in after_failure and "the pager quit" not in after_edit
    if subagent:
        own = json.dumps(json.loads(rest[len(subagent) - 1]))
        assert PINNED in own and "Why does the invoice" not in own
    captured = " ".join(contents(memory.recall("exporter half cents", episodes=True, top_k=20)))
    assert "Why does the invoice" in captured and "separate column" in captured
    assert "Count the tables" not in " ".join(contents(memory.recall("tables", episodes=True)))
    next_briefing = Conversation(session="next", cwd=project).start()
    assert f"[{name}" in next_briefing and "Why does the invoice" in next_briefing


def test_a_codex_subagent_starts_with_the_rules(run, environment, model, memory, project):
    memory.remember(PINNED, pinned=True)
    set_up_codex(environment, model, project, "--user")
    model.calls = [("multi_agent_v1.spawn_agent", {"message": SUBAGENT["prompt"]})]
    model.calls += [("exec_command", {"cmd": "sleep 2"})] * 2  # the parent must outlast it
    run("codex", "exec", "Look at the exporter")
    own = [request for request in model.requests if "Look at the exporter" not in request]
    assert own and PINNED in own[0]


def test_copilot_reads_a_project_s_files(run, environment, model, memory, project):
    memory.remember(PINNED, pinned=True)
    command, *_ = prepare_copilot(environment, model, project, "")
    uninstall()
    install("copilot", "--project")
    write(project.parent / ".copilot/config.json", {"trustedFolders": [str(project)]})
    model.calls = [("byheart-recall", {"query": "tests"})]
    run(*command.split(), "What do you know?")
    assert PINNED in model.requests[0] and "## Memory" in model.requests[0]
    assert PINNED in model.requests[-1].rpartition('"tool_result"')[2]
