"""The commands. Each module is loaded only when one of its commands is run or listed."""

import io
import sys
from importlib import import_module

import click

import byheart
from byheart.cli.files import file_options
from byheart.errors import ByheartError

COMMANDS = {
    "install": "setup",
    "uninstall": "setup",
    "regenerate": "setup",
    "remember": "notes",
    "recall": "notes",
    "forget": "notes",
    "list": "notes",
    "show": "notes",
    "pin": "notes",
    "unpin": "notes",
    "edit": "changes",
    "supersede": "changes",
    "merge": "changes",
    "confirm": "changes",
    "history": "changes",
    "undo": "changes",
    "archive": "changes",
    "restore": "changes",
    "review": "review",
    "tags": "tags",
    "consolidate": "consolidating",
    "schedule": "consolidating",
    "status": "work",
    "track": "work",
    "task": "work",
    "auto-save": "work",
    "readme": "work",
    "scan": "sessions",
    "project": "sessions",
    "session": "sessions",
    "unwind": "unwind",
    "import": "importing",
    "export": "exchanging",
    "backup": "exchanging",
    "salvage": "exchanging",
    "migrate": "migrating",
    "adopt": "migrating",
    "sync": "exchanging",
    "conflicts": "exchanging",
    "resolve": "exchanging",
    "share": "team",
    "unshare": "team",
    "approve": "team",
    "trust": "team",
    "check": "team",
    "call": "call",
    "web": "serving",
    "desktop": "desktop",
    "serve": "serving",
    "token": "tokens",
    "mcp": "processes",
    "hook": "delivery",
    "briefing": "delivery",
    "deliveries": "delivery",
    "policy": "delivery",
    "stop": "processes",
    "settings": "settings",
    "doctor": "upkeep",
    "embed": "upkeep",
    "index": "upkeep",
    "model": "model",
    "completion": "completing",
    "demo": "demo",
}
"""Each command's module, in the order of `--help`."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        members = vars(import_module(f"byheart.cli.{COMMANDS[cmd_name]}")).values()
        return next(
            one for one in members if isinstance(one, click.Command) and one.name == cmd_name
        )

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except ByheartError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(byheart.__version__, prog_name="byheart")
@file_options
def commands() -> None:
    """Long-term memory for AI coding agents, kept on your own machine."""


def run() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # On Windows, click would fill in each `$NAME`, `%NAME%` and `*` of a note or a trigger.
    commands(prog_name="byheart", windows_expand_args=False)
