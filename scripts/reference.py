"""Rewrites the table of commands and the generated pages of docs/reference from the code."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, get_args, get_type_hints
from unittest import mock

import click
from pydantic import BaseModel

from byheart.catalog import all_operations, tools_in
from byheart.cli import all_sections, commands
from byheart.cli.options import TABLE
from byheart.clients import CLIENTS, AgentClient, ConfigPaths, folders
from byheart.operations.arguments import plain_schema
from byheart.operations.registry import TOOLSETS, Command, Operation
from byheart.relay.variables import ALIASES, FILE_ONLY_ALIASES
from byheart.settings import aimem
from byheart.settings.fields import (
    ConsolidationSettings,
    DetectionSettings,
    MainSettings,
    SessionSettings,
    format_value,
)

DOCS = Path(__file__).resolve().parents[1] / "docs/reference"
MARK = "<!-- Below this line, `python scripts/reference.py` writes the page. -->"

_MARKS = {
    "read_only": "read-only",
    "destructive": "destructive",
    "idempotent": "idempotent",
    "needs_tree": "local",
    "slow": "slow",
}
_BOUNDS = {"minimum": "from", "exclusiveMinimum": "above", "maximum": "up to"}
_SETTING_GROUPS: dict[str, type[BaseModel]] = {
    "Main settings": MainSettings,
    "Consolidation": ConsolidationSettings,
    "Sessions": SessionSettings,
    "Project detection": DetectionSettings,
}
_COMMON_OPTIONS = {
    "project": ("--project FOLDER|NAME", "Another project than that of this folder"),
    "limit": ("-n --limit", "How many to list"),
    "offset": ("", "How many to skip"),
    "tags": ("-t --tag --tags", "One or more tags: a,b"),
    "type": ("", "The kind of note"),
    "scope": ("", "Where to look"),
    "session": ("", "Only this session's"),
    "date": ("--date DATE", "Saved within: today, last week, May 2024, 2024-05-08"),
    "since": ("--since DATE", "Saved on or after this date"),
    "until": ("--until DATE", "Saved on or before this date"),
    "anchors": ("--anchor", "Code that it depends on: PATH, PATH#SYMBOL or PATH#SNIPPET"),
    "triggers": ("--trigger", ""),
    "subtree": ("--subtree FOLDER", ""),
}
"""The spelling and help of arguments that mean the same in many commands."""

Schema = dict[str, Any]


def pages() -> dict[Path, str]:
    """Each page as it should be: its own opening, then what the code says."""
    written = {
        DOCS / "commands.md": _commands(),
        DOCS / "tools.md": _tools(),
        DOCS / "settings.md": _settings(),
        DOCS / "clients.md": _clients(),
    }
    return {
        path: "\n\n".join([path.read_text("utf-8").partition(MARK)[0] + MARK, *blocks]) + "\n"
        for path, blocks in written.items()
    }


def command_table() -> str:
    """What `byheart.cli` needs to know of the operations, so that it need not import them."""
    operations = all_operations()
    table = {
        "comment": "Written by `python scripts/reference.py`. Edit the operations instead.",
        "operations": {name: operation.description for name, operation in operations.items()},
        "commands": {
            command.name: _command_entry(operation, command)
            for operation in operations.values()
            for command in operation.commands
        },
    }
    return json.dumps(table, indent=1) + "\n"


def _command_entry(operation: Operation, command: Command) -> Schema:
    schema = plain_schema(operation.arguments)
    fields = schema["properties"]
    positional = command.positional.split()
    hidden = {"seen", *command.omit.split(), *command.fixed}
    named = {*command.spell, *command.help, *command.comma_separated.split(), *hidden}
    if unknown := named - {"seen", *fields}:
        raise ValueError(f"The command {command.name} names no argument with {min(unknown)!r}.")
    words = {word.removesuffix("..."): word.endswith("...") for word in positional}
    options = [name for name in fields if name not in {*words, *hidden}]
    required = {*schema.get("required", ()), *command.require.split()}
    help, parameters = command.summary or operation.description, []
    for name in [*words, *sorted(options, key=lambda name: name == "project")]:
        field, is_list = fields[name], fields[name].get("type") == "array"
        entry = {
            "name": name,
            # A text given as several words may come from standard input instead.
            "required": name in required and not words.get(name),
            "many": words.get(name) or (is_list and name not in command.comma_separated.split()),
            "integer": field.get("type") == "integer",
            "choices": field.get("items", field).get("enum"),
            "path": name in ("path", "folder"),
        }
        if name not in words:
            entry |= _option_entry(name, field, command)
        elif metavar := command.spell.get(name):
            entry["metavar"] = metavar + "..." * entry["many"]
        if name in words and entry["choices"]:
            help += f" {name.upper()} is one of: {', '.join(entry['choices'])}."
        parameters.append(_without_empty(entry))
    return _without_empty(
        {
            "operation": operation.name,
            "help": help,
            "fixed": dict(command.fixed),
            "fails_if": command.fails_if,
        }
    ) | {"parameters": parameters}


def _option_entry(name: str, field: Schema, command: Command) -> Schema:
    spelling, common_help = _COMMON_OPTIONS.get(name, ("", ""))
    words = (command.spell.get(name) or spelling or f"--{name.replace('_', '-')}").split()
    help = command.help.get(name) or common_help or field.get("description")
    sentences = [help.rstrip(".")] if help else []
    if choices := field.get("items", field).get("enum"):
        sentences.append(f"Choices: {', '.join(choices)}")
    if "default" in field:
        sentences.append(f"Default: {field['default']}")
    return {
        "flags": [word for word in words if word.startswith("-")],
        "metavar": None if words[-1].startswith("-") else words[-1],
        "switch": field.get("type") == "boolean",
        "help": " ".join(f"{sentence}." for sentence in sentences),
    }


def _without_empty(entry: Schema) -> Schema:
    return {key: value for key, value in entry.items() if value}


def _commands() -> Iterator[str]:
    root = click.Context(commands, info_name="byheart")
    for heading, names in all_sections().items():
        yield f"## {heading}"
        for name in names:
            yield from _command(commands.get_command(root, name), root)


def _command(command: Any, parent: click.Context) -> Iterator[str]:
    context = click.Context(command, parent, command.name)
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from _command(command.get_command(context, name), context)
        return
    yield f"### {context.command_path}"
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    yield f"```text\n{usage}\n```"
    paragraphs = f"{command.help}\n\n{command.epilog or ''}".strip().split("\n\n")
    yield from (" ".join(paragraph.split()) for paragraph in paragraphs)
    records = filter(None, (each.get_help_record(context) for each in command.params))
    if rows := [[f"`{flags}`", help] for flags, help in records if flags.startswith("-")]:
        yield _table(["Option", "Meaning"], rows)


def _tools() -> Iterator[str]:
    core = tools_in("core")
    members = {name: [each for each in tools_in(name) if each not in core] for name in TOOLSETS}
    members["core"] = core
    operations = list(all_operations().values())
    groups = {f"`{name}`": tools for name, tools in members.items()}
    groups["Not MCP tools"] = [each for each in operations if each.toolset is None]
    links = {name: [f"[{each.name}](#{each.name})" for each in own] for name, own in groups.items()}
    yield "## Toolsets"
    yield _table(
        ["Toolset", "Operations"], ([n, ", ".join(own)] for n, own in links.items() if own)
    )
    shapes: dict[str, type[BaseModel]] = {}
    yield "## Operations"
    for operation in sorted(operations, key=lambda each: each.name):
        toolsets = [f"`{name}`" for name, tools in members.items() if operation in tools]
        yield from _operation(operation, toolsets, shapes)
    yield "## Objects in results"
    rows: dict[str, str] = {}
    while waiting := sorted(shapes.keys() - rows.keys()):
        rows |= {name: _fields(shapes[name], shapes) for name in waiting}
    yield _table(["Object", "Fields"], sorted(rows.items()))


def _operation(
    operation: Operation, toolsets: list[str], shapes: dict[str, type[BaseModel]]
) -> Iterator[str]:
    marks = [word for mark, word in _MARKS.items() if getattr(operation, mark)]
    yield f"### {operation.name}"
    yield operation.description
    yield f"Toolset: {', '.join(toolsets) or 'none'}. Marks: {', '.join(marks) or 'none'}."
    if rows := list(_arguments(plain_schema(operation.arguments), operation.arguments.aliases)):
        yield _table(["Argument", "Type", "Default", "Notes"], rows)
    returned = get_type_hints(operation.function)["return"]
    results = [_fields(model, shapes) for model in _models(returned)]
    if len(results) == 1:
        yield f"Result: {results[0]}."
    else:
        yield "Result, one of:\n\n" + "\n".join(f"- {result}" for result in results)


def _arguments(schema: Schema, aliases: Any, prefix: str = "") -> Iterator[list[str]]:
    fields, needed = schema.get("properties", {}), schema.get("required", ())
    for name in sorted(fields, key=lambda name: (name not in needed, "x-unlisted" in fields[name])):
        field, required = fields[name], name in needed
        others = [f"`{alias}`" for alias, target in aliases.items() if target == name]
        if prefix + name == "project" and not (required or others):
            continue
        notes = [
            field.get("description", "").rstrip("."),
            f"Also {', '.join(others)}" if others else "",
            "Unlisted" if field.get("x-unlisted") else "",
        ]
        default = f"`{json.dumps(field['default'])}`" if "default" in field else ""
        yield [
            f"`{prefix}{name}`",
            _type(field),
            "required" if required else default,
            " ".join(f"{note}." for note in notes if note),
        ]
        inner, path = (field["items"], f"{name}[]") if "items" in field else (field, name)
        yield from _arguments(inner, {}, f"{prefix}{path}.")


def _type(field: Schema) -> str:
    if "items" in field:
        return f"list of {_type(field['items'])}"
    if choices := field.get("enum"):
        return ", ".join(f"`{choice}`" for choice in choices)
    bounds = [f"{word} {field[bound]:,}" for bound, word in _BOUNDS.items() if bound in field]
    return " ".join([field.get("type", "any"), *bounds])


def _models(hint: Any) -> list[type[BaseModel]]:
    if inner := get_args(hint):
        return [model for each in inner for model in _models(each)]
    return [hint] if isinstance(hint, type) and issubclass(hint, BaseModel) else []


def _fields(model: type[BaseModel], shapes: dict[str, type[BaseModel]]) -> str:
    """Adds the objects that the fields hold to `shapes`."""
    model.model_rebuild()
    hints = {name: each.annotation for name, each in model.model_fields.items() if not each.exclude}
    hints |= {name: each.return_type for name, each in model.model_computed_fields.items()}
    hints.pop("notices", None)
    named = []
    for name, hint in hints.items():
        inner = [_named(each, shapes) for each in _models(hint)]
        named.append(f"`{name}`" + (f" ({' or '.join(inner)})" if inner else ""))
    return ", ".join(named)


def _named(model: type[BaseModel], shapes: dict[str, type[BaseModel]]) -> str:
    """The second of two namesakes also gets its module's name."""
    name = model.__name__
    if shapes.setdefault(name, model) is not model:
        shapes[name := f"{model.__module__.rpartition('.')[2]}.{name}"] = model
    return name


