"""Options and shell completion that commands share. It loads at each Tab, so it stays light."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click
from click.shell_completion import CompletionItem, shell_complete

from byheart.relay.home import absolute
from byheart.relay.variables import FILE_OPTIONS


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands in a shell."""
    commands = context.find_root().command
    shell_complete(commands, {}, "byheart", "_BYHEART_COMPLETE", f"{shell}_source")


def paths(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    return [CompletionItem(typed, type="file")]


def clients(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from byheart.install.clients import CLIENTS

    return [name for name in CLIENTS if name.startswith(typed)]


def operations(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """Read from their source, since importing them all takes most of a second."""
    package = Path(__file__).parents[1]
    files = (file for name in ("operations", "compat") for file in (package / name).rglob("*.py"))
    declaration = re.compile(r"^@operation\(.*?^def (\w+)", re.MULTILINE | re.DOTALL)
    names = (name for file in files for name in declaration.findall(file.read_text("utf-8")))
    return sorted(name for name in names if name.startswith(typed))


Command = TypeVar("Command", bound=Callable[..., None])

_HELP = {
    "--env-file": "Variables to read settings from, as NAME=value lines.",
    "--config": "More settings: byheart's TOML, or AIMem's YAML.",
}


def file_options(command: Command) -> Command:
    for name, help in _HELP.items():
        option = click.option(
            name,
            metavar="FILE",
            help=help,
            callback=_use,
            expose_value=False,
            shell_complete=paths,
        )
        command = option(command)
    return command


def _use(context: click.Context, option: click.Parameter, path: str | None) -> None:
    if path is not None:
        set_for_command(context, FILE_OPTIONS[option.opts[0]], absolute(path))


def set_for_command(context: click.Context, variable: str, value: str) -> None:
    before = os.environ.get(variable)
    os.environ[variable] = value

    @context.call_on_close
    def restore() -> None:
        if before is None:
            del os.environ[variable]
        else:
            os.environ[variable] = before
