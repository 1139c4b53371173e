"""What users' programs rely on. `released.txt` has a line for each piece, and each must remain.

Additions need no line. Before a release, rewrite the file by running this one, with
`tests` on `PYTHONPATH`.
"""

import inspect
import json
from pathlib import Path
from typing import get_args

import click
from support.front_doors import cli, shell

import byheart
from byheart import errors
from byheart.catalog import all_operations, tools_in
from byheart.cli import commands
from byheart.operations.registry import TOOLSETS
from byheart.relay.variables import ALIASES, FILE_ONLY_ALIASES
from byheart.settings import load_settings
from byheart.web.app import all_routes

RELEASED = Path(__file__).with_name("released.txt")


def command_lines(command, name):
    yield f"command {name}"
    context = click.Context(command)
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            takes = "flag" if parameter.is_flag else "values" if parameter.multiple else "value"
            spellings = [*parameter.opts, *parameter.secondary_opts]
            yield from (f"option {name} {spelling} {takes}" for spelling in spellings)
    arguments = [one for one in command.params if isinstance(one, click.Argument)]
    for place, argument in enumerate(arguments):
        yield f"argument {name} {place} {'many' if argument.nargs < 0 else 'one'}"
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from command_lines(command.get_command(context, child), f"{name} {child}")


def operation_lines():
    for name, operation in all_operations().items():
        for argument, field in operation.arguments.model_fields.items():
            default = "required" if field.is_required() else "optional"
            yield f"operation {name} {argument} {default}"
        yield from (f"alias {name} {alias}" for alias in operation.arguments.aliases)
        result = inspect.signature(operation.function, eval_str=True).return_annotation
        for model in get_args(result) or [result]:
            for field_name, field in model.model_fields.items():
                yield f"result {name} {field.serialization_alias or field_name}"
    core = tools_in("")
    for toolset in TOOLSETS:
        tools = [one for one in tools_in(toolset) if toolset == "core" or one not in core]
        yield from (f"tool {toolset} {tool.name}" for tool in tools)


def surface():
    yield from command_lines(commands, "byheart")
    yield from operation_lines()
    for route in all_routes():
        methods = getattr(route, "methods", None) or ["GET"]
        yield from (f"route {method} {route.path}" for method in methods if method != "HEAD")
    yield from (f"setting {name}" for name in load_settings().model_dump())
    yield from (f"variable {name}" for name in [*ALIASES, *FILE_ONLY_ALIASES])
    yield from (f"python Client.{name}" for name in dir(byheart.Client) if name[0] != "_")
    for name, value in vars(errors).items():
        if isinstance(value, type) and issubclass(value, byheart.ByheartError):
            yield f"python errors.{name}"


def test_all_that_was_released_is_still_there():
    assert set(RELEASED.read_text("utf-8").splitlines()) - set(surface()) == set()


def test_the_files_in_the_home_folder_keep_their_names(home, project, connect):
    connect().call("remember", content="Invoices round half-even")
    start = {"hook_event_name": "SessionStart", "session_id": "one", "cwd": str(project)}
    shell("hook", "claude-code", stdin=json.dumps(start).encode())
    cli("token", "create", "laptop")
    cli("sync", home.parent / "synced")
    cli("policy", "no-capture")
    expected = {"memory.db", "memory.db-access", "deliveries.db", "copies.jsonl", "config.toml"}
    expected |= {"resident.log", "sync"}
    assert expected <= {path.name for path in home.iterdir()}


if __name__ == "__main__":
    RELEASED.write_text("".join(f"{line}\n" for line in sorted(set(surface()))), "utf-8")