def _settings() -> Iterator[str]:
    others: dict[str, list[str]] = {}
    for name, setting in ALIASES.items():
        others.setdefault(setting, []).append(f"`{name}`")
    for name, setting in FILE_ONLY_ALIASES.items():
        others.setdefault(setting, []).append(f"`{name}`†")
    for key, setting in (dict.fromkeys(aimem.STORE_KEYS, "store") | aimem.KEYS).items():
        others.setdefault(setting, []).append(f"`{key}`‡")
    yield "## Every setting"
    yield "† Only in an env file. ‡ A key of AIMem's YAML, given with `--config`."
    for heading, group in _SETTING_GROUPS.items():
        yield f"### {heading}"
        yield str(group.__doc__)
        yield _table(
            ["Setting", "Default", "Meaning", "Also read from"], _setting_rows(group, others)
        )
    yield "## AIMem keys without effect"
    reasons = aimem.WITHOUT_EFFECT.items()
    yield _table(
        ["Key", "Why"], ([", ".join(f"`{k}`" for k in keys), why] for keys, why in reasons)
    )


def _setting_rows(group: type[BaseModel], others: dict[str, list[str]]) -> list[list[str]]:
    rows = []
    for name, field in group.model_fields.items():
        default = (
            "" if field.is_required() or field.default_factory else format_value(field.default)
        )
        choices = [f"`{each}`" for each in get_args(field.annotation) if isinstance(each, str)]
        meaning = (
            f"{field.description} One of {', '.join(choices)}." if choices else field.description
        )
        shown = default and f"`{default}`"
        rows.append([f"`{name}`", shown, meaning or "", ", ".join(others.get(name, []))])
    return rows


