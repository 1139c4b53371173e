"""Checks that each client's entry and hooks would start, and reach one store."""

import os
import re
import secrets
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Literal

import anyio
from mcp import ClientSession, MCPError, StdioServerParameters, stdio_client, types

from byheart.clients import CLIENTS, AgentClient
from byheart.embedding import Model
from byheart.errors import ByheartError
from byheart.install import launcher
from byheart.install.parts import HookEntries, ServerEntry
from byheart.install.plan import InstallPlan, UnusableConfig, explain_config_errors, parts_of
from byheart.projects import detect
from byheart.settings import settings_under
from byheart.stores.addresses import describe_location
from byheart.text.secrets import mask_secrets

Findings = Iterator[tuple[Literal["ok", "warning", "problem"], str]]
Variables = Mapping[str, str]

_BEFORE_A_PROGRAM = ("&&", "||", ";", "then", "exec")
_PLACEHOLDER = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}|\$(\w+)|\{env:(\w+)\}")


def examine_clients() -> Findings:
    """Check every client that is set up, by `byheart install` or by hand."""
    with explain_config_errors(launcher.path()):
        launcher.launcher_variables()
    workspace = detect(Path.cwd())
    plans = [InstallPlan(None), *([InstallPlan(workspace.root)] if workspace else [])]
    findings = [found for client in CLIENTS.values() for found in _examine(client, plans)]
    for state, detail in findings or [("ok", "none is set up; `byheart install` does that")]:
        yield state, mask_secrets(detail)[0]


def _examine(client: AgentClient, plans: list[InstallPlan]) -> Findings:
    servers: list[tuple[list[str], dict[str, object]]] = []
    hooks: set[str] = set()
    events: set[str] = set()
    for plan in plans:
        for part in parts_of(client, plan.project):
            try:
                if isinstance(part, ServerEntry) and (words := plan.read(part, part.command_line)):
                    entry = plan.read(part, part.found)
                    servers.append((words, entry or {}))
                elif isinstance(part, HookEntries):
                    hooks.update(plan.read(part, part.commands))
                    events |= plan.read(part, part.events)
                elif part.role == "hooks" and part.path.exists():
                    hooks.add(launcher.hook_command(client.name, portable=False))
            except UnusableConfig as error:
                if plan.is_set_up(client):
                    yield "problem", f"{client.title}: {error}"
                    return
    commands = [words for words, _ in servers[-1:]] + [_split(hook) for hook in sorted(hooks)]
    if not commands or (not servers and any(plan.has_borrowed_hooks(client) for plan in plans)):
        return
    if missing := next(filter(None, map(_describe_missing_program, commands)), None):
        yield "problem", f"{client.title}: {missing}"
        return

    wanted = client.dialect.events if client.dialect and events else {}
    lacking = [name for name in wanted if name not in events]
    if lacking and len(lacking) < len(events):  # just a few were chosen by hand
        yield (
            "warning",
            f"{client.title} has no hook for {', '.join(lacking)}, so byheart misses part of each "
            f"conversation. Run `byheart install {client.name}` again, with the same options.",
        )
    shell = launcher.shell_settings()
    reached = set()
    for inherited in ({}, shell):  # started from a menu, and from this shell
        by_hooks = {_store(_split(hook), inherited) for hook in hooks}
        by_server = {_server_store(client, *server, inherited) for server in servers[-1:]}
        if len(by_hooks | by_server) > 1:
            yield (
                "problem",
                f"{client.title}: its hooks use {_describe_stores(by_hooks)}, but its MCP entry "
                f"uses {_describe_stores(by_server)}. Take BYHEART_HOME and BYHEART_STORE out of "
                "both, and set `store` in config.toml.",
            )
            return
        reached |= by_hooks | by_server
    if reached != {here := settings_under(shell).store}:
        yield (
            "warning",
            f"{client.title} may use {_describe_stores(reached - {here})}, but this shell uses "
            f"{describe_location(here)}. Set `store` in config.toml, or correct {launcher.path()}.",
        )
    else:
        has = ["MCP entry"] * bool(servers) + ["hooks"] * bool(hooks)
        yield "ok", f"{client.title}: {' and '.join(has)}, on {describe_location(here)}"


