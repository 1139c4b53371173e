"""Would each client's entry and hooks start, and reach one store?"""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

from byheart.agents.setup import launcher
from byheart.agents.setup.clients import CLIENTS, Client
from byheart.agents.setup.layout import parts_of
from byheart.agents.setup.parts import Hooks, Server
from byheart.agents.setup.plan import Plan, Unusable, reporting
from byheart.memory.secrets import mask_secrets
from byheart.projects import detect
from byheart.settings import settings_under
from byheart.stores.addresses import shown

Findings = Iterator[tuple[Literal["ok", "warning", "problem"], str]]
Variables = Mapping[str, str]

_BEFORE_A_PROGRAM = ("&&", "||", ";", "then", "exec")
_PLACEHOLDER = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}|\$(\w+)|\{env:(\w+)\}")


def examine_clients() -> Findings:
    """Covers entries that were written by hand too."""
    with reporting(launcher.path()):
        launcher.carried()
    workspace = detect(Path.cwd())
    plans = [Plan(None), *([Plan(workspace.root)] if workspace else [])]
    findings = [found for client in CLIENTS.values() for found in _examine(client, plans)]
    for state, detail in findings or [("ok", "none is set up; `byheart install` does that")]:
        yield state, mask_secrets(detail)[0]


def _examine(client: Client, plans: list[Plan]) -> Findings:
    servers: list[tuple[list[str], dict[str, object]]] = []
    hooks: set[str] = set()
    for plan in plans:
        for part in parts_of(client, plan.project):
            try:
                if isinstance(part, Server) and (words := plan.read(part, part.words)):
                    entry = plan.read(part, part.found)
                    servers.append((words, entry or {}))
                elif isinstance(part, Hooks):
                    hooks.update(plan.read(part, part.commands))
                elif part.role == "hooks" and part.path.exists():
                    hooks.add(launcher.hook_command(client.name, portable=False))
            except Unusable as error:
                if plan.is_set_up(client):
                    yield "problem", f"{client.title}: {error}"
                    return
    commands = [words for words, _ in servers[-1:]] + [_split(hook) for hook in sorted(hooks)]
    if not commands:
        return
    if missing := next(filter(None, map(_missing, commands)), None):
        yield "problem", f"{client.title}: {missing}"
        return

    shell = launcher.shell_settings()
    reached = set()
    for inherited in ({}, shell):  # started from a menu, and from this shell
        by_hooks = {_store(_split(hook), inherited) for hook in hooks}
        by_server = {_server_store(client, *server, inherited) for server in servers[-1:]}
        if len(by_hooks | by_server) > 1:
            yield (
                "problem",
                f"{client.title}: its hooks use {_listed(by_hooks)}, but its MCP entry uses "
                f"{_listed(by_server)}. Take BYHEART_HOME and BYHEART_STORE out of both, and set "
                "`store` in config.toml.",
            )
            return
        reached |= by_hooks | by_server
    if reached != {here := settings_under(shell).store}:
        yield (
            "warning",
            f"{client.title} may use {_listed(reached - {here})}, but this shell uses "
            f"{shown(here)}. Set `store` in config.toml, or correct {launcher.path()}.",
        )
    else:
        has = ["MCP entry"] * bool(servers) + ["hooks"] * bool(hooks)
        yield "ok", f"{client.title}: {' and '.join(has)}, on {shown(here)}"


def _missing(words: list[str]) -> str | None:
    if _launched(words):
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
    client: Client, words: list[str], entry: dict[str, object], inherited: Variables
) -> str:
    given = entry.get("env") or entry.get("environment")
    surroundings = {n: v for n, v in os.environ.items() if "BYHEART_" not in n} | dict(inherited)

    def expanded(found: re.Match[str]) -> str:
        return surroundings.get(found[1] or found[3] or found[4]) or found[2] or ""

    own = {
        name: _PLACEHOLDER.sub(expanded, str(value))
        for name, value in (given.items() if isinstance(given, dict) else ())
    }
    if "env_vars" in client.entry:
        passed = entry.get("env_vars")
        names = passed if isinstance(passed, list) else []
        inherited = {name: value for name, value in inherited.items() if name in names}
    return _store(words, {**inherited, **own})


def _store(words: list[str], inherited: Variables) -> str:
    carried = launcher.carried() if _launched(words) else {}
    given = {name: value for name, value in inherited.items() if value}
    inline = {name: os.path.expandvars(v) for name, v in launcher.assignments(words).items()}
    return settings_under({**carried, **given, **inline}).store


def _launched(words: list[str]) -> bool:
    return any(".byheart/bin" in word for word in words)


def _split(line: str) -> list[str]:
    try:
        return shlex.split(line, posix=not launcher.WINDOWS)
    except ValueError:  # no shell would start it, so it is reported as missing
        return [line]


def _listed(stores: set[str]) -> str:
    return " and ".join(sorted(map(shown, stores))) or "none"
