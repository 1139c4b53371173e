"""From a client's description to the parts that its files get."""

import json
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

from byheart.agents.dialects import DIALECTS
from byheart.agents.setup import launcher
from byheart.agents.setup.clients import Client, locate
from byheart.agents.setup.jsonc import Keys
from byheart.agents.setup.parts import (
    SIGNATURE,
    Block,
    Hooks,
    Listed,
    OwnFile,
    Part,
    Server,
    TomlServer,
)
from byheart.locales import LANGUAGES, Language
from byheart.operations import guidance
from byheart.relay.variables import TOOLS_VARIABLE

_TRANSLATED = "<!-- byheart: model-translated into {} -->"


def parts_of(
    client: Client, project: Path | None, tools: str = "", language: Language = "en"
) -> Iterator[Part]:
    places = client.project if project else client.user
    if places is None:
        return
    config = locate(places.mcp, project)
    if client.hook_shape == "plugin" and config.with_suffix(".jsonc").exists():
        # OpenCode reads both; an entry that is already in the plain one stays there.
        plain = config.read_bytes() if config.is_file() else b""
        config = config if b'"byheart"' in plain else config.with_suffix(".jsonc")
    yield _server(client, config, project, tools)
    if places.hooks:
        yield _hooks(client, locate(places.hooks, project), portable=bool(project))
    if places.rules:
        path, rules = locate(places.rules, project), _worded(guidance.RULES, language)
        if path.name.startswith("byheart"):
            yield OwnFile(path, "rules", _signed(client.front_matter, rules))
        else:
            yield Block(path, "rules", rules)
        if client.hook_shape == "plugin":  # a new AGENTS.md would hide the user's CLAUDE.md
            yield Listed(config, "rules", "instructions", _portable(path, project))
    if places.skills:
        path = locate(places.skills, project) / "byheart" / "SKILL.md"
        summary = guidance.translated(guidance.SKILL_SUMMARY, language)
        front_matter = f"name: byheart\ndescription: {summary}"
        yield OwnFile(path, "skill", _signed(front_matter, _worded(guidance.SKILL, language)))


def language_of(text: str) -> Language:
    """The language in which rules or a skill were written into this text."""
    return next((one for one in LANGUAGES if _TRANSLATED.format(one) in text), "en")


def _worded(text: str, language: Language) -> str:
    if language == "en":
        return text
    return f"{guidance.translated(text, language)}\n{_TRANSLATED.format(language)}\n"


def _server(client: Client, path: Path, project: Path | None, tools: str) -> Server:
    words = launcher.command("mcp", portable=bool(project))
    if project and client.workspace:
        words += ["--project-dir", client.workspace]
    variables = {}
    if client.name == "claude-code":  # it leaves out the plugin's server if the commands are equal
        variables[TOOLS_VARIABLE] = tools
    elif tools:
        words += ["--tools", tools]
    command: dict[str, Any] = {"command": words[0], "args": words[1:]}
    if client.hook_shape == "plugin":
        command = {"command": words}
    kind = TomlServer if path.suffix == ".toml" else Server
    return kind(path, "MCP server", client.servers, {**command, **client.entry}, variables)


def _hooks(client: Client, path: Path, *, portable: bool) -> Part:
    if client.hook_shape == "plugin":
        words = launcher.command("hook", client.name, portable=portable)
        source = files("byheart.agents.setup").joinpath("opencode.js").read_text("utf-8")
        head = f"// {SIGNATURE}.\nconst COMMAND = {json.dumps(words)};\n\n"
        return OwnFile(path, "hooks", head + source)
    command = launcher.hook_command(client.name, portable=portable)
    handler = {**client.handler, "command": command}
    within: Keys = () if path.name == "hooks.v1.json" else ("hooks",)
    wanted: dict[Keys, list[dict[str, Any]]] = {}
    dialect = DIALECTS[client.name]
    for event in dialect.events:
        matcher = (
            {"matcher": dialect.matcher} if dialect.matcher and event in dialect.tool_events else {}
        )
        if client.hook_shape == "named":
            action = {"type": "command", "command": command}
            entry = {"name": f"byheart {event}", "trigger": event, **matcher, "action": action}
            wanted.setdefault(within, []).append({**entry, "timeout": handler["timeout"]})
        else:
            body = handler if client.hook_shape == "flat" else {"hooks": [handler]}
            wanted[*within, event] = [{**matcher, **body}]
    return Hooks(path, "hooks", within, wanted, dict(client.hooks_header))


def _signed(front_matter: str, text: str) -> str:
    head = f"---\n{front_matter}\n---\n\n" if front_matter else ""
    return f"{head}{text}\n<!-- {SIGNATURE}. -->\n"


def _portable(path: Path, project: Path | None) -> str:
    if project:
        return path.relative_to(project).as_posix()
    home = Path.home()
    return f"~/{path.relative_to(home).as_posix()}" if path.is_relative_to(home) else str(path)