def _clients() -> Iterator[str]:
    clients = CLIENTS.values()
    yield "## What works"
    yield (
        "Every client gets the tools. **Run** means that the tests run that version on Linux "
        "against a scripted model. **Read** means that byheart follows the client's documentation, "
        "source and users' reports, and was tested only on payloads written from those."
    )
    features = ["Briefing", "Notes for a prompt", "Notes for a call", "Guards stop a call"]
    yield _table(
        ["Client", "Name", "Checked", *features, "Captured", "Rules for a subagent"],
        (
            [c.title, f"`{c.name}`", f"Run, {c.run_with}" if c.run_with else "Read", *_features(c)]
            for c in clients
        ),
    )
    yield _table(["Client", "Known limits"], ([c.title, c.limits] for c in clients if c.limits))
    yield "## What is written where"
    headings = ["Client", "MCP entry", "Hooks", "Rules", "Skill, in"]
    yield "For the user:"
    yield _table(headings, ([c.title, *_places(c.user)] for c in clients))
    yield (
        "`APPS` is `~/.config`, `~/Library/Application Support` or `%APPDATA%`. A client's own "
        "variable for its folder, such as `CODEX_HOME`, is followed, and so is `XDG_CONFIG_HOME`."
    )
    yield "With `--project`, from the project's root:"
    yield _table(headings, ([c.title, *_places(c.project)] for c in clients if c.project))