def _describe_missing_program(words: list[str]) -> str | None:
    if _uses_launcher(words):
        if launcher.program() or (not launcher.path().exists() and shutil.which("byheart")):
            return None
        return "the byheart that it was set up with is gone. Run `byheart install` again."
    ours = words[: words.index("hook")] if "hook" in words else words
    start = max((n + 1 for n, word in enumerate(ours) if word in _BEFORE_A_PROGRAM), default=0)
    program = next((word for word in ours[start:] if not re.match(r"\w+=", word)), "")
    program = os.path.expandvars(os.path.expanduser(program))  # noqa: PTH111
    if "$" in program or shutil.which(program):  # only the client knows its own variables
        return None
    return f"its command {program} does not exist. Delete that entry, and run `byheart install`."


def _server_store(
    client: AgentClient, words: list[str], entry: dict[str, object], inherited: Variables
) -> str:
    given = entry.get("env") or entry.get("environment")
    environment = {n: v for n, v in os.environ.items() if "BYHEART_" not in n} | dict(inherited)

    def expand(found: re.Match[str]) -> str:
        return environment.get(found[1] or found[3] or found[4]) or found[2] or ""

    own = {
        name: _PLACEHOLDER.sub(expand, str(value))
        for name, value in (given.items() if isinstance(given, dict) else ())
    }
    if "env_vars" in client.entry:
        passed = entry.get("env_vars")
        names = passed if isinstance(passed, list) else []
        inherited = {name: value for name, value in inherited.items() if name in names}
    return _store(words, {**inherited, **own})


def _store(words: list[str], inherited: Variables) -> str:
    carried = launcher.launcher_variables() if _uses_launcher(words) else {}
    given = {name: value for name, value in inherited.items() if value}
    inline = {name: os.path.expandvars(v) for name, v in launcher.assignments(words).items()}
    return settings_under({**carried, **given, **inline}).store


def _uses_launcher(words: list[str]) -> bool:
    return any(".byheart/bin" in word for word in words)


def _split(line: str) -> list[str]:
    try:
        return shlex.split(line, posix=not launcher.WINDOWS)
    except ValueError:  # no shell would start it, so it is reported as missing
        return [line]


def _describe_stores(stores: set[str]) -> str:
    return " and ".join(sorted(map(describe_location, stores))) or "none"


TIMEOUT_SECONDS = 90


def fetch_model() -> None:
    """Fetch the model that clients will use, which the launcher may name."""
    variables = {**launcher.launcher_variables(), **launcher.shell_settings()}
    Model(settings_under(variables)).fetch()


def round_trip() -> None:
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as errors:
        try:
            failure = anyio.run(_save_find_and_erase, errors)
        except* (MCPError, OSError) as group:
            errors.seek(0)
            failure = errors.read().strip() or repr(group.exceptions[0])
    if failure:
        raise ByheartError(f"The server failed its round trip: {failure}\nRun `byheart doctor`.")


async def _save_find_and_erase(errors: IO[str]) -> str | None:
    """What went wrong, if anything."""
    command, *arguments = launcher.command("mcp", portable=False)
    environment = dict(os.environ)
    if not launcher.WINDOWS:
        environment = {name: v for name, v in environment.items() if "BYHEART_" not in name}
        environment["PATH"] = launcher.BARE_PATH
    server = StdioServerParameters(
        command=command, args=arguments, env=environment, cwd=Path.home().anchor
    )
    with anyio.fail_after(TIMEOUT_SECONDS):
        async with stdio_client(server, errors) as streams, ClientSession(*streams) as session:  # type: ignore[arg-type]
            await session.initialize()
            note = {"content": f"byheart set-up check {secrets.token_hex(6)}", "scope": "user"}
            saved = await session.call_tool("remember", note)
            if saved.is_error:
                return _text(saved)
            id = _text(saved).split()[1]
            found = await session.call_tool("recall", {"query": note["content"], "scope": "user"})
            erased = await session.call_tool("forget", {"id": id})
    if id not in _text(found):
        return f"a saved note was not found. {_text(found)}"
    return _text(erased) if erased.is_error else None


def _text(result: types.CallToolResult) -> str:
    return "".join(block.text for block in result.content if isinstance(block, types.TextContent))
