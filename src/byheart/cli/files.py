"""`--config` and `--env-file`, for the whole command line and for `byheart mcp`."""

import os
from collections.abc import Callable
from typing import TypeVar

import click

from byheart.cli import completing
from byheart.relay.home import absolute
from byheart.relay.variables import FILE_OPTIONS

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
            shell_complete=completing.paths,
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
