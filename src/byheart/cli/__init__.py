"""The commands. Each module is loaded only when one of its commands is run or listed."""

import io
import sys
from importlib import import_module

import click

import byheart
from byheart.cli.options import file_options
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
    "edit": "notes",
    "supersede": "notes",
    "merge": "notes",
    "confirm": "notes",
    "history": "notes",
    "undo": "notes",
    "archive": "notes",
    "restore": "notes",
    "review": "notes",
    "tags": "notes",
    "consolidate": "maintenance",
    "schedule": "maintenance",
    "status": "work",
    "track": "work",
    "task": "work",
    "auto-save": "work",
    "readme": "work",
    "scan": "projects",
    "project": "projects",
    "session": "projects",
    "unwind": "projects",
    "import": "sync",
    "export": "sync",
    "backup": "sync",
    "salvage": "sync",
    "migrate": "sync",
    "adopt": "sync",
    "sync": "sync",
    "conflicts": "sync",
    "resolve": "sync",
    "share": "team",
    "unshare": "team",
    "approve": "team",
    "trust": "team",
    "check": "team",
    "call": "calls",
    "web": "server",
    "desktop": "server",
    "serve": "server",
    "token": "server",
    "mcp": "agents",
    "hook": "agents",
    "briefing": "agents",
    "deliveries": "agents",
    "policy": "agents",
    "stop": "agents",
    "settings": "maintenance",
    "doctor": "maintenance",
    "embed": "maintenance",
    "index": "maintenance",
    "model": "maintenance",
    "completion": "options",
    "demo": "demo",
}
"""Each command's module, in the order of `--help`."""

_HEADINGS = {
    "install": "Setting up",
    "remember": "Notes",
    "edit": "Keeping notes true",
    "status": "Work",
    "scan": "Projects and sessions",
    "import": "Importing, exporting and syncing",
    "share": "Team notes",
    "call": "Dashboard, server and agents",
    "stop": "Upkeep",
}
"""By the first command under each."""

_OTHER_WORDS = {
    "remember": ("add", "save", "store", "new"),
    "recall": ("search", "find", "query", "ask"),
    "forget": ("delete", "remove", "rm"),
    "list": ("ls",),
    "show": ("get",),
    "edit": ("update",),
    "install": ("init", "setup"),
    "track": ("issue", "issues"),
    "web": ("dashboard", "ui"),
    "settings": ("config",),
    "--help": ("help",),
    "--version": ("version",),
}
"""What people try first. These are only pointed the way, so that each command has one name."""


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

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand as error:
            name = error.command_name
            if meant := next((one for one in _OTHER_WORDS if name in _OTHER_WORDS[one]), None):
                ctx.fail(f"{error.message} Did you mean {meant!r}?")
            raise click.NoSuchCommand(name, possibilities=COMMANDS, ctx=ctx) from None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: list[tuple[str, list[tuple[str, str]]]] = []
        width = max(map(len, COMMANDS))
        for name in COMMANDS:
            if name in _HEADINGS:
                sections.append((_HEADINGS[name], []))
            if command := self.get_command(ctx, name):
                sections[-1][1].append((name.ljust(width), command.get_short_help_str(limit=200)))
        for heading, rows in sections:
            with formatter.section(heading):
                formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except click.NoSuchOption as error:
            if ctx.invoked_subcommand not in ("remember", "recall", "edit"):
                raise
            hint = "If it is part of the text, put -- before the text."
            raise click.UsageError(f"{error.format_message()} {hint}", error.ctx) from None
        except ByheartError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(byheart.__version__, prog_name="byheart")
@file_options
def commands() -> None:
    """Long-term memory for AI coding agents, kept on your own machine.

    Start with `byheart install`. If something seems wrong, run `byheart doctor`.
    """


def run() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # On Windows, click would fill in each `$NAME`, `%NAME%` and `*` of a note or a trigger.
    commands(prog_name="byheart", windows_expand_args=False)