def _features(client: AgentClient) -> list[str]:
    if not (dialect := client.dialect):
        return ["on request", "no", "on request", "no", "nothing", "no"]
    heard = {moment for name, moment in dialect.moments.items() if dialect.reaches_model(name)}
    starts = (name for name, moment in dialect.events.items() if moment == "start")
    briefs = any(dialect.reaches_model(name) for name in starts if name != "SubagentStart")
    subagent = "yes" if dialect.reaches_model("SubagentStart") else "after its first call"
    return [
        "yes" if briefs else "with the first prompt",
        "yes" if "prompt" in heard else "no",
        "yes" if {"before_tool", "after_tool"} & heard else "no",
        "yes" if dialect.denial else "no",
        "prompts, answers" if dialect.reports_answers else "prompts",
        subagent if "SubagentStart" in dialect.events else "no",
    ]


def _places(places: ConfigPaths) -> list[str]:
    """As on Linux with no variable set, whichever machine writes the page."""
    home = Path.home()
    variables = dict.fromkeys(("HOME", "USERPROFILE"), str(home))
    with mock.patch.dict(os.environ, variables, clear=True), mock.patch("sys.platform", "linux"):
        usual = {name: f"~/{path.relative_to(home).as_posix()}" for name, path in folders().items()}
    usual |= {"apps": "APPS", "desktop": "APPS/Claude"}
    hooks = [places.hooks, places.plugin, places.sandbox]
    cells = ([places.mcp], hooks, [places.rules], [places.skills])
    return [
        ", ".join(f"`{path.format_map(usual)}`" for path in cell if path) or "none"
        for cell in cells
    ]


def _table(headings: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(
        "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in line) + " |"
        for line in lines
    )


if __name__ == "__main__":
    TABLE.write_text(command_table(), "utf-8", newline="\n")  # first: the pages are made from it
    for page, text in pages().items():
        page.write_text(text, "utf-8", newline="\n")
