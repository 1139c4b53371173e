"""Options and shell completion that commands share. It loads at each Tab, so it stays light."""

import json
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import click

from byheart.relay.home import absolute
from byheart.relay.variables import FILE_OPTIONS

Callback = Callable[..., None]

TABLE = Path(__file__).with_name("commands.json")
OWN_PROCESS = "own process"
"""The context's `obj`, unless another program runs the commands inside itself."""


@cache
def load_table() -> dict[str, Any]:
    """Each of the `operations` with its description, and the `commands` that they declare."""
    table: dict[str, Any] = json.loads(TABLE.read_bytes())
    return table


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands in a shell."""
    from click.shell_completion import shell_complete

    commands = context.find_root().command
    shell_complete(commands, {}, "byheart", "_BYHEART_COMPLETE", f"{shell}_source")


def complete_paths(context: click.Context, parameter: click.Parameter, typed: str) -> list[Any]:
    from click.shell_completion import CompletionItem

    return [CompletionItem(typed, type="file")]


def complete_clients(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from byheart.clients import CLIENTS

    return [name for name in CLIENTS if name.startswith(typed)]


def complete_operations(
    context: click.Context, parameter: click.Parameter, typed: str
) -> list[str]:
    return sorted(name for name in load_table()["operations"] if name.startswith(typed))


_HELP = {
    "--env-file": "Variables to read settings from, as NAME=value lines.",
    "--config": "More settings: byheart's TOML, or AIMem's YAML.",
}


def file_options(command: Callback) -> Callback:
    for name, help in _HELP.items():
        option = click.option(
            name,
            metavar="FILE",
            help=help,
            callback=_set_file_variable,
            expose_value=False,
            shell_complete=complete_paths,
        )
        command = option(command)
    return command


def _set_file_variable(context: click.Context, option: click.Parameter, path: str | None) -> None:
    if path is not None:
        set_for_command(context, FILE_OPTIONS[option.opts[0]], absolute(path))


def set_for_command(context: click.Context, variable: str, value: str) -> None:
    """Set an environment variable until the command ends."""
    before = os.environ.get(variable)
    os.environ[variable] = value

    @context.call_on_close
    def restore() -> None:
        if before is None:
            del os.environ[variable]
        else:
            os.environ[variable] = before
